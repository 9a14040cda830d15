"""`tenon audit` on sound runs, and on a backend with planted faults."""

import json

import numpy as np
import pytest
from harness import SAMPLE
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.stats import binom

SETTINGS = ("privacy.rows=300", "optimizer.type=sgd", "train.batch_size=30", "train.epochs=10")
WITHOUT_NOISE = tuple(f"--set={setting}" for setting in SETTINGS)
JOB = (*WITHOUT_NOISE, "--set=privacy.target_epsilon=4")
SEEDED = (*JOB, "--insecure-seed")


def audit(tenon, *words, device="cpu", **options):
    return tenon("audit", *words, "--device", device, "--json", **options)


def audit_leaky(tenon, fault, *words, status=1):
    plugin = ("--plugin", tenon.tree / "tests/plugins/libtenon_test_leaky.so")
    return audit(tenon, *words, *plugin, device="leaky", env={"FAULT": fault}, status=status)


def chance_of_guessing(found, epsilon):
    """Corollary 5.4 of Steinke, Nasr and Jagielski."""
    guesses = binom(found["guesses"], 1 / (1 + np.exp(-epsilon)))
    right = found["right_guesses"]
    fewer = np.arange(1, right + 1)
    steepest = np.max((guesses.sf(right - fewer - 1) - guesses.sf(right - 1)) / fewer)
    return guesses.sf(right - 1) + 2 * found["canaries"] * found["delta"] * steepest


def check_sound(found):
    assert found["passed"] and "reason" not in found
    assert found["noise_ratio"] == pytest.approx(1, abs=6 * found["noise_ratio_deviation"])
    # The clip lies a little below the stated norm.
    assert found["signal_ratio"] == pytest.approx(0.98, abs=6 * found["signal_ratio_deviation"])
    assert found["noise_ratio_deviation"] < 0.003 and found["signal_ratio_deviation"] < 0.03


def test_a_sound_run_at_epsilon_4_shows_over_1_5(tenon, recipe, device):
    outcome = audit(tenon, recipe, *SEEDED, device=device)
    found = outcome.json["audit"]
    check_sound(found)
    assert 1.5 < found["epsilon_lower_bound"] < 3.99 < found["epsilon"] <= 4
    assert (found["confidence"], found["canaries"]) == (0.95, 20000)
    # Each of the two ways of guessing has half of the 5%.
    assert chance_of_guessing(found, found["epsilon_lower_bound"]) == pytest.approx(0.025, rel=1e-3)
    assert "audit   passed: epsilon is at least" in outcome.err


def test_an_audited_run_is_a_private_run(tenon, recipe, device):
    report = audit(tenon, recipe, *JOB, "--lr", 1, "--out", "audited", device=device).json
    other = tenon.train(recipe, *JOB, "--out", "other", device=device).json
    check_sound(report["audit"])
    assert report["epsilon"] == report["audit"]["epsilon"] == other["epsilon"]
    for key in ("noise_multiplier", "sample_rate", "divisor", "steps", "rows"):
        assert report["privacy"][key] == other["privacy"][key]
    assert "audit" not in other and report["test_accuracy"] > 0.5

    summary = json.loads((tenon.folder / "audited/run.json").read_text())
    assert summary["private"] and summary["audit"] == report["audit"]
    names = [load_file(tenon.folder / run["model_file"]).keys() for run in (report, other)]
    assert names[0] == names[1]
    tenon("eval", "audited", "--device", "cpu")


def test_canaries_add_nothing_to_the_model_or_its_curve(tenon, recipe):
    """Every step takes every row, and the seed fixes the noise."""
    words = (recipe, *SEEDED, "--batch-size", 300, "--lr", 1)
    audited = audit(tenon, *words, "--canaries", 1000, "--out", "audited").json
    other = tenon.train(*words, "--out", "other").json
    ours, theirs = (load_file(tenon.folder / run["model_file"]) for run in (audited, other))
    for name, weights in theirs.items():
        assert ours[name] == pytest.approx(weights, abs=2e-3)
    for ours, theirs in zip(audited["epochs"], other["epochs"], strict=True):
        assert ours["train_loss"] == pytest.approx(theirs["train_loss"], abs=0.01)


@pytest.mark.parametrize(
    "words",
    [
        (
            "--set=privacy.clipping=per_layer",
            "--set=model.layers=[{type='flatten'},{type='dense',units=8},{type='dense',units=10}]",
        ),
        ("--set=privacy.micro_batch=100", "--set=privacy.gradients=formed", "--canaries", 8000),
        ("--precision", "bf16", "--max-grad-norm", 0.01, "--set=privacy.multiplicity=2"),
    ],
)
def test_canaries_pass_through_every_kind_of_step(tenon, recipe, device, words):
    check_sound(audit(tenon, recipe, *SEEDED, *words, device=device).json["audit"])


VISITS = """
data = { source = "visits.csv", label = "outcome", classes = "0, 1", columns = "dose", std = 1 }
model = { layers = [{ type = "dense", units = 2 }] }
optimizer = { type = "sgd" }
privacy = { unit = "patient", rows_per_unit = 2, rows = 300, ledger = "study.json", budget = 5 }
"""
TEXTS = """
data = { source = "texts", vocabulary = 500, length = 32, classes = "neg, pos" }

[model]
layers = [
  { type = "embedding", dim = 64 },
  { type = "residual", layers = [{ type = "layer_norm" }, { type = "attention", heads = 1 }] },
  { type = "mean_tokens" },
  { type = "dense", units = 2 },
]
"""


def test_canaries_pass_through_a_transformer_that_skips_padding(tenon, device):
    (tenon.folder / "texts").mkdir()
    for split in ("train", "test"):
        rows = "a fine film,pos\ndull,neg\n" * 150
        (tenon.folder / f"texts/{split}.csv").write_text("text,label\n" + rows)
    (tenon.folder / "texts.toml").write_text(TEXTS)
    words = (*WITHOUT_NOISE, "--noise-multiplier", 0.5, "--epochs", 1, "--batch-size", 100)
    words += ("--lr", 0.1, "--canaries", 2000, "--precision", "bf16", "--insecure-seed")
    found = audit(tenon, "texts.toml", *words, device=device).json["audit"]
    assert found["passed"] and found["signal_ratio"] == pytest.approx(0.98, abs=0.15)


def test_streamed_rows_keep_their_places_among_canaries(tenon):
    words = (*SAMPLE, "--noise-multiplier", 1, "--insecure-seed", "--epochs", 1, "--canaries", 1000)
    words += ("--set=privacy.micro_batch=32",)
    held, streamed = (audit(tenon, *words, "--max-memory", size).json for size in ("1G", "4M"))
    assert "train" in streamed["streamed"] and not held["streamed"]
    assert streamed["test_loss"] == pytest.approx(held["test_loss"], rel=1e-5)
    assert streamed["audit"] == held["audit"]


def test_a_canary_is_one_unit_and_its_run_pays_the_study(tenon, device):
    rows = [f"p{row // 3},{row % 2},{row % 2}" for row in range(900)]
    (tenon.folder / "visits.csv").write_text("\n".join(["patient,dose,outcome", *rows, ""]))
    (tenon.folder / "visits.toml").write_text(VISITS)
    words = ("visits.toml", "--target-epsilon", 4, "--epochs", 10, "--batch-size", 30, "--lr", 0.1)
    report = audit(tenon, *words, device=device).json
    check_sound(report["audit"])
    assert report["privacy"]["unit"] == "patient" and report["test_accuracy"] > 0.6
    audit(tenon, *words, device=device, status=2).says("budget")


def test_canaries_pass_through_the_sums_of_ranks(ranks, recipe):
    check_sound(ranks(2, "audit", recipe, *SEEDED, "--json").json["audit"])


def test_a_resumed_audit_keeps_its_canaries(tenon, recipe):
    words = (recipe, *WITHOUT_NOISE, "--out", "run", "--resume")
    audit(tenon, *words, "--noise-multiplier", 2, "--epochs", 5)
    found = audit(tenon, *words, "--noise-multiplier", 1).json["audit"]
    check_sound(found)
    assert audit(tenon, *words, "--noise-multiplier", 1).json["audit"] == found


@pytest.mark.parametrize("fault", ["no_clip", "tenth_of_noise"])
def test_a_planted_fault_exceeds_the_claim(tenon, recipe, fault):
    words = (recipe, *JOB, "--out", "run", "--resume")
    for _ in range(2):  # the second finds the run finished
        outcome = audit_leaky(tenon, fault, *words)
        outcome.says("the audit failed", "above the claim")
        assert "warning: the run is NOT PRIVATE" in outcome.err
        found = outcome.json["audit"]
        assert not found["passed"] and found["epsilon_lower_bound"] > 5 > found["epsilon"]

    run = tenon.folder / "run"
    summary = json.loads((run / "run.json").read_text())
    assert summary["audit"] == found and not summary["private"]
    assert found["reason"] in (run / "report.html").read_text()
    assert "NOT PRIVATE" in (run / "privacy-statement.md").read_text()
    with safe_open(run / "model.safetensors", "numpy") as weights:
        assert weights.metadata()["private"] == "false"


def test_a_failed_audit_withdraws_the_guarantee_of_the_best_weights_and_the_study(tenon, recipe):
    words = (recipe, *JOB, "--set=privacy.ledger=study", "--set=privacy.budget=20")
    # The first epoch stays the best, and is saved long before the audit.
    first = ("--set=privacy.public_test=true", "--checkpoint-every=0.001", "--lr=1e-30")
    assert audit_leaky(tenon, "no_clip", *words, *first, "--out=run").json["best"]["epoch"] == 1
    with safe_open(tenon.folder / "run/best.safetensors", "numpy") as weights:
        assert weights.metadata()["private"] == "false"

    assert "failed an audit" in tenon.train(*words, "--out=later").err
    for claims in (
        tenon("compare", "study").out,
        *((tenon.folder / run / "privacy-statement.md").read_text() for run in ("run", "later")),
        (tenon.folder / "later/report.html").read_text(),
    ):
        assert "failed an audit" in claims and "together have" not in claims


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("less_noise", "the noise is only 0."),
        ("loose_clip", "a canary adds 1.2"),
        ("no_signal", "did not reach"),
    ],
)
def test_a_fault_too_small_for_the_bound_is_measured(tenon, recipe, fault, reason):
    outcome = audit_leaky(tenon, fault, recipe, *SEEDED)
    outcome.says(reason)
    assert outcome.json["audit"]["epsilon_lower_bound"] < 4


def test_the_faulty_backend_passes_without_a_fault(tenon, recipe):
    check_sound(audit_leaky(tenon, "", recipe, *SEEDED, status=0).json["audit"])


def test_a_claim_beyond_the_bound_is_named_and_still_tested(tenon, recipe):
    outcome = audit_leaky(tenon, "tenth_of_noise", recipe, *SEEDED, "--target-epsilon", 10)
    outcome.says("the noise is only")
    assert "the bound could not have exceeded" in outcome.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "--target-epsilon"),
        (("--noise-multiplier", 0), "no epsilon to audit"),
        ((*JOB, "--canaries", 5), "canaries"),
    ],
)
def test_an_audit_needs_a_claim_and_enough_canaries(tenon, recipe, words, message):
    audit(tenon, recipe, *words, status=2).says(message)
