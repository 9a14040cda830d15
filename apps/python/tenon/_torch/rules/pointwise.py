"""Arithmetic, comparisons and activations."""

import math
import operator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ..nodes import UnsupportedError, has_batch
from ..values import BOOL, REAL, WHOLE, Operand, Value, equal, kind_of, less, pointwise, where
from .registry import RULES, rule

maximum, minimum = partial(pointwise, "max"), partial(pointwise, "min")


def _of_reals(op: str, x: Value) -> Value:
    return x.to(REAL).map(op)


for _op in ("exp", "log", "sqrt", "tanh", "sigmoid", "erf", "cos", "sin", "relu", "silu", "mish"):
    RULES[_op] = partial(_of_reals, _op)

RULES |= {
    "hardswish": partial(_of_reals, "hardswish"),
    "hardsigmoid": partial(_of_reals, "hardsigmoid"),
    "neg": operator.neg,
    "abs": lambda x: x.map("abs"),
    "detach": lambda x: x.map("stop_gradient"),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / _of_reals("sqrt", x),
    "square": lambda x: x * x,
    "log2": lambda x: _of_reals("log", x) * (1 / math.log(2)),
    "log10": lambda x: _of_reals("log", x) * (1 / math.log(10)),
    "exp2": lambda x: (x * math.log(2)).map("exp"),
    "tan": lambda x: _of_reals("sin", x) / _of_reals("cos", x),
    "cosh": lambda x: (_of_reals("exp", x) + _of_reals("exp", -x)) * 0.5,
    "sinh": lambda x: _of_reals("tanh", x) * RULES["cosh"](x),
    "xlogy.Tensor": lambda x, y: x * where(equal(x, 0), 1.0, y).map("log"),
    "expm1": lambda x: (x * 0.5).map("tanh") * (_of_reals("exp", x) + 1),
    "sign": lambda x: less(0, x).to(x.dtype) - less(x, 0).to(x.dtype),
    "maximum": maximum,
    "max.other": maximum,
    "clamp_min": maximum,
    "minimum": minimum,
    "min.other": minimum,
    "clamp_max": minimum,
    "lt": less,
    "gt": lambda a, b: less(b, a),
    "le": lambda a, b: ~less(b, a),
    "ge": lambda a, b: ~less(a, b),
    "eq": equal,
    "ne": lambda a, b: ~equal(a, b),
    "isnan": lambda x: ~equal(x, x),
    "isinf": lambda x: equal(x.map("abs"), math.inf),
    "logical_not": operator.invert,
    "logical_and": lambda a, b: minimum(a.to(BOOL), b.to(BOOL)),
    "logical_or": lambda a, b: maximum(a.to(BOOL), b.to(BOOL)),
    "logical_xor": lambda a, b: ~equal(a.to(BOOL), b.to(BOOL)),
    "masked_fill": lambda x, mask, value: where(mask, value, x).to(x.dtype),
    "relu6": lambda x: x.map("hardtanh", low=0.0, high=6.0),
    "log_sigmoid": lambda x: -(-x).map("softplus"),
    "log_sigmoid_forward": lambda x: (-(-x).map("softplus"), x),
    "_prelu_kernel": lambda x, weight: where(less(0, x), x, x * weight),
    "threshold": lambda x, threshold, value: where(less(threshold, x), x, value),
}


def _of_booleans(name: str, *operands: Value) -> Any:
    if any(not isinstance(x, Value) or x.dtype != BOOL for x in operands):
        raise UnsupportedError("it works on the bits of whole numbers")
    return RULES[name](*operands)


for _op in ("not", "and", "or", "xor"):
    RULES[f"bitwise_{_op}"] = partial(_of_booleans, f"logical_{_op}")

rule("where.self where.ScalarSelf where.ScalarOther where.Scalar")(where)
rule("mul multiply")(partial(pointwise, "mul"))


@rule("add")
def add(a: Value, b: Operand, alpha: float = 1) -> Value:
    total = a + (b if alpha == 1 else b * alpha)
    return minimum(total, True) if total.dtype == BOOL else total


@rule("sub")
def subtract(a: Value, b: Operand, alpha: float = 1) -> Value:
    return a - (b if alpha == 1 else b * alpha)


@rule("rsub")
def subtract_from(a: Value, b: Operand, alpha: float = 1) -> Value:
    return b - (a if alpha == 1 else a * alpha)


@rule("trunc")
def truncate(x: Value) -> Value:
    if x.dtype != REAL:
        return x
    return where(less(x.map("abs"), 2.0**23), x.to(WHOLE).to(REAL), x.map("stop_gradient"))


@rule("floor")
def floor(x: Value) -> Value:
    return truncate(x) - less(x, truncate(x)).to(x.dtype)


RULES["ceil"] = lambda x: -floor(-x)


@rule("round.default")
def round_to_even(x: Value) -> Value:
    below = floor(x)
    is_odd = below - floor(below * 0.5) * 2
    return below + where(equal(x - below, 0.5), is_odd, less(0.5, x - below))


@rule("div true_divide")
def divide(a: Value, b: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return a * (1 / b) if not isinstance(b, Value) and b and not has_batch(b) else a / b
    quotient = pointwise("div", a, b)
    if quotient.dtype == REAL or rounding_mode == "trunc":
        return truncate(quotient) if rounding_mode == "trunc" else floor(quotient)
    sign = RULES["sign"](pointwise("mod", a, b))
    return quotient - less(sign * b, 0)


RULES["floor_divide"] = partial(divide, rounding_mode="floor")
RULES["remainder"] = lambda a, b: a - divide(a, b, "floor") * b
RULES["fmod"] = lambda a, b: a - divide(a, b, "trunc") * b


@rule("pow")
def power(base: Operand, exponent: Operand) -> Value:
    if not isinstance(base, Value):
        if base <= 0 or not isinstance(exponent, Value):
            raise UnsupportedError("its base is not above zero")
        return (exponent * math.log(base)).map("exp")
    if isinstance(exponent, Value):
        base = base.to(REAL)
        size = (where(equal(base, 0), 1.0, base).map("abs").map("log") * exponent).map("exp")
        signed = where(less(base, 0), size * (exponent * math.pi).map("cos"), size)
        return where(equal(base, 0), where(less(exponent, 0), math.inf, equal(exponent, 0)), signed)
    result = base.to(REAL).map("pow", exponent=float(exponent))
    return result if isinstance(exponent, float) else result.to(base.dtype)


@rule("log1p")
def log1p(x: Value) -> Value:
    """The second term restores what rounding the sum lost."""
    total = x + 1.0
    lost = where(less(x.map("abs"), 0.5), (x - (total - 1)) / total, 0.0)
    return total.map("log") + lost.map("stop_gradient")


@rule("clamp clip")
def clamp(x: Value, min: "Operand | None" = None, max: "Operand | None" = None) -> Value:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


@rule("hardtanh")
def hardtanh(x: Value, min_val: float = -1, max_val: float = 1) -> Value:
    return x.map("hardtanh", low=float(min_val), high=float(max_val))


@rule("leaky_relu")
def leaky_relu(x: Value, negative_slope: float = 0.01) -> Value:
    return where(less(0, x), x, x * negative_slope)


@rule("elu")
def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if scale == input_scale == 1:
        return x.map("elu", alpha=float(alpha))
    return (x * input_scale).map("elu", alpha=float(alpha * input_scale)) * (scale / input_scale)


@rule("celu")
def celu(x: Value, alpha: float = 1) -> Value:
    return elu(x, alpha, 1, 1 / alpha)


@rule("gelu")
def gelu(x: Value, approximate: str = "none") -> Value:
    if approximate == "none":
        return x.map("gelu")
    inner = (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)
    return x * (inner.map("tanh") * 0.5 + 0.5)


@rule("softplus")
def softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    smooth = x.map("softplus") if beta == 1 else (x * beta).map("softplus") * (1 / beta)
    return smooth if threshold == 20 else where(less(threshold, x * beta), x, smooth)


@rule("to.dtype _to_copy to.dtype_layout convert_element_type")
def to_type(x: Value, dtype: torch.dtype | None = None, *_flags: object) -> Value:
    return x if dtype is None else x.to(kind_of(dtype))


RULES["to.device"] = lambda x, _device, dtype, *_flags: to_type(x, dtype)
rule("type_as to.other")(lambda x, other, *_flags: x.to(other.dtype))
rule("alias contiguous lift_fresh lift_fresh_copy resolve_conj resolve_neg")(lambda x: x)
RULES["clone"] = replace  # a buffer's copy must not pass for the buffer
