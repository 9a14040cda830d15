"""LoRA on a recipe's own layers, against weights with the update added in."""

import shlex

import counterparts as like
import numpy as np
import pytest
import torch
import transformer_parts as parts
from comparison import CLASSES, TextTrial, layer
from models import SHORT, embedding, modules, residual, tables
from private_step import ROWS, assert_close, norms_of, private_step
from test_clipping import by_layer, clipped_means, sample_gradients
from test_export import export
from trained import logits

LORA = {"lora_rank": 3, "lora_alpha": 5.0}


def dense(inputs, units, **options):
    return layer("dense", units=units, **options), parts.Projection(inputs, units, **options)


def text_model(**lora):
    """The head has the default alpha."""
    entries = [
        embedding(8),
        dense(8, 10, **lora),
        residual([parts.rms_norm(10), parts.attention(10, heads=2, **lora)]),
        residual([parts.rms_norm(10), parts.feed_forward(10, units=7, gated=True, **lora)]),
        parts.mean_tokens(skip=0),
        dense(10, CLASSES, **({"lora_rank": 2} if lora else {})),
    ]
    return tables(entries), like.EachText(*modules(entries))


@pytest.mark.parametrize("method", ["auto", "formed"])
@pytest.mark.parametrize("clipping", ["flat", "per_layer"])
def test_a_private_step_moves_adapters_and_not_their_weights(device, tmp_path, clipping, method):
    trial = TextTrial(device, tmp_path, SHORT, train_rows=ROWS)
    layers, model = text_model(**LORA)
    gradients = sample_gradients(model, *trial.splits["train"])
    clip = norms_of(gradients.values()).median().item()
    got = private_step(trial, layers, model.state_dict(), clip, clipping=clipping, gradients=method)
    assert {name for name in got if got[name].any()} == gradients.keys()
    assert_close(
        {name: got[name] for name in gradients},
        clipped_means([gradients] if clipping == "flat" else by_layer(gradients), clip),
    )


def test_a_trained_model_is_adapted_and_exported(device, tmp_path):
    trial = TextTrial(device, tmp_path, SHORT)
    _, base = trial.tenon(text_model()[0], optimizer={"lr": 0.1})
    before = logits(trial)
    layers, model = text_model(**LORA)
    adapters = {"init_skip": "*.lora_?"}
    trial.tenon(layers, base, model=adapters, optimizer={"lr": 0})
    np.testing.assert_allclose(logits(trial), before, rtol=0, atol=1e-6)

    _, tuned = trial.tenon(
        layers, base, model=adapters | {"frozen": ["0", "*.layers.0"]}, optimizer={"lr": 1}
    )
    assert all(torch.equal(tuned[name], base[name]) for name in base)
    assert all(tensor.any() for tensor in tuned.values())
    model.load_state_dict(tuned)
    tokens = trial.splits["t10k"][0]
    expected = model.double()(tokens).detach().numpy()
    assert abs(expected - before).max() > 0.01
    np.testing.assert_allclose(logits(trial), expected, rtol=0, atol=1e-5)
    np.testing.assert_allclose(export(trial)[1](tokens), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("lacks_a_bias", [False, True])
def test_the_advice_for_new_adapters_keeps_the_weights_under_them(tmp_path, lacks_a_bias):
    trial = TextTrial("cpu", tmp_path, SHORT)
    base = text_model()[1].state_dict()
    if lacks_a_bias:
        del base["5.bias"]
    layers, _ = text_model(**LORA)
    with pytest.raises(AssertionError, match="To train without these weights, give") as refusal:
        trial.tenon(layers, base)
    advice = str(refusal.value).partition("weights, give")[2].splitlines()[0]
    _, tuned = trial.tenon(
        layers, base, model={"init_skip": shlex.split(advice)[1::2]}, optimizer={"lr": 0}
    )
    assert all(torch.equal(tuned[name], base[name]) for name in base)
