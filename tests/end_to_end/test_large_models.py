"""Models whose activations exceed the memory: recomputation, and the logits of a vocabulary."""

import re

import numpy as np
import pytest
from safetensors.numpy import load_file

RECIPE = """
loss = {{ type = "cross_entropy" }}
optimizer = {{ type = "sgd", lr = 0.1 }}
train = {{ epochs = 1, batch_size = 2 }}

[data]
source = "arrays"
path = "tokens.npz"
vocabulary = {vocabulary}
task = "classification"
classes_per = "position"

[blocks.block]
type = "residual"
layers = [
  {{ type = "layer_norm" }},
  {{ type = "dense", units = 64, activation = "gelu" }},
  {{ type = "dropout", rate = 0.2 }},
  {{ type = "dense", units = 16 }},
]

[model]
layers = [
  {{ type = "embedding", dim = 16 }},
  {{ type = "block", repeat = {depth} }},
  {{ type = "dense", units = {vocabulary} }},
]
"""
PRIVATE = ("--noise-multiplier", 0.01, "--insecure-seed", "--set=privacy.rows=6")
PRIVATE += ("--set=privacy.micro_batch=2",)
LENGTH = 257


def write_job(tenon, vocabulary, depth):
    tokens = np.random.default_rng(0).integers(0, vocabulary, (6, LENGTH), dtype=np.int32)
    labels = np.roll(tokens, -1, axis=1)
    tokens[0, 100:] = labels[0, 99:] = -1
    np.savez(
        tenon.folder / "tokens.npz",
        x_train=tokens,
        y_train=labels,
        x_test=tokens[:2],
        y_test=labels[:2],
    )
    (tenon.folder / "job.toml").write_text(RECIPE.format(vocabulary=vocabulary, depth=depth))


def train(tenon, device, *flags):
    """Gives the outcome, and all weights as one vector."""
    outcome = tenon.train("job.toml", *flags, "--out", "run", "--overwrite", device=device)
    weights = load_file(tenon.folder / "run/model.safetensors")
    return outcome, np.concatenate([weights[name].ravel() for name in sorted(weights)])


def assert_same_update(got, expected, start, tolerance):
    assert np.linalg.norm(got - expected) < tolerance * np.linalg.norm(expected - start)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("flags", [(), PRIVATE], ids=["plain", "private"])
def test_recomputed_activations_give_the_same_update(tenon, device, flags, precision):
    write_job(tenon, vocabulary=20, depth=16)
    flags = (*flags, "--precision", precision)
    _, start = train(tenon, device, *flags, "--lr", 1e-30)
    whole, expected = train(tenon, device, *flags)
    memory = tenon.train("job.toml", *flags, "--dry-run", device=device).json["memory"]
    # Even a single row's activations take more.
    limit = memory["total_bytes"] - int(0.6 * memory["temporary_bytes"])
    tight, got = train(tenon, device, *flags, "--max-memory", limit)
    assert "recomputed" not in whole.json
    assert tight.json["recomputed"]
    assert "are recomputed" in tight.err
    assert tight.json["peak_device_bytes"] <= limit
    assert_same_update(got, expected, start, 1e-5 if precision == "fp32" else 2**-6)


@pytest.mark.parametrize("flags", [(), PRIVATE], ids=["plain", "private"])
def test_no_logits_are_stored_wide_under_bf16(tenon, device, flags):
    vocabulary = 8200
    write_job(tenon, vocabulary, depth=1)
    job = ("job.toml", *flags, "--precision", "bf16", "--dry-run")
    plan = tenon.train(*job, device=device, env={"TENON_LIST_PROGRAMS": 1})
    logits = 2 * LENGTH * vocabulary
    stored = {
        dtype
        for dtype, shape in re.findall(r"(\w+) \[([\d, ]+)\]", plan.err)
        if np.prod([int(length) for length in shape.split(",")]) >= logits
    }
    assert stored == {"bf16"}
    if device == "cpu":
        # Two narrow copies take 4 bytes a logit. A kernel's own wide copy would make it 6.
        assert plan.json["memory"]["temporary_bytes"] < 5 * logits

    _, start = train(tenon, device, *flags, "--lr", 1e-30)
    _, exact = train(tenon, device, *flags, "--precision", "fp32")
    _, narrow = train(tenon, device, *flags, "--precision", "bf16")
    assert_same_update(narrow, exact, start, 2**-5)
