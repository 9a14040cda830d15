"""Applying one of PyTorch's ops to values: at once, by a rule, or through its decomposition."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .nodes import Function, UnsupportedError, has_batch
from .rules import RULES, SOURCES
from .rules.registry import Updated
from .values import Value, table

_IGNORED = ("memory_format", "device", "layout", "pin_memory", "non_blocking", "copy")
_DEEPEST = 32


def mutates(op: Any) -> bool:
    """Whether it changes its first argument in place."""
    arguments = op._schema.arguments
    return bool(arguments and arguments[0].alias_info and arguments[0].alias_info.is_write)


def is_view(op: Any) -> bool:
    returns = op._schema.returns
    return bool(returns and returns[0].alias_info and not mutates(op))


class _Traced(torch.Tensor):  # type: ignore[misc]
    """What PyTorch's own code gets in place of a value, or of a tensor that is known now."""

    held: Value | torch.Tensor
    is_aliased: bool

    def __new__(cls, held: Value | torch.Tensor) -> "_Traced":
        traced: _Traced = torch.Tensor._make_wrapper_subclass(
            cls, list(held.shape), dtype=held.dtype
        )
        traced.held, traced.is_aliased = held, False
        return traced

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op: Any, *_: Any, **__: Any) -> Any:
        raise UnsupportedError(f"{op} ran outside the conversion")


def _wrapped(tree: Any) -> Any:
    return pytree.tree_map_only((Value, torch.Tensor), _Traced, tree)


def _unwrapped(tree: Any) -> Any:
    return pytree.tree_map_only(_Traced, lambda traced: traced.held, tree)


class Dispatcher(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.function = Function()
        self.changes: list[tuple[Value, Value]] = []  # that ops have made to buffers
        self.head_input: Value | None = None  # what the latest linear layer or convolution got
        self._depth = 0

    def as_value(self, given: Value | torch.Tensor) -> Value:
        return given if isinstance(given, Value) else table(self.function, given)

    def is_known(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """Whether the op gives the same in every step, whatever the batch."""
        leaves = pytree.tree_leaves((args, kwargs))
        return torch.Tag.nondeterministic_seeded not in op.tags and not any(
            isinstance(leaf, Value) or has_batch(leaf) for leaf in leaves
        )

    def trace(self, code: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Runs code that was written for tensors."""
        if self._depth > _DEEPEST:
            raise UnsupportedError("its decomposition never ends")
        self._depth += 1
        try:
            # In inference mode, ops that are made of others arrive whole.
            with torch.inference_mode():
                args, kwargs = _wrapped((args, kwargs))
                with self:
                    return _unwrapped(code(*args, **kwargs))
        finally:
            self._depth -= 1

    def __torch_dispatch__(
        self, op: Any, _types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        given, named = _unwrapped((args, kwargs or {}))
        if not mutates(op):
            result = _wrapped(self.apply(op, given, named))
            if is_view(op):
                for leaf in pytree.tree_leaves((args[0], result)):
                    if isinstance(leaf, _Traced):
                        leaf.is_aliased = True
            return result
        is_shared = getattr(args[0], "is_aliased", True)
        if is_shared and not self.is_known(op, given, named):
            raise UnsupportedError("it changes a part of a tensor in place")
        args[0].held = self.apply(op, given, named)
        return args[0]

    def apply(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """An op that works in place changes only a known tensor. Otherwise it gives a new value."""
        if self.is_known(op, args, kwargs):
            args, kwargs = pytree.tree_map_only(
                torch.device, lambda _: torch.device("cpu"), (args, kwargs)
            )
            return op(*args, **kwargs)
        if kwargs.get("out") is not None:
            raise UnsupportedError("it has `out`")
        name, overload = op.__name__.split(".")
        if name == "_local_scalar_dense":
            raise UnsupportedError("Python reads a tensor's value, as for an `if` or `.item()`")
        if mutates(op):
            name = name.replace("__i", "__") if name.startswith("__") else name.removesuffix("_")
        key = f"{name}.{overload}" if f"{name}.{overload}" in RULES else name
        if key in RULES and (op.namespace != "prims" or name == "convert_element_type"):
            result = self._by_rule(key, args, kwargs)
        elif mutates(op):
            result = self.apply(getattr(getattr(torch.ops.aten, name), overload), args, kwargs)
        elif op._can_decompose():
            result = self.trace(op.decompose, *args, **kwargs)
        elif op in decomposition_table:
            result = self.trace(decomposition_table[op], *args, **kwargs)
        else:
            raise UnsupportedError(f"there is no rule for {name}")
        return self.as_value(result).to(self.as_value(args[0]).dtype) if mutates(op) else result

    def _by_rule(self, key: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        def as_value(tensor: torch.Tensor) -> Any:
            return table(self.function, tensor) if tensor.numel() else tensor

        kwargs = {name: one for name, one in kwargs.items() if name not in _IGNORED}
        args, kwargs = pytree.tree_map_only(torch.Tensor, as_value, (list(args), kwargs))
        if key in ("linear", "convolution"):
            self.head_input = args[0]
        result = RULES[key](*[self.function] * (key in SOURCES), *args, **kwargs)
        if not isinstance(result, Updated):
            return result
        self.changes += result.changes
        return result.result
