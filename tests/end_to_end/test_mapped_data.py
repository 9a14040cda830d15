"""Data sets that stay in their files, and so may be larger than the process's memory."""

import os
import re
import resource
import struct
import time
from pathlib import Path

import numpy as np
import pytest
from harness import losses, without_sanitizers, write_idx
from own_data import Reading
from runs import wait_until
from safetensors.numpy import load_file

MB = 10**6
RECIPE = """\
data.source = "set"
model.layers = [{ type = "flatten" }, { type = "dense", units = 4 }]
optimizer = { type = "sgd", lr = 0.01 }
train = { epochs = 1, batch_size = 64 }
"""


def write_arrays(folder, size, every=100):
    """Rows of 4,000 bytes. Only every so many are written, and the rest are holes in the file."""
    (folder / "set").mkdir()
    (folder / "job.toml").write_text(RECIPE)
    rows = size // 4000
    labels = np.arange(rows) // every % 4
    inputs = np.lib.format.open_memmap(folder / "set/x.npy", "w+", np.float32, (rows, 1000))
    patterns = np.random.default_rng(0).normal(size=(4, 1000))
    for label, pattern in enumerate(patterns):
        inputs[label * every :: 4 * every] = pattern
    np.save(folder / "set/y.npy", labels)
    return rows


def write_images(folder, size):
    (folder / "set").mkdir()
    (folder / "job.toml").write_text(RECIPE)
    rows = size // 4096
    with open(folder / "set/train-images-idx3-ubyte", "wb") as file:
        file.write(struct.pack(">2x2B3I", 8, 3, rows, 64, 64))
        file.write(np.random.default_rng(0).bytes(500 * 4096))
        file.truncate(16 + rows * 4096)
    write_idx(folder / "set/train-labels-idx1-ubyte", np.arange(rows) % 4)
    return rows


def assert_same_under_limit(tenon, limit, rows, private):
    flags = ("--noise-multiplier", 1, "--insecure-seed", f"--set=privacy.rows={rows}")
    # Each thread's stack counts against the limit.
    words = ("job.toml", *(flags if private else ()), "--threads", 2, "--out")
    free = tenon.train(*words, "free")
    limited = tenon.train(
        *words, "limited", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit,) * 2)
    )
    assert "train" in limited.json["streamed"]
    assert limited.json["test_loss"] == pytest.approx(free.json["test_loss"], rel=1e-5)
    assert private or losses(limited) == losses(free)
    expected = load_file(tenon.folder / "free/model.safetensors")
    for name, tensor in load_file(tenon.folder / "limited/model.safetensors").items():
        assert tensor.tobytes() == expected[name].tobytes(), name


@without_sanitizers("their shadow memory counts as data")
@pytest.mark.parametrize(
    ("write", "private"),
    [(write_arrays, False), (write_arrays, True), (write_images, False)],
    ids=["npy", "private", "idx"],
)
def test_a_file_of_twice_the_memory_gives_the_same_bits(tenon, write, private):
    assert_same_under_limit(tenon, 200 * MB, write(tenon.folder, 400 * MB), private)


@pytest.mark.skipif(not os.environ.get("TENON_LONG_TESTS"), reason="3 GB: set TENON_LONG_TESTS=1")
@without_sanitizers("their shadow memory counts as data")
@pytest.mark.parametrize("private", [False, True], ids=["plain", "private"])
def test_three_gigabytes_train_in_700_megabytes(tenon, private):
    try:
        assert_same_under_limit(tenon, 700 * MB, write_arrays(tenon.folder, 3000 * MB, 1), private)
    finally:
        (tenon.folder / "set/x.npy").unlink(missing_ok=True)


def descendants(process):
    for task in Path(f"/proc/{process}/task").iterdir():
        for child in (task / "children").read_text().split():
            yield child
            yield from descendants(child)


def shared_bytes(process, file):
    """How much of its mapping of the file a process has in common with another."""
    maps = Path(f"/proc/{process}/smaps").read_text()
    pattern = rf" r--s .*{re.escape(str(file))}\n(?s:.*?)Shared_Clean: *(\d+) kB\n.*?(\d+) kB"
    return sum(int(clean) + int(dirty) for clean, dirty in re.findall(pattern, maps)) * 1024


def test_two_ranks_share_the_pages(ranks, tenon):
    write_arrays(tenon.folder, 40 * MB)
    file = (tenon.folder / "set/x.npy").resolve()
    words = ("train", "job.toml", "--epochs", 100_000, "--max-memory", "8M", "--out", "run")
    with ranks.start(2, *words, "--threads", 1) as launcher:
        try:
            shared, deadline = [], time.monotonic() + 60
            while len(shared) < 2 and launcher.poll() is None and time.monotonic() < deadline:
                time.sleep(0.1)
                try:
                    sizes = [shared_bytes(each, file) for each in descendants(launcher.pid)]
                except (FileNotFoundError, ProcessLookupError):
                    continue
                shared = [size for size in sizes if size > 39 * MB]
        finally:
            launcher.terminate()
            log = launcher.communicate(timeout=60)[1]
    assert len(shared) == 2, log


@pytest.mark.parametrize("kind", "f2 f4 f8 i1 i2 i4 i8 u2 u4 u8 b1".split())  # noqa: SIM905
def test_every_type_and_layout_gives_numpys_values(tenon, kind):
    values = np.random.default_rng(0).uniform(0 if kind[0] == "u" else -99, 99, (20, 2, 6, 5))
    values = (values > 0 if kind == "b1" else values).astype(kind)
    labels = np.arange(20) % 2
    np.savez(tenon.folder / "clean", x=values.astype("f4").transpose(0, 2, 3, 1).copy(), y=labels)
    np.savez(tenon.folder / "swapped", x=values.astype(">" + kind, order="F"), y=labels)
    np.savez(tenon.folder / "last", x=values.transpose(0, 2, 3, 1).copy(), y=labels)
    clean, *others = (Reading(tenon, f"{name}.npz") for name in ("clean", "swapped", "last"))
    assert [other.facts["hash"] for other in others] == [clean.facts["hash"]] * 2


@pytest.mark.parametrize("mode", ["r+b", "wb"])
def test_a_file_that_changes_under_a_run_ends_it_with_the_cause(tenon, mode):
    write_arrays(tenon.folder, 20 * MB)
    words = ("train", "job.toml", "--device", "cpu", "--max-memory", "5M", "--epochs", 10**5)
    with tenon.start(*words, "--out", "run") as process:
        try:
            log = tenon.folder / "run/metrics.jsonl"
            wait_until(lambda: log.exists() and log.read_text(), process)
            with open(tenon.folder / "set/x.npy", mode) as file:
                file.write(b"changed")
            error = process.communicate(timeout=60)[1].decode()
        finally:
            process.kill()
    assert process.returncode != 0
    assert re.search("x.npy was changed while|a mapped file was cut short", error)
