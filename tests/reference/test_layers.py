"""Each layer and loss between two trained layers, so that its gradient is checked too."""

import math
from collections import OrderedDict
from functools import partial

import pytest
import torch
from comparison import CHANNELS, CLASSES, HEIGHT, WIDTH, layer, write_idx
from counterparts import Residual
from torch import nn
from torch.nn import functional

PIXELS = HEIGHT * WIDTH * CHANNELS
HEAD = [layer("flatten"), layer("dense", units=CLASSES)]


def linear_model():
    return nn.Sequential(nn.Flatten(), nn.Linear(PIXELS, CLASSES))


# Each takes images of four channels.
CASES = {
    "relu": (layer("relu"), nn.ReLU),
    "leaky_relu": (layer("leaky_relu", slope=0.2), partial(nn.LeakyReLU, 0.2)),
    "gelu": (layer("gelu"), nn.GELU),
    "silu": (layer("silu"), nn.SiLU),
    "elu": (layer("elu", alpha=0.7), partial(nn.ELU, 0.7)),
    "tanh": (layer("tanh"), nn.Tanh),
    "sigmoid": (layer("sigmoid"), nn.Sigmoid),
    "conv2d": (
        layer("conv2d", channels=7, kernel=[3, 2], stride=[2, 3], padding=[2, 1]),
        partial(nn.Conv2d, 4, 7, (3, 2), (2, 3), (2, 1)),
    ),
    "conv2d-1x1": (layer("conv2d", channels=1, kernel=1), partial(nn.Conv2d, 4, 1, 1)),
    "conv2d-same-strided": (
        layer("conv2d", channels=4, kernel=[3, 5], stride=2, padding="same", groups=4),
        partial(nn.Conv2d, 4, 4, (3, 5), 2, (1, 2), groups=4),
    ),
    "max_pool": (layer("max_pool"), partial(nn.MaxPool2d, 2)),
    "max_pool-overlapping": (
        layer("max_pool", kernel=3, stride=2, padding=1),
        partial(nn.MaxPool2d, 3, 2, 1),
    ),
    "avg_pool": (layer("avg_pool"), partial(nn.AvgPool2d, 2)),
    "avg_pool-overlapping": (
        layer("avg_pool", kernel=[3, 2], stride=1, padding=1),
        partial(nn.AvgPool2d, (3, 2), 1, 1),
    ),
    "global_max_pool": (layer("global_max_pool"), partial(nn.AdaptiveMaxPool2d, 1)),
    "global_avg_pool": (layer("global_avg_pool"), partial(nn.AdaptiveAvgPool2d, 1)),
    "batch_norm": (
        layer("batch_norm", momentum=0.3, epsilon=0.01),
        partial(nn.BatchNorm2d, 4, eps=0.01, momentum=0.3),
    ),
    "batch_norm-plain": (
        layer("batch_norm", affine=False),
        partial(nn.BatchNorm2d, 4, affine=False),
    ),
    "residual": (
        layer("residual", layers=[layer("conv2d", channels=4, kernel=1, activation="tanh")]),
        lambda: Residual([nn.Conv2d(4, 4, 1), nn.Tanh()]),
    ),
    "residual-shortcut": (
        layer(
            "residual",
            layers=[layer("relu"), layer("conv2d", channels=6, kernel=3, stride=2, padding=1)],
            shortcut=[layer("conv2d", channels=6, kernel=1, stride=2)],
        ),
        lambda: Residual([nn.ReLU(), nn.Conv2d(4, 6, 3, 2, 1)], [nn.Conv2d(4, 6, 1, 2)]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_layer(trial, case):
    table, make = CASES[case]
    body = nn.Sequential(nn.Conv2d(CHANNELS, 4, 3, bias=False), make(), nn.Flatten()).eval()
    features = body(torch.zeros(1, CHANNELS, HEIGHT, WIDTH)).numel()
    trial.compare(
        [layer("conv2d", channels=4, kernel=3, bias=False), table, *HEAD],
        nn.Sequential(*body, nn.Linear(features, CLASSES)),
    )


def test_named_dense_layers_with_batch_norm_and_full_metrics(trial):
    layers = [
        layer("flatten"),
        layer("dense", units=13, bias=False, name="hidden"),
        layer("batch_norm", activation="tanh"),
        layer("dense", units=CLASSES),
    ]
    modules = {
        "0": nn.Flatten(),
        "hidden": nn.Linear(PIXELS, 13, bias=False),
        "2": nn.BatchNorm1d(13),
        "3": nn.Tanh(),
        "4": nn.Linear(13, CLASSES),
    }
    trial.compare(layers, nn.Sequential(OrderedDict(modules)), epochs=2, full_metrics=True)


LOSSES = {
    "cross_entropy": (layer("cross_entropy"), functional.cross_entropy),
    "label_smoothing": (
        layer("cross_entropy", label_smoothing=0.2),
        partial(functional.cross_entropy, label_smoothing=0.2),
    ),
    "mse": (
        layer("mse"),
        lambda output, y: functional.mse_loss(output, functional.one_hot(y, CLASSES).double()),
    ),
}


@pytest.mark.parametrize("case", LOSSES)
def test_loss(trial, case):
    table, loss = LOSSES[case]
    trial.compare(
        HEAD,
        linear_model(),
        loss=table,
        torch_loss=loss,
        optimizer={"lr": 0.02},
        torch_optimizer=partial(torch.optim.SGD, lr=0.02),
    )


@pytest.mark.parametrize("mean, std", [([0.4], [0.8]), ([0.2, 0.5, 0.7], [0.5, 1.0, 2.0])])
def test_mean_and_std(trial, mean, std):
    shift, scale = (torch.tensor(x, dtype=torch.float64).view(-1, 1, 1) for x in (mean, std))
    trial.splits = {name: ((x - shift) / scale, y) for name, (x, y) in trial.splits.items()}
    trial.compare(HEAD, linear_model(), data={"mean": mean, "std": std})


def test_dropout(trial):
    """With one training sample, the weights that stay still show which values were dropped."""
    rate = 0.3
    trial.make_split("train", 1)
    layers = [layer("flatten"), layer("dropout", rate=rate), layer("dense", units=CLASSES)]
    model = nn.Sequential(nn.Flatten(), nn.Dropout(rate), nn.Linear(PIXELS, CLASSES))
    _, weights = trial.tenon(layers, model.state_dict(), optimizer={"lr": 0.1})
    kept = (weights["2.weight"] != model[2].weight).any(0)
    assert abs(kept.double().mean() - (1 - rate)) < 4 * math.sqrt(rate * (1 - rate) / PIXELS)

    def with_that_mask(module, inputs, output):
        return inputs[0] * kept / (1 - rate) if module.training else output

    model[1].register_forward_hook(with_that_mask)
    trial.compare(layers, model)


def test_stochastic_depth(trial):
    """Each sample has one pixel of its own, so the weights that stay still show who was dropped."""
    rate, rows = 0.3, PIXELS
    pixels = (255 * torch.eye(rows, dtype=torch.uint8)).view(rows, CHANNELS, HEIGHT, WIDTH)
    trial.make_split("train", rows)
    write_idx(trial.folder / "train-images-idx3-ubyte", pixels.permute(0, 2, 3, 1).contiguous())
    labels = trial.splits["train"][1]
    model = linear_model()
    layers = [*HEAD, layer("stochastic_depth", rate=rate)]
    tables = {"optimizer": {"lr": rows}, "train": {"batch_size": rows}}
    report, weights = trial.tenon(layers, model.state_dict(), **tables)
    step = model[1].weight - weights["1.weight"]
    kept = step.any(0)
    assert abs(kept.double().mean() - (1 - rate)) < 4 * math.sqrt(rate * (1 - rate) / rows)
    logits = model(pixels / 255) * kept[:, None] / (1 - rate)
    functional.cross_entropy(logits, labels, reduction="sum").backward()
    torch.testing.assert_close(step, model[1].weight.grad)

    model.load_state_dict(weights)
    images, labels = trial.splits["t10k"]
    expected = functional.cross_entropy(model.double()(images), labels).item()
    assert report["test_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("init", ["pytorch", "glorot", "he"])
def test_initial_weights(trial, init):
    layers = [layer("conv2d", channels=300, kernel=[3, 5], init=init), layer("global_avg_pool")]
    layers.append(layer("dense", units=200, init=init))
    _, weights = trial.tenon(layers, optimizer={"lr": 0})
    model = nn.Sequential(nn.Conv2d(CHANNELS, 300, (3, 5)), nn.Identity(), nn.Linear(300, 200))
    if init != "pytorch":
        for module in model[::2]:
            (nn.init.kaiming_normal_ if init == "he" else nn.init.xavier_uniform_)(module.weight)
            nn.init.zeros_(module.bias)

    levels = torch.tensor([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
    for name, expected in model.state_dict().items():
        # About four standard errors of the difference between two samples' quantiles.
        allowed = 16 * expected.std().item() / math.sqrt(expected.numel())
        assert (weights[name].quantile(levels) - expected.quantile(levels)).abs().max() <= allowed


def test_pytorch_loads_the_model_file(trial):
    layers = [layer("flatten"), *[layer("batch_norm")] * 10, layer("dense", units=CLASSES)]
    _, weights = trial.tenon(layers)
    norms = [nn.BatchNorm1d(PIXELS) for _ in range(10)]
    model = nn.Sequential(nn.Flatten(), *norms, nn.Linear(PIXELS, CLASSES))
    model.load_state_dict(weights, strict=True)

    file = (trial.folder / "model.safetensors").read_bytes()
    places = [file.index(f'"{name}"'.encode()) for name in model.state_dict() if name in weights]
    assert places == sorted(places)
