"""Random numbers. Each sample has its own stream, which private training keeps secret."""

import math
from collections.abc import Sequence

from ..nodes import BATCH, Function, Node, has_batch
from ..values import BOOL, REAL, Operand, Value, less, of_node, scalar, where
from .registry import RULES, rule


def new_keys(function: Function, *, shared: bool = False) -> Node:
    function.streams += 1
    return function.emit(
        "keys", [], [] if shared else [BATCH], stream=function.streams, shared=shared
    )


@rule("rand_like")
def draws(x: Value, dtype: object = None, generator: object = None) -> Value:
    """Uniform from 0 to 1, and laid out like x."""
    shape = x.shape
    order = sorted(x.order(), key=lambda axis: not has_batch(shape[axis]))
    like = scalar(x.function, 0, REAL).expand(shape).dense(order)
    keys = new_keys(x.function, shared=not any(map(has_batch, shape)))
    return of_node(x.function, x.function.emit("random", [keys, like], like.shape), order)


@rule("randn_like")
def normal_draws(x: Value, dtype: object = None, generator: object = None) -> Value:
    """By the Box-Muller transform."""
    radius = ((1 - draws(x)).map("log") * -2).map("sqrt")
    return radius * (draws(x) * (2 * math.pi)).map("cos")


def _blank(function: Function, size: Sequence[int]) -> Value:
    return scalar(function, 0, REAL).expand(size)


rule("rand", source=True)(lambda own, size, **_: draws(_blank(own, size)))
rule("randn", source=True)(lambda own, size, **_: normal_draws(_blank(own, size)))
RULES["uniform"] = lambda x, low=0.0, high=1.0, **_: draws(x) * (high - low) + low


@rule("normal_functional normal.default")
def normal(x: Value, mean: float = 0, std: float = 1, generator: object = None) -> Value:
    return normal_draws(x) * std + mean


@rule("bernoulli")
def bernoulli(x: Value, p: "Operand | None" = None, generator: object = None) -> Value:
    return less(draws(x), x if p is None else p).to(x.dtype)


@rule("native_dropout")
def dropout_and_mask(x: Value, p: float, train: bool | None) -> tuple[Value, Value]:
    if train is False or p == 0:
        return x, scalar(x.function, True, BOOL).expand(x.shape)
    kept = less(draws(x), 1.0 - p)
    return where(kept, x * (1 / (1 - p) if p < 1 else 0.0), 0.0), kept


@rule("dropout")
def dropout(x: Value, p: float, train: bool) -> Value:
    return dropout_and_mask(x, p, train)[0]
