"""Running torch.export on a module, and noting what it would refuse or silently leave out."""

import contextlib
import functools
import inspect
import logging
import random
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .._errors import InputError
from .changes import UntrackedChanges, assign, keeping_assignments

ROOT = "module"
"""The name of the user's module within the one that is exported."""

_LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parent))
_CELLS = {torch.lstm: "lstm", torch.gru: "gru", torch.rnn_tanh: "tanh", torch.rnn_relu: "relu"}
_READS = {
    "__bool__",
    "__int__",
    "__float__",
    "__index__",
    "item",
    "is_nonzero",
    "equal",
    "allclose",
}
_APPLY = inspect.unwrap(torch.autograd.Function.apply.__func__).__code__


@dataclass(frozen=True)
class Fault:
    module: str  # its path
    cause: str


@functools.cache
def _recurrent_op() -> Any:
    """Stands for PyTorch's recurrent ops, which take seconds to export, step by step."""
    torch.library.define(
        "tenon::recurrent",
        "(str cell, Tensor x, Tensor[] states, Tensor[] parameters, bool has_biases, int layers, "
        "float dropout, bool train, bool bidirectional, bool batch_first) -> Tensor[]",
    )

    def results(_cell: str, x: torch.Tensor, states: list[torch.Tensor], *rest: Any) -> Any:
        width = states[0].shape[-1] * (1 + rest[5])
        return [x.new_empty([*x.shape[:2], width]), *map(torch.empty_like, states)]

    torch.library.register_fake("tenon::recurrent", results)
    return torch.ops.tenon.recurrent


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not _Root.forward.__code__:
        yield frame
        frame = frame.f_back


class _Watch(TorchFunctionMode):  # type: ignore[misc]
    """Where Python reads a tensor's value, it notes the place and makes up an answer to go on."""

    def __init__(self, module: nn.Module, faults: list[Fault]) -> None:
        super().__init__()
        self._paths = {id(one): path for path, one in module.named_modules()}
        self._faults = faults
        self._visits: Counter[Fault] = Counter()
        self._untracked = UntrackedChanges()

    def _note(self, cause: str) -> int:
        """Gives how often it has been there."""
        owners = (self._paths.get(id(frame.f_locals.get("self"))) for frame in _frames())
        path = next((path for path in owners if path is not None), "")
        for frame in _frames():
            if not frame.f_code.co_filename.startswith(_LIBRARIES):
                cause += f", at {frame.f_code.co_filename}:{frame.f_lineno}"
                break
        self._faults.append(fault := Fault(path, cause))
        self._visits[fault] += 1
        return self._visits[fault]

    def __torch_function__(
        self, function: Any, _types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if any(frame.f_code is _APPLY for frame in _frames()):
            self._note("the backward pass of a torch.autograd.Function cannot be converted")
        is_data = getattr(function, "__self__", None) is torch.Tensor.data
        if is_data and name == "__get__":
            function, name = torch.Tensor.detach, "detach"  # which can be exported
        elif is_data and not args[0].requires_grad:
            return assign(*args)
        elif is_data:
            self._note("it assigns to the `data` of a tensor that takes a gradient")
            return None
        if self._untracked.is_read_by(name, (args, kwargs)):
            self._note("it reads a tensor that was changed through `data`, `detach` or `no_grad`")
        if name == "register_hook":
            self._note("a hook on a gradient cannot be converted")
        if function in _CELLS and isinstance(args[3], bool):  # else the sequences are packed
            states = args[1] if function is torch.lstm else [args[1]]
            return _recurrent_op()(_CELLS[function], args[0], list(states), *args[2:])
        if name in (*_READS, "tolist", "numpy") and getattr(args[0], "constant", 0) is None:
            # The answer changes, so that any loop ends.
            visits = self._note("Python reads a tensor's value, as for an `if` or `.item()`")
            if name not in _READS:
                ones = np.ones([int(length) for length in args[0].shape], np.int64)
                return ones.tolist() if name == "tolist" else ones
            if name in ("__int__", "__index__", "__float__", "item"):
                return float(visits) if name == "__float__" else 1 if visits % 2 else 0
            return visits % 2 == 0
        return function(*args, **(kwargs or {}))


class _Root(nn.Module):  # type: ignore[misc]
    """Gives the module's tensors as a flat tuple, whatever it wraps them in."""

    def __init__(self, module: nn.Module, keywords: Sequence[str], faults: list[Fault]) -> None:
        super().__init__()
        self.add_module(ROOT, module)
        self._keywords = keywords
        self._watch = functools.partial(_Watch, module, faults)
        self._faults = faults

    def forward(self, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        module = getattr(self, ROOT)
        before = _host_randomness()
        with keeping_assignments(module), self._watch():
            if self._keywords:
                output = module(**dict(zip(self._keywords, inputs, strict=True)))
            else:
                output = module(*inputs)
        if before != _host_randomness():
            cause = "it draws from Python's or NumPy's generator; use torch.rand in its place"
            self._faults.append(Fault("", cause))
        return tuple(leaf for leaf in pytree.tree_leaves(output) if isinstance(leaf, torch.Tensor))


def _host_randomness() -> object:
    _, words, position, *_ = np.random.get_state()
    return random.getstate(), np.asarray(words).tobytes(), position


@contextlib.contextmanager
def in_mode(module: nn.Module, training: bool) -> Iterator[None]:
    """Parts that are in evaluation mode while the whole is in training mode stay so."""
    flags = {part: part.training for part in module.modules()}
    try:
        if not (training and module.training):
            module.train(training)
        yield
    finally:
        if module.training != flags[module]:
            module.train(flags[module])  # which some modules override
        for part, flag in flags.items():
            part.training = flag


@contextlib.contextmanager
def _without_shortcuts() -> Iterator[None]:
    """PyTorch's layers look at their data and its addresses, to get the same result sooner."""
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with (
            mock.patch.object(nn.RNNBase, "flatten_parameters", lambda _: None),
            mock.patch(
                "torch.nn.modules.transformer._detect_is_causal_mask",
                lambda mask, is_causal=None, size=None: bool(is_causal),
            ),
        ):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


def capture(
    module: nn.Module, inputs: Sequence[torch.Tensor], keywords: Sequence[str], faults: list[Fault]
) -> torch.export.ExportedProgram | None:
    """The module in its present mode, for any batch. None if there are `faults` that prevent it."""
    for path, part in module.named_modules():
        if part._backward_hooks or any(one._backward_hooks for one in part.parameters(False)):
            faults.append(Fault(path, "a hook on a gradient cannot be converted"))
    shapes = (tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs),)
    # PyTorch would log a wrong shape too, with a long traceback.
    quietly = mock.patch.object(
        logging.getLogger("torch._subclasses.fake_tensor"), "disabled", True
    )
    try:
        with warnings.catch_warnings(), quietly, _without_shortcuts(), torch.enable_grad():
            warnings.filterwarnings("ignore", "The tensor attribute.*_flat_weights")
            root = _Root(module, keywords, faults)
            program = torch.export.export(
                root, (tuple(inputs),), dynamic_shapes=shapes, strict=False
            )
    except Exception as error:
        if faults:
            return None
        given = ", ".join(f"{x.dtype} {list(x.shape)}".removeprefix("torch.") for x in inputs)
        cause = "\n".join(str(error).strip().splitlines()[:6])
        raise InputError(
            f"torch.export cannot trace {type(module).__name__} for a batch of any size, such as "
            f"{given}: {cause}"
        ) from error
    # PyTorch's own kernels for a GPU bound the batch too.
    least_limit = 2**10 if inputs[0].is_cpu else 2**5
    sizes = (bounds for size, bounds in program.range_constraints.items() if str(size)[0] == "s")
    if any(bounds.lower > 2 or bounds.upper < least_limit for bounds in sizes):
        faults.append(Fault("", "what it does depends on the batch's size"))
    return program


def functional(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Without ops that work in place. It takes longer than the export itself."""
    # PyTorch drops the blocks of `no_grad` here, so their operands are detached first.
    graph, buffers = program.graph, program.graph_signature.inputs_to_buffers
    for block in list(graph.nodes):
        if getattr(block.target, "__name__", "") != "wrap_with_set_grad_enabled" or block.args[0]:
            continue
        for operand in block.all_input_nodes:
            if isinstance(operand.meta.get("val"), torch.Tensor) and operand.name not in buffers:
                with graph.inserting_before(block):
                    detached = graph.call_function(torch.ops.aten.detach.default, (operand,))
                detached.meta = dict(operand.meta)
                block.replace_input_with(operand, detached)
    program.graph_module.recompile()
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return program.run_decompositions({})
