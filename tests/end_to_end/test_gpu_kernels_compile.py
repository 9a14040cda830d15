"""The shipped recipes' generated CUDA kernels compile. This needs a toolkit, and no GPU.

TENON_DRY_BACKEND names the compile-only backend of another toolkit's build. With that and
TENON_DATA, every recipe is compiled, which takes minutes.
"""

import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import REAL_DATA, SAMPLE

ARCHITECTURES = {80: "dry:0", 90: "dry:1", 70: "dry:2", 75: "dry:3", 120: "dry:4"}
ELF_MACHINE_CUDA = 190
RECIPES = ["mnist", "mnist-deep", "cifar10", "dp-mnist"]
if "TENON_DRY_BACKEND" in os.environ and REAL_DATA:
    RECIPES = sorted(file.stem for file in Path(__file__).parents[2].glob("apps/recipes/*.toml"))


@pytest.fixture
def plugin(tenon):
    built = tenon.tree / "tests/cuda/libtenon_compile_only.so"
    plugin = Path(os.environ.get("TENON_DRY_BACKEND", built)).resolve()
    if not plugin.exists():
        pytest.skip("the compile-only backend was not built; it needs a CUDA toolkit")
    return plugin


@pytest.fixture
def nvrtc_version(tenon, plugin):
    backends = tenon("devices", "--json", "--plugin", plugin).json["backends"]
    dry = next(backend for backend in backends if backend["name"] == "dry")
    return dry["libraries"]["NVRTC"]


@pytest.fixture
def oldest(nvrtc_version):
    """The V100 and the T4 get the same kernels, and CUDA 13 has only the T4."""
    return 70 if nvrtc_version.startswith("12.") else 75


@pytest.fixture(params=["oldest", 80, 90])
def architecture(request):
    return request.getfixturevalue("oldest") if request.param == "oldest" else request.param


@pytest.fixture
def compile_for(tenon, tmp_path, plugin):
    """Prepares a job with an empty cache at first, and gives the cache's files."""

    def prepare(architecture, *words):
        device, env = ARCHITECTURES[architecture], {"XDG_CACHE_HOME": tmp_path}
        tenon.train(*words, "--epochs", 1, "--plugin", plugin, device=device, env=env)
        return sorted((tmp_path / "tenon/kernels").iterdir())

    return prepare


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in ("data_batch_1.bin", "test_batch.bin"):
        (folder / name).write_bytes(bytes(3073 * 128))
    return folder


def check_machine_code(files, architecture):
    assert files
    for file in files:
        key, _, binary = file.read_bytes().partition(b"\x7fELF")
        assert f"-arch=sm_{'90a' if architecture == 90 else architecture} ".encode() in key
        assert struct.unpack_from("<H", binary, 14) == (ELF_MACHINE_CUDA,)


@pytest.mark.parametrize("name", RECIPES)
def test_a_shipped_recipe_compiles(compile_for, photos, name, architecture):
    data = "sample" if "mnist" in name else photos if name == "cifar10" else REAL_DATA
    precision = ("--precision", "fp32") if architecture < 80 else ()
    check_machine_code(compile_for(architecture, name, "--data", data, *precision), architecture)


@pytest.mark.parametrize("words", ["cluster -k 5", "neighbors -k 5 --max-memory 300K", "pairwise"])
def test_a_job_on_points_compiles_nothing(tenon, tmp_path, plugin, words):
    """The searcher's kernels are built with the backend. This has none, so the CPU stands in."""
    np.save(tmp_path / "points.npy", np.random.default_rng(0).normal(size=(1000, 100)))
    flags = ("--plugin", plugin, "--device", ARCHITECTURES[90])
    outcome = tenon(*words.split(), "points.npy", *flags, env={"XDG_CACHE_HOME": tmp_path})
    assert "the dry backend cannot search, so cpu does" in outcome.err + outcome.out
    assert not list(tmp_path.glob("tenon/kernels/*"))


@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_an_old_gpu_has_only_fp32(tenon, tmp_path, plugin, oldest, precision):
    words = ("--epochs", 1, "--plugin", plugin)
    options = {"device": ARCHITECTURES[oldest]}
    assert tenon.train(*words, **options).json["precision"] == "fp32"
    outcome = tenon.train(*words, "--precision", precision, **options, status=2)
    outcome.says(precision, "compute capability 8.0", f"has {oldest / 10}", "--precision fp32")


def test_an_a100_skips_padding_in_its_large_products(compile_for, tmp_path):
    (tmp_path / "texts.toml").write_text("""
        data = {source = "random", kind = "tokens", shape = [128], rows = 32, test_rows = 2}
        model.layers = [
          {type = "embedding", dim = 256}, {type = "attention", heads = 8}, {type = "mean_tokens"},
          {type = "dense", units = 10},
        ]
        optimizer.type = "adam"
        train = {batch_size = 32, precision = "bf16"}
    """)
    files = compile_for(80, tmp_path / "texts.toml")
    check_machine_code(files, 80)
    for skips in (b"kRows", b"kDepth"):
        assert any(b"kSkips = Skips::" + skips in file.read_bytes() for file in files)


def test_the_loaded_compiler_decides_the_key_and_the_code(compile_for, nvrtc_version):
    files = compile_for(120, *SAMPLE)
    assert all(f"NVRTC {nvrtc_version} ".encode() in file.read_bytes() for file in files)
    if tuple(map(int, nvrtc_version.split("."))) >= (12, 8):
        check_machine_code(files, 120)
    else:
        assert all(b".target sm_90" in file.read_bytes() for file in files)


def test_a_new_gpu_stands_in_for_an_old_one(tenon, tmp_path, plugin, oldest):
    words = ("--epochs", 1, "--plugin", plugin)
    env = {"XDG_CACHE_HOME": tmp_path, "TENON_CUDA_ARCHITECTURE": oldest}
    assert tenon.train(*words, device="dry:1", env=env).json["precision"] == "fp32"
    files = list((tmp_path / "tenon/kernels").iterdir())
    check_machine_code(files, 90)
    assert all(f"#define __CUDA_ARCH__ {oldest}0".encode() in file.read_bytes() for file in files)
    outcome = tenon.train(*words, device="dry:3", env={"TENON_CUDA_ARCHITECTURE": 80}, status=3)
    outcome.says("TENON_CUDA_ARCHITECTURE is '80'", "the GPU's 75")


@pytest.mark.parametrize(
    "flags", [("--set=train.accumulate=3",), ("--noise-multiplier", 1)], ids=["plain", "private"]
)
def test_a_streamed_job_with_groups_clipping_and_an_average_compiles(compile_for, flags):
    flags += ("--set=optimizer.groups=[{rank=1, epochs=1}]", "--set=average.type=mean")
    flags += ("--set=train.clip_norm=1", "--set=train.clip_value=1", "--max-memory", "3M")
    check_machine_code(compile_for(90, *SAMPLE, *flags), 90)


def test_a_job_with_a_confusion_matrix_compiles(compile_for):
    without = compile_for(90, *SAMPLE)
    files = compile_for(90, *SAMPLE, "--out", "run")
    assert len(files) > len(without)
    check_machine_code(files, 90)


def test_a_second_run_compiles_only_what_is_damaged(compile_for):
    files = compile_for(90, *SAMPLE, "--precision", "bf16")
    whole = files[0].read_bytes()
    files[0].write_bytes(whole[:-1])
    written = [file.stat().st_mtime_ns for file in files[1:]]
    assert compile_for(90, *SAMPLE, "--precision", "bf16") == files
    assert files[0].read_bytes() == whole
    assert [file.stat().st_mtime_ns for file in files[1:]] == written


def test_a_run_that_compiles_trims_the_cache(compile_for, tmp_path):
    own = compile_for(90, *SAMPLE)
    own[0].unlink()
    for number in range(1100):
        (old := own[0].with_name(f"old{number}")).touch()
        os.utime(old, (number, number))
    files = compile_for(90, *SAMPLE)
    assert len(files) == 1001 and set(own) <= set(files)


def test_jobs_that_fill_one_cache_together_leave_it_whole(tenon, compile_for, tmp_path, plugin):
    words = ("train", *SAMPLE, "--epochs", 1, "--plugin", plugin, "--device", ARCHITECTURES[90])
    jobs = [tenon.start(*words, env={"XDG_CACHE_HOME": tmp_path}) for _ in range(2)]
    for job in jobs:
        printed = job.communicate(timeout=300)
        assert job.returncode == 0, printed
    written = {file: file.stat().st_mtime_ns for file in (tmp_path / "tenon/kernels").iterdir()}
    assert {file: file.stat().st_mtime_ns for file in compile_for(90, *SAMPLE)} == written
    assert written and not any(file.suffix for file in written)


def test_a_narrow_perceptrons_step_is_two_launches(tenon, tmp_path, plugin):
    env = {"XDG_CACHE_HOME": tmp_path, "TENON_LIST_PROGRAMS": 1}
    outcome = tenon.train("--epochs", 1, "--plugin", plugin, device="dry:1", env=env)
    steps = [
        program
        for program in outcome.err.split("program of ")
        if "exp_avg_sq f32 [10]," in program and "tenon.matmul" in program
    ]
    assert steps and all(step.startswith("2 kernels") for step in steps)


def test_a_batch_of_over_2_to_the_31_elements_becomes_equal_parts(tenon, plugin):
    layers = "[{type='conv2d',channels=2740,kernel=3,padding=1},{type='global_avg_pool'}]"
    words = (f"--set=model.layers={layers}", "--batch-size", 1001, "--dry-run", "--plugin", plugin)
    listing = tenon.train(*words, device=ARCHITECTURES[90], env={"TENON_LIST_PROGRAMS": 1}).err
    sizes = re.findall(r"tenon.conv2d(\w*): %\d+ f32 \[(50[01]|1001),", listing)
    assert sorted(sizes) == [("", "501")] * 2 + [("_weight_gradient", n) for n in ("500", "501")]
