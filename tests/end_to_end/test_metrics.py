"""The metrics that [test] lists, against scikit-learn on the model's own outputs."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import f1_score, mean_absolute_error

RECIPE = """\
[data]
source = "train.npz"
test = "test.npz"
standardize = false

[model]
layers = [{{ type = "dense", units = {units} }}]

[loss]
type = "{loss}"

[optimizer]
type = "sgd"
lr = 0.02

[train]
epochs = 3
batch_size = 50

[test]
metrics = {metrics}
"""


def write(folder, units, metrics, loss="cross_entropy"):
    """Gives the test targets."""
    random = np.random.default_rng(units)
    for name, rows in (("train", 600), ("test", 10_007)):
        x = random.normal(size=(rows, 6)).astype("f4")
        y = x[:, :units] + random.normal(size=(rows, units)).astype("f4")
        y = y.argmax(1) if loss == "cross_entropy" else y
        np.savez(folder / f"{name}.npz", x=x, y=y)
    (folder / "own.toml").write_text(RECIPE.format(units=units, metrics=metrics, loss=loss))
    return y


def outputs(tenon):
    tenon("embed", "run", "test.npz", "--layer", 0, "--out", "outputs.npy", "--device", "cpu")
    return np.load(tenon.folder / "outputs.npy")


@pytest.mark.parametrize(("classes", "usual"), [(2, "binary"), (5, "macro")])
def test_f1_is_scikit_learns(tenon, device, classes, usual):
    listed = '["f1", "accuracy", { type = "f1", average = "macro", name = "macro" }]'
    labels = write(tenon.folder, classes, listed)
    report = tenon.train("own.toml", "--out", "run", "--precision", "fp32", device=device).json
    answers = outputs(tenon).argmax(1)
    assert report["test_f1"] == pytest.approx(f1_score(labels, answers, average=usual), abs=2e-4)
    assert report["test_macro"] == pytest.approx(
        f1_score(labels, answers, average="macro"), abs=2e-4
    )
    assert all("test_macro" in epoch for epoch in report["epochs"])


def test_an_error_is_best_where_it_is_least(tenon, device):
    targets = write(tenon.folder, 3, '"mae"', loss="mse")
    words = ("--out", "run", "--precision", "fp32", "--set", "early_stopping.metric=test_mae")
    report = tenon.train("own.toml", *words, device=device).json
    assert report["test_mae"] == pytest.approx(mean_absolute_error(targets, outputs(tenon)), 1e-5)
    assert report["best"]["value"] == min(epoch["test_mae"] for epoch in report["epochs"])
    assert report["best"]["epoch"] == 3


def test_ranks_add_up_their_statistics(tenon, ranks):
    write(tenon.folder, 5, '["f1", "auroc"]')
    words = ("own.toml", "--set", "loss.weights=[1, 9, 1, 0, 3]")
    alone, together = tenon.train(*words).json, ranks.train(2, *words)[0]
    for name in ("test_f1", "test_auroc", "test_majority_share"):
        assert together[name] == pytest.approx(alone[name], abs=1e-3)
    assert together["test_loss"] == pytest.approx(alone["test_loss"], rel=1e-5)


def test_scores_reach_eval_early_stopping_and_the_page(tenon, device):
    labels = write(tenon.folder, 2, '["auroc", "calibration_error", "recall"]')
    words = ("--out", "run", "--precision", "fp32", "--set", "early_stopping.metric=test_auroc")
    report = tenon.train("own.toml", *words, device=device).json
    assert report["best"]["value"] == max(epoch["test_auroc"] for epoch in report["epochs"])
    scored = tenon("eval", "run", "--device", device, "--json").json
    for name in ("auroc", "calibration_error", "recall/0", "majority_share"):
        assert scored[f"test_{name}"] == pytest.approx(report[f"test_{name}"], abs=2e-4)
    assert [curve["metric"] for curve in scored["curves"]] == [
        "test_auroc",
        "test_calibration_error",
    ]
    share = f"(majority class {np.bincount(labels).max() / len(labels):.2%})"
    assert share in tenon("eval", "run", "--device", device).out
    assert share in tenon("train", "own.toml", *words, "--resume", "--device", device).out
    page = (tenon.folder / "run/report.html").read_text()
    for part in ("ROC curve", "Calibration curve", "Scores by class", "majority share"):
        assert part in page


def test_private_steps_pay_for_a_metric_only_once(tenon):
    write(tenon.folder, 2, '[{ type = "top_k_accuracy", k = 1, name = "top" }]')
    recipe = tenon.folder / "own.toml"
    recipe.write_text(recipe.read_text().replace('"train.npz"\ntest = "test.npz"', '"test.npz"'))
    words = ("own.toml", "--noise-multiplier", 0.6, "--set", "privacy.rows=10000", "--out", "run")
    first = tenon.train(*words, "--epochs", 4).json
    assert [epoch["test_top"] is None for epoch in first["epochs"]] == [True] * 3 + [False]
    assert "&plusmn;" in (tenon.folder / "run/report.html").read_text()
    checkpoint = tenon.folder / "run/checkpoint.tenon"
    earlier = checkpoint.read_bytes()
    later = tenon.train(*words, "--resume", "--epochs", 5).json
    assert later["test_majority_share"] == first["test_majority_share"] is not None
    checkpoint.write_bytes(earlier)
    redone = tenon.train(*words, "--resume", "--epochs", 5).json

    def paid_by(epochs):
        """The deviation that docs/privacy-analysis.md gives, for about 2,000 held-out rows."""
        privacy = first["privacy"]
        z = 0.6 / privacy["sample_rate"] / np.sqrt(epochs * privacy["steps_per_epoch"])
        return np.sqrt(2) * z * np.sqrt(2 * 8 / 7) / 0.9 / 2000

    for report, epochs in ((first, 4), (later, 1), (redone, 1)):
        assert report["test_top_deviation"] == pytest.approx(paid_by(epochs), rel=0.3)


def test_private_rows_are_not_scored_without_a_range(tenon):
    write(tenon.folder, 3, '"mae"', loss="mse")
    words = ("own.toml", "--noise-multiplier", 1, "--set", "privacy.rows=600")
    words += ("--set", "data.task=regression")
    assert tenon.train(*words).json["test_mae"] > 0
    recipe = tenon.folder / "own.toml"
    recipe.write_text(recipe.read_text().replace('test = "test.npz"', ""))
    tenon.train(*words, status=2).says("'mae'", "range = [", "separate test set")


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ('["f2"]', "unknown metric 'f2'; the nearest is 'f1'"),
        ('["f1", "f1"]', "'test_f1' is reported already"),
        ('[{ type = "f1", name = "loss" }]', "'test_loss' is reported already"),
        ('[{ type = "f1", name = "a b" }]', "letters, digits"),
        ('["mae"]', "it needs a real target for each output"),
    ],
)
def test_a_mistake_is_named(tenon, listed, message):
    write(tenon.folder, 2, listed)
    tenon.train("own.toml", status=2).says("own.toml:", message)


def test_accuracy_is_over_the_labelled_positions(tenon):
    write(tenon.folder, 3, '["f1"]')
    x = np.random.default_rng(0).normal(size=(200, 5, 3)).astype("f4")
    y = np.where(x.max(2) > 0.5, x.argmax(2), -1)
    y[7] = -1
    for name in ("train", "test"):
        np.savez(tenon.folder / f"{name}.npz", x=x, y=y)
    words = ("own.toml", "--set", "data.task=classification")
    report = tenon.train(*words, "--out", "run").json
    weights = load_file(tenon.folder / "run/model.safetensors")
    answers = (x @ weights["0.weight"].T + weights["0.bias"]).argmax(2)
    expected = (answers == y).sum() / (y >= 0).sum()
    scored = tenon("eval", "run", "--json").json
    assert report["test_accuracy"] == pytest.approx(expected) == scored["test_accuracy"]
    assert scored["task"] == "position_classification"
