"""One private step with no noise and every row, against single samples in float64."""

import json
import math
import os
import random
import re
import subprocess

import pytest
import torch
from comparison import CHANNELS, CLASSES, COMMAND, HEIGHT, WIDTH, Trial, layer
from convolution_parts import convolution
from models import MODELS, conv2d, dense, modules, set_up, tables
from private_step import ROWS, assert_close, norms_of, private_step
from torch import nn
from torch.nn import functional

# The least share of the clip that docs/privacy-analysis.md sets aside for the rounding of sums.
SUM_MARGIN = 2**-15


def sample_gradients(model, inputs, labels):
    """For each trained parameter, [samples, its shape]."""
    trained = [pair for pair in model.double().named_parameters() if pair[1].requires_grad]
    names, parameters = zip(*trained, strict=True)
    losses = (
        functional.cross_entropy(model(x), y)
        for x, y in zip(inputs.split(1), labels.split(1), strict=True)
    )
    rows = [torch.autograd.grad(loss, parameters, materialize_grads=True) for loss in losses]
    return dict(zip(names, map(torch.stack, zip(*rows, strict=True)), strict=True))


def clipped_means(groups, clip):
    """The groups share the clip's square equally."""
    clip *= 1 - SUM_MARGIN
    means, factors = {}, []
    for group in groups:
        factors.append((clip / math.sqrt(len(groups)) / norms_of(group.values())).clamp(max=1))
        for name, each in group.items():
            means[name] = torch.tensordot(factors[-1], each, 1) / len(each)
    assert any((each < 0.95).any() and (each == 1).any() for each in factors)
    return means


def by_layer(gradients):
    """A layer's path ends in a number. The projections of `attention` are parts of one layer."""
    groups = {}
    for name, each in gradients.items():
        groups.setdefault(re.match(r".*\b\d+\.", name)[0], {})[name] = each
    return list(groups.values())


@pytest.fixture(scope="module", params=MODELS)
def case(request, device, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    trial, layers, model = set_up(request.param, device, folder, train_rows=ROWS)
    return trial, layers, model, sample_gradients(model, *trial.splits["train"])


@pytest.mark.parametrize("method", ["auto", "formed"])
@pytest.mark.parametrize("clipping", ["flat", "per_layer"])
def test_clipped_sums(case, clipping, method):
    trial, layers, model, gradients = case
    clip = norms_of(gradients.values()).median().item()
    assert_close(
        private_step(trial, layers, model.state_dict(), clip, clipping=clipping, gradients=method),
        clipped_means([gradients] if clipping == "flat" else by_layer(gradients), clip),
    )


@pytest.mark.parametrize("seed", range(100 if os.environ.get("TENON_LONG_TESTS") == "1" else 4))
def test_a_random_convolution(device, tmp_path, seed):
    draw = random.Random(seed)
    groups = draw.choice([1, 2, 3, 19])
    inputs, channels = (groups * draw.choice([1, 1, 1, 2, 17]) for _ in range(2))
    kernel, stride, dilation = ([draw.randint(1, 3), draw.randint(1, 3)] for _ in range(3))
    options = {"stride": stride, "dilation": dilation, "groups": groups}
    options["padding"] = [draw.randint(0, 3), draw.randint(0, 3)]
    trial = Trial(device, tmp_path, train_rows=ROWS)
    entries = [
        conv2d(CHANNELS, inputs, 1, bias=False),
        convolution(["conv2d", "conv_transpose2d"][seed % 2], inputs, channels, kernel, **options),
        (layer("flatten"), nn.Flatten()),
    ]
    features = nn.Sequential(*modules(entries))(torch.zeros(1, CHANNELS, HEIGHT, WIDTH)).numel()
    entries.append(dense(features, CLASSES))
    model = nn.Sequential(*modules(entries))
    gradients = sample_gradients(model, *trial.splits["train"])
    # Just above the least norm, so that one sample is not clipped.
    clip = 1.001 * norms_of(gradients.values()).min().item()
    got = private_step(trial, tables(entries), model.state_dict(), clip)
    factors = (clip * (1 - SUM_MARGIN) / norms_of(gradients.values())).clamp(max=1) / ROWS
    assert_close(got, {name: torch.tensordot(factors, each, 1) for name, each in gradients.items()})


def test_the_models_hold_every_layer():
    def kinds(layers):
        for table in layers:
            yield table["type"]
            if table["type"] in ("residual", "concat"):
                yield from kinds(table["layers"] + table["shortcut"])

    listing = subprocess.run([COMMAND, "plugins", "--json"], capture_output=True, check=True)
    plugin = next(p for p in json.loads(listing.stdout)["plugins"] if p["name"] == "layers")
    held = {kind for make, _ in MODELS.values() for kind in kinds(tables(make()))}
    # A private run refuses the first two, and the third has a test of its own.
    others = {"batch_norm", "whiten", "dropout"}
    assert {entry["name"] for entry in plugin["layers"]} - held == others


def test_dropout(device, tmp_path):
    """With one sample, the weights that stay still show which values were dropped."""
    rate, pixels, clip = 0.3, HEIGHT * WIDTH * CHANNELS, 0.5
    trial = Trial(device, tmp_path, train_rows=1)
    entries = [(layer("flatten"), nn.Flatten()), (layer("dropout", rate=rate), nn.Identity())]
    entries.append(dense(pixels, CLASSES))
    model = nn.Sequential(*modules(entries))
    got = private_step(trial, tables(entries), model.state_dict(), clip, insecure_seed=True)
    kept = got["2.weight"].any(0)
    assert abs(kept.double().mean() - (1 - rate)) < 4 * math.sqrt(rate * (1 - rate) / pixels)

    images, labels = trial.splits["train"]
    gradients = sample_gradients(model, images.flatten(1) * kept / (1 - rate), labels)
    factor = clip / norms_of(gradients.values())
    assert factor < 1
    assert_close(got, {name: each[0] * factor for name, each in gradients.items()})
