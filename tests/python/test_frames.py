"""A DataFrame's columns go by their names, as a file's do."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tenon

RECIPE = {
    "model": {"layers": [{"type": "dense", "units": 2}]},
    "optimizer": {"type": "adam", "lr": 0.05},
    "train": {"epochs": 20, "batch_size": 16},
}
RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"age": RANDOM.normal(50, 9, 80), "dose": RANDOM.normal(5, 1, 80)})
TYPED = NUMBERS.assign(
    age=NUMBERS.age.where(np.arange(80) % 7 > 0),
    ward=pd.Categorical(RANDOM.choice(["a", 'b "1",\n2', None], 80)),
    day=pd.date_range("2024-01-01", periods=80, freq="7h", tz="Europe/Oslo"),
    smokes=RANDOM.random(80) < 0.5,
)
LABELS = (NUMBERS.dose > 5).astype(int)


def train(*data, **keys):
    return tenon.train(RECIPE | {"data": keys}, *data, device="cpu")


@pytest.mark.parametrize("frame", [NUMBERS, TYPED], ids=["numbers", "typed"])
def test_a_frame_gives_what_its_file_does(frame, tmp_path):
    file = tmp_path / "own.csv"
    frame.assign(sick=LABELS).to_csv(file, index=False)
    model = train(source=str(file), label="sick")
    wanted = model.predict(file)
    mixed = frame.iloc[:, ::-1].assign(note="x").rename(columns={"dose": "Dose"})
    for given in (mixed, pl.from_pandas(mixed), pa.table(mixed), frame.to_numpy()):
        np.testing.assert_allclose(model.predict(given), wanted, atol=1e-6)
    own = train(frame.assign(sick=LABELS), label="sick")
    np.testing.assert_allclose(own.predict(frame), wanted, atol=1e-6)
    with pytest.raises(tenon.InputError, match="no column 'dose'"):
        model.predict(frame.drop(columns="dose"))


def test_numbers_far_from_zero_keep_their_digits():
    late = NUMBERS + 1.7e9
    assert (train(late, LABELS).classify(late) == LABELS).mean() > 0.9
    settings = {"model.layers.0.units": 1, "loss.type": "mse"}
    model = tenon.train(RECIPE, NUMBERS, late.dose, settings=settings, device="cpu")
    np.testing.assert_allclose(model.predict(NUMBERS)[:, 0], late.dose, 0, 0.1)


@pytest.mark.parametrize("frame", [NUMBERS, TYPED], ids=["numbers", "typed"])
def test_targets_may_come_apart(frame):
    model = train(frame, LABELS, standardize=True)
    logits = model.predict(frame.iloc[:, ::-1])
    np.testing.assert_array_equal(logits, model.predict(frame))
    assert (logits.argmax(1) == LABELS).mean() > 0.85


def private_recipe(frame, labels, folder, **keys):
    privacy = {"noise_multiplier": 1, "rows": 80}
    model = {"layers": [{"type": "dense", "units": 3}]}
    recipe = RECIPE | {"data": keys, "model": model, "privacy": privacy}
    tenon.train(recipe, frame, labels, out=folder, device="cpu", settings={"train.epochs": 1})
    return re.sub(r"/tenon-\w+/", "/", (folder / "recipe.toml").read_text())


@pytest.mark.parametrize("keys", [{}, {"classes": ["0", "1", "2"]}], ids=["numbered", "listed"])
def test_one_row_does_not_change_how_a_private_frame_is_read(keys, tmp_path):
    keys |= {"source": "table", "missing": ["age"], "mean": [50, 5], "std": [9, 1]}
    odd = pd.concat([NUMBERS, pd.DataFrame({"age": [np.nan], "dose": [5.0]})])
    without = private_recipe(NUMBERS, LABELS.to_numpy(), tmp_path / "a", **keys)
    assert private_recipe(odd, np.append(LABELS, 2), tmp_path / "b", **keys) == without
