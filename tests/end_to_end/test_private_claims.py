"""What a private run refuses to take as public, and that what it says of itself is true."""

import json
import os
import re
import shutil
import stat
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from runs import CHECKPOINT, EVENTS, MODEL, RECIPE, STATEMENT, ledger, metrics, summary
from safetensors import safe_open

FROZEN = Path(__file__).parents[1] / "frozen/1.0/runs"
NOISE = ("--noise-multiplier", 1.5, "--set=privacy.sample_rate=0.25")
TARGET = ("--target-epsilon", 3, "--set=privacy.sample_rate=0.25", "--set=privacy.enabled=true")
PUBLIC_STATISTICS = "--set=privacy.public_statistics=true"
PUBLIC_WEIGHTS = "--set=privacy.public_weights=true"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def stored(tmp_path):
    """The recipes, the data and the runs of Tenon 1.0, in the working folder."""
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    (tmp_path / "private" / CHECKPOINT).chmod(0o644)


@pytest.fixture(params=["new", "stored"])
def plain(request, tenon, stored):
    """The folder of a plain run that standardized its table."""
    if request.param == "new":
        tenon.train("table.toml", "--out", "table", "--overwrite")
    return tenon.folder / "table"


@pytest.fixture
def run(tenon):
    return tenon.folder / "run"


def resume_stored(tenon):
    return tenon.train("private.toml", "--out", "private", "--resume", "--epochs", 3)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def event_times(folder):
    content, times = (folder / EVENTS).read_bytes(), []
    while content:
        length, time = struct.unpack_from("<Q5xd", content)
        times.append(time)
        content = content[16 + length :]
    return times


def metadata(path):
    with safe_open(path, "numpy") as weights:
        return weights.metadata()


def test_only_its_owner_can_read_the_checkpoint(tenon, recipe, run):
    tenon.train(recipe, *NOISE, "--out", run)
    assert (mode(run / CHECKPOINT), mode(run / MODEL)) == (0o600, 0o644)


@pytest.mark.parametrize("more", [(), ("--epochs", 3)], ids=["complete", "continued"])
def test_a_resume_closes_a_checkpoint_that_was_left_readable(tenon, stored, more):
    tenon.train("private.toml", "--out", "private", "--resume", *more)
    assert mode(tenon.folder / "private" / CHECKPOINT) == 0o600


def test_the_summary_and_the_metrics_hold_no_durations(tenon, recipe, run):
    tenon.train(recipe, *NOISE, "--out", run)
    assert summary(run)["seconds"] is None
    assert [line.get("seconds") for line in metrics(run)] == [None] * 5


def test_the_event_file_holds_no_durations(tenon, recipe, run):
    tenon.train(recipe, *NOISE, "--out", run)
    times = event_times(run)
    assert len(times) == 6 and len(set(times)) == 1


def test_a_plain_runs_statistics_are_refused_unless_declared_public(tenon, plain, run):
    job = (plain / RECIPE, *TARGET, PUBLIC_WEIGHTS, "--out", run)
    tenon.train(*job, status=2).says("'mean'", "'std'", "public_statistics")
    assert not (run / RECIPE).exists()
    assert tenon.train(*job, PUBLIC_STATISTICS).json["epsilon"] <= 3
    assert "plain run computed for [data] is declared public" in (run / STATEMENT).read_text()


def test_the_mark_on_statistics_outlives_a_copy_and_another_plain_run(tenon, stored):
    tenon.train("table.toml", "--out", "first")
    shutil.copy(tenon.folder / "first" / RECIPE, tenon.folder / "copy.toml")
    tenon.train("copy.toml", "--out", "second")
    for job in ("copy.toml", f"second/{RECIPE}"):
        tenon.train(job, *TARGET, PUBLIC_WEIGHTS, status=2).says("public_statistics")


def test_a_plain_runs_weights_are_refused_unless_declared_public(tenon, plain, run):
    job = ("table.toml", *TARGET, "--set=data.standardize=false", '--set=data.classes=["a","b"]')
    shutil.copy(plain / MODEL, tenon.folder / "copy.safetensors")
    for start in (plain, "copy.safetensors"):
        tenon.train(*job, "--init-from", start, status=2).says(start, "public_weights")
    tenon.train(*job, "--init-from", plain, PUBLIC_WEIGHTS, "--out", run)
    assert "initial weights are taken as public" in (run / STATEMENT).read_text()
    assert metadata(run / MODEL)["initial_weights"] == "file"


@pytest.mark.parametrize(("rows", "delta"), [(90_000, 1e-5), (150_000, 1e-6), (1_200_000, 1e-7)])
def test_the_default_delta_is_at_most_one_over_the_size(tenon, recipe, rows, delta):
    x = np.zeros((rows, 1), np.uint8)
    np.savez(tenon.folder / "many.npz", x=x, y=np.arange(rows, dtype=np.uint8) % 2)
    flags = ("--set=data.source=many.npz", "--noise-multiplier", 1, "--batch-size", 10_000)
    assert tenon.train(recipe, *flags, "--dry-run").json["privacy"]["delta"] == delta


def test_after_a_resume_with_other_noise_every_statement_has_both(tenon, recipe, run):
    job = (recipe, "--set=privacy.sample_rate=0.25", "--out", run)
    first = tenon.train(*job, "--noise-multiplier", 0.75, "--epochs", 1).json
    outcome = tenon.train(*job, "--noise-multiplier", 3.25, "--epochs", 2, "--resume")
    plan = re.search(r"^privacy .*", outcome.err, re.M)[0]
    for text in (plan, (run / STATEMENT).read_text(), json.dumps(outcome.json["privacy"])):
        assert "0.75" in text and "3.25" in text
    assert first["epsilon"] < outcome.json["epsilon"] == float(metadata(run / MODEL)["epsilon"])


@pytest.mark.parametrize("then", [(), NOISE], ids=["alone", "resumed with noise"])
def test_a_run_without_noise_is_nowhere_called_private(tenon, recipe, run, then):
    job = (recipe, "--set=privacy.sample_rate=0.25", "--out", run)
    tenon.train(*job, "--noise-multiplier", 0, "--epochs", 1)
    if then:
        tenon.train(*job, *then, "--resume")
    assert summary(run)["private"] is ledger(run)["private"] is False
    marks = metadata(run / MODEL)
    assert marks["private"] == "false" and "epsilon" not in marks


def test_the_guarantee_travels_with_the_weights_and_the_export(tenon, recipe, run):
    report = tenon.train(recipe, *NOISE, "--delta", 1e-6, "--out", run).json
    exported = onnx.load(tenon.folder / tenon("export", run, "--json").json["files"][0])
    in_export = {entry.key: entry.value for entry in exported.metadata_props}
    for marks in (metadata(run / MODEL), in_export):
        assert marks.keys() >= {"epsilon", "delta", "unit"}
        assert (float(marks["epsilon"]), float(marks["delta"])) == (report["epsilon"], 1e-6)
        assert marks["unit"] == "row"


def test_a_stored_run_resumes_and_names_its_older_steps(tenon, stored):
    run = tenon.folder / "private"
    before = summary(run)["epsilon"]
    report = resume_stored(tenon).json
    assert report["resumed_from_step"] == 8 and report["epsilon"] > before
    assert ledger(run)["phases"] == [{"sample_rate": 0.25, "noise_multiplier": 1.5, "steps": 12}]
    assert "Steps 1 to 8 were made by Tenon 1.0" in (run / STATEMENT).read_text()
    assert metadata(run / MODEL)["older_steps"] == "8"
    assert set(event_times(run)) == {0}
    assert [epoch["train_loss"] for epoch in report["epochs"][:2]] == [None, None]


def without_results(run):
    for name in (CHECKPOINT, MODEL, STATEMENT):
        (run / name).unlink()


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [(("--insecure-seed",), (), "privacy.insecure_seed"), ((), ("--seed", 5), "train.seed")],
)
def test_a_ledger_without_a_checkpoint_holds_a_run_to_its_recipe(
    tenon, recipe, run, before, after, key
):
    job = (recipe, *NOISE, "--out", run)
    first = tenon.train(*job, *before).json
    without_results(run)
    tenon.train(*job, *after, "--resume", status=2).says("cannot resume", key)
    again = tenon.train(*job, *before, "--resume").json
    assert again["privacy"]["steps"] == 2 * first["privacy"]["steps"]


def test_a_stored_ledger_without_a_checkpoint_does_too(tenon, stored):
    without_results(tenon.folder / "private")
    job = ("private.toml", "--out", "private", "--resume")
    tenon.train(*job, "--seed", 99, status=2).says("cannot resume", "train.seed")
    assert tenon.train(*job).json["privacy"]["older_steps"] == 8


@pytest.mark.parametrize("rate", [0.5, 0.75, 0.9375])
def test_a_rate_with_few_binary_digits_is_sampled_like_any_other(tenon, recipe, rate):
    flags = ("--noise-multiplier", 1, f"--set=privacy.sample_rate={rate}")
    assert tenon.train(recipe, *flags).json["privacy"]["sample_rate"] == rate


def test_noise_too_weak_for_any_epsilon_is_not_called_private(tenon, recipe):
    flags = ("--noise-multiplier", 0.01, "--set=privacy.sample_rate=1")
    guarantee = tenon.train(recipe, *flags).json["privacy"]
    assert (guarantee["private"], guarantee["epsilon"]) == (False, None)
    assert "too weak" in guarantee["reason"]
