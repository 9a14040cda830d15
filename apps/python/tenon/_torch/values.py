"""Tensors as PyTorch sees them, whose elements may lie in another order.

Tenon's convolutions take [N, H, W, C], where PyTorch's take [N, C, H, W]. Transposing around each
would cost more than some of them do. So a value is a node and, for each of PyTorch's axes, where
its elements lie in that node. Permuting, reshaping and expanding change only that description, and
most ops work in whatever order they find. A transpose is emitted only when an op needs another.

An axis is a list of runs, each a (length, stride). After a convolution that gives [N, 7, 7, 64],
the channels are [(64, 1)], and after `flatten(1)` the second axis is [(64, 1), (49, 64)].
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch

from .nodes import Function, Node, UnsupportedError, has_batch

REAL, WHOLE, BOOL = torch.float32, torch.int64, torch.bool
"""The three types that are told apart. The last two are stored as i32."""

Run: TypeAlias = tuple[int, int]
Operand: TypeAlias = "Value | float"


def kind_of(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        raise UnsupportedError("it has complex numbers")
    return REAL if dtype.is_floating_point else BOOL if dtype == BOOL else WHOLE


def stored_as(dtype: torch.dtype) -> str:
    return "f32" if dtype == REAL else "i32"


def _merged(runs: Iterable[Run]) -> list[Run]:
    merged: list[Run] = []
    for length, stride in runs:
        if merged and merged[-1][1] == length * stride:
            merged[-1] = (merged[-1][0] * length, stride)
        else:
            merged.append((length, stride))
    return merged


@dataclass(frozen=True, eq=False)
class Value:
    function: Function
    node: Node
    axes: tuple[tuple[Run, ...], ...]  # a stride of 0 repeats an element
    dtype: torch.dtype = REAL

    @property
    def shape(self) -> list[int]:
        return [math.prod(length for length, _ in runs) for runs in self.axes]

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def is_zero(self) -> bool:
        return self.node.op == "constant" and self.node.attrs["value"] == 0

    def axis(self, index: int) -> int:
        return index % max(self.rank, 1)

    def order(self) -> list[int]:
        """Its axes as they lie, the outermost first."""
        strides: list[float] = []
        for runs in self.axes:
            strides.append((runs and runs[0][1]) or (strides[-1] if strides else math.inf))
        return sorted(range(self.rank), key=lambda axis: -strides[axis])

    def dense(self, order: Sequence[int] | None = None) -> Node:
        """A node that has these of its axes, in this order."""
        order = range(self.rank) if order is None else order
        emit, reshape, node = self.function.emit, self.function.reshape, self.node
        runs = _merged(run for axis in order for run in self.axes[axis])
        wanted = _merged(run for run in runs if run[1])
        if len(wanted) > 1:
            stored = sorted(wanted, key=lambda run: -run[1])
            node = reshape(node, [length for length, _ in stored])
            lengths = [length for length, _ in wanted]
            node = emit("transpose", [node], lengths, axes=[stored.index(run) for run in wanted])
        if any(stride == 0 for _, stride in runs):
            runs = [run for axis in order for run in self.axes[axis] or [(1, 1)]]
            lengths = [length for length, _ in runs]
            node = reshape(node, [length if stride else 1 for length, stride in runs])
            node = emit("broadcast", [node], lengths, shape=lengths)
        shape = self.shape
        return reshape(node, [shape[axis] for axis in order])

    def beside(
        self, node: Node, order: Sequence[int] | None = None, dtype: torch.dtype | None = None
    ) -> "Value":
        """Another value of the same function, and by default of the same type."""
        return of_node(self.function, node, order, dtype or self.dtype)

    def permute(self, order: Sequence[int]) -> "Value":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def move(self, source: int, destination: int) -> "Value":
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(destination), self.axis(source))
        return self.permute(order)

    def reshape(self, shape: Sequence[int]) -> "Value":
        rest = math.prod(self.shape) // -math.prod(shape) if -1 in shape else 0
        shape = [rest if length == -1 else length for length in shape]
        if math.prod(shape) != math.prod(self.shape):
            raise UnsupportedError("its shape holds for only some sizes of the batch")
        runs = _merged(run for axis in self.axes for run in axis)
        axes = []
        for wanted in shape:
            taken = []
            while wanted > 1:
                length, stride = runs.pop(0)
                if length % wanted == 0 and length > wanted:
                    runs.insert(0, (length // wanted, stride))
                    length, stride = wanted, stride * (length // wanted)
                if wanted % length:
                    return self.beside(self.dense()).reshape(shape)
                taken.append((length, stride))
                wanted //= length
            axes.append(tuple(taken))
        return replace(self, axes=tuple(axes))

    def unsqueeze(self, axis: int) -> "Value":
        axis %= self.rank + 1
        return replace(self, axes=(*self.axes[:axis], (), *self.axes[axis:]))

    def without(self, axes: Sequence[int]) -> "Value":
        """Drops those of these axes that have length 1."""
        gone = {self.axis(axis) for axis in axes}
        kept = (runs for axis, runs in enumerate(self.axes) if runs or axis not in gone)
        return replace(self, axes=tuple(kept))

    def expand(self, shape: Sequence[int]) -> "Value":
        own = ((),) * (len(shape) - self.rank) + self.axes
        axes = (runs or (((n, 0),) if n > 1 else ()) for runs, n in zip(own, shape, strict=True))
        return replace(self, axes=tuple(axes))

    def unexpanded(self) -> "Value":
        """With length 1 on the axes that only repeat."""
        axes = (runs if any(stride for _, stride in runs) else () for runs in self.axes)
        return replace(self, axes=tuple(axes))

    def map(self, op: str, **attrs: Any) -> "Value":
        """An op that works on each element alone."""
        return replace(self, node=self.function.emit(op, [self.node], self.node.shape, **attrs))

    def to(self, dtype: torch.dtype) -> "Value":
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return ~equal(self, 0)
        if stored_as(dtype) == stored_as(self.dtype):
            return replace(self, dtype=dtype)
        if self.is_zero:
            return scalar(self.function, 0, dtype).expand(self.shape)
        return replace(self.map("cast", dtype=stored_as(dtype)), dtype=dtype)

    def unsupported(self, cause: str) -> "Value":
        """A scalar that is refused only if the model needs it."""
        return self.beside(self.function.emit("fault", [self.node], [], cause=cause))

    def along(self, op: str, axis: int, length: int, **attrs: Any) -> "Value":
        """An op with the attribute `axis`, which gives that axis this length."""
        order, shape = self.order(), self.shape
        shape[axis] = length
        result = [shape[one] for one in order]
        place = order.index(self.axis(axis))
        node = self.function.emit(op, [self.dense(order)], result, axis=place, **attrs)
        return self.beside(node, order)

    def slice(self, axis: int, start: int, count: int) -> "Value":
        if count == (shape := self.shape)[axis]:
            return self
        shape[axis] = count
        if has_batch(self.shape[axis]):
            return self.unsupported("it takes a part of the batch").expand(shape)
        if self.node.op == "constant":
            return self.unexpanded().expand(shape)
        return self.along("slice", axis, count, start=start, count=count)

    def reduce(self, op: str, axes: Iterable[int]) -> "Value":
        """Those axes stay, with length 1."""
        order, shape, reduced = self.order(), self.shape, {self.axis(axis) for axis in axes}
        places = [place for place, axis in enumerate(order) if axis in reduced]
        if not places:
            return self
        result = [1 if axis in reduced else shape[axis] for axis in order]
        return self.beside(self.function.emit(op, [self.dense(order)], result, axes=places), order)

    def __add__(self, other: Operand) -> "Value":
        return pointwise("add", self, other)

    def __sub__(self, other: Operand) -> "Value":
        return pointwise("sub", self, other)

    def __rsub__(self, other: Operand) -> "Value":
        return pointwise("sub", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return pointwise("mul", self, other)

    def __truediv__(self, other: Operand) -> "Value":
        return pointwise("div", self.to(REAL), other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return pointwise("div", other, self.to(REAL))

    def __neg__(self) -> "Value":
        return self.map("neg")

    def __invert__(self) -> "Value":
        return equal(self, 0)

    __radd__, __rmul__ = __add__, __mul__


def of_node(
    function: Function, node: Node, order: Sequence[int] | None = None, dtype: torch.dtype = REAL
) -> Value:
    """The node's axis i is the value's axis order[i]."""
    order = range(len(node.shape)) if order is None else order
    axes: dict[int, tuple[Run, ...]] = {}
    for place, (axis, length) in enumerate(zip(order, node.shape, strict=True)):
        axes[axis] = ((length, math.prod(node.shape[place + 1 :])),) if length > 1 else ()
    return Value(function, node, tuple(axes[axis] for axis in sorted(axes)), dtype)


def scalar(function: Function, number: float, dtype: torch.dtype) -> Value:
    if has_batch(number) and dtype == REAL:
        return scalar(function, number, WHOLE).to(REAL)
    if math.isnan(number):
        raise UnsupportedError("it has NaN as a constant")
    number = float(number) if dtype == REAL else int(number) if dtype == WHOLE else int(number != 0)
    if dtype == WHOLE and not has_batch(number) and not -(2**31) <= number < 2**31:
        raise UnsupportedError("it has a whole number of more than 32 bits")
    node = function.emit("constant", [], [], dtype=stored_as(dtype), shape=[], value=number)
    return Value(function, node, (), dtype)


def _alike(function: Function, operands: Sequence[Operand]) -> list[Value]:
    """In the widest of their types."""
    kinds = {bool: BOOL, int: WHOLE, float: REAL}
    types = [x.dtype if isinstance(x, Value) else kinds[type(x)] for x in operands]
    dtype = next(kind for kind in (REAL, WHOLE, BOOL) if kind in types)
    return [x.to(dtype) if isinstance(x, Value) else scalar(function, x, dtype) for x in operands]


def _broadcasting(op: str, operands: list[Value]) -> Value:
    function, last = operands[0].function, operands[-1]
    shape = list(torch.broadcast_shapes(*(x.shape for x in operands)))
    operands = [x.expand(shape).unexpanded() for x in operands]
    leader = max(operands, key=lambda x: math.prod(x.shape))
    if all(x.axes == leader.axes or not x.node.shape for x in operands):
        like = max((x.node.shape for x in operands), key=lambda own: (math.prod(own), len(own)))
        nodes = [function.reshape(x.node, like) if x.node.shape else x.node for x in operands]
        node = function.emit(op, nodes, like)
        return replace(leader, node=node, dtype=last.dtype).expand(shape)
    order = leader.order()
    nodes = [x.dense(order) if x.node.shape else x.node for x in operands]
    result = torch.broadcast_shapes(*(node.shape for node in nodes))
    return last.beside(function.emit(op, nodes, result), order).expand(shape)


def pointwise(op: str, *operands: Operand) -> Value:
    function = next(x.function for x in operands if isinstance(x, Value))
    return _broadcasting(op, _alike(function, operands))


def where(condition: Value, then: Operand, otherwise: Operand) -> Value:
    if condition.node.op == "cast" and condition.dtype == BOOL:  # of a comparison of reals
        condition = replace(condition, node=condition.node.inputs[0])
    return _broadcasting("select", [condition, *_alike(condition.function, (then, otherwise))])


def less(a: Operand, b: Operand) -> Value:
    return replace(pointwise("less", a, b).to(WHOLE), dtype=BOOL)


def equal(a: Operand, b: Operand) -> Value:
    return replace(pointwise("equal", a, b).to(WHOLE), dtype=BOOL)


def concat(parts: Sequence[Value], axis: int) -> Value:
    parts = _alike(parts[0].function, parts)
    leader = max(parts, key=lambda x: math.prod(x.unexpanded().shape))
    if len(parts) == 1:
        return leader
    order, shape = leader.order(), leader.shape
    shape[axis] = sum(x.shape[axis] for x in parts)
    result, place = [shape[one] for one in order], order.index(leader.axis(axis))
    node = leader.function.emit("concat", [x.dense(order) for x in parts], result, axis=place)
    return leader.beside(node, order)


def counting(function: Function, length: int) -> Value:
    """0, 1, 2 and so on."""
    node = function.emit("iota", [], [length], dtype="i32", shape=[length], axis=0)
    return of_node(function, node, dtype=WHOLE)


def table(function: Function, tensor: torch.Tensor) -> Value:
    """A tensor that is known now. The weights file holds it, and so as finite reals."""
    dtype, shape = kind_of(tensor.dtype), list(tensor.shape)
    if tensor.numel() == 0:
        raise UnsupportedError("it has an empty tensor")
    first = tensor.reshape(-1)[0]
    if (tensor == first).all():
        return scalar(function, first.item(), dtype).expand(shape)
    if tensor.isnan().any() or (dtype == WHOLE and tensor.long().abs().max() > 2**24):
        raise UnsupportedError("it has a table with NaN, or with a whole number above 2^24")
    largest = torch.finfo(REAL).max
    reals = tensor.to("cpu", REAL).clamp(-largest, largest).contiguous()
    value = of_node(function, function.emit("table", [], shape, tensor=reals))
    if tensor.isinf().any():
        value = where(less(value.map("abs"), largest), value, value * 2.0)
    return value if dtype == REAL else replace(value.to(WHOLE), dtype=dtype)
