"""Products, convolutions, pools, norms and attention: the ops that have fast kernels."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ..nodes import BATCH, UnsupportedError
from ..values import BOOL, REAL, WHOLE, Value, less, scalar, where
from .random import dropout, new_keys
from .registry import RULES, Updated, rule
from .shapes import transpose

CHANNELS_LAST = (0, 2, 3, 1)


@rule("matmul mm bmm mv dot")
def matmul(a: Value, b: Value) -> Value:
    if a.dtype != REAL:
        raise UnsupportedError("it multiplies matrices of whole numbers")
    if b.rank == 1:
        return matmul(a, b.unsqueeze(1)).without([-1])
    if b.rank == 2:
        return linear(a, transpose(b, 0, 1))
    if a.rank == 1:
        return matmul(a.unsqueeze(0), b).without([-2])
    leading = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    nodes, flags = [], {}
    for name, x in ("transpose_a", a), ("transpose_b", b):
        order = x.order()
        flags[name] = order.index(x.rank - 1) < order.index(x.rank - 2)
        nodes.append((transpose(x, -2, -1) if flags[name] else x).dense())
    return a.beside(a.function.emit("matmul", nodes, [*leading, a.shape[-2], b.shape[-1]], **flags))


@rule("linear")
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    """The rows keep the order in which they lie, even where PyTorch's axes interleave them."""
    if weight.rank == 1:
        return linear(x, weight.unsqueeze(0), bias).without([-1])
    lengths = [length for runs in x.axes[:-1] for length, _ in runs]
    parts = x.reshape([*lengths, x.shape[-1]])
    order = [*(axis for axis in parts.order() if axis < len(lengths)), len(lengths)]
    rows = parts.permute(order).reshape([-1, x.shape[-1]]).dense()
    units, stored = weight.shape[0], weight.order()
    operands = [rows, weight.dense(stored)]
    product = x.function.emit(
        "matmul", operands, [rows.shape[0], units], transpose_b=stored[0] == 0
    )
    result = x.beside(product) if bias is None else x.beside(product) + bias
    result = result.reshape([*(lengths[axis] for axis in order[:-1]), units])
    return result.permute([order.index(axis) for axis in range(len(order))]).reshape(
        [*x.shape[:-1], units]
    )


@rule("bilinear")
def bilinear(a: Value, b: Value, weight: Value, bias: Value | None = None) -> Value:
    pairs = (a.unsqueeze(-1) * b.unsqueeze(-2)).reshape([*a.shape[:-1], -1])
    return linear(pairs, weight.reshape([weight.shape[0], -1]), bias)


def _pair(numbers: Sequence[int], axes: int = 2, first: int = 1) -> list[int]:
    """For rows and columns. A signal is an image of one row."""
    return [first, numbers[0]] if axes == 1 else [numbers[0], numbers[-1]]


def _on_images(op: str, x: Value, size: Sequence[int], /, **attrs: Any) -> Value:
    if x.rank != 4:
        raise UnsupportedError("it needs a batch of images or signals")
    shape = [x.shape[0], *size, x.shape[1]]
    node = x.function.emit(op, [x.dense(CHANNELS_LAST)], shape, **attrs)
    return x.beside(node, CHANNELS_LAST)


def _by_channel(x: Value, channels: Value) -> Value:
    return channels.reshape([-1] + [1] * (x.rank - 2))


def _scaled_and_shifted(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x if weight is None else x * _by_channel(x, weight)
    return x if bias is None else x + _by_channel(x, bias)


@rule("convolution")
def convolution(
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Value:
    if (axes := x.rank - 2) > 2:
        raise UnsupportedError("it has three spatial axes")
    if axes == 1:
        x, weight = x.unsqueeze(2), weight.unsqueeze(2)
    attrs = {
        "stride": _pair(stride, axes),
        "padding": _pair(padding, axes, 0),
        "dilation": _pair(dilation, axes),
    }
    if transposed:
        attrs["output_padding"] = _pair(output_padding, axes, 0)
    size = []
    for at, (length, kernel) in enumerate(zip(x.shape[2:], weight.shape[2:], strict=True)):
        step, lost = attrs["stride"][at], attrs["dilation"][at] * (kernel - 1)
        lost -= 2 * attrs["padding"][at]
        if transposed:
            size.append((length - 1) * step + lost + attrs["output_padding"][at] + 1)
        else:
            size.append((length - lost - 1) // step + 1)
    shape = [x.shape[0], *size, weight.shape[1] * groups if transposed else weight.shape[0]]
    operands = [x.dense(CHANNELS_LAST), weight.dense(CHANNELS_LAST)]
    node = x.function.emit("convolution", operands, shape, groups=groups, **attrs)
    result = _scaled_and_shifted(x.beside(node, CHANNELS_LAST), None, bias)
    return result.without([2]) if axes == 1 else result


def _pool(
    op: str,
    x: Value,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    **attrs: bool,
) -> Value:
    window = {"kernel": _pair(kernel), "stride": _pair(stride or kernel), "padding": _pair(padding)}
    blank = torch.empty([1, *x.shape[-2:]], device="meta")
    size = torch.max_pool2d(blank, *window.values(), 1, attrs["ceil_mode"]).shape[1:]
    return _on_images(op, x, size, **window, **attrs)


@rule("max_pool2d")
def max_pool(
    x: Value,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Value:
    if max(dilation) > 1:
        raise UnsupportedError("its window is dilated")
    return _pool("max_pool2d", x, kernel_size, stride, padding, ceil_mode=ceil_mode)


@rule("max_pool1d")
def max_pool_signals(
    x: Value,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Value:
    window = _pair(kernel_size, 1), _pair(stride or kernel_size, 1), _pair(padding, 1, 0)
    return max_pool(x.unsqueeze(2), *window, dilation, ceil_mode).without([2])


@rule("avg_pool2d")
def average_pool(
    x: Value,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    if divisor_override is not None:
        raise UnsupportedError("it has divisor_override")
    flags = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    return _pool("avg_pool2d", x, kernel_size, stride, padding, **flags)


@rule("avg_pool3d")
def average_along_depth(
    x: Value, kernel_size: Sequence[int], stride: Sequence[int] = (), *rest: Any
) -> Value:
    """As in a local response norm."""
    if [*kernel_size[1:], *stride] != [1] * 5 or rest:
        raise UnsupportedError("it has three spatial axes")
    count = x.shape[-3] - kernel_size[0] + 1
    windows = [x.slice(-3, start, count) for start in range(kernel_size[0])]
    return sum(windows[1:], windows[0]) * (1 / len(windows))


def _adaptive_pool(op: str, whole: str, x: Value, output_size: Sequence[int]) -> Value:
    if (size := _pair(output_size)) == x.shape[-2:]:
        return x
    return x.reduce(whole, [-2, -1]) if size == [1, 1] else _on_images(op, x, size, size=size)


rule("adaptive_avg_pool2d _adaptive_avg_pool2d")(
    partial(_adaptive_pool, "adaptive_avg_pool2d", "mean")
)


def _with_unknown_indices(result: Value) -> tuple[Value, Value]:
    indices = result.unsupported("the indices of a pool are not supported")
    return result, indices.to(WHOLE).expand(result.shape)


RULES["max_pool2d_with_indices"] = lambda *given: _with_unknown_indices(max_pool(*given))
RULES["adaptive_max_pool2d"] = lambda *given: _with_unknown_indices(
    _adaptive_pool("adaptive_max_pool2d", "reduce_max", *given)
)


def _resize(mode: str, x: Value, size: Sequence[int] | None, *rest: Any) -> Value:
    """`rest` has align_corners, for the modes that take it, and then the scale factors."""
    align_corners = not mode.startswith("nearest") and rest[0]
    given = rest[0 if mode.startswith("nearest") else 1 :]
    factors = (given[0] if given and isinstance(given[0], list) else given) or ()
    exact = [n * factor for n, factor in zip(x.shape[2:], factors, strict=False) if factor]
    if not align_corners and any(abs(length - int(length)) > 1e-9 for length in exact):
        raise UnsupportedError("its scale factor gives no whole size; give a size in its place")
    size = _pair(size or [int(length) for length in exact], x.rank - 2)
    images = x.unsqueeze(2) if x.rank == 3 else x
    if size != images.shape[2:]:
        images = _on_images(
            "resize", images, size, size=size, mode=mode, align_corners=align_corners
        )
    return images.without([2]) if x.rank == 3 else images


rule("upsample_nearest1d upsample_nearest2d")(partial(_resize, "nearest"))
rule("_upsample_nearest_exact1d _upsample_nearest_exact2d")(partial(_resize, "nearest_exact"))
rule("upsample_linear1d upsample_bilinear2d")(partial(_resize, "bilinear"))
rule("upsample_bicubic2d")(partial(_resize, "bicubic"))


def _normalize(x: Value, axes: Sequence[int], epsilon: float) -> list[Value]:
    """The result, the mean and the biased variance."""
    order, emit = x.order(), x.function.emit
    places, source = sorted(order.index(axis) for axis in axes), x.dense(order)
    node = emit("normalize", [source], source.shape, axes=places, epsilon=float(epsilon))
    shape = [1 if place in places else length for place, length in enumerate(source.shape)]
    nodes = [node, *(emit("result", [node], shape, index=index) for index in (1, 2))]
    return [x.beside(one, order) for one in nodes]


def _norm_with_statistics(
    over_batch: bool,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_var: Value | None,
    training: bool,
    momentum: float,
    eps: float,
    _cudnn: bool = False,
) -> Updated:
    changes = []
    if training:
        axes = [0] * over_batch + list(range(2, x.rank))
        normalized, centre, variance = _normalize(x, axes, eps)
        if running_mean and running_var:
            variance = variance.map("unbiased", count=math.prod(x.shape[axis] for axis in axes))
            for running, latest in (running_mean, centre), (running_var, variance):
                latest = latest if over_batch else latest.reduce("mean", [0])
                changes.append(
                    (running, running * (1.0 - momentum) + latest.reshape([-1]) * momentum)
                )
    else:
        assert running_mean and running_var
        scale = 1 / (running_var + eps).map("sqrt")
        normalized = (x - _by_channel(x, running_mean)) * _by_channel(x, scale)
    return Updated(_scaled_and_shifted(normalized, weight, bias), changes)


batch_norm = rule("batch_norm")(partial(_norm_with_statistics, True))
rule("instance_norm")(partial(_norm_with_statistics, False))


@rule("_native_batch_norm_legit_functional")
def batch_norm_with_buffers(*given: Any) -> tuple[Value | None, ...]:
    updated = batch_norm(*given)
    return updated.result, None, None, *([new for _, new in updated.changes] or given[3:5])


@rule("_native_batch_norm_legit_no_training")
def batch_norm_in_evaluation(*given: Any) -> tuple[Value | None, ...]:
    return batch_norm_with_buffers(*given[:5], False, *given[5:])[:3]


@rule("_native_batch_norm_legit.no_stats")
def batch_norm_without_buffers(*given: Any) -> tuple[Value | None, ...]:
    return batch_norm_with_buffers(*given[:3], None, None, *given[3:])[:3]


@rule("layer_norm")
def layer_norm(
    x: Value,
    normalized_shape: Sequence[int],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Value:
    x = _normalize(x, range(x.rank - len(normalized_shape), x.rank), eps)[0]
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@rule("rms_norm")
def rms_norm(
    x: Value, normalized_shape: Sequence[int], weight: Value | None = None, eps: float | None = None
) -> Value:
    squares = (x * x).reduce("mean", range(-len(normalized_shape), 0))
    x = x * (1 / (squares + (torch.finfo(REAL).eps if eps is None else eps)).map("sqrt"))
    return x if weight is None else x * weight


@rule("group_norm")
def group_norm(
    x: Value,
    num_groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Value:
    groups = x.reshape([x.shape[0], num_groups, x.shape[1] // num_groups, -1])
    normalized = _normalize(groups, [2, 3], eps)[0].reshape(x.shape)
    return _scaled_and_shifted(normalized, weight, bias)


@rule("scaled_dot_product_attention")
def attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    function, (*leading, steps, width) = query.function, query.shape
    scale = 1 / math.sqrt(width) if scale is None else float(scale)
    is_square = key.shape == value.shape and key.shape[-2:] == [steps, width] and scale > 0
    # The op has a random key for each sample, and no more.
    if (
        is_square
        and attn_mask is None
        and query.rank == key.rank == 4
        and key.shape[0] == leading[0]
        and leading[1] % key.shape[1] == 0
        and (dropout_p == 0 or leading[0] == BATCH)
    ):
        order = (0, 2, 1, 3)
        operands = [x.dense(order) for x in (query, key, value)]
        operands.append(scalar(function, steps, WHOLE).expand(leading[:1]).dense())
        operands += [new_keys(function)] if dropout_p else []
        attrs = {"scale": scale, "causal": is_causal, "dropout": float(dropout_p)}
        return query.beside(function.emit("attention", operands, operands[0].shape, **attrs), order)

    if enable_gqa:
        repeats = [*key.shape[:-2], leading[-1] // key.shape[-3], -1, -1]
        key, value = (
            x.unsqueeze(-3).expand(repeats).reshape([*leading, *x.shape[-2:]]) for x in (key, value)
        )
    scores = matmul(query * scale, transpose(key, -2, -1))
    if is_causal:
        attn_mask = RULES["tril"](scalar(function, True, BOOL).expand(scores.shape[-2:]))
    sees_any = None
    if attn_mask is not None:
        added = where(attn_mask, 0.0, -math.inf) if attn_mask.dtype == BOOL else attn_mask
        sees_any = less(-math.inf, added.unexpanded().reduce("reduce_max", [-1]))
        scores = scores + where(sees_any, added, 0.0)
    result = matmul(dropout(RULES["softmax"](scores, -1), dropout_p, True), value)
    return result if sees_any is None else where(sees_any, result, 0.0)


@rule("im2col")
def patches(
    x: Value,
    kernel_size: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int],
    stride: Sequence[int],
) -> Value:
    if max(dilation) > 1 or x.rank != 4:
        raise UnsupportedError("its window is dilated, or it gets no batch")
    rows, channels, *lengths = x.shape
    window = {"kernel": _pair(kernel_size), "stride": _pair(stride), "padding": _pair(padding)}
    size = [
        (length + 2 * pad - kernel) // step + 1
        for length, kernel, step, pad in zip(lengths, *window.values(), strict=True)
    ]
    shape = [rows, *size, *window["kernel"], channels]
    node = x.function.emit("unfold", [x.dense(CHANNELS_LAST)], shape, **window)
    return x.beside(node, (0, 4, 5, 2, 3, 1)).reshape([rows, -1, math.prod(size)])
