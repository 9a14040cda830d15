"""A transformer's layers for a recipe, each with its PyTorch module.

As in counterparts.py, the modules get sequences without their padding, which may have no steps.
"""

import functools
import math

import counterparts as like
import torch
from comparison import layer
from torch import nn
from torch.nn import functional

FUNCTIONS = {
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
}


class Apply(nn.Module):
    """Gives `function` the input, and then random parameters of these shapes."""

    def __init__(self, function, **shapes):
        super().__init__()
        self.function = function
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(torch.randn(shape) / 2))

    def forward(self, x):
        return self.function(x, *self.parameters())


class Projection(nn.Linear):
    """Its adapter is as if already trained, since a `lora_b` of zeros would hide `lora_a`."""

    def __init__(self, inputs, units, bias=True, lora_rank=None, lora_alpha=None):
        super().__init__(inputs, units, bias)
        self.factor = lora_rank and (lora_alpha or lora_rank) / lora_rank
        if lora_rank:
            self.requires_grad_(False)
            self.lora_a = nn.Parameter(torch.randn(lora_rank, inputs) / math.sqrt(inputs))
            self.lora_b = nn.Parameter(torch.randn(units, lora_rank) / 4)

    def forward(self, x):
        update = self.factor * self.lora_b @ self.lora_a if self.factor else 0
        return functional.linear(x, self.weight + update, self.bias)


def rotated(x, base):
    steps, half = x.shape[-2], x.shape[-1] // 2
    angles = torch.arange(steps)[:, None] / base ** (torch.arange(half).double() / half)
    turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * angles)
    return torch.cat([turned.real, turned.imag], -1)


class Attention(nn.Module):
    def __init__(
        self,
        width,
        heads,
        *,
        kv_heads=None,
        head_dim=None,
        causal=False,
        qkv_bias=True,
        fused=False,
        rotary_base=None,
        **lora,
    ):
        super().__init__()
        self.dim, self.causal, self.base = head_dim or width // heads, causal, rotary_base
        self.sizes = [count * self.dim for count in (heads, kv_heads or heads, kv_heads or heads)]
        apart = dict(zip(("query", "key", "value"), self.sizes, strict=True))
        self.inputs = {"qkv": sum(self.sizes)} if fused else apart
        for name, units in self.inputs.items():
            self.add_module(name, Projection(width, units, qkv_bias, **lora))
        self.output = Projection(self.sizes[0], width, **lora)

    def forward(self, x):
        if x.shape[1] == 0:
            return x
        parts = torch.cat([self.get_submodule(name)(x) for name in self.inputs], -1)
        q, k, v = (
            part.unflatten(-1, (-1, self.dim)).transpose(1, 2)
            for part in parts.split(self.sizes, -1)
        )
        if self.base:
            q, k = rotated(q, self.base), rotated(k, self.base)
        mixed = functional.scaled_dot_product_attention(
            q, k, v, is_causal=self.causal, enable_gqa=True
        )
        return self.output(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width, units, function="gelu", gated=False, **options):
        super().__init__()
        self.function = FUNCTIONS[function]
        self.gate = Projection(width, units, **options) if gated else None
        self.up = Projection(width, units, **options)
        self.down = Projection(units, width, **options)

    def forward(self, x):
        if self.gate is None:
            return self.down(self.function(self.up(x)))
        return self.down(self.function(self.gate(x)) * self.up(x))


class PatchEmbedding(nn.Conv2d):
    def forward(self, images):
        return super().forward(images).flatten(2).mT


def attention(width, **options):
    """Unless positions are rotary, the keys' bias changes nothing and so never learns."""
    return layer("attention", **options), Attention(width, **options)


def feed_forward(width, **options):
    return layer("feed_forward", **options), FeedForward(width, **options)


def layer_scale(width):
    return layer("layer_scale"), Apply(torch.mul, weight=[width])


def rms_norm(width):
    return layer("rms_norm", epsilon=0.01), nn.RMSNorm(width, eps=0.01)


def l2_normalize(axis=-1):
    return layer("l2_normalize"), Apply(lambda x: functional.normalize(x, dim=axis))


def gelu_tanh():
    return layer("gelu_tanh"), nn.GELU("tanh")


def class_token(width):
    def prepend(x, token):
        return torch.cat([token.expand(len(x), 1, width), x], 1)

    return layer("class_token"), Apply(prepend, weight=[width])


def pad_tokens(multiple):
    return layer("pad_tokens", multiple=multiple), nn.Identity()


def positions(width, rows, offset):
    def add(x, table, segments):
        return x + table[offset : offset + x.shape[1]] + segments[0]

    table = layer("positions", rows=rows, offset=offset, segments=2)
    return table, Apply(add, weight=[rows, width], segments=[2, width])


def grid_positions(width, side):
    def add(x, table):
        grid = table[1:].T.reshape(1, width, side, side)
        scaled = functional.interpolate(grid, math.isqrt(x.shape[1] - 1), mode="bicubic")
        return x + torch.cat([table[:1], scaled[0].flatten(1).T])

    rows = 1 + side * side
    return layer("positions", rows=rows, interpolate=True), Apply(add, weight=[rows, width])


def tied_head(embedding):
    """Its table is that of the model's first entry."""
    return layer("tied_head"), Apply(lambda x: x @ embedding[1].weight.T)


def pool(kind):
    reduce = {
        "first_token": lambda x: x[:, 0],
        "last_token": lambda x: x[:, -1],
        "max_tokens": lambda x: x.amax(1),
    }[kind]
    return layer(kind), Apply(lambda x: reduce(x) if x.shape[1] else x.sum(1))


def mean_tokens(skip):
    return layer("mean_tokens", skip=skip), Apply(lambda x: like.MeanTokens()(x[:, skip:]))


def normalize_channels(mean, std):
    def normalize(x):
        return (x - x.new_tensor(mean)[:, None, None]) / x.new_tensor(std)[:, None, None]

    return layer("normalize_channels", mean=mean, std=std), Apply(normalize)


def resize(size, kind):
    """With `antialias`, PyTorch has Pillow's filters."""
    scale = Apply(lambda x: functional.interpolate(x, size, mode=kind, antialias=True))
    return layer("resize", size=size, filter=kind), scale


def patch_embedding(inputs, dim, patch):
    return layer("patch_embedding", dim=dim, patch=patch), PatchEmbedding(inputs, dim, patch, patch)
