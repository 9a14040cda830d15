"""What a run's folder holds, and who may write to it."""

import errno
import json
import signal
import tomllib

import pytest
from harness import without_sanitizers, write_digits
from runs import (
    BEST,
    CHECKPOINT,
    MODEL,
    PLAIN_FILES,
    RECIPE,
    SUMMARY,
    contents,
    metrics,
    names,
    summary,
    wait_until,
    without_times,
)


@pytest.fixture
def run(tenon):
    return tenon.folder / "run"


def test_the_folder_records_the_run(tenon, recipe, run, device):
    report = tenon.train(recipe, "--out", "run", device=device).json
    assert names(run) == PLAIN_FILES
    assert metrics(run) == [{"version": 1} | epoch for epoch in report["epochs"]]
    record = summary(run)
    assert (record["format"], record["version"], record["status"]) == ("tenon-run", 1, "finished")
    assert record["tenon"] in tenon("--version").out
    assert (record["epochs_done"], record["steps_done"], record["parameters"]) == (5, 50, 370)
    assert len(record["data"]["hash"]) == 64 and record["data"]["input_shape"] == [6, 6, 1]
    assert set(record["seconds"]) == {"load", "prepare", "train", "evaluate", "save"}
    assert min(*record["seconds"].values(), record["peak_host_bytes"]) > 0
    assert [attempt["backend"] for attempt in record["attempts"]] == [device]


def test_the_resolved_recipe_repeats_the_run_from_anywhere(tenon, recipe, digits, run):
    tenon.train(recipe, "--out", "start", "--epochs", 1)
    flags = ("--epochs", 3, "--seed", 5, "--set=model.layers.1.activation=tanh")
    first = tenon.train(recipe, *flags, "--init-from", f"start/{MODEL}", "--out", run).json
    resolved = tomllib.loads((run / RECIPE).read_text())
    assert resolved["version"] == 1 and resolved["data"]["path"] == str(digits)
    assert resolved["train"].items() >= {"epochs": 3, "seed": 5, "shuffle": True}.items()
    assert resolved["loss"]["type"] == "cross_entropy" and resolved["model"]["layers"][1]["bias"]
    tenon.folder = digits
    again = tenon.train(run / RECIPE, "--out", "again").json
    assert without_times(again["epochs"]) == without_times(first["epochs"])
    for name in (MODEL, RECIPE):
        assert (digits / "again" / name).read_bytes() == (run / name).read_bytes()


@pytest.mark.parametrize("name", ["mnist", "dp-mnist"])
def test_a_shipped_recipe_is_repeated_on_its_sample(tenon, run, name):
    flags = ("--insecure-seed",) if name == "dp-mnist" else ()
    tenon.train(name, "--data", "sample", "--epochs", 1, *flags, "--out", run)
    tenon.train(run / RECIPE, "--out", "again")
    assert (tenon.folder / "again" / MODEL).read_bytes() == (run / MODEL).read_bytes()


def test_any_path_survives_in_the_recipe(tenon, recipe, run):
    data = write_digits(tenon.folder / 'a "b"\\ é\x7f\n#')
    tenon.train(recipe, "--data", data, "--out", run)
    assert tomllib.loads((run / RECIPE).read_text())["data"]["path"] == str(data)


def test_the_best_epochs_weights_are_kept(tenon, recipe, run):
    flags = (recipe, "--lr", 3, "--set=early_stopping.metric=test_loss", "--data")
    flags += (write_digits(tenon.folder / "few", train=12, t10k=200),)
    report = tenon.train(*flags, "--epochs", 30, "--out", run).json
    losses = [epoch["test_loss"] for epoch in report["epochs"]]
    best = losses.index(min(losses)) + 1
    assert best < 30
    assert report["best"] == {"metric": "test_loss", "epoch": best, "value": min(losses)}
    assert summary(run)["best"] == report["best"]
    tenon.train(*flags, "--epochs", best, "--out", "short")
    assert (run / BEST).read_bytes() == (tenon.folder / "short" / MODEL).read_bytes()


def test_a_run_stops_when_its_patience_ends_and_goes_on_with_more(tenon, recipe, run):
    job = (recipe, "--epochs", 100, "--out", run, "--resume")
    for patience in (3, 3, 6):
        outcome = tenon.train(*job, f"--set=early_stopping.patience={patience}")
        scores = [epoch["test_accuracy"] for epoch in outcome.json["epochs"]]
        assert len(scores) == scores.index(max(scores)) + 1 + patience
        assert outcome.json["status"] == summary(run)["status"] == "stopped_early"
        assert f"stopped early, after epoch {len(scores)}" in outcome.err
    assert len(summary(run)["attempts"]) == 2


def test_a_gain_below_min_delta_does_not_count(tenon, recipe):
    rule = "early_stopping={ metric = 'train_loss', patience = 2, min_delta = 100 }"
    assert len(tenon.train(recipe, "--set", rule).json["epochs"]) == 3
    rule = "early_stopping={ metric = 'train_loss', patience = 1, goal = 'max' }"
    assert len(tenon.train(recipe, "--set", rule).json["epochs"]) == 2


def test_an_unknown_metric_is_named(tenon, recipe):
    outcome = tenon.train(recipe, "--set=early_stopping.metric=test_los", status=2)
    outcome.says("no metric 'test_los'", "test_loss")


def test_no_file_is_replaced_unasked(tenon, recipe, run):
    tenon.train(recipe, "--out", run)
    before = contents(run)
    tenon.train(recipe, "--out", run, status=2).says("--resume", "--overwrite")
    tenon.train(recipe, "--out", run, "--overwrite", "--resume", status=2).says("not both")
    tenon.train(recipe, "--out", run, "--overwrite", "--set=model.layers.1.units=3", status=2)
    assert contents(run) == before
    (run / CHECKPOINT).unlink()
    tenon.train(recipe, "--out", run, "--resume", status=2).says(MODEL, "no checkpoint")

    own = recipe.rename(tenon.folder / RECIPE)
    tenon.train(own, "--out", ".", "--resume", status=2).says(RECIPE, "exists already")


def test_one_process_writes_at_a_time_and_its_lock_dies_with_it(tenon, recipe, run):
    job = (recipe, "--out", run)
    with tenon.start("train", *job, "--device", "cpu", "--epochs", 10**6) as first:
        try:
            wait_until((run / RECIPE).exists, first)
            first.send_signal(signal.SIGSTOP)
            for flag in ("--resume", "--overwrite"):
                tenon.train(*job, flag, status=2).says("another process is writing to", run)
        finally:
            first.kill()
    assert summary(run)["status"] == "running"
    tenon.train(*job, "--resume")
    assert [attempt["status"] for attempt in summary(run)["attempts"]] == ["killed", "finished"]
    assert [line["epoch"] for line in metrics(run)] == [1, 2, 3, 4, 5]


@without_sanitizers("their library must be the first that is loaded")
def test_a_file_system_without_locks_only_gets_a_warning(tenon, recipe, run):
    def train(number, **options):
        library = tenon.tree / "tests/plugins/libtenon_test_no_flock.so"
        env = {"LD_PRELOAD": library, "FLOCK_ERROR": number}
        return tenon.train(recipe, "--out", run, "--overwrite", env=env, **options)

    for number in (errno.ENOSYS, 524):  # of Lustre, and of Cray's DVS
        assert "nothing keeps a second process out" in train(number).err
    train(errno.EIO, status=2).says("cannot lock")


@without_sanitizers("they take that much memory themselves")
def test_peak_memory_leaves_out_the_parents(tenon, recipe):
    held = b"x" * (400 << 20)
    assert tenon.train(recipe).json["peak_host_bytes"] < len(held)


def test_a_failure_is_recorded(tenon, recipe, run):
    tenon.train(recipe, "--set=optimizer.type=sgd", "--lr", 1e38, "--out", run, status=1)
    assert summary(run)["status"] == "diverged" and "epoch 1" in summary(run)["error"]
    assert not {MODEL, CHECKPOINT} & names(run)


def test_a_newer_format_is_refused(tenon, recipe, run):
    tenon.train(recipe, "--out", run)
    newer = {
        RECIPE: (run / RECIPE).read_bytes().replace(b"version = 1", b"version = 2"),
        SUMMARY: json.dumps(summary(run) | {"version": 2}).encode(),
        CHECKPOINT: b"TENONCKP\2" + (run / CHECKPOINT).read_bytes()[9:],
    }
    for name, content in newer.items():
        current = (run / name).read_bytes()
        (run / name).write_bytes(content)
        tenon.train(run / RECIPE, "--out", run, "--resume", status=2).says(name, "newer Tenon")
        (run / name).write_bytes(current)
