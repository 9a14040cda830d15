"""Ops that only change where elements lie, and those that make tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from ..nodes import Function, UnsupportedError, has_batch
from ..values import REAL, Value, concat, counting, kind_of, scalar, table, where
from .registry import RULES, rule

rule("view.default _unsafe_view reshape view_copy.default")(Value.reshape)
rule("permute permute_copy")(Value.permute)
rule("unsqueeze unsqueeze_copy")(Value.unsqueeze)
RULES["t"] = lambda x: x.permute(range(x.rank)[::-1])


@rule("transpose.int transpose_copy")
def transpose(x: Value, dim0: int, dim1: int) -> Value:
    order = list(range(x.rank))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return x.permute(order)


@rule("squeeze squeeze_copy")
def squeeze(x: Value, dim: int | Sequence[int] | None = None) -> Value:
    return x.without(range(x.rank) if dim is None else [dim] if isinstance(dim, int) else dim)


@rule("expand expand_copy")
def expand(x: Value, size: Sequence[int], implicit: bool = False) -> Value:
    return x.expand(size)


@rule("repeat")
def repeat(x: Value, repeats: Sequence[int]) -> Value:
    shape = [1] * (len(repeats) - x.rank) + x.shape
    pairs = list(zip(repeats, shape, strict=True))
    x = x.reshape([length for _, own in pairs for length in (1, own)])
    return x.expand([length for pair in pairs for length in pair]).reshape(
        [times * own for times, own in pairs]
    )


@rule("slice.Tensor slice_copy")
def take_range(
    x: Value, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Value | torch.Tensor:
    places, shape, dim = range(x.shape[dim])[start:end:step], x.shape, x.axis(dim)
    if not places:
        return torch.empty([*shape[:dim], 0, *shape[dim + 1 :]], dtype=x.dtype)
    if step == 1 or len(places) == 1:
        return x.slice(dim, places.start, len(places))
    # The steps become an axis of their own, of which one index is taken.
    span = len(places) * step
    first = max(min(places.start, shape[dim] - span), 0, places.start - step + 1)
    x = pad_axis(x, dim, 0, max(first + span - shape[dim], 0)).slice(dim, first, span)
    x = x.reshape([*shape[:dim], len(places), step, *shape[dim + 1 :]])
    return select(x, dim + 1, places.start - first)


@rule("select.int select_copy")
def select(x: Value, dim: int, index: int) -> Value:
    return x.slice(dim, index % x.shape[dim], 1).without([dim])


@rule("split_with_sizes split_with_sizes_copy unsafe_split_with_sizes")
def split(x: Value, split_sizes: Sequence[int], dim: int = 0) -> list[Any]:
    starts = [sum(split_sizes[:part]) for part in range(len(split_sizes))]
    return [take_range(x, dim, at, at + n) for at, n in zip(starts, split_sizes, strict=True)]


def _places(x: Value, dim: int) -> range:
    if has_batch(x.shape[dim]):
        raise UnsupportedError("it takes the batch apart")
    return range(x.shape[dim])


@rule("split.Tensor unsafe_split")
def split_evenly(x: Value, split_size: int, dim: int = 0) -> list[Any]:
    return [take_range(x, dim, at, at + split_size) for at in _places(x, dim)[::split_size]]


@rule("unbind unbind_copy")
def unbind(x: Value, dim: int = 0) -> list[Value]:
    return [select(x, dim, index) for index in _places(x, dim)]


@rule("cat")
def cat(tensors: Sequence[Value], dim: int = 0) -> Value:
    return concat([x for x in tensors if isinstance(x, Value)], dim)  # the others are empty


@rule("stack")
def stack(tensors: Sequence[Value], dim: int = 0) -> Value:
    return concat([x.unsqueeze(dim) for x in tensors], dim)


@rule("roll")
def roll(x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Value:
    if not dims:
        return roll(x.reshape([-1]), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        if moved := shift % x.shape[dim]:
            kept = x.shape[dim] - moved
            x = concat([x.slice(dim, kept, moved), x.slice(dim, 0, kept)], dim)
    return x


def pad_axis(x: Value, axis: int, before: int, after: int) -> Value:
    """With zeros. A negative number crops."""
    x = x.slice(axis, max(-before, 0), x.shape[axis] + min(before, 0) + min(after, 0))
    before, after = max(before, 0), max(after, 0)
    if before == after == 0:
        return x
    return x.along("pad", axis, before + x.shape[axis] + after, before=before, after=after)


def padded_axes(pad: Sequence[int]) -> list[tuple[int, int, int]]:
    return [(-1 - at // 2, pad[at], pad[at + 1]) for at in range(0, len(pad), 2)]


def _inside(x: Value, axis: int, places: range) -> Value:
    """True at those places along the axis."""
    marks = torch.zeros(x.shape[axis], dtype=torch.bool)
    marks[places.start : places.stop : places.step] = True
    return table(x.function, marks).reshape([-1] + [1] * (x.rank - 1 - x.axis(axis)))


@rule("constant_pad_nd")
def pad_constant(x: Value, pad: Sequence[int], value: float = 0) -> Value:
    for axis, before, after in padded_axes(pad):
        x = pad_axis(x, axis, before, after)
        if value != 0 and max(before, after) > 0:
            own = range(max(before, 0), x.shape[axis] - max(after, 0))
            x = where(_inside(x, axis, own), x, value).to(x.dtype)
    return x


@rule("slice_scatter")
def replace_range(
    x: Value,
    src: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    places, dim, shape = range(x.shape[dim])[start:end:step], x.axis(dim), x.shape
    if len(places) == shape[dim]:
        return src.to(x.dtype)
    if has_batch(shape[dim]):
        raise UnsupportedError("it changes a part of the batch")
    spread = pad_axis(src.unsqueeze(dim + 1), dim + 1, 0, step - 1)
    spread = spread.reshape([*shape[:dim], -1, *shape[dim + 1 :]])
    placed = pad_axis(spread, dim, places.start, shape[dim] - places.start - spread.shape[dim])
    return where(_inside(x, dim, places), placed.to(x.dtype), x)


@rule("select_scatter")
def replace_index(x: Value, src: Value, dim: int, index: int) -> Value:
    index %= x.shape[dim]
    return replace_range(x, src.unsqueeze(x.axis(dim)), dim, index, index + 1)


@rule("copy fill.Tensor")
def copy(x: Value, src: Value, non_blocking: bool = False) -> Value:
    return src.to(x.dtype).expand(x.shape)


@rule("full", source=True)
def full(
    function: Function, size: Sequence[int], fill_value: float, dtype: torch.dtype | None = None
) -> Value | torch.Tensor:
    dtype = kind_of(dtype or torch.tensor(fill_value).dtype)
    if not any(map(has_batch, (*size, fill_value))):
        return torch.full(list(size), fill_value, dtype=dtype)
    return scalar(function, fill_value, dtype).expand(size)


@rule("new_full")
def new_full(
    x: Value, size: Sequence[int], fill_value: float, dtype: torch.dtype | None = None
) -> Value | torch.Tensor:
    return full(x.function, size, fill_value, dtype or x.dtype)


@rule("full_like fill.Scalar")
def full_like(
    x: Value, fill_value: float, dtype: torch.dtype | None = None
) -> Value | torch.Tensor:
    return new_full(x, x.shape, fill_value, dtype)


def _offer_filled(name: str, number: int) -> None:
    rule(name, source=True)(lambda own, size, dtype=None: full(own, size, number, dtype or REAL))
    RULES[f"new_{name}"] = lambda x, size, dtype=None: new_full(x, size, number, dtype)
    RULES[f"{name}_like"] = lambda x, dtype=None: full_like(x, number, dtype)


_offer_filled("zeros", 0)
_offer_filled("empty", 0)
_offer_filled("ones", 1)
RULES["zero"] = RULES["zeros_like"]
rule("scalar_tensor", source=True)(lambda own, s, dtype=None: full(own, [], s, dtype or REAL))


@rule("arange", source=True)
def arange(function: Function, *bounds: int, dtype: torch.dtype | None = None) -> Value:
    """Only one that depends on the batch's size comes here."""
    numbers = range(*bounds)
    counted = counting(function, len(numbers))
    if (numbers.start, numbers.step) != (0, 1):
        counted = counted * numbers.step + numbers.start
    return counted if dtype is None else counted.to(kind_of(dtype))
