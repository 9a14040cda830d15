"""Sums, extremes and statistics along axes, and the losses that are made of them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import torch

from ..nodes import UnsupportedError
from ..values import BOOL, REAL, WHOLE, Value, concat, counting, equal, kind_of, less, where
from .indexing import gather, scatter, take
from .pointwise import maximum
from .registry import RULES, rule

Dims: TypeAlias = int | Sequence[int] | None

_MOST_IN_A_TOP = 32


def _axes(x: Value, dim: Dims) -> list[int]:
    return [x.axis(one) for one in ([dim] if isinstance(dim, int) else dim or range(x.rank))]


def _reduce(op: str, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    result = x.reduce(op, _axes(x, dim))
    return result if keepdim else result.without(_axes(x, dim))


@rule("sum")
def total(
    x: Value, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Value:
    x = x.to(kind_of(dtype) if dtype else WHOLE if x.dtype == BOOL else x.dtype)
    return _reduce("reduce_sum", x, dim, keepdim)


@rule("mean")
def mean(x: Value, dim: Dims = None, keepdim: bool = False, dtype: object = None) -> Value:
    return _reduce("mean", x.to(REAL), dim, keepdim)


largest = rule("amax max.default")(partial(_reduce, "reduce_max"))
rule("amin min.default")(lambda x, dim=None, keepdim=False: -largest(-x, dim, keepdim))
RULES["any"] = lambda x, dim=None, keepdim=False: largest(x.to(BOOL), dim, keepdim)
RULES["all"] = lambda x, dim=None, keepdim=False: ~largest(~x, dim, keepdim)


@rule("argmax")
def argmax(x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    if dim is None:
        return argmax(x.reshape([-1]), 0).reshape([1] * x.rank * keepdim)
    found = _reduce("reduce_argmax", x, dim, keepdim)
    return Value(x.function, found.node, found.axes, WHOLE)


RULES["argmin"] = lambda x, dim=None, keepdim=False: argmax(-x, dim, keepdim)
RULES["max.dim"] = lambda x, dim, keepdim=False: (largest(x, dim, keepdim), argmax(x, dim, keepdim))
RULES["min.dim"] = lambda x, dim, keepdim=False: (
    -largest(-x, dim, keepdim),
    argmax(-x, dim, keepdim),
)


@rule("topk")
def top(
    x: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Value, Value]:
    """One at a time, which suits a few."""
    if k > _MOST_IN_A_TOP:
        raise UnsupportedError(f"it takes more than {_MOST_IN_A_TOP} values")
    # Above the mark of those that are taken.
    least = -torch.finfo(REAL).max if x.dtype == REAL else 1 - 2**31
    left, indices = maximum(x if largest else -x, least), []
    for _ in range(k):
        indices.append(argmax(left, dim, True))
        left = scatter(left, dim, indices[-1], -math.inf if x.dtype == REAL else -(2**31))
    return concat([gather(x, dim, index) for index in indices], dim), concat(indices, dim)


@rule("var_mean.correction")
def variance_and_mean(
    x: Value, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Value, Value]:
    distance = x - mean(x, dim, True)
    variance = mean(distance * distance, dim, keepdim)
    count = math.prod(x.shape[axis] for axis in _axes(x, dim))
    if correction in (None, 1):
        variance = variance.map("unbiased", count=count)
    elif correction != 0:
        raise UnsupportedError("its correction is neither 0 nor 1")
    return variance, mean(x, dim, keepdim)


def _root(x: Value) -> Value:
    """With a gradient of zero at zero."""
    return where(equal(x, 0), 0.0, where(equal(x, 0), 1.0, x).map("sqrt"))


@rule("std_mean.correction")
def deviation_and_mean(
    x: Value, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Value, Value]:
    variance, centre = variance_and_mean(x, dim, correction, keepdim)
    return _root(variance), centre


RULES["var.correction"] = lambda *given, **named: variance_and_mean(*given, **named)[0]
RULES["std.correction"] = lambda *given, **named: deviation_and_mean(*given, **named)[0]


@rule("linalg_vector_norm")
def norm(
    x: Value, ord: float = 2, dim: Dims = None, keepdim: bool = False, dtype: object = None
) -> Value:
    if ord == 2:
        return _root(total(x * x, dim, keepdim))
    if ord == math.inf:
        return largest(x.map("abs"), dim, keepdim)
    if ord <= 0:
        raise UnsupportedError(f"its order is {ord}")
    powers = x.map("abs").map("pow", exponent=float(ord))
    return total(powers, dim, keepdim).map("pow", exponent=1 / ord)


@rule("logsumexp")
def logsumexp(x: Value, dim: Dims, keepdim: bool = False) -> Value:
    shift = maximum(largest(x, dim, True), -1e38).map("stop_gradient")
    result = total((x - shift).map("exp"), dim, True).map("log") + shift
    return result if keepdim else result.without(_axes(x, dim))


@rule("cumsum")
def running_sums(x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    places = counting(x.function, x.shape[dim])
    terms = where(less(places.unsqueeze(1), places), False, x.move(dim, -1).unsqueeze(-2))
    return total(terms, -1, dtype=dtype).move(-1, dim)


def _along(op: str, x: Value, dim: int, _type: object = None, dtype: object = None) -> Value:
    return x.to(REAL).along(op, dim, x.shape[dim])


rule("softmax _softmax")(partial(_along, "softmax"))
rule("log_softmax _log_softmax")(partial(_along, "log_softmax"))


def reduced(losses: Value, reduction: int) -> Value:
    """PyTorch numbers its reductions: none, mean and sum."""
    return losses if reduction == 0 else mean(losses) if reduction == 1 else total(losses)


@rule("nll_loss_forward nll_loss2d_forward")
def negative_likelihood(
    x: Value, target: Value, weight: Value | None, reduction: int, ignore_index: int
) -> tuple[Value, Value]:
    classes = min(x.rank - 1, 1)
    counts = ~equal(target, ignore_index)
    weights = counts.to(REAL) if weight is None else where(counts, take(weight, 0, target), 0.0)
    picked = gather(x, classes, target.unsqueeze(classes)).without([classes])
    losses = where(counts, -picked * weights, 0.0)
    whole = total(weights)
    return total(losses) / whole if reduction == 1 else reduced(losses, reduction), whole


@rule("binary_cross_entropy_with_logits")
def binary_entropy_of_logits(
    x: Value,
    target: Value,
    weight: Value | None = None,
    pos_weight: Value | None = None,
    reduction: int = 1,
) -> Value:
    positive = target if pos_weight is None else target * pos_weight
    losses = positive * (-x).map("softplus") + (1 - target) * x.map("softplus")
    return reduced(losses if weight is None else losses * weight, reduction)


@rule("binary_cross_entropy")
def binary_entropy(
    x: Value, target: Value, weight: Value | None = None, reduction: int = 1
) -> Value:
    def logarithm(chance: Value) -> Value:
        """As in PyTorch, that of zero is -100."""
        is_tiny = less(chance, 1e-37)
        return where(is_tiny, -100.0, where(is_tiny, 1.0, chance).map("log"))

    losses = (target - 1) * logarithm(1 - x) - target * logarithm(x)
    return reduced(losses if weight is None else losses * weight, reduction)
