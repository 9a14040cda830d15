"""Frozen weights from a file: they stay as they were stored, and no checkpoint repeats them."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

RECIPE = """\
[data]
source = "rows.npz"
standardize = false

[model]
layers = [{ type = "dense", units = 512, activation = "tanh" }, { type = "dense", units = 3 }]
init_from = "start"
frozen = ["0"]

[optimizer]
type = "sgd"
lr = 0.1
momentum = 0.9

[train]
epochs = 4
batch_size = 50
"""


@pytest.fixture
def start(tmp_path):
    """In two shards, as Hugging Face writes a large model."""
    torch.manual_seed(0)
    x = np.random.default_rng(0).normal(size=(500, 256)).astype("f4")
    np.savez(tmp_path / "rows.npz", x=x, y=x[:, :3].argmax(1))
    (tmp_path / "own.toml").write_text(RECIPE)
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.Tanh(), torch.nn.Linear(512, 3))
    weights = {name: one.bfloat16() for name, one in model.state_dict().items()}
    index = {name: f"model-{name[0]}.safetensors" for name in weights}
    (tmp_path / "start").mkdir()
    for shard in set(index.values()):
        own = {name: weights[name] for name in weights if index[name] == shard}
        save_file(own, tmp_path / "start" / shard)
    (tmp_path / "start/model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    save_file({name: one.float() for name, one in weights.items()}, tmp_path / "wide.safetensors")
    return weights


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_narrow_weights_train_as_their_wide_copy_does(tenon, start, device, precision):
    def model(*words):
        words = ("own.toml", "--precision", precision, "--overwrite", "--out", "run", *words)
        tenon.train(*words, device=device)
        return load_file(tenon.folder / "run/model.safetensors")

    wide, narrow = model("--init-from", "wide.safetensors"), model()
    for name in ("0.weight", "0.bias"):
        assert narrow[name].dtype == torch.bfloat16 and torch.equal(narrow[name], start[name])
    assert not torch.equal(narrow["2.weight"], start["2.weight"].float())
    torch.testing.assert_close(narrow["2.weight"], wide["2.weight"], rtol=1e-4, atol=1e-6)


def test_they_take_two_bytes_on_the_device_and_none_in_a_checkpoint(tenon, start):
    frozen, trained = 257 * 512, 513 * 3
    plan = tenon.train("own.toml", "--dry-run").json
    assert plan["memory"]["model_bytes"] == 2 * frozen + 4 * trained
    report = tenon.train("own.toml", "--out", "run").json
    assert (tenon.folder / "run/checkpoint.tenon").stat().st_size < 20 * trained
    assert load_file(tenon.folder / "run/best.safetensors").keys() == start.keys()
    scored = tenon("eval", "run", "--device", "cpu", "--json").json
    assert scored["test_loss"] == pytest.approx(report["test_loss"], rel=1e-5)


def test_a_run_resumes_from_its_own_copy(tenon, start):
    tenon.train("own.toml", "--out", "whole")
    tenon.train("own.toml", "--out", "run", "--epochs", 2)
    (tenon.folder / "start/model-0.safetensors").unlink()
    copy = tenon.folder / "run/frozen.safetensors"
    kept = copy.read_bytes()
    copy.write_bytes(kept[:-1] + bytes([kept[-1] ^ 1]))
    tenon.train("own.toml", "--out", "run", "--resume", status=2).says("frozen.safetensors", "not")
    copy.unlink()
    tenon.train("own.toml", "--out", "run", "--resume", status=2).says("frozen.safetensors is miss")
    copy.write_bytes(kept)
    tenon.train("own.toml", "--out", "run", "--resume")
    whole, resumed = (tenon.folder / name / "model.safetensors" for name in ("whole", "run"))
    assert resumed.read_bytes() == whole.read_bytes()


def test_ranks_resume_from_the_first_ones_copy(tenon, ranks, start):
    alone = tenon.train("own.toml").json
    ranks(2, "train", "own.toml", "--out", "run", "--epochs", 2)
    (tenon.folder / "start/model-0.safetensors").unlink()
    resumed = ranks(2, "train", "own.toml", "--out", "run", "--resume", "--json").json
    assert resumed["test_loss"] == pytest.approx(alone["test_loss"], rel=1e-4)


def test_single_parameters_can_be_frozen(tenon, start):
    tenon.train("own.toml", "--set", 'model.frozen=["*.weight"]', "--out", "run")
    ended = load_file(tenon.folder / "run/model.safetensors")
    for name, first in start.items():
        assert torch.equal(ended[name].float(), first.float()) == name.endswith("weight")
    outcome = tenon.train("own.toml", "--set", 'model.frozen=["2.wieght"]', status=2)
    outcome.says("matches no layer or parameter", "the nearest is '2.weight'")


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ("[1]", "no index of shards"),
        ('{"weight_map": {"0.bias": "../wide.safetensors"}}', "must lie beside the index"),
        ('{"weight_map": {"0.bias": "model-2.safetensors"}}', "which lacks it"),
        ('{"weight_map": {"0.bias": "gone.safetensors"}}', "gone.safetensors"),
    ],
)
def test_a_bad_index_is_named(tenon, start, index, message):
    (tenon.folder / "start/model.safetensors.index.json").write_text(index)
    tenon.train("own.toml", status=2).says(message)


def test_a_run_does_not_replace_the_weights_that_it_starts_from(tenon, start):
    tenon.train("own.toml", "--out", "run", "--epochs", 1)
    index = {"weight_map": dict.fromkeys(start, "model.safetensors")}
    (tenon.folder / "run/index.json").write_text(json.dumps(index))
    for name in ("frozen.safetensors", "index.json"):
        words = ("own.toml", "--init-from", f"run/{name}", "--out", "run", "--overwrite")
        tenon.train(*words, status=2).says("is a model in --out")
