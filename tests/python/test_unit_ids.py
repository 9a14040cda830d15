"""Saying whose each row is, from Python."""

import numpy as np
import pytest
import tenon

IDS = [7, 7, 8, 9, 7, 8]
PRIVACY = {"noise_multiplier": 0, "sample_rate": 1, "max_grad_norm": 9}


def linear(**tables):
    """Each row has a weight of its own, which one step moves by 2 over its unit's rows."""
    return {
        "model": {"layers": [{"type": "dense", "units": 1, "bias": False}]},
        "loss": {"type": "mse"},
        "optimizer": {"type": "sgd", "lr": 1},
        "train": {"epochs": 1, "batch_size": 1, "precision": "fp32"},
        **tables,
    }


def moves(recipe, x, y, **options):
    """How far each row's prediction has gone towards a target of 1."""
    rows = np.eye(len(y), dtype=np.float32)
    before, after = (
        tenon.train(recipe, x, y, settings={"optimizer.lr": rate}, **options).predict(rows).ravel()
        for rate in (1e-30, 1)
    )
    return (after - before) / (1 - before)


@pytest.mark.parametrize("ids", [IDS, np.float32(IDS), ["a", "A ", "b", "c", "a", "b"]])
def test_rows_with_one_id_are_one_sample(backend, ids):
    x, y = np.eye(6, dtype=np.float32), np.ones(6, np.float32)
    options = {"test_inputs": x, "test_targets": y, "device": backend}
    got = moves(linear(privacy=PRIVACY), x, y, units=ids, **options)
    assert 2 / got == pytest.approx([3, 3, 2, 1, 3, 2], rel=1e-3)


def test_an_array_and_a_column_hold_out_the_same_units():
    pandas = pytest.importorskip("pandas")
    ids = [f"P{i}" if i % 2 else i for i in range(30)] * 2
    x, y = np.eye(60, dtype=np.float32), np.ones(60, np.float32)
    recipe = linear(privacy=PRIVACY | {"unit": "patient"}, data={"standardize": False})
    trained = moves(recipe, x, y, units=ids) > 0
    assert 15 < trained[:30].sum() < 30 and (trained[:30] == trained[30:]).all()
    frame = pandas.DataFrame(x, columns=[f"x{i}" for i in range(60)]).assign(patient=ids)
    assert ((moves(recipe, frame, y) > 0) == trained).all()


def test_the_column_of_the_ids_is_no_input():
    frame = pytest.importorskip("pandas").DataFrame({"age": np.arange(6.0), "patient": IDS})
    with pytest.raises(tenon.InputError, match="'patient' cannot be an input"):
        tenon.train(linear(), frame, np.arange(6.0), units=frame["patient"])


def test_a_module_takes_units():
    torch = pytest.importorskip("torch")
    x, y = torch.eye(40), torch.arange(40) % 2
    module = torch.nn.Linear(40, 2, bias=False)
    start = module.weight.detach().clone()
    model = tenon.train(module, x, y, units=torch.arange(40) % 10, settings={"train.epochs": 1})
    trained = (module.weight != start).any(0).reshape(4, 10)
    assert (trained == trained[0]).all() and model.report["test_samples"] == 8


def test_texts_take_units():
    recipe = {
        "data": {"vocabulary": 16, "length": 4, "classes": ["no", "yes"]},
        "model": {
            "layers": [
                {"type": "embedding", "dim": 2},
                {"type": "mean_tokens"},
                {"type": "dense", "units": 2},
            ]
        },
        "optimizer": {"type": "sgd", "lr": 1},
        "train": {"epochs": 1, "batch_size": 4},
        "privacy": {"noise_multiplier": 1, "rows": 20, "unit": "author"},
    }
    model = tenon.train(recipe, ["a b"] * 60, ["no", "yes"] * 30, units=np.arange(60) // 3)
    assert model.description["privacy"]["unit"] == "author"
    assert model.predict(["a"]).shape[0] == 1


@pytest.mark.parametrize(
    ("units", "words"),
    [
        (None, "came without ids"),
        (IDS[:5], "have 6 rows"),
        ([IDS], "one id for each row"),
        ([1, 2, None, 4, 5, 6], "row 2 .* has no id"),
        (["a", "b", "c", "d", "N/A", "NULL"], "row 4 .* has no id"),
        ([1, 2, 3, np.nan, 5, 6], "row 3 .* has no id"),
    ],
)
def test_wrong_ids_are_refused(units, words):
    recipe = linear(privacy=PRIVACY | {"unit": "patient"})
    with pytest.raises(tenon.InputError, match=words):
        tenon.train(recipe, np.eye(6, dtype=np.float32), np.ones(6, np.float32), units=units)


def test_a_study_needs_a_name_for_its_units(tmp_path):
    study = PRIVACY | {"ledger": str(tmp_path / "ledger"), "budget": 8}
    rows = np.eye(6, dtype=np.float32)
    with pytest.raises(tenon.InputError, match=r"set privacy\.unit"):
        tenon.train(linear(privacy=study), rows, rows[0], units=np.arange(6))
    assert not (tmp_path / "ledger").exists()
