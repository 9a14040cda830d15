"""Entries for `models`: convolutions, pools and resizing, each with its PyTorch module."""

import math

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


class StandardizedConv2d(nn.Conv2d):
    def forward(self, x):
        centred = self.weight - self.weight.mean((1, 2, 3), keepdim=True)
        unit = centred / centred.square().sum((1, 2, 3), keepdim=True).sqrt()
        return self._conv_forward(x, unit, self.bias)


def standardized_conv2d(inputs, channels, kernel, **options):
    table = layer("conv2d", channels=channels, kernel=kernel, **options)
    module = StandardizedConv2d(inputs, channels, kernel, **options)
    return table | {"weight_standardization": True}, module


class Scattering(nn.Module):
    """For three colours, with one complex filter for each wavelet."""

    def __init__(self, angles):
        super().__init__()
        self.angles = angles

    def moduli(self, x, scale):
        """From [N, C, H, W] to [N, C x angles, H / scale, W / scale]."""
        steps = torch.arange(-3 * scale, 3 * scale + 1, dtype=x.dtype) / scale
        turns = torch.exp(-1j * math.pi * torch.arange(self.angles, dtype=x.dtype) / self.angles)
        points = torch.complex(*torch.meshgrid(steps, steps, indexing="xy")) * turns[:, None, None]
        bell = torch.exp(-(points.real**2 + points.imag**2 / 4) / 1.28)
        bell = bell / bell.sum((1, 2), keepdim=True)
        wave = torch.exp(0.75j * math.pi * points.real)
        wavelets = bell * (wave - (bell * wave).sum((1, 2), keepdim=True))
        planes = functional.pad(x.flatten(0, 1)[:, None], [3 * scale] * 4, "reflect")
        waves = functional.conv2d(planes.to(wavelets.dtype), wavelets[:, None], stride=scale)
        return waves.abs().reshape(len(x), -1, *waves.shape[2:])

    @staticmethod
    def windows(pixels, points):
        """[cells, points]: each cell's weights along one axis."""
        centres = torch.arange(2, pixels, 4, dtype=torch.float64)[:, None]
        distances = (torch.arange(points) + 0.5) * (pixels // points) - centres
        bell = torch.exp(-((distances / 1.8) ** 2) / 2) * (distances.abs() < 6)
        return bell / bell.sum(1, keepdim=True)

    def forward(self, x):
        axes = torch.tensor([[1, 1, 1], [1, 0, -1], [1, -2, 1]], dtype=x.dtype)
        x = torch.einsum("dc,nchw->ndhw", functional.normalize(axes), x)
        fine, parts = self.moduli(x, 1), []
        for moduli in self.moduli(fine, 2), fine, self.moduli(x, 2):
            down, across = map(self.windows, x.shape[2:], moduli.shape[2:])
            means = down.to(x) @ moduli @ across.to(x).T
            energy = (self.angles + 1) ** 2 / means.shape[1]
            parts.append(functional.group_norm(means, 3, eps=1e-6) * math.sqrt(energy))
        features = torch.cat([*parts, functional.avg_pool2d(x, 4)], 1)
        return functional.pad(features, [0, 0, 0, 0, 0, -features.shape[1] % 8])
