"""Plain training of the models with norms, embeddings and recurrent layers."""

import math

import pytest
import torch
import transformer_parts as parts
from comparison import BATCH_SIZE, CHANNELS, CLASSES, TextTrial, Trial, layer
from models import MODELS, SHORT, dense, embedding, modules, recurrent, residual, set_up, tables
from torch import nn


@pytest.mark.parametrize("name", MODELS)
def test_training_steps(device, tmp_path, name):
    trial, layers, model = set_up(name, device, tmp_path, train_rows=3 * BATCH_SIZE)
    trial.compare(layers, model)


def test_padding_in_one_branch_is_padding_of_the_sum(device, tmp_path):
    """One branch makes four patches five by a class token, and the other by padding."""
    trial = Trial(device, tmp_path)
    padded = layer("pad_tokens", multiple=5), nn.ZeroPad2d((0, 0, 0, 1))
    both = residual([parts.class_token(4), dense(4, 4)], [padded])
    mean = layer("mean_tokens"), parts.Apply(lambda x: x[:, :4].mean(1))
    entries = [parts.patch_embedding(CHANNELS, 4, 4), both, mean, dense(4, CLASSES)]
    trial.compare(tables(entries), nn.Sequential(*modules(entries)))


def test_initial_weights_and_their_order(tmp_path):
    """Every backend draws the same ones, so the CPU stands for all."""
    entries = [
        embedding(90),
        recurrent("lstm", 90, 50, layers=2, bidirectional=True, output="sequence"),
        (layer("group_norm", groups=4), nn.GroupNorm(4, 100)),
        recurrent("gru", 100, 70, output="sequence"),
        (layer("instance_norm", affine=True), nn.InstanceNorm1d(70, affine=True)),
        (layer("layer_norm"), nn.LayerNorm(70)),
        parts.attention(70, heads=5, kv_heads=1),
        parts.rms_norm(70),
        parts.feed_forward(70, units=90, gated=True),
        recurrent("rnn", 70, 200),
        dense(200, CLASSES),
    ]
    _, weights = TextTrial("cpu", tmp_path, SHORT).tenon(tables(entries), optimizer={"lr": 0})
    state = nn.Sequential(*modules(entries)).state_dict()
    file = (tmp_path / "model.safetensors").read_bytes()
    assert sorted(weights, key=lambda name: file.index(f'"{name}"'.encode())) == list(state)

    levels = torch.tensor([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
    for name, expected in state.items():
        assert weights[name].shape == expected.shape
        # About four standard errors of the difference between two samples' quantiles.
        allowed = 16 * expected.std().item() / math.sqrt(expected.numel())
        assert (weights[name].quantile(levels) - expected.quantile(levels)).abs().max() <= allowed
    drawn = [tensor.flatten()[0].item() for tensor in weights.values() if tensor.std() > 0]
    assert len(set(drawn)) == len(drawn)


def test_dropout_between_stacked_layers(tmp_path):
    """With one training sample of one step, the weights that stay still show what was dropped."""
    rate, units = 0.3, 200
    trial = TextTrial("cpu", tmp_path, length=1, train_rows=2)
    trial.data["classes"] = [str(label) for label in range(CLASSES)]
    entries = [embedding(4), recurrent("rnn", 4, units, layers=2, dropout=rate)]
    entries.append(dense(units, CLASSES))
    start = nn.Sequential(*modules(entries)).state_dict()
    _, weights = trial.tenon(tables(entries), start, optimizer={"lr": 1})
    kept = (weights["1.weight_ih_l1"] != start["1.weight_ih_l1"]).any(0)
    assert abs(kept.double().mean() - (1 - rate)) < 4 * math.sqrt(rate * (1 - rate) / units)
    assert (weights["2.weight"] != start["2.weight"]).all()
