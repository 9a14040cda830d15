"""Models as users write them. Each entry gives a module, a sample's shape and its targets."""

from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import nn
from torch.nn import functional as F


class UNet(nn.Module):
    def __init__(self, classes, widths):
        super().__init__()
        self.down = nn.ModuleList(map(self.block, (3, *widths), widths))
        wide, narrow = widths[:0:-1], widths[-2::-1]
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(a, b, 2, 2) for a, b in zip(wide, narrow, strict=True)
        )
        self.merge = nn.ModuleList(map(self.block, wide, narrow))
        self.head = nn.Conv2d(widths[0], classes, 1)

    @staticmethod
    def block(inputs, outputs):
        return nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)),
            nn.ReLU(inplace=True),
            *(nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)),
            nn.ReLU(inplace=True),
        )

    def forward(self, x):
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        return self.head(x)


def signal_net(classes, width):
    return nn.Sequential(
        *(nn.Conv1d(12, width, 15, stride=2, padding=7), nn.ReLU(), nn.MaxPool1d(2)),
        *(nn.Conv1d(width, 2 * width, 7, padding="same"), nn.GroupNorm(4, 2 * width), nn.GELU()),
        nn.AvgPool1d(2),
        *(nn.Conv1d(2 * width, 2 * width, 3, padding=2, dilation=2), nn.LeakyReLU()),
        *(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Dropout(), nn.Linear(2 * width, classes)),
    )


class Encoder(nn.Module):
    def __init__(self, classes, tokens, length, width, layers):
        super().__init__()
        self.embedding = nn.Embedding(tokens, width)
        self.positions = nn.Parameter(torch.randn(length, width) * 0.02)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers)
        self.head = nn.Linear(width, classes)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens) + self.positions).mean(dim=1))


class Tagger(nn.Module):
    def __init__(self, classes, tokens, width):
        super().__init__()
        self.embedding = nn.Embedding(tokens, width, padding_idx=0)
        self.lstm = nn.LSTM(width, width, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, classes)

    def forward(self, tokens):
        states, _ = self.lstm(self.embedding(tokens))
        return self.head(states).transpose(1, 2)


class MnistNet(nn.Module):
    """The architecture of Opacus's MNIST example. The next two are its CIFAR-10 and IMDb ones."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 16, 8, 2, padding=3)
        self.conv2 = nn.Conv2d(16, 32, 4, 2)
        self.fc1 = nn.Linear(32 * 4 * 4, 32)
        self.fc2 = nn.Linear(32, 10)

    def forward(self, x):
        for conv in (self.conv1, self.conv2):
            x = F.max_pool2d(F.relu(conv(x)), 2, 1)
        return self.fc2(F.relu(self.fc1(x.view(-1, 32 * 4 * 4))))


def cifar_net():
    layers = []
    for inputs, outputs in (3, 32), (32, 64), (64, 64), (64, 128):
        pool = nn.AvgPool2d(2, 2) if outputs < 128 else nn.AdaptiveAvgPool2d((1, 1))
        layers += nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), pool
    return nn.Sequential(*layers, nn.Flatten(1, -1), nn.Linear(128, 10))


class ImdbNet(nn.Module):
    def __init__(self, tokens):
        super().__init__()
        self.emb = nn.Embedding(tokens, 16)
        self.pool = nn.AdaptiveAvgPool1d(1)
        self.fc1 = nn.Linear(16, 16)
        self.fc2 = nn.Linear(16, 2)

    def forward(self, x):
        x = self.pool(self.emb(x).transpose(1, 2)).squeeze()
        return self.fc2(F.relu(self.fc1(x)))


@dataclass
class Case:
    make: Any
    sample: tuple
    classes: int = 10
    positions: tuple = ()  # of a sample's labels
    tokens: int = 0

    def rows(self, count):
        shape = (count, *self.sample)
        inputs = torch.randint(self.tokens, shape) if self.tokens else torch.randn(shape)
        return inputs, torch.randint(self.classes, (count, *self.positions))


TORCHVISION = ("resnet50", "mobilenet_v3_small", "efficientnet_b0", "densenet121", "swin_t")


def from_torchvision(name, side, **options):
    return Case(
        lambda: torchvision.models.get_model(name, num_classes=10, **options), (3, side, side)
    )


def everyday(small):
    """In sizes for a test, or for a benchmark."""

    def size(for_tests, whole):
        return for_tests if small else whole

    side, length, tokens = size(16, 128), size(12, 128), size(50, 30522)
    return {name: from_torchvision(name, size(64, 224)) for name in TORCHVISION} | {
        "unet": Case(
            lambda: UNet(3, size((8, 16, 32), (32, 64, 128, 256))), (3, side, side), 3, (side, side)
        ),
        "signals": Case(lambda: signal_net(5, size(8, 64)), (12, size(64, 1000)), 5),
        "encoder": Case(
            lambda: Encoder(4, tokens, length, size(32, 256), size(2, 4)), (length,), 4, (), tokens
        ),
        "tagger": Case(lambda: Tagger(9, tokens, size(16, 128)), (length,), 9, (length,), tokens),
        "mnist": Case(MnistNet, (1, 28, 28)),
        "cifar10": Case(cifar_net, (3, 32, 32)),
        "imdb": Case(lambda: ImdbNet(tokens), (2 * length,), 2, (), tokens),
    }


def for_comparison(module):
    """Without dropout, and without weights that start at zero and hide other gradients."""
    for parameter in module.parameters():
        if parameter.abs().max() < 1e-4:
            nn.init.normal_(parameter, std=0.1)
    for part in module.modules():
        for name in ("p", "dropout", "attention_dropout", "drop_prob", "drop_rate"):
            is_rate = name != "p" or type(part).__name__.startswith(("Dropout", "StochasticDepth"))
            if is_rate and isinstance(getattr(part, name, None), float):
                setattr(part, name, 0.0)
    return module


def with_smooth_activations(module):
    """Rounding cannot flip these, so a deep net's float32 gradient stays near the exact one."""
    for part in list(module.modules()):
        for name, child in part.named_children():
            if isinstance(child, nn.ReLU | nn.ReLU6):
                setattr(part, name, nn.SiLU())
    return module


def with_group_norms(module):
    for name, part in module.named_children():
        if isinstance(part, nn.BatchNorm2d):
            groups = next(count for count in (32, 8, 4, 1) if part.num_features % (2 * count) == 0)
            setattr(module, name, nn.GroupNorm(groups, part.num_features))
        else:
            with_group_norms(part)
    return module
