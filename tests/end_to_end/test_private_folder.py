"""What a private run's folder holds, and what stays out of it."""

import json
import signal

import pytest
from harness import write_digits
from runs import (
    CHECKPOINT,
    LEDGER,
    MODEL,
    NOISY_CURVE,
    PLAIN_FILES,
    PRIVATE_FILES,
    RECIPE,
    STATEMENT,
    contents,
    ledger_steps,
    metrics,
    names,
    summary,
)
from safetensors import safe_open

ROWS = "--set=privacy.rows=300"
NOISE = ("--noise-multiplier", 1.1, ROWS)


@pytest.fixture
def run(tenon):
    return tenon.folder / "run"


def test_the_ledger_and_the_statement_hold_the_runs_guarantee(tenon, recipe, run, device):
    report = tenon.train(recipe, *NOISE, "--out", "run", device=device).json
    assert names(run) == PRIVATE_FILES
    assert (report["ledger_file"], report["statement_file"]) == (
        f"run/{LEDGER}",
        f"run/{STATEMENT}",
    )
    assert json.loads((run / LEDGER).read_text()) == {
        "format": "tenon-privacy-ledger",
        "version": 2,
        "private": True,
        "accountant": "prv",
        "delta": 1e-5,
        "phases": [{"sample_rate": 32 / 300, "noise_multiplier": 1.1, "steps": 45}],
    }
    statement = (run / STATEMENT).read_text()
    assert f"epsilon = {report['epsilon']} and delta = 1e-05" in statement
    for part in ("Poisson", "added or removed", "taken as public", "noise_multiplier: 1.1"):
        assert part in statement
    uncovered = statement.partition("## Not covered")[2]
    for part in (
        "Wall time",
        "malformed",
        "checkpoint",
        "machine",
        "classes",
        "Other runs",
        "test set",
    ):
        assert part in uncovered
    for sentence in report["privacy"]["assumptions"] + report["privacy"]["not_covered"]:
        assert sentence in statement


def test_the_statement_names_a_held_out_split(tenon, recipe, run):
    data = write_digits(tenon.folder / "unsplit", train=200)
    line, outside = "some are held out", "The separate test set"
    separate = tenon.train(recipe, *NOISE)
    assert line not in separate.err and not separate.json["privacy"]["held_out"]
    assert outside in str(separate.json["privacy"]["not_covered"])
    outcome = tenon.train(recipe, *NOISE, "--data", data, "--out", run)
    assert line in outcome.err and outcome.json["privacy"]["held_out"]
    covered, _, uncovered = (run / STATEMENT).read_text().partition("## Not covered")
    assert "held_out: true" in covered and "held out for testing count too" in covered
    assert outside not in uncovered and "held" not in uncovered


def test_only_weights_checkpoint_and_noisy_curve_depend_on_the_data_or_the_keys(tenon, recipe):
    """So no file holds a data hash, a row count, a batch's size, an exact metric or a key."""
    runs = []
    for rows in (300, 170):
        data = write_digits(tenon.folder / "data", train=rows, t10k=rows // 10)
        runs.append(tenon.folder / f"run-{rows}")
        flags = ("--data", data, "--set=privacy.sample_rate=0.1", "--out", runs[-1])
        tenon.train(recipe, *NOISE, *flags)
        data.rename(tenon.folder / f"data-{rows}")
    for folder in runs:
        assert names(folder) == PRIVATE_FILES
        with safe_open(folder / MODEL, "numpy") as model:
            assert set(model.keys()) == {"1.weight", "1.bias"}
    first, second = map(contents, runs)
    for name in (LEDGER, STATEMENT, RECIPE):
        assert first[name] == second[name]
    assert summary(runs[0]) == summary(runs[1])
    for one, other in zip(*map(metrics, runs), strict=True):
        assert set(one) == set(other) == {"version", "epoch", "step", "epsilon"} | NOISY_CURVE
        assert all(one[key] == other[key] for key in one.keys() - NOISY_CURVE)
    header = len(first[MODEL]) - 4 * 370
    assert first[MODEL][:header] == second[MODEL][:header] and first[MODEL] != second[MODEL]


def test_nothing_is_computed_from_the_rows_but_the_steps(tenon, recipe):
    """With no step to move them, weights and test scores are the same for any training rows."""
    results = []
    for rows in (300, 64):
        data = write_digits(tenon.folder / f"data-{rows}", t10k=50, train=rows)
        report = tenon.train(recipe, *NOISE, "--data", data, "--lr", 0, "--out", f"run-{rows}").json
        results.append((report["test_loss"], (tenon.folder / report["model_file"]).read_bytes()))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((*NOISE, "--insecure-seed"), "insecure_seed"),
        (("--noise-multiplier", 0), "multiplier is 0"),
    ],
)
def test_a_run_without_a_guarantee_says_so_everywhere(tenon, recipe, run, flags, cause):
    outcome = tenon.train(recipe, *flags, "--out", run)
    report, statement = outcome.json, (run / STATEMENT).read_text()
    assert {report["epsilon"], *(epoch["epsilon"] for epoch in report["epochs"])} == {None}
    for record in (report["privacy"], json.loads((run / LEDGER).read_text())):
        assert record["private"] is False and cause in record["reason"]
    for text in (outcome.err, statement):
        assert "NOT PRIVATE" in text and cause in text and "epsilon" not in text
    assert all("NOT PRIVATE" in line for line in outcome.err.splitlines() if line[:5] == "epoch")


def test_a_killed_runs_ledger_covers_every_epoch_that_it_printed(tenon, recipe, run):
    job = (recipe, *NOISE, "--set=privacy.accountant=rdp", "--out", run)
    with tenon.start("train", *job, "--device", "cpu", "--epochs", 10**6) as process:
        try:
            epochs = (line for line in process.stdout if line.startswith(b"epoch"))
            for epoch in range(1, 201):
                next(epochs)
                assert ledger_steps(run) >= 9 * epoch
        finally:
            process.send_signal(signal.SIGKILL)
        printed = 200 + sum(1 for _ in epochs)
    assert 9 * printed <= ledger_steps(run) < 9 * 10**6
    assert not {MODEL, STATEMENT} & names(run)
    tenon.train(*job, status=2).says("--resume", "--overwrite")


def test_a_run_stops_when_its_ledger_cannot_be_saved(tenon, recipe, run):
    job = (recipe, *NOISE, "--set=privacy.accountant=rdp", "--out", run, "--epochs", 10**6)
    moved = tenon.folder / "moved"
    with tenon.start("train", *job, "--device", "cpu") as process:
        try:
            epochs = (line for line in process.stdout if line.startswith(b"epoch"))
            next(epochs)
            run.rename(moved)
            printed = 1 + sum(1 for _ in epochs)
            assert process.wait(60) == 1
        finally:
            process.kill()
        assert b"error: cannot" in process.stderr.read()
    assert 9 * printed <= ledger_steps(moved)


def test_a_run_that_diverges_leaves_its_ledger_and_no_model(tenon, recipe, run):
    flags = (
        "--noise-multiplier",
        1e6,
        ROWS,
        "--lr",
        1e37,
        "--set=optimizer.type=sgd",
        "--out",
        run,
    )
    tenon.train(recipe, *flags, status=1).says("diverged in epoch 1")
    assert not {MODEL, STATEMENT, CHECKPOINT} & names(run) and ledger_steps(run) == 9


def test_a_statement_never_lies_beside_another_runs_model(tenon, recipe, run):
    tenon.train(recipe, *NOISE, "--out", run)
    tenon.train(recipe, "--out", run, status=2).says("--overwrite")
    tenon.train(recipe, *NOISE, "--epochs", 2, "--out", run, "--overwrite")
    assert ledger_steps(run) == 18 and "steps: 18" in (run / STATEMENT).read_text()
    tenon.train(recipe, "--out", run, "--overwrite")
    assert names(run) == PLAIN_FILES


def test_a_run_from_a_files_weights_says_that_epsilon_covers_only_its_steps(tenon, recipe):
    for out, flags in (("seed", ()), ("file", ("--init-from", f"seed/{MODEL}"))):
        outcome = tenon.train(recipe, *NOISE, *flags, "--out", out)
        privacy = outcome.json["privacy"]
        assert privacy["initial_weights"] == out
        opening = (tenon.folder / out / STATEMENT).read_text().partition("##")[0]
        for text in (outcome.err, opening, " ".join(privacy["not_covered"])):
            for part in ("weights came from a file", "covers only this run's steps"):
                assert (part in text) == bool(flags)


def test_a_run_never_removes_the_model_that_it_starts_from(tenon, recipe, run):
    tenon.train(recipe, *NOISE, "--out", run)
    before = contents(run)
    (tenon.folder / "link").symlink_to(run / MODEL)
    for start in (f"run/../run/{MODEL}", "link"):
        job = (recipe, "--init-from", start, "--out", run, "--overwrite")
        for flags in (NOISE, ()):
            tenon.train(*job, *flags, status=2).says(start, "another folder")
    assert contents(run) == before
