"""The metrics of private rows, and of a GPU, against the exact ones of the CPU."""

import json

import numpy as np
import pytest
import tenon
from scoring import logits, score

ROWS = 40_000
RANKING = ["auroc", "average_precision", "calibration_error"]
ANSWERS = ["f1", "recall", "iou", "balanced_accuracy", {"type": "top_k_accuracy", "k": 2}]


def problem(kind, rows=ROWS):
    random = np.random.default_rng(0)
    if kind == "reals":
        targets = random.uniform(20, 80, (rows, 2))
        listed = [{"type": name, "range": [0, 100]} for name in ("mae", "r2")]
        return targets + random.normal(0, 6, targets.shape), targets, listed, {"type": "huber"}
    if kind == "labels":
        labels = (random.random((rows, 3)) < [0.2, 0.5, 0.7]).astype(int)
        return logits(labels, None) - 1, labels, [*RANKING, "f1"], {"type": "focal"}
    if kind == "two":
        labels = (random.random(rows) < 0.2).astype(int)
        return logits(labels, 2), labels, RANKING + ANSWERS[:-1], {}
    labels = random.choice([-1, 0, 1, 1, 2], (rows, 4))
    return logits(labels, 3), labels, RANKING + ANSWERS, {}


def scores_of(report):
    names = [key for key in report if key.startswith("test_") and key != "test_samples"]
    return {name: report[name] for name in names if not name.endswith("_deviation")}


KINDS = pytest.mark.parametrize("kind", ["two", "positions", "labels", "reals"])


@KINDS
def test_a_gpu_scores_as_the_cpu_does(gpu, tmp_path, kind):
    *given, loss = problem(kind)
    exact, other = (score(tmp_path, *given, loss=loss, device=name) for name in ("cpu", "cuda"))
    assert scores_of(other) == pytest.approx(scores_of(exact), rel=1e-5, abs=1e-6)


@KINDS
@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_private_scores_are_near_the_exact_ones(tmp_path, kind, device):
    *given, loss = problem(kind)
    exact = scores_of(score(tmp_path, *given, loss=loss))
    exact = {name: value for name, value in exact.items() if name != "test_loss" and value}
    privacy = {"noise_multiplier": 0.8, "rows": ROWS}
    report = score(tmp_path, *given, loss=loss, held_out=True, privacy=privacy, device=device)
    for name, value in exact.items():
        unit = value if name == "test_mae" else 1
        deviation = report[f"{name}_deviation"]
        assert 0 < deviation < 0.04 * unit, name
        # The margin is for scoring half of the rows, and for the bins of the ranking metrics.
        assert abs(report[name] - value) < 6 * deviation + 0.02 * unit, name


def test_the_noise_is_as_stated_and_costs_no_epsilon(tmp_path):
    labels = (np.arange(4000) % 5 == 0).astype(int)
    outputs = logits(labels, 2)
    tables = {"held_out": True, "privacy": {"noise_multiplier": 2, "rows": 4000}}
    reports = [score(tmp_path, outputs, labels, ["auroc", "f1"], **tables) for _ in range(24)]
    for name in ("test_auroc", "test_f1", "test_majority_share"):
        stated = np.mean([report[f"{name}_deviation"] for report in reports])
        assert 0.35 < np.std([report[name] for report in reports]) / stated < 2.2, name
    assert len({json.dumps(report["curves"]) for report in reports}) == len(reports)
    assert score(tmp_path, outputs, labels, [], **tables)["epsilon"] == reports[0]["epsilon"]


def test_a_class_of_one_row_does_not_show(tmp_path):
    """With and without that row, the same keys have values."""
    labels = np.arange(4000) % 2
    tables = {"held_out": True, "privacy": {"noise_multiplier": 4, "rows": 4000}}
    seen = set()
    for row in range(8):
        given = labels.copy()
        given[row] = 2 if row else 0
        report = score(tmp_path, logits(given, 3), given, ["recall", "auroc"], **tables)
        seen.add((tuple(report), len(report["curves"][0]["x"])))
        assert report["test_recall/2"] is None or report["test_recall/2_deviation"] > 0
    assert len(seen) == 1


def test_a_separate_test_set_stays_out_of_a_private_folder(tmp_path):
    *given, _ = problem("two", 500)
    for is_public in (False, True):
        privacy = {"noise_multiplier": 1, "rows": 20, "sample_rate": 0.5, "public_test": is_public}
        assert score(tmp_path, *given, privacy=privacy)["curves"]
        names = ("run.json", "metrics.jsonl", "report.html")
        written = "".join((tmp_path / "run" / name).read_text() for name in names)
        for word in ("ROC curve", "test_majority_share", "test_auroc"):
            assert (word in written) == is_public, word


def test_real_targets_need_a_public_range(tmp_path):
    outputs, targets, listed, loss = problem("reals", 4000)
    tables = {"held_out": True, "loss": loss, "privacy": {"noise_multiplier": 1, "rows": 4000}}
    with pytest.raises(tenon.InputError, match=r"'mae'.*range = \[0, 100\]"):
        score(tmp_path, outputs, targets, ["mae"], **tables)
    targets[:8] = 1e20
    assert score(tmp_path, outputs, targets, listed, **tables)["test_mae"] < 7
