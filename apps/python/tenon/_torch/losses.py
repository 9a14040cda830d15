"""PyTorch's losses: as a table of a recipe where Tenon has the same, or else as graphs."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.utils import _pytree as pytree

from .dispatch import Dispatcher
from .nodes import BATCH, Node, UnsupportedError, ancestors, has_batch
from .rules.layers import CHANNELS_LAST
from .values import REAL, Value, kind_of, less, of_node, stored_as, where

NO_LABEL = -100
"""What PyTorch has where Tenon has -1."""


def _as_module(loss: Any) -> Any:
    if loss is functional.cross_entropy:
        return nn.CrossEntropyLoss()
    return nn.BCEWithLogitsLoss() if loss is functional.binary_cross_entropy_with_logits else loss


def takes_classes_second(loss: Any) -> bool:
    return isinstance(_as_module(loss), nn.CrossEntropyLoss | nn.NLLLoss)


def as_table(loss: Any, target: torch.Tensor | None) -> dict[str, Any] | None:
    """None unless Tenon has this loss."""
    if isinstance(loss, str | Mapping):
        return {"type": loss} if isinstance(loss, str) else dict(loss)
    loss = _as_module(loss)
    if getattr(loss, "reduction", None) != "mean":
        return None
    if type(loss) is nn.CrossEntropyLoss and (target is None or not target.is_floating_point()):
        table = {"type": "cross_entropy", "label_smoothing": float(loss.label_smoothing)}
        table |= {} if loss.weight is None else {"weights": loss.weight.tolist()}
        return table | ({"ignore": [str(loss.ignore_index)]} if loss.ignore_index >= 0 else {})
    if type(loss) is nn.BCEWithLogitsLoss and loss.weight is None:
        if loss.pos_weight is None:
            return {"type": "binary_cross_entropy"}
        if (
            target is not None
            and target.ndim < 3
            and loss.pos_weight.numel() == target.shape[1:].numel()
        ):
            weights = loss.pos_weight.reshape(-1).tolist()
            return {"type": "binary_cross_entropy", "positive_weights": weights}
    return None


@contextlib.contextmanager
def _without_loops_in_vmap() -> Iterator[None]:
    """vmap would call an op that it has no rule for once for each sample."""
    functorch: Any = torch._C._functorch
    was_enabled = functorch._is_vmap_fallback_enabled()
    functorch._set_vmap_fallback_enabled(False)
    try:
        yield
    finally:
        functorch._set_vmap_fallback_enabled(was_enabled)


def _target(dispatcher: Dispatcher, example: torch.Tensor, rows: int) -> Value:
    shape, dtype, emit = (
        [rows, *example.shape[1:]],
        kind_of(example.dtype),
        dispatcher.function.emit,
    )
    order = CHANNELS_LAST if len(shape) == 4 and dtype == REAL else range(len(shape))
    stored = [shape[axis] for axis in order]
    # The data may have another type, and other axes of length 1.
    node = emit("reshape", [emit("input", [], [], index=1)], stored, shape=stored)
    node = emit("cast", [node], stored, dtype=stored_as(dtype))
    target = of_node(dispatcher.function, node, order, dtype)
    return target if dtype != torch.int64 else where(less(target, 0), NO_LABEL, target)


def _constants(result: Node) -> list[object]:
    """Those that it needs, apart from multiples of the batch's size."""
    return [
        node.attrs["tensor"].tolist() if node.op == "table" else (node.op, node.attrs)
        for node in ancestors([result])
        if not any(map(has_batch, pytree.tree_leaves(node.attrs)))
    ]


def lower_loss(
    loss: Callable[..., Any],
    output: Callable[[Dispatcher, int], Value],
    target: torch.Tensor,
    by_sample: bool,
) -> Node:
    """The batch's loss or, `by_sample`, the loss of each sample in a batch of its own."""

    def mean_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        value = loss(outputs, targets)
        if not isinstance(value, torch.Tensor):
            raise UnsupportedError(f"it gives a {type(value).__name__}, not a tensor")
        return value.mean()

    def each_loss(outputs: torch.Tensor, targets: torch.Tensor) -> Any:
        return torch.vmap(mean_loss, randomness="different")(outputs[:, None], targets[:, None])

    def lower(rows: int) -> Node:
        dispatcher = Dispatcher()
        with _without_loops_in_vmap():
            arguments = output(dispatcher, rows), _target(dispatcher, target, rows)
            result = dispatcher.trace(each_loss if by_sample else mean_loss, *arguments)
        return dispatcher.as_value(result).dense()

    node = lower(BATCH)
    if faults := [one.attrs["cause"] for one in ancestors([node]) if one.op == "fault"]:
        raise UnsupportedError(faults[0])
    # The function gets a made-up size as a plain number, which must not stay in the graph.
    if not by_sample and _constants(node) != _constants(lower(2 * BATCH)):
        raise UnsupportedError(
            "it computes with the batch's size in Python; use mean(), or divide by that size itself"
        )
    return node
