"""The example with two inputs, a shared weight and a metric, against PyTorch and scikit-learn."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.metrics import balanced_accuracy_score, f1_score
from torch.nn import functional
from workshop import EXAMPLES, run

PRIVATE = ("--set", "privacy.rows=20000", "--insecure-seed")


@pytest.fixture
def pairs(examples):
    shutil.copy(EXAMPLES / "pair/recipe.toml", ".")
    run(sys.executable, EXAMPLES / "pair/make_pairs.py")
    return dict(np.load("pairs.npz"))


def logits_of(weights, x, other):
    encode = lambda rows: rows @ weights["encoder.weight"].T + weights["encoder.bias"]  # noqa: E731
    return (encode(x) - encode(other)).square() @ weights["2.weight"].T + weights["2.bias"]


def as_doubles(tensors):
    return {name: torch.as_tensor(values).double() for name, values in tensors.items()}


def test_it_learns_and_its_run_scores_other_files(examples, pairs):
    np.savez("new.npz", **{name: rows[:1001] for name, rows in pairs.items()})
    words = ("--out", "run", "--set", "data.test=new.npz", "--epochs", 1, "--lr", 0.005)
    trained = examples("pair", "train", "recipe.toml", *words)
    new = as_doubles(np.load("new.npz"))
    logits = logits_of(as_doubles(load_file("run/model.safetensors")), new["x"], new["other"])
    answers, labels = logits.argmax(1).numpy(), pairs["y"][:1001]
    assert 0.7 < balanced_accuracy_score(labels, answers) < 1
    for report in (trained, examples("pair", "eval", "run")):
        assert report["test_balanced"] == pytest.approx(balanced_accuracy_score(labels, answers))
        assert report["test_f1"] == pytest.approx(f1_score(labels, answers))

    np.savez("unlabelled.npz", x=pairs["x"][:1001], other=pairs["other"][:1001])
    examples("pair", "embed", "run", "unlabelled.npz", "--layer", 2, "--out", "logits.npy")
    np.testing.assert_allclose(np.load("logits.npy"), logits, atol=2e-2)


def test_streaming_both_inputs_changes_nothing(examples, pairs):
    words = ("pair", "train", "recipe.toml", "--epochs", 2, "--precision", "fp32")
    whole, streamed = examples(*words), examples(*words, "--max-memory", "1M")
    assert "train" in streamed["streamed"] and not whole["streamed"]
    for key in ("test_loss", "test_balanced"):
        assert streamed[key] == pytest.approx(whole[key], rel=1e-5)


def test_it_learns_privately_and_its_noisy_scores_are_near(examples, pairs):
    words = ("--noise-multiplier", 1, "--out", "run", *PRIVATE)
    noisy = examples("pair", "train", "recipe.toml", *words)
    exact = examples("pair", "eval", "run")
    assert exact["test_balanced"] > 0.95
    for key in ("test_balanced", "test_f1"):
        assert 0 < abs(noisy[key] - exact[key]) < 4 * noisy[f"{key}_deviation"] < 0.3


def test_a_private_step_clips_both_uses_of_the_weight_together(examples, pairs):
    rows = {name: values[:64] for name, values in pairs.items()}
    np.savez("few.npz", **rows)
    torch.manual_seed(0)
    shapes = {
        "encoder.weight": (16, 12),
        "encoder.bias": (16,),
        "2.weight": (2, 16),
        "2.bias": (2,),
    }
    start = {name: 0.2 * torch.randn(shape) for name, shape in shapes.items()}
    save_file(start, "start.safetensors")

    def loss(weights, x, other, y):
        return functional.cross_entropy(logits_of(weights, x, other), y.long())

    each = torch.func.vmap(torch.func.grad(loss), (None, 0, 0, 0))
    gradients = each(as_doubles(start), *(as_doubles(rows)[name] for name in ("x", "other", "y")))
    joined = torch.cat([one.flatten(1) for one in gradients.values()], 1)
    norms = joined.norm(dim=1)
    clip = norms.median().item()
    settings = ("data.source=few.npz", "data.test=few.npz", "optimizer.type=sgd")
    settings += ("train.batch_size=64", f"privacy.max_grad_norm={clip}")
    words = ("--init-from", "start.safetensors", "--out", "run", "--epochs", 1, "--lr", 1)
    words += ("--noise-multiplier", 0, "--precision", "fp32")
    examples("pair", "train", "recipe.toml", *words, *(f"--set={one}" for one in settings))
    ended = load_file("run/model.safetensors")
    moved = torch.cat([(start[name] - ended[name]).flatten() for name in gradients])
    expected = (clip / norms).clamp(max=1) @ joined / 64
    assert (moved - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.without_gpu
def test_what_is_missing_is_named(examples, pairs):
    def refusal(*words):
        outcome = subprocess.run([examples.tree / "bin/tenon", *words], capture_output=True)
        assert outcome.returncode == 2
        return outcome.stderr.decode()

    plugin = examples.files["pair"]
    train = ("train", "recipe.toml", "--plugin", plugin)
    assert "the column 'others'" in refusal(*train, "--set=model.layers.1.column=others")
    assert "nearest is 'encoder." in refusal(*train, "--set=model.layers.1.layer=encode")
    assert "--plugin" in refusal("train", "recipe.toml")

    examples("pair", "train", "recipe.toml", "--out", "run", "--epochs", 1)
    assert f"the plugin 'pair' ({Path(plugin).name}), which is not loaded" in refusal("eval", "run")
    np.savez("half.npz", x=pairs["x"][:5])
    assert "other" in refusal("predict", "run", "half.npz", "--plugin", plugin)
