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
    write(tenon.folder, 5, '["f1"]')
    alone, together = tenon.train("own.toml").json, ranks.train(2, "own.toml")[0]
    assert together["test_f1"] == pytest.approx(alone["test_f1"], abs=1e-3)


def test_private_rows_are_not_scored_without_a_bound(tenon):
    write(tenon.folder, 3, '"mae"', loss="mse")
    words = ("own.toml", "--noise-multiplier", 1, "--set", "privacy.rows=600")
    words += ("--set", "data.task=regression")
    assert tenon.train(*words).json["test_mae"] > 0
    recipe = tenon.folder / "own.toml"
    recipe.write_text(recipe.read_text().replace('test = "test.npz"', ""))
    tenon.train(*words, status=2).says("'mae'", "no bound", "separate test set")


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
    y[:, 0] = x[:, 0].argmax(1)
    for name in ("train", "test"):
        np.savez(tenon.folder / f"{name}.npz", x=x, y=y)
    words = ("own.toml", "--set", "data.task=classification")
    report = tenon.train(*words, "--out", "run").json
    weights = load_file(tenon.folder / "run/model.safetensors")
    answers = (x @ weights["0.weight"].T + weights["0.bias"]).argmax(2)
    expected = np.mean((answers == y).sum(1) / (y >= 0).sum(1))
    scored = tenon("eval", "run", "--json").json
    assert report["test_accuracy"] == pytest.approx(expected) == scored["test_accuracy"]
    assert scored["task"] == "position_classification"

    y[7] = -1
    np.savez(tenon.folder / "test.npz", x=x, y=y)
    tenon.train(*words, status=2).says("row 7", "no label at any position")
