"""Entries for `models`: convolutions, pools and resizing, each with its PyTorch module."""

import torch
from comparison import layer
from torch import nn
from torch.nn import functional


class AlongSteps:
    """Takes [1, steps, channels], where there may be too few steps for any result."""

    def forward(self, x):
        if x.shape[1] >= self.fewest_steps:
            return super().forward(x.mT).mT
        return x.new_zeros(len(x), 0, getattr(self, "out_channels", x.shape[2]))


def along_steps(kind, *sizes, fewest_steps=1, **options):
    return type(kind.__name__, (AlongSteps, kind), {"fewest_steps": fewest_steps})(
        *sizes, **options
    )


class SqueezeExcite(nn.Module):
    def __init__(self, channels, units, function, gate):
        super().__init__()
        self.fc1, self.fc2 = nn.Conv2d(channels, units, 1), nn.Conv2d(units, channels, 1)
        self.function, self.gate = getattr(functional, function), getattr(functional, gate)

    def forward(self, x):
        return x * self.gate(self.fc2(self.function(self.fc1(x.mean((2, 3), keepdim=True)))))


class Scale(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = torch.tensor(factor)

    def forward(self, x):
        return x * self.factor


def convolution(kind, inputs, channels, kernel, fewest_steps=1, **options):
    module = getattr(nn, kind.title().replace("_", "").replace("D", "d"))
    table = layer(kind, channels=channels, kernel=kernel, **options)
    if kind.endswith("2d"):
        return table, module(inputs, channels, kernel, **options)
    return table, along_steps(
        module, inputs, channels, kernel, fewest_steps=fewest_steps, **options
    )


def squeeze_excite(channels, units, function="relu", gate="sigmoid"):
    table = layer("squeeze_excite", units=units, function=function, gate=gate)
    return table, SqueezeExcite(channels, units, function, gate)


def scale(factor):
    return layer("scale", factor=factor), Scale(factor)


def upsample(size, mode, **options):
    module = nn.Upsample(tuple(size), mode=mode.replace("_", "-"), **options)
    return layer("upsample", size=size, mode=mode, **options), module


def adaptive_pool(kind, size):
    module = nn.AdaptiveAvgPool2d if kind == "avg" else nn.AdaptiveMaxPool2d
    return layer(f"adaptive_{kind}_pool", size=size), module(size)
