"""--profile: its counts, its floors, its trace, and that it leaves the run as it is."""

import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from ranks import CONVOLUTION, FLATTEN, dense, write_recipe
from runs import MODEL, PLAIN_FILES, PRIVATE_FILES, names, without_times, write_stateful

# The ceilings are measured within this too, which keeps the tests short.
SMALL = ("--max-memory", "12M")
PROFILE = ("--profile", *SMALL)
APART = ("--threads", 1)  # the CPU then merges no kernels
TRACE = "tenon-trace.json"
KMEANS = ("check rows", "search", "sum clusters", "move centroids")
NOISE = ("--noise-multiplier", 1.1, "--insecure-seed", "--set=privacy.rows=800")


@pytest.fixture(params=["cpu", "cuda", "mock"])
def train(request, tenon):
    """The mock records and stamps as a GPU does."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    flags = ()
    if request.param == "mock":
        mocked = request.getfixturevalue("ranks").with_mock_gpus(1)
        tenon, flags = replace(tenon, env=mocked.launcher.env), mocked.flags
    device = "cpu" if request.param == "cpu" else "cuda"
    return lambda *words: tenon.train(*words, *flags, device=device).json


def slices(path):
    """Checks that those of one thread nest, without which Perfetto drops them."""
    trace = json.loads(path.read_text())
    assert trace["otherData"] == {"format": "tenon-trace", "version": 1}
    found = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    ends = {}
    for event in sorted(found, key=lambda event: (event["ts"], -event["dur"])):
        start = round(event["ts"] * 1000)
        end = start + round(event["dur"] * 1000)
        around = ends.setdefault((event["pid"], event["tid"]), [])
        while around and around[-1] <= start:
            around.pop()
        assert 0 <= start <= end <= min(around, default=end), event
        around.append(end)
    return found


def calls(profile):
    return {program["name"]: program["calls"] for program in profile["programs"]}


@pytest.mark.parametrize("job", [(), NOISE], ids=["plain", "private"])
def test_a_profile_changes_no_result(tenon, train, job):
    words = (write_stateful(tenon.folder, "layer_norm" if job else "batch_norm", 801), *job)
    plain = train(*words, "--epochs", 2, "--out", "a", *SMALL)
    profiled = train(*words, "--epochs", 2, "--out", "b", *PROFILE)
    assert "profile" not in plain
    assert without_times(profiled["epochs"]) == without_times(plain["epochs"])
    assert (tenon.folder / "a" / MODEL).read_bytes() == (tenon.folder / "b" / MODEL).read_bytes()
    assert names(tenon.folder / "b") == (PRIVATE_FILES if job else PLAIN_FILES | {"trace.json"})
    assert profiled["profile"]["trace_file"] == (TRACE if job else "b/trace.json")
    backward = {row["type"] for row in profiled["profile"]["layers"] if row["backward"]}
    assert {"conv2d", "dense"} <= backward


def test_the_tables_count_the_work_and_add_up(tenon, train, digits):
    recipe = write_recipe(tenon.folder, CONVOLUTION, FLATTEN, dense(2000, "relu"), dense(10))
    report = train(recipe, "--batch-size", 64, "--epochs", 10, "--lr", 0.01, *PROFILE)
    profile = report["profile"]
    assert calls(profile).items() >= {"step": 40, "last step": 10, "initialise": 1}.items()

    step = [kernel for kernel in profile["kernels"] if kernel["program"] == "step"]
    assert sorted(kernel["index"] for kernel in step) == list(range(report["kernels_per_step"]))
    # The first layer needs no gradient for its input.
    convolution, wide, head = 4 * 4 * 4 * 9, 64 * 2000, 2000 * 10
    expected = 64 * (2 * convolution + 3 * wide + 3 * head)
    assert sum(kernel["multiply_adds"] for kernel in step) == expected

    (ceilings,) = profile["ceilings"]
    assert (ceilings["device"], ceilings["precision"]) == (report["device"], report["precision"])
    rates = [trial["bytes_per_second"] for trial in ceilings["bandwidths"]]
    for kernel in profile["kernels"]:
        least = {
            "launch": ceilings["launch_seconds"],
            "products": kernel["multiply_adds"] / ceilings["multiply_adds_per_second"],
        }
        floor = kernel["floor_seconds"] / kernel["calls"]
        assert floor * 1.001 >= max(*least.values(), kernel["bytes"] / max(rates)) > 0
        assert floor <= max(*least.values(), kernel["bytes"] / min(rates)) * 1.001
        assert floor == pytest.approx(least.get(kernel["bound"], floor))
        assert kernel["over_floor"] == pytest.approx(kernel["seconds"] / kernel["floor_seconds"])

    others = [program for program in profile["programs"] if program["step"] is None]
    for rows in (profile["layers"] + others, *map(profile.get, ("programs", "ops", "kernels"))):
        assert sum(row["share"] for row in rows) == pytest.approx(1)
        for key in ("seconds", "floor_seconds"):
            assert sum(row[key] for row in rows) == pytest.approx(profile[key])
    assert 0 < profile["seconds"] < 2 * report["train_seconds"]
    passes = [(row["type"], row["backward"]) for row in profile["layers"]]
    assert passes.index(("conv2d", False)) + 1 == passes.index(("conv2d", True))
    assert passes.index(("conv2d", True)) < passes.index(("dense", True))


def test_a_gather_counts_only_the_rows_that_it_takes(tenon):
    profile = tenon.train("--epochs", 1, "--batch-size", 100, *PROFILE, *APART).json["profile"]
    step = [kernel for kernel in profile["kernels"] if kernel["program"] == "step"]
    most = max(kernel["bytes"] for kernel in step if kernel["layer"] == "data")
    assert most == pytest.approx(100 * 784 * (1 + 4), rel=0.01)


def test_the_trace_has_phases_and_kernels_and_stays_small(tenon, train, recipe):
    report = train(recipe, "--epochs", 2100, "--batch-size", 100, *PROFILE)
    found = slices(tenon.folder / TRACE)
    count = Counter((event["cat"], event["name"]) for event in found)
    assert count["phase", "load the data"] == count["phase", "open the device"] == 1
    assert count["phase", "train an epoch"] == 2000
    steps = [event for event in found if (event["cat"], event["name"]) == ("program", "step")]
    assert calls(report["profile"])["step"] == 6300
    assert 50 < len(steps) < 150 and steps[-1]["args"]["run"] > 5500
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(steps))
    start, end = steps[-1]["ts"], steps[-1]["ts"] + steps[-1]["dur"]
    inside = [event for event in found if event["cat"] == "kernel" and start <= event["ts"] <= end]
    assert len(inside) == report["kernels_per_step"]


def test_the_data_is_read_and_hashed_beside_the_opening_of_the_device(tenon, recipe, device):
    tenon.train(recipe, "--out", "run", *PROFILE, device=device)
    phases = {event["name"]: event for event in slices(tenon.folder / "run/trace.json")}
    opening, *beside = map(phases.get, ("open the device", "load the data", "hash the data"))
    assert all(phase["tid"] != opening["tid"] for phase in beside)
    # Only a GPU takes long enough to open.
    if device == "cuda":
        assert all(phase["ts"] < opening["ts"] + opening["dur"] for phase in beside)


def test_a_layers_name_stays_text(tenon, digits):
    name = 'a"}\\ {0} \x1b[2J\nü'
    layer = f'{{ type = "dense", units = 10, name = {json.dumps(name)} }}'
    outcome = tenon.train(write_recipe(tenon.folder, FLATTEN, layer), *PROFILE, *APART)
    assert name in {row["name"] for row in outcome.json["profile"]["layers"]}
    assert f"matmul ({name}, backward)" in {event["name"] for event in slices(tenon.folder / TRACE)}
    assert "\x1b" not in outcome.err and r"\x1b[2J\nü" in outcome.err
    assert all(title in outcome.err for title in ("by program and layer", "by op", "x floor"))


def test_a_private_runs_trace_stays_out_of_its_folder(tenon, recipe):
    (tenon.folder / "run/inner").mkdir(parents=True)
    (tenon.folder / "link").symlink_to("run/inner")
    for flags in (("--out", "run", "--trace", "link/t.json"), ("--out", ".", "--profile")):
        tenon.train(recipe, *NOISE, *flags, status=2).says("safe to share", "--trace")
    tenon.train(recipe, "--out", "run", *PROFILE)
    outcome = tenon.train(recipe, *NOISE, "--out", "run", "--overwrite", *PROFILE)
    assert "do not share" in outcome.err
    assert names(tenon.folder / "run") == PRIVATE_FILES | {"inner"}
    assert "profile" not in json.loads((tenon.folder / "run/run.json").read_text())


def test_a_trace_replaces_only_a_trace(tenon, recipe):
    before = recipe.read_text()
    tenon.train(recipe, "--trace", recipe, status=2).says(recipe, "not an earlier trace")
    tenon.train(recipe, "--trace", "digits", status=2).says("not an earlier trace")
    tenon.train(recipe, "--trace", "no/t.json", status=2).says("no/t.json", "No such file")
    tenon.train(recipe, "--profile", "--dry-run", status=2).says("--dry-run")
    assert recipe.read_text() == before
    for epochs in (1, 2):
        tenon.train(recipe, "--epochs", epochs, "--trace", "t.json", *SMALL)
        found = slices(tenon.folder / "t.json")
        assert sum(event["name"] == "train an epoch" for event in found) == epochs
    # A file that the run itself has made by then.
    outcome = tenon.train(recipe, "--out", "run", "--trace", f"run/{MODEL}", *SMALL)
    assert outcome.json["profile"]["trace_file"] is None and "warning" in outcome.err
    tenon("eval", "run", "--device", "cpu")
    again = tenon.train(recipe, "--out", "run", "--resume", *PROFILE)
    assert "no kernel has run" in again.err and names(tenon.folder / "run") == PLAIN_FILES


@pytest.mark.parametrize(
    ("words", "programs"),
    [
        ("cluster points.npy -k 5", (*KMEANS, "change sums")),
        ("neighbors points.npy -k 5", ("check rows", "search")),
        ("neighbors points.npy -k 5 --queries points.npy", ("check rows", "search")),
        ("pairwise points.npy", ("check rows", "distances")),
        ("bench kmeans-wide --rows 2000 --repeats 1", KMEANS),
        ("bench dp-mnist --steps 2 --repeats 1", ("private step",)),
    ],
)
def test_the_other_commands_are_profiled(tenon, device, words, programs):
    np.save(tenon.folder / "points.npy", np.random.default_rng(0).normal(size=(500, 16)))
    flags = ("--device", device, "--json", "--profile", "--max-memory", "40M")
    profile = tenon(*words.split(), *flags).json["profile"]
    assert all(calls(profile)[name] > 0 for name in programs) and "program" not in calls(profile)
    assert profile["floor_seconds"] > 0
    assert set(programs) <= {event["name"] for event in slices(tenon.folder / TRACE)}


def test_a_search_counts_the_products_of_the_plain_method(tenon, device):
    np.save(tenon.folder / "points.npy", np.random.default_rng(0).normal(size=(600, 128)))
    words = ("neighbors", "points.npy", "-k", 5, "--device", device, "--json", "--profile")
    kernels = tenon(*words, "--max-memory", "40M").json["profile"]["kernels"]
    searches = [kernel for kernel in kernels if kernel["program"] == "search"]
    assert sum(one["calls"] * one["multiply_adds"] for one in searches) == 600 * 600 * 128


@pytest.mark.parametrize("collectives", ["mpi", "nccl"])
def test_the_first_rank_reports_its_exchanges(ranks, digits, collectives):
    mocked, env = ranks.with_mock_gpus(2), {"TENON_COLLECTIVES": collectives}
    recipe = write_recipe(ranks.tenon.folder, FLATTEN, dense(10))
    _, expected = mocked.train(["cuda"] * 2, recipe, env=env, shares="1,1")
    report, weights = mocked.train(["cuda"] * 2, recipe, *PROFILE, env=env, shares="1,1")
    np.testing.assert_equal(weights, expected)
    assert "tenon.all_sum" in {row["op"] for row in report["profile"]["ops"]}
    assert slices(ranks.tenon.folder / "run/trace.json")
