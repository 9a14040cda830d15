"""One function of a graph file, as it is built. docs/graph-file.md defines the ops."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

BATCH = 1_000_003
"""Stands for the batch's size. It is prime, so a length that it divides grows with the batch."""

_MOST_AXES = 8


class UnsupportedError(Exception):
    """An op cannot be converted, or not with these arguments."""


def has_batch(number: object) -> bool:
    return type(number) is int and number != 0 and number % BATCH == 0


@dataclass(eq=False)
class Node:
    op: str
    inputs: tuple["Node", ...]
    shape: tuple[int, ...]
    attrs: dict[str, Any]
    module: str
    position: int


@dataclass
class Function:
    """Beside the file's ops it has "table", which holds a tensor, and "fault"."""

    module: str = ""  # that of the next node
    count: int = 0
    streams: int = 0  # of random numbers
    _known: dict[object, Node] = field(default_factory=dict)

    def emit(self, op: str, inputs: Sequence[Node], result: Sequence[int], **attrs: Any) -> Node:
        if len(result) > _MOST_AXES:
            raise UnsupportedError(f"it needs more than {_MOST_AXES} axes")
        if any(length % BATCH**2 == 0 for length in result):
            raise UnsupportedError("a length grows with the square of the batch's size")
        key = (op, tuple(inputs), id(attrs["tensor"]) if op == "table" else repr(attrs))
        if key not in self._known:
            self.count += 1
            node = Node(op, tuple(inputs), tuple(result), attrs, self.module, self.count)
            self._known[key] = node
        return self._known[key]

    def reshape(self, node: Node, shape: Sequence[int]) -> Node:
        if node.shape != tuple(shape) and node.op == "reshape":
            node = node.inputs[0]
        if node.shape == tuple(shape):
            return node
        return self.emit("reshape", [node], shape, shape=list(shape))


def ancestors(results: Iterable[Node]) -> list[Node]:
    """These nodes and all that they need, in order."""
    found: set[Node] = set()
    waiting = list(results)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.inputs
    return sorted(found, key=lambda node: node.position)


def to_json(attribute: Any) -> Any:
    if isinstance(attribute, list | tuple):
        return [to_json(item) for item in attribute]
    if has_batch(attribute):
        return f"{attribute // BATCH}n"
    if isinstance(attribute, float) and math.isinf(attribute):
        return math.copysign(1e39, attribute)
    return attribute
