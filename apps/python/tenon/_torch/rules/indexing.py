"""Ops that pick elements by index."""

import math
from collections.abc import Sequence

import torch

from ..nodes import UnsupportedError, has_batch
from ..values import BOOL, WHOLE, Value, concat, counting, equal, less, table, where
from .registry import RULES, rule
from .shapes import pad_constant, padded_axes


@rule("index_select")
def take(x: Value, dim: int, index: Value) -> Value:
    """The index's axes take the place of `dim`."""
    dim, order, inner = x.axis(dim), x.order(), index.order()
    place, source, indices = order.index(dim), x.dense(order), index.dense(inner)
    shape = [*source.shape[:place], *indices.shape, *source.shape[place + 1 :]]
    node = x.function.emit("gather", [source, indices], shape, axis=place)
    order = [axis + (index.rank - 1) * (axis > dim) for axis in order]
    order[place : place + 1] = [dim + axis for axis in inner]
    return x.beside(node, order)


@rule("embedding")
def embedding(
    weight: Value,
    indices: Value,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Value:
    if scale_grad_by_freq:
        raise UnsupportedError("it has scale_grad_by_freq")
    rows = take(weight.beside(weight.dense()), 0, indices)
    if padding_idx < 0:
        return rows
    return where(equal(indices, padding_idx).unsqueeze(-1), rows.map("stop_gradient"), rows)


def _take_in_each(tables: Value, indices: Value) -> Value:
    """[B, R, D] and [B, T] give [B, T, D]."""
    shape = [*indices.shape, tables.shape[2]]
    operands = [tables.dense(), indices.dense()]
    return tables.beside(tables.function.emit("batched_gather", operands, shape))


def _matches(index: Value, dim: int, length: int) -> Value:
    """For an index of length 1 along `dim`: true where it points."""
    places = counting(index.function, length)
    return equal(places.reshape([-1] + [1] * (index.rank - 1 - dim)), index)


@rule("gather")
def gather(x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    dim = x.axis(dim)
    for axis, length in enumerate(index.shape):
        x = x if axis == dim else x.slice(axis, 0, length)
    if index.shape[dim] == 1:
        return where(_matches(index, dim, x.shape[dim]), x, 0).reduce("reduce_sum", [dim])
    index = index.move(dim, -1)
    tables = x.move(dim, -1).reshape([-1, x.shape[dim], 1])
    taken = _take_in_each(tables, index.reshape([-1, index.shape[-1]]))
    return taken.reshape(index.shape).move(-1, dim)


@rule("scatter.value")
def scatter(x: Value, dim: int, index: Value, value: float) -> Value:
    dim = x.axis(dim)
    if any(axis != dim and index.shape[axis] != x.shape[axis] for axis in range(x.rank)):
        raise UnsupportedError("its index is smaller than its input")
    hits = _matches(index.unsqueeze(dim), dim, x.shape[dim]).reduce("reduce_max", [dim + 1])
    return where(hits.without([dim + 1]), value, x).to(x.dtype)


@rule("one_hot")
def one_hot(x: Value, num_classes: int = -1) -> Value:
    if num_classes < 0:
        raise UnsupportedError("its number of classes depends on the data; give num_classes")
    return _matches(x.unsqueeze(-1), x.rank, num_classes).to(WHOLE)


@rule("index.Tensor _unsafe_index")
def index(x: Value, indices: Sequence[Value | None]) -> Value:
    given = {axis: one for axis, one in enumerate(indices) if one is not None}
    if any(one.dtype == BOOL for one in given.values()):
        raise UnsupportedError("the shape of its result depends on the data")
    shape, first = x.shape, min(given)
    rest = [axis for axis in range(x.rank) if axis not in given]
    whole = list(torch.broadcast_shapes(*(one.shape for one in given.values())))
    # In x[arange(N), i], each sample reads its own rows.
    by_sample = (
        first == 0
        and len(given) > 1
        and given[0].node.op == "iota"
        and given[0].shape == [shape[0]] + [1] * (len(whole) - 1)
    )
    flat: Value | None = None
    for axis, one in list(given.items())[by_sample:]:
        one = where(less(one, 0), one + shape[axis], one)
        flat = one if flat is None else flat * shape[axis] + one
    assert flat is not None
    if len(given) == 1:
        return take(x, first, flat)
    x, others = x.permute([*given, *rest]), [shape[axis] for axis in rest]
    if by_sample:
        tables = x.reshape([shape[0], -1, math.prod(others)])
        return _take_in_each(tables, flat.expand(whole).reshape([shape[0], -1])).reshape(
            whole + others
        )
    taken = take(x.reshape([-1, *others]), 0, flat)
    if max(given) - first >= len(given):  # apart, so their axes come first
        return taken
    count = len(whole)
    return taken.permute(
        [*range(count, count + first), *range(count), *range(count + first, taken.rank)]
    )


@rule("index_put")
def put(
    x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool = False
) -> Value:
    mask = indices[0]
    if len(indices) > 1 or not mask or mask.dtype != BOOL or math.prod(values.shape) > 1:
        raise UnsupportedError("only one number can be put, where a mask says")
    values = values.reshape([]).to(x.dtype)
    mask = mask.reshape(mask.shape + [1] * (x.rank - mask.rank))
    return where(mask, x + values if accumulate else values, x)


@rule("flip")
def flip(x: Value, dims: Sequence[int]) -> Value:
    for dim in dims:
        x = take(x, dim, (x.shape[dim] - 1) - counting(x.function, x.shape[dim]))
    return x


@rule("pad")
def pad(x: Value, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Value:
    if mode == "constant":
        return pad_constant(x, pad, value or 0)
    for axis, before, after in padded_axes(pad):
        last = x.shape[axis] - 1
        own = {
            "reflect": lambda at, last=last: last - abs(last - abs(at)),
            "replicate": lambda at, last=last: min(max(at, 0), last),
            "circular": lambda at, last=last: at % (last + 1),
        }[mode]
        inner = x.slice(axis, max(-before, 0), last + 1 + min(before, 0) + min(after, 0))
        ends = [
            [x.slice(axis, own(at), 1) for at in places]  # type: ignore[no-untyped-call]
            for places in (range(-before, 0), range(last + 1, last + 1 + after))
        ]
        x = concat([*ends[0], inner, *ends[1]], axis)
    return x


for _name, _mode in ("reflection", "reflect"), ("replication", "replicate"):
    rule(f"{_name}_pad1d {_name}_pad2d")(lambda x, padding, mode=_mode: pad(x, padding, mode))


@rule("unfold unfold_copy")
def windows(x: Value, dimension: int, size: int, step: int) -> Value:
    if has_batch(x.shape[dimension]):
        raise UnsupportedError("its windows slide along the batch")
    places = torch.arange(x.shape[dimension]).unfold(0, size, step)
    return take(x, dimension, table(x.function, places)).move(x.axis(dimension) + 1, -1)


@rule("diagonal diagonal_copy")
def diagonal(x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    axes = [x.axis(dim1), x.axis(dim2)]
    x = x.permute([*(axis for axis in range(x.rank) if axis not in axes), *axes])
    rows, columns = x.shape[-2:]
    count = min(rows + min(offset, 0), columns - max(offset, 0))
    places = counting(x.function, count) * (columns + 1) + max(offset, -offset * columns)
    return take(x.reshape([*x.shape[:-2], -1]), -1, places)


def _triangle(x: Value, diagonal: int, is_upper: bool) -> Value:
    rows, columns = (counting(x.function, length) for length in x.shape[-2:])
    above = columns - rows.unsqueeze(1)
    return where(less(above, diagonal) if is_upper else less(diagonal, above), False, x)


RULES["triu"] = lambda x, diagonal=0: _triangle(x, diagonal, True)
RULES["tril"] = lambda x, diagonal=0: _triangle(x, diagonal, False)
