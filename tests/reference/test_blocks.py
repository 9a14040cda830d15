"""Nested, repeated, named and frozen layers."""

from collections import OrderedDict

import pytest
import torch
from comparison import CHANNELS, CLASSES, HEIGHT, WIDTH, Trial, layer
from own_loop import backward, follow, plain_step
from private_step import RATE, ROWS, SLOTS
from test_clipping import clipped_means, sample_gradients
from torch import nn, optim

PIXELS = HEIGHT * WIDTH * CHANNELS
SGD = {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}


def test_nested_and_repeated_layers_have_the_names_of_sequentials(trial):
    layers = [
        layer("flatten"),
        layer("sequential", layers=[layer("dense", units=8, activation="tanh")]),
        layer("dense", units=8, activation="tanh", repeat=2),
        layer("dense", units=8, repeat=0),
        layer("sequential", repeat=2, name="tower", layers=[layer("dense", units=8, repeat=2)]),
        layer("dense", units=CLASSES),
    ]
    tower = [nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)) for _ in range(2)]
    model = nn.Sequential(nn.Flatten(), nn.Sequential(nn.Linear(PIXELS, 8), nn.Tanh()))
    model.extend([nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh()])
    model.add_module("tower", nn.Sequential(*tower))
    model.append(nn.Linear(8, CLASSES))
    trial.compare(layers, model)


class Basic(nn.Module):
    """With the attribute names of torchvision's residual blocks."""

    def __init__(self, inputs, channels, stride=1):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, channels, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)
        projection = [nn.Conv2d(inputs, channels, 1, stride, bias=False), nn.BatchNorm2d(channels)]
        self.downsample = nn.Sequential(*projection if stride > 1 else [])

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def resnet():
    parts = OrderedDict(
        conv1=nn.Conv2d(CHANNELS, 4, 3, bias=False),
        bn1=nn.BatchNorm2d(4),
        layer1=nn.Sequential(Basic(4, 4), Basic(4, 4)),
        layer2=nn.Sequential(Basic(4, 6, 2), Basic(6, 6)),
        pool=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        fc=nn.Linear(6, CLASSES),
    )
    return nn.Sequential(parts).double()


def convolution(kernel, **options):
    return layer("conv2d", channels="$channels", kernel=kernel, bias=False, **options)


PROJECTION = [convolution(1, stride=2), layer("batch_norm")]
BLOCKS = {
    "basic": layer(
        "residual",
        defaults={"stride": 1, "shortcut": []},
        activation="relu",
        layers=[
            convolution(3, name="conv1", padding=1, stride="$stride"),
            layer("batch_norm", name="bn1", activation="relu"),
            convolution(3, name="conv2", padding=1),
            layer("batch_norm", name="bn2"),
        ],
        shortcut="$shortcut",
    ),
    "down": layer(
        "basic",
        channels="$channels",
        stride=2,
        shortcut=[layer("sequential", name="downsample", layers=PROJECTION)],
    ),
}
RESNET = [
    layer("conv2d", name="conv1", channels=4, kernel=3, bias=False),
    layer("batch_norm", name="bn1"),
    layer("basic", name="layer1", repeat=2, channels=4),
    layer(
        "sequential", name="layer2", layers=[layer("down", channels=6), layer("basic", channels=6)]
    ),
    layer("global_avg_pool"),
    layer("dense", name="fc", units=CLASSES),
]


def test_blocks_give_a_residual_net_with_the_names_of_torchvision(trial):
    model = resnet()
    assert "layer2.0.downsample.1.running_var" in model.state_dict()
    step = plain_step(model, optim.SGD(model.parameters(), lr=0.05))
    _, unchanged = follow(
        trial, RESNET, model, step, epochs=1, blocks=BLOCKS, optimizer={"lr": 0.05}
    )
    assert not unchanged


@pytest.mark.parametrize("way", ["patterns", "keys"])
def test_frozen_layers_keep_weights_and_statistics(trial, way):
    """The gradient still passes through the last of them."""
    model = resnet()
    frozen = [model.conv1, model.bn1, model.layer2]
    for module in frozen:
        module.requires_grad_(False)
    # At 0.05 one ReLU's input is within rounding of zero, and its gradient goes either way.
    sgd = SGD | {"lr": 0.06}
    optimizer = optim.SGD(model.parameters(), **sgd)

    def step(x, y):
        for module in frozen:
            module.eval()
        backward(model, x, y)
        optimizer.step()

    names = ("conv1", "bn1", "layer2")
    layers, keys = RESNET, {"frozen": ["conv?", "bn1", "layer2"]}
    if way == "keys":
        layers = [table | {"frozen": table.get("name") in names} for table in RESNET]
        keys = {"frozen": "*"}
    report, unchanged = follow(
        trial, layers, model, step, epochs=1, blocks=BLOCKS, optimizer=sgd, model_keys=keys
    )
    saved = {name for name in model.state_dict() if "num_batches" not in name}
    assert unchanged == {name for name in saved if name.startswith(names)}
    assert report["parameters"] == sum(each.numel() for each in model.parameters())
    trained = sum(each.numel() for each in model.parameters() if each.requires_grad)
    assert report["trained_parameters"] == trained


def test_a_frozen_layer_counts_in_no_private_norm_and_gets_no_noise(device, tmp_path):
    trial = Trial(device, tmp_path, train_rows=ROWS)
    layers = [
        layer("flatten"),
        layer("dense", units=9),
        layer("batch_norm", frozen=True),
        layer("dense", units=7, frozen=True),
        layer("dense", units=CLASSES),
    ]
    linear = [nn.Linear(PIXELS, 9), nn.BatchNorm1d(9), nn.Linear(9, 7), nn.Linear(7, CLASSES)]
    model = nn.Sequential(nn.Flatten(), *linear).eval()
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    gradients = sample_gradients(model, *trial.splits["train"])
    gradients = {name: each for name, each in gradients.items() if name[0] in "14"}
    clip = torch.cat([each.flatten(1) for each in gradients.values()], 1).norm(dim=1).median()
    expected = clipped_means([gradients], clip.item())

    for noise in (0, 1):
        privacy = {"noise_multiplier": noise, "max_grad_norm": clip.item(), "micro_batch": SLOTS}
        privacy["rows"] = ROWS
        tables = {"privacy": privacy, "optimizer": {"lr": RATE}, "train": {"batch_size": ROWS}}
        _, weights = trial.tenon(layers, start, **tables)
        for name, tensor in weights.items():
            if name not in expected:
                assert torch.equal(tensor, start[name]), name
                continue
            error = ((start[name] - tensor) / RATE - expected[name]).abs().max()
            assert (error < 1e-4 * expected[name].abs().max()) == (noise == 0), name
