"""`tenon bench`: whole runs, private steps and single layers."""

import csv
import json

import pytest
from harness import SAMPLE

SMALL = ("--repeats", 1, "--steps", 2, "--batch-size", 4)
# The parameters of the same models in PyTorch.
RECIPES = {"dp-mnist": 26_010, "dp-cifar10": 131_466}
RATIOS = {"time_ratio": "step_ms", "memory_ratio": "step_bytes", "job_memory_ratio": "job_bytes"}


def results_of(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_bench_does_the_work_of_train(tenon, device):
    flags = ("--data", "sample", "--epochs", 2, "--seed", 3)
    outcome = tenon("bench", "mnist", "mnist-deep", *flags, "--device", device, "--repeats", 2)
    results = results_of(outcome)
    assert [result["workload"] for result in results] == ["mnist", "mnist-deep"]
    for result in results:
        trained = tenon.train(result["workload"], *flags, device=device).json
        for key in ("backend", "device_name", "precision", "train_samples", "test_accuracy"):
            assert result[key] == trained[key]
        assert (result["device"], result["epochs"], result["repeats"]) == (device, 2, 2)
        assert (result["steps"], result["parameters"]) == (
            trained["steps_done"],
            trained["parameters"],
        )
        assert result["first_s"] > 0
        assert 0 < result["step_ms"] * result["steps"] / 1000 < result["steady_s"]


def test_bench_checks_every_name_before_it_starts(tenon):
    outcome = tenon("bench", *SAMPLE, "minst-deep", status=2)
    outcome.says("the nearest is 'mnist-deep'")
    assert outcome.out == ""


@pytest.mark.parametrize(
    ("names", "parameters"),
    [*(([name], {name: count}) for name, count in RECIPES.items())],
    ids=list(RECIPES),
)
def test_a_private_step_is_timed_beside_a_plain_one(tenon, device, names, parameters):
    outcome = tenon("bench", *names, *SMALL, "--device", device)
    results = results_of(outcome)
    assert {result["workload"]: result["parameters"] for result in results} == parameters
    assert "warning" not in outcome.err
    for result in results:
        assert (result["backend"], result["batch_size"], result["steps"]) == (device, 4, 2)
        for ratio, key in RATIOS.items():
            assert result[f"plain_{key}"] > 0
            assert result[ratio] == pytest.approx(result[key] / result[f"plain_{key}"])
        assert 4 * result["parameters"] < result["plain_step_bytes"] < result["plain_job_bytes"]
        assert result["plain_job_bytes"] != result["job_bytes"]


def test_the_step_that_is_timed_draws_a_batch_and_adds_noise(tenon):
    listed = {"TENON_LIST_PROGRAMS": 1}
    outcome = tenon(
        "bench", "dp-mnist", "--repeats", 1, "--steps", 2, "--device", "cpu", env=listed
    )
    assert outcome.json["batch_size"] == 64
    assert all(state in outcome.err for state in ("poisson/drawn", "clipped/", "secret/0"))


def test_csv_has_a_column_for_each_key_and_keeps_names_as_text(tenon, recipe):
    name = '=a,"b".toml'
    recipe.rename(tenon.folder / name)
    outcome = tenon("bench", "dp-mnist", name, *SMALL, "--epochs", 1, "--csv", "--device", "cpu")
    step, run = csv.DictReader(outcome.out.splitlines())
    assert (step["workload"], run["workload"]) == ("dp-mnist", "'" + name)
    for ratio, key in RATIOS.items():
        assert float(step[ratio]) == pytest.approx(float(step[key]) / float(step[f"plain_{key}"]))
    assert (step["steady_s"], run["plain_step_ms"], run["train_samples"]) == ("", "", "300")


@pytest.mark.parametrize("kind", ["time", "memory"])
def test_a_threshold_fails_after_every_result_is_printed(tenon, kind):
    words = ("bench", "dp-mnist", "DP-MNIST", *SMALL, "--device", "cpu", f"--max-{kind}-ratio")
    assert len(results_of(tenon(*words, 1e6))) == 2
    outcome = tenon(*words, 1e-6, status=1)
    outcome.says(f"dp-mnist: {kind}_ratio is", f"over --max-{kind}-ratio")
    assert len(results_of(outcome)) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["layer-lstn"], "layer-lstm"),
        (["dp-mnist", "--data", "sample"], "random data"),
        (["layers", "--csv", "--json"], "not both"),
        (["layers", "--max-time-ratio", 0], "above 0"),
        (["layers", "--steps", 0], "--steps"),
        ([*SAMPLE, "--max-memory-ratio", 2], "only to private steps"),
    ],
)
def test_senseless_flags_are_refused(tenon, words, cause):
    outcome = tenon("bench", *words, status=2)
    outcome.says(cause)
    assert outcome.out == ""


def test_k_means_and_neighbors_do_the_stated_work(tenon, device):
    flags = ("--rows", 2000, "--repeats", 1, "--device", device)
    epoch, wide, knn = results_of(tenon("bench", "kmeans-epoch", "kmeans-wide", "knn", *flags))
    shapes = [(run["rows"], run["columns"], run["k"]) for run in (epoch, wide, knn)]
    assert shapes == [(2000, 512, 10), (2000, 128, 1000), (2000, 128, 20)]
    assert all(
        run[key] > 0 for run in (epoch, wide, knn) for key in ("first_s", "steady_s", "run_s")
    )
    assert (epoch["restarts"], epoch["iterations"], epoch["backend"]) == (10, 20, device)
    # Ten centroids explain little of Gaussian points.
    assert 0.97 < epoch["inertia"] / (2000 * 512) < 1
    # The top hundredth of a Gaussian averages 2.67 deviations, and a cosine's is 1 / sqrt(128).
    assert knn["mean_distance"] == pytest.approx(1 - 2.67 / 128**0.5, abs=0.005)
    tenon("bench", "knn", "kmeans", status=2).says("choose from kmeans-tiny")
    tenon("bench", "knn-txt", status=2).says("knn-text, knn-space")


@pytest.mark.parametrize(
    ("name", "rows", "columns", "k"),
    [
        ("kmeans-tiny", None, 4, 3),
        ("kmeans-once", 500, 512, 10),
        ("kmeans-text", 1000, 768, 1000),
        ("kmeans-many", 10_000, 384, 10_000),
        ("knn-text", 500, 768, 15),
        ("knn-space", 5000, 3, 10),
    ],
)
def test_the_shapes_of_users_calls(tenon, device, name, rows, columns, k):
    flags = ("--repeats", 1, "--device", device, *(("--rows", rows) if rows else ()))
    run = tenon("bench", name, *flags).json
    assert (run["rows"], run["columns"], run["k"]) == (rows or 150, columns, k)
    assert (run["metric"], run.get("restarts", 1)) == ("euclidean", 1)


def test_every_timed_call_takes_its_rows_anew(tenon):
    def checks(repeats):
        words = ("knn-space", "--rows", 500, "--repeats", repeats, "--max-memory", "12M")
        programs = tenon("bench", *words, "--device", "cpu", "--profile").json["profile"][
            "programs"
        ]
        return sum(one["calls"] for one in programs if one["name"] == "check rows")

    assert checks(4) - checks(1) == 3


def test_csv_has_both_times_of_a_job_on_points(tenon):
    outcome = tenon("bench", "kmeans-tiny", "--csv", "--device", "cpu")
    (run,) = csv.DictReader(outcome.out.splitlines())
    assert float(run["steady_s"]) > 0 and float(run["run_s"]) > 0
