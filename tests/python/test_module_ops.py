"""PyTorch's ops and layers in a converted module, forward and backward, beside PyTorch."""

import math
import random

import pytest
import torch
from module_steps import STEPS, agrees, compare_clipped_sums, compare_steps
from torch import nn
from torch.nn import functional as F


class Several(nn.Module):
    """Each op has parameters of its own before and after it, whose names tell which one errs."""

    def __init__(self, ops, sample):
        super().__init__()
        self.ops = ops
        self.parts = nn.ModuleList(op for op in ops if isinstance(op, nn.Module))
        self.scales = nn.ParameterList(torch.rand(sample) + 0.5 for _ in ops)
        widths = [op(torch.randn(3, *sample))[0].numel() for op in ops]
        self.heads = nn.ModuleList(nn.Linear(width, 3) for width in widths)

    def forward(self, x):
        parts = zip(self.ops, self.scales, self.heads, strict=True)
        outputs = [head(op(x * scale).reshape(x.shape[0], -1)) for op, scale, head in parts]
        return sum(outputs) / len(outputs)


class Calls(nn.Module):
    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, x):
        return self.call(self.layer, x)


def arithmetic():
    return [
        *(nn.ELU(0.5), nn.SELU(), nn.CELU(2), nn.GELU("tanh"), nn.Mish(), nn.SiLU(), nn.ReLU6()),
        *(nn.Softplus(2), nn.Softsign(), nn.LogSigmoid(), nn.PReLU(4), nn.Hardshrink(), nn.GLU()),
        *(nn.Hardswish(), nn.Hardsigmoid(), nn.Tanhshrink(), nn.Threshold(0.1, 2), nn.Softmin(1)),
        lambda x: x.abs().log1p() + x.expm1() + x.sin() * x.cos() + torch.erf(x),
        lambda x: x.exp2() + x.sinh() + x.cosh() + x.tanh().tan() + x.xlogy(x.abs()),
        lambda x: x.clamp(-0.5, 0.7) + x.clamp(min=0) - torch.maximum(x, x.flip(2)),
        lambda x: (x.floor() + x.ceil() + x.round() + x.trunc() + x.sign()) * x + x % 0.7,
        lambda x: x**3 + (x * x + 1) ** -0.5 + 2**x + (x.abs() + 0.1) ** x + 1 / (2 + x.tanh()),
        lambda x: x * ((x * 3).long() // 2 + (x * 3).long() % 3),
        lambda x: torch.where((x > 0) & ~(x >= 1) | (x < -1), x, 0.3) + x.masked_fill(x <= 0, 2),
        lambda x: torch.lerp(x, x.detach() * x.data, 0.3) + torch.addcmul(x, x, x, value=0.5),
    ]


def reductions():
    return [
        lambda x: x.sum(1) + x.mean(1) + x.amax(1) + x.min(1).values + x.logsumexp(1),
        lambda x: x.var(2) + x.std(2, unbiased=False) + x.norm(dim=2) + x.norm(1, 2),
        lambda x: F.normalize(x, dim=1) + x.softmax(1) + x.log_softmax(-1) + x.cumsum(2),
        lambda x: x * x.argmax(1, keepdim=True) * (x > 0).any(2, keepdim=True),
        lambda x: x.topk(3).values * x.topk(3, largest=False).indices,
        Calls(nn.Bilinear(6, 6, 2), lambda own, x: own(x, x.tanh())),
        lambda x: F.cosine_similarity(x, x.roll(1, 1), dim=2),
        lambda x: torch.einsum("nct,ndt->ncd", x, x.tanh()) + x @ x.mT,
    ]


def scattered(x):
    y = torch.zeros_like(x)
    y[:, 1:3] = x[:, :2] * 2
    y[:, :, ::2] += x[:, :, 1::2]
    y[:, 0].mul_(3)
    y[x > 1] = 0.5
    return y


def indexing():
    return [
        lambda x: x[:, 1:, 1::2] + x[:, :3, :5:2] + x[:, -1:, 3:],
        lambda x: torch.stack(x.unbind(1)[::-1], 2) + torch.cat(x.chunk(2, 2)[::-1], 2).mT,
        lambda x: x.repeat(1, 2, 2) + x.repeat_interleave(2, 1).tile(1, 1, 2),
        lambda x: x[:, [2, 0, -1]][:, :, torch.tensor([[1, 1], [0, 5]])],
        lambda x: x[:, torch.tensor([0, 3]), torch.tensor([5, 1])],
        lambda x: x[torch.arange(x.shape[0]), x[:, :, 0].argmax(1)],
        lambda x: x.gather(2, (x > 0).long()[:, :, :3]) + x.gather(1, x.argmin(1, True))[..., :3],
        lambda x: x * F.one_hot(x.argmax(2), 6) + x.triu(1) + x.tril(-1),
        lambda x: F.pad(x, (2, 1), "reflect") + F.pad(x, (1, 2), "replicate"),
        lambda x: F.pad(x, (2, 1), "circular") + F.pad(x, (4, -1), value=0.5),
        lambda x: x.unfold(2, 3, 2),
        lambda x: x.diagonal(1, 1, 2)[:, 1:] + x.diagonal(-1, 1, 2),
        scattered,
        lambda x: x * torch.no_grad()(torch.exp)(x) + x.detach() * x.data,
    ]


def images():
    return [
        nn.Conv2d(4, 6, 3, 2, 1, groups=2),
        nn.Conv2d(4, 4, (3, 2), padding="same", dilation=(1, 2)),
        nn.Conv2d(4, 8, 3, padding=1, groups=4, padding_mode="reflect"),
        nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 3, 1)),
        *(nn.MaxPool2d(3, 2, ceil_mode=True), nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
        *(nn.AdaptiveAvgPool2d((4, 3)), nn.AdaptiveMaxPool2d(2), nn.AdaptiveMaxPool2d(1)),
        *(nn.Upsample(scale_factor=2), nn.Upsample((7, 11), mode="bilinear")),
        nn.Upsample(scale_factor=1.5, mode="bicubic", align_corners=True),
        *(nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.ChannelShuffle(2), nn.Unfold(3, 1, 1, 2)),
        *(nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LayerNorm([6, 8])),
        *(nn.RMSNorm(8, 1e-6), nn.BatchNorm2d(4).eval(), nn.LocalResponseNorm(3, 0.5)),
    ]


def sequences():
    def attend(**options):
        layer = nn.MultiheadAttention(6, 2, batch_first=True)
        return Calls(layer, lambda own, x: own(x, x, x, **options)[0])

    def padded(own, x):
        return own(x, src_key_padding_mask=(x[:, :, 0] > 0) & (torch.arange(4) > 0))

    later = torch.ones(4, 4, dtype=torch.bool).triu(1)
    layer = nn.TransformerEncoderLayer(6, 2, 8, 0.0, "gelu", batch_first=True, norm_first=True)
    decoder = nn.TransformerDecoderLayer(6, 3, 8, 0.0)
    return [
        *(attend(), attend(attn_mask=later, need_weights=False), Calls(layer, padded)),
        Calls(
            decoder, lambda own, x: own(x.transpose(0, 1), x.transpose(0, 1)[:3]).transpose(0, 1)
        ),
        lambda x: F.scaled_dot_product_attention(
            *[x.unflatten(2, (2, 3)).transpose(1, 2)] * 3, is_causal=True
        ),
        Calls(nn.GRU(6, 5, 2, bidirectional=True), lambda own, x: own(x.transpose(0, 1))[1][-1]),
        Calls(nn.RNN(6, 5, bias=False, batch_first=True), lambda own, x: own(x)[0]),
        Calls(nn.GRU(6, 6, batch_first=True), lambda own, x: own(x, x[None, :, 0].contiguous())[0]),
        Calls(nn.LSTM(6, 5, batch_first=True), lambda own, x: sum(own(x)[1])[0]),
        Calls(nn.LSTMCell(6, 5), lambda own, x: own(x[:, 1], own(x[:, 0]))[0]),
        *(nn.ConvTranspose1d(4, 3, 3, 2), nn.Upsample(9, mode="linear"), nn.AdaptiveMaxPool1d(1)),
    ]


def over_the_batch():
    return [
        *(nn.BatchNorm1d(4, momentum=0.3), nn.InstanceNorm1d(4, track_running_stats=True)),
        Calls(nn.BatchNorm1d(4, affine=False), lambda own, x: own(x) * own(x.exp())),
        Calls(nn.BatchNorm1d(6), lambda own, x: own(x.flatten(0, 1)).view(-1, 4, 6)),
        nn.utils.parametrizations.spectral_norm(nn.Linear(6, 5)),
    ]


FAMILIES = [arithmetic, reductions, indexing, images, sequences]


def prepare(family):
    torch.manual_seed(0)
    sample = (4, 6, 8) if family is images else (4, 6)
    return Several(family(), sample), torch.randn(3 * STEPS, *sample), torch.arange(3 * STEPS) % 3


@pytest.mark.parametrize("family", [*FAMILIES, over_the_batch])
def test_steps(family, backend):
    errors = compare_steps(*prepare(family), backend, rate=0.5)
    assert agrees(errors), errors


@pytest.mark.parametrize("family", [indexing, images, sequences])
def test_clipped_sums(family, backend):
    errors = compare_clipped_sums(*prepare(family), backend)
    assert agrees(errors), errors


def random_moves(draw):
    """Whatever order the elements lie in, each op must find them."""
    moves, shape = [], [2, 3, 4]
    for _ in range(6):
        axis, order = draw.randrange(len(shape)), draw.sample(range(len(shape)), len(shape))
        lengths = [math.prod(shape)]
        for factor in draw.sample([2, 2, 3, 1], 3):
            lengths += [factor] * (lengths[0] % factor == 0)
            lengths[0] = math.prod(shape) // math.prod(lengths[1:])
        choices = [
            lambda x, order=order: x.permute(0, *(one + 1 for one in order)),
            lambda x, lengths=lengths: x.reshape(-1, *lengths),
            lambda x, axis=axis: (
                x.unsqueeze(axis + 1)
                .expand(*[-1] * (axis + 1), 2, *x.shape[axis + 1 :])
                .flatten(axis + 1, axis + 2)
            ),
            lambda x, axis=axis: x - x.mean(axis + 1, keepdim=True) * 0.5,
            lambda x, axis=axis: torch.cat([x.tanh(), x.narrow(axis + 1, 0, 1)], axis + 1),
        ]
        moves.append(draw.choices(choices, [3, 3, 1, 1, 1])[0])
        shape = list(moves[-1](torch.zeros(2, *shape)).shape[1:])

    def apply(x):
        for move in moves:
            x = move(x)
        return x

    return apply


def test_random_chains_of_views():
    torch.manual_seed(0)
    module = Several([random_moves(random.Random(seed)) for seed in range(25)], (2, 3, 4))
    errors = compare_steps(module, torch.randn(9, 2, 3, 4), torch.arange(9) % 3, "cpu", rate=0.5)
    assert agrees(errors), errors
