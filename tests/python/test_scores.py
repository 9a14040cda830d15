"""The metrics, against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scoring import logits, score
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AVERAGED = {"f1": reference.f1_score, "recall": reference.recall_score}
AVERAGED["iou"] = reference.jaccard_score
AVERAGES = ("macro", "micro", "weighted")
COMMON = ["auroc", "average_precision", "calibration_error", *AVERAGED]
COMMON += [
    {"type": name, "average": way, "name": f"{name}_{way}"} for name in AVERAGED for way in AVERAGES
]


def check(report, expected):
    assert {key: report[f"test_{key}"] for key in expected} == pytest.approx(expected, abs=2e-6)


def of_answers(labels, answers, usual):
    expected = {name: of(labels, answers, average=usual) for name, of in AVERAGED.items()}
    for way in AVERAGES:
        expected |= {
            f"{name}_{way}": of(labels, answers, average=way) for name, of in AVERAGED.items()
        }
    return expected


def calibration_error(outcomes, chances):
    observed, predicted = calibration_curve(outcomes, chances, n_bins=10)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], chances))
    return np.average(np.abs(observed - predicted), weights=counts[counts > 0])


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("has_one_logit", [False, True])
def test_two_classes(tmp_path, step, has_one_logit):
    labels = (np.random.default_rng(0).random(10_007) < 0.1).astype(int)
    outputs = logits(labels, 2, step=step)
    odds = outputs[:, 1] - outputs[:, 0]
    loss = {"type": "binary_cross_entropy"} if has_one_logit else {}
    listed = [*COMMON, "balanced_accuracy"]
    report = score(tmp_path, odds[:, None] if loss else outputs, labels, listed, loss=loss)
    chances = expit(odds.astype(float))
    expected = {
        "accuracy": np.mean((odds > 0) == labels),
        "majority_share": 1 - labels.mean(),
        "auroc": reference.roc_auc_score(labels, odds),
        "average_precision": reference.average_precision_score(labels, odds),
        "balanced_accuracy": reference.balanced_accuracy_score(labels, odds > 0),
        "calibration_error": calibration_error(labels, chances),
        "recall/0": reference.recall_score(labels, odds > 0, pos_label=0),
    }
    check(report, expected | of_answers(labels, odds > 0, "binary"))

    roc, calibration = report["curves"]
    false_rates, true_rates, _ = reference.roc_curve(labels, odds)
    assert_allclose(roc["y"][2:], np.interp(roc["x"][2:], false_rates, true_rates), atol=2e-3)
    observed, predicted = calibration_curve(labels, chances, n_bins=10)
    assert_allclose([calibration["x"], calibration["y"]], [predicted, observed], atol=1e-5)


@pytest.mark.parametrize("shape", [(3001,), (400, 7)])
@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("absent", ["none", "from the labels", "from both"])
def test_several_classes(tmp_path, shape, step, absent):
    random = np.random.default_rng(1)
    labels = random.choice([0, 1, 1, 1, 3, 4] + [2] * (absent == "none"), shape)
    if len(shape) > 1:
        labels[np.arange(7) >= random.integers(8, size=(400, 1))] = -1
    outputs = logits(labels, 5, step=step)
    if absent == "from both":
        outputs[..., 2] = -9
    listed = [*COMMON, "balanced_accuracy", {"type": "top_k_accuracy", "k": 2}]
    report = score(tmp_path, outputs, labels, listed)

    outputs, labels = outputs[labels >= 0].astype(float), labels[labels >= 0]
    answers, chances = outputs.argmax(1), softmax(outputs, 1)
    marks, present = np.eye(5)[labels], np.unique(labels)
    expected = {
        "accuracy": np.mean(answers == labels),
        "majority_share": np.mean(labels == 1),
        "balanced_accuracy": reference.balanced_accuracy_score(labels, answers),
        "top_k_accuracy": reference.top_k_accuracy_score(labels, outputs, k=2, labels=range(5)),
        "calibration_error": calibration_error(answers == labels, chances.max(1)),
    }
    recalls = reference.recall_score(labels, answers, average=None, labels=present)
    expected |= {f"recall/{one}": recall for one, recall in zip(present, recalls, strict=True)}
    check(report, expected | of_answers(labels, answers, "macro"))
    assert (report["test_recall/2"] is None) == (absent != "none")
    # Without the rounding, equal probabilities differ by the order in which softmax adds.
    chances = chances.round(13)
    ranked = {
        "auroc": reference.roc_auc_score(marks[:, present], chances[:, present]),
        "average_precision": reference.average_precision_score(marks, chances),
    }
    check(report, ranked)


@pytest.mark.parametrize("step", [None, 1])
def test_several_labels(tmp_path, step):
    labels = (np.random.default_rng(2).random((2000, 4)) < [0.1, 0.5, 0, 0.8]).astype(int)
    outputs = logits(labels, None, step=step) - 1
    report = score(tmp_path, outputs, labels, COMMON, loss={"type": "binary_cross_entropy"})
    shares, present = labels.mean(0), [0, 1, 3]
    expected = {
        "accuracy": 1 - reference.hamming_loss(labels, outputs > 0),
        "majority_share": np.maximum(shares, 1 - shares).mean(),
        "auroc": reference.roc_auc_score(labels[:, present], outputs[:, present]),
        "average_precision": reference.average_precision_score(labels, outputs),
        "calibration_error": calibration_error(labels.ravel(), expit(outputs.ravel().astype("d"))),
    }
    check(report, expected | of_answers(labels, outputs > 0, "macro"))


def test_confident_scores_still_rank_and_one_class_has_no_auroc(tmp_path):
    labels = np.arange(500) % 3
    outputs = logits(labels, 3) + np.float32([25, 0, 0])
    chances = softmax(outputs.astype(float), 1)
    expected = reference.roc_auc_score(labels, chances, multi_class="ovr")
    assert score(tmp_path, outputs, labels, ["auroc"])["test_auroc"] == pytest.approx(
        expected, abs=1e-4
    )
    report = score(tmp_path, outputs[:, :2], 0 * labels, ["auroc"])
    assert (report["test_auroc"], report["test_majority_share"]) == (None, 1)


@pytest.mark.parametrize("offset", [0, 1e5])
def test_real_targets(tmp_path, offset):
    random = np.random.default_rng(3)
    targets = (random.normal(offset, [1, 3, 0], (3000, 3))).astype("f4")
    outputs = targets + random.normal(size=targets.shape).astype("f4")
    report = score(tmp_path, outputs, targets, ["mae", "r2"], loss={"type": "l1"})
    pair = targets.astype(float), outputs.astype(float)
    check(report, {"mae": reference.mean_absolute_error(*pair), "r2": reference.r2_score(*pair)})
    assert "test_majority_share" not in report
