"""LSTM, GRU and plain recurrent layers."""

from collections.abc import Sequence

from ..values import WHOLE, Value, concat, scalar
from .layers import linear
from .random import dropout
from .registry import rule
from .shapes import select, split_evenly, stack


def _step(cell: str, projected: Value, hidden: Value, states: list[Value]) -> list[Value]:
    """docs/ops.md has these equations. The states are h and, for an LSTM, c."""
    units = hidden.shape[1] // {"lstm": 4, "gru": 3}.get(cell, 1)
    if cell == "lstm":
        i, f, g, o = split_evenly(projected + hidden, units, 1)
        memory = f.map("sigmoid") * states[1] + i.map("sigmoid") * g.map("tanh")
        return [o.map("sigmoid") * memory.map("tanh"), memory]
    if cell == "gru":
        x, u = split_evenly(projected, units, 1), split_evenly(hidden, units, 1)
        reset, keep = (x[0] + u[0]).map("sigmoid"), (x[1] + u[1]).map("sigmoid")
        return [(1 - keep) * (x[2] + reset * u[2]).map("tanh") + keep * states[0]]
    return [(projected + hidden).map(cell)]


def _unrolled(
    cell: str,
    x: Value,
    states: list[Value],
    weights: Sequence[Value | None],
    reverse: bool,
) -> tuple[Value, list[Value]]:
    input_weight, hidden_weight, input_bias, hidden_bias, projection = weights
    assert input_weight and hidden_weight
    projected, outputs = linear(x, input_weight, input_bias), {}
    for step in range(x.shape[1])[:: -1 if reverse else 1]:
        hidden = linear(states[0], hidden_weight, hidden_bias)
        states = _step(cell, select(projected, 1, step), hidden, states)
        if projection:
            states[0] = linear(states[0], projection)
        outputs[step] = states[0]
    return stack([outputs[step] for step in sorted(outputs)], 1), states


def _fused(cell: str, x: Value, weights: Sequence[Value | None], reverse: bool) -> list[Value]:
    """Each step's h, and the last."""
    input_weight, hidden_weight, input_bias, bias, _ = weights
    assert input_weight and hidden_weight
    # Only a GRU tells its two biases apart. The others save a pass over the projection.
    if bias and input_bias and cell != "gru":
        bias = bias + input_bias
        input_bias = None
    (rows, steps, _), units, emit = x.shape, hidden_weight.shape[1], x.function.emit
    lengths = scalar(x.function, steps, WHOLE).expand([rows])
    operands = (linear(x.beside(x.dense()), input_weight, input_bias), hidden_weight, lengths, bias)
    nodes = [one.dense() for one in operands if one]
    node = emit("recurrent", nodes, [rows, steps, units], cell=cell, reverse=reverse)
    return [x.beside(node), x.beside(emit("result", [node], [rows, units], index=1))]


@rule("recurrent")
def recurrent(
    cell: str,
    x: Value,
    first_states: Sequence[Value],
    parameters: Sequence[Value],
    has_biases: bool,
    layers: int,
    dropout_rate: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    reads_memory: bool = True,
) -> list[Value]:
    """The kernel starts from zeros and gives no c. Whatever needs more is unrolled."""
    x = x if batch_first else x.move(1, 0)
    directions = 1 + bidirectional
    each = len(parameters) // (layers * directions)
    last_states = []
    for layer in range(layers):
        x = dropout(x, dropout_rate, train) if layer else x
        outputs = []
        for index in range(layer * directions, (layer + 1) * directions):
            own: list[Value | None] = [*parameters[index * each : (index + 1) * each]]
            own[2:2] = [] if has_biases else [None, None]
            own += [None] * (5 - len(own))
            states, reverse = (
                [select(one, 0, index) for one in first_states],
                index % directions == 1,
            )
            if (
                own[4]
                or not all(one.is_zero for one in states)
                or (cell == "lstm" and reads_memory)
            ):
                output, states = _unrolled(cell, x, states, own, reverse)
            else:
                output, states[0] = _fused(cell, x, own, reverse)
            outputs.append(output)
            last_states.append(states)
        x = concat(outputs, 2)
    stacked = [stack(kind, 0) for kind in zip(*last_states, strict=True)]
    return [x if batch_first else x.move(1, 0), *stacked]
