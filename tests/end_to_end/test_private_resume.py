"""A private run's budget, across its attempts."""

import json
import shutil

import pytest
from opacus.accountants import RDPAccountant
from runs import (
    BEST,
    CHECKPOINT,
    LEDGER,
    MODEL,
    NOISY_CURVE,
    STATEMENT,
    checkpoint_header,
    ledger,
    ledger_steps,
    metrics,
    names,
    summary,
)

RATE = 32 / 300


@pytest.fixture
def run(tenon):
    return tenon.folder / "run"


@pytest.fixture
def train(tenon, recipe, run):
    def resume(epochs, *flags, **options):
        job = (recipe, "--set=privacy.accountant=rdp", "--out", run, "--resume")
        job += ("--set=privacy.rows=300",)
        flags = flags or ("--noise-multiplier", 1.1)
        return tenon.train(*job, "--epochs", epochs, *flags, **options)

    return resume


def epsilon_of(*phases):
    accountant = RDPAccountant()
    accountant.history = [(noise, RATE, steps) for noise, steps in phases]
    return pytest.approx(accountant.get_epsilon(1e-5), rel=1e-6)


def phases(run):
    return [(phase["noise_multiplier"], phase["steps"]) for phase in ledger(run)["phases"]]


def test_a_changed_noise_composes(train, run):
    train(2)
    report = train(5, "--noise-multiplier", 2).json
    assert phases(run) == [(1.1, 18), (2, 27)]
    assert report["epsilon"] == summary(run)["epsilon"] == epsilon_of((1.1, 18), (2, 27))
    assert report["epochs"][1]["epsilon"] == epsilon_of((1.1, 18))
    assert report["epochs"][2]["epsilon"] == epsilon_of((1.1, 18), (2, 9))
    assert report["privacy"]["phases"] == ledger(run)["phases"]
    assert f"epsilon = {report['epsilon']}" in (run / STATEMENT).read_text()


def test_steps_without_noise_are_never_forgotten(train, run):
    train(1, "--noise-multiplier", 0)
    assert train(2).json["epsilon"] is None
    assert "NOT PRIVATE" in (run / STATEMENT).read_text() and not ledger(run)["private"]


def test_a_target_holds_for_all_attempts_together(train, run):
    train(2, "--target-epsilon", 3)
    train(4, "--target-epsilon", 3, status=2).says("already", "raise --target-epsilon")
    report = train(4, "--target-epsilon", 5).json
    assert len(phases(run)) == 2 and 4.99 < report["epsilon"] <= 5
    assert report["epsilon"] == epsilon_of(*phases(run))


def test_released_steps_count_again_when_they_are_redone(train, run, tmp_path):
    train(2)
    shutil.copy(run / CHECKPOINT, tmp_path / "older")
    train(4)
    shutil.copy(tmp_path / "older", run / CHECKPOINT)
    assert train(5).json["epsilon"] == epsilon_of((1.1, 36 + 27))
    for name in (CHECKPOINT, MODEL):
        (run / name).unlink()
    assert train(1).json["epsilon"] == epsilon_of((1.1, 63 + 9))
    assert ledger_steps(run) == 72


def test_the_steps_of_a_diverged_attempt_count(train, run):
    train(1, "--noise-multiplier", 1e6, "--lr", 1e38, status=1).says("diverged")
    train(1)
    assert phases(run) == [(1e6, 9), (1.1, 9)]


def test_a_checkpoint_without_its_ledger_is_refused(train, run):
    train(1)
    older = ledger(run)
    train(2)
    newer = ledger(run) | {"version": 3}
    (run / LEDGER).unlink()
    train(3, status=2).says("without its ledger", LEDGER)
    for content, cause in [(older, "does not cover"), (newer, "newer Tenon"), ([], "damaged")]:
        (run / LEDGER).write_text(json.dumps(content))
        train(3, status=2).says(LEDGER, cause)


def test_privacy_cannot_be_turned_off(train):
    train(1)
    train(2, "--no-privacy", status=2).says("cannot resume", "privacy.")


def test_no_key_or_draw_is_stored_so_each_attempt_has_new_noise(train, run, tmp_path):
    train(1)
    for state in checkpoint_header(run)["states"]:
        assert state.startswith("variable/") or state in ("job/step", "train/histogram")
    shutil.copytree(run, tmp_path / "copy")
    train(2)
    first = (run / MODEL).read_bytes()
    shutil.copytree(tmp_path / "copy", run, dirs_exist_ok=True)
    train(2)
    assert (run / MODEL).read_bytes() != first


def test_best_and_early_stopping_need_a_public_test_set(train, run):
    noise, patience = ("--noise-multiplier", 1.1), "--set=early_stopping.patience=2"
    public = "--set=privacy.public_test=true"
    train(60, *noise, patience, status=2).says("public_test = true")
    train(60, *noise, public, "--set=early_stopping.metric=train_loss", status=2).says("train_loss")
    report = train(60, *noise, public, patience).json
    assert report["status"] == "stopped_early" and BEST in names(run)
    assert report["epsilon"] == summary(run)["epsilon"] == epsilon_of((1.1, 60 * 9))
    exact = {"version", "epoch", "step", "epsilon", "test_loss", "test_accuracy"}
    assert set(metrics(run)[0]) == exact | {"test_majority_share"} | NOISY_CURVE
