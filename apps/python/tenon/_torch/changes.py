"""Changes to tensors that torch.export would lose, or whose gradient it would."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

_IN_PLACE_OPERATORS = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__")


def _storage(tensor: torch.Tensor) -> int:
    with torch._C.DisableTorchFunction():
        return int(tensor.untyped_storage()._cdata)


def _is_activation(given: object) -> bool:
    """Whether it is a computed tensor that takes a gradient."""
    with torch._C.DisableTorchFunction():
        return isinstance(given, torch.Tensor) and given.requires_grad and not given.is_leaf


def assign(old: torch.Tensor, new: torch.Tensor) -> None:
    if _storage(old) != _storage(new):
        old.detach().copy_(new.detach())


@contextlib.contextmanager
def keeping_assignments(module: nn.Module) -> Iterator[None]:
    """Turns `self.buffer = value` into a change in place. One of another shape is a cache."""
    before = [(part, *entry) for part in module.modules() for entry in part._buffers.items()]
    yield
    for part, name, old in before:
        new = part._buffers.get(name)
        if old is not None and new is not None and str(new.shape) == str(old.shape):
            assign(old, new)


class UntrackedChanges:
    """An activation that is changed through `data` or under `no_grad` keeps its gradient in
    PyTorch, but not in an exported program."""

    def __init__(self) -> None:
        # By their storage, which lives as long as they do.
        self._detached: dict[int, torch.Tensor] = {}
        self._changed: dict[int, torch.Tensor] = {}

    def is_read_by(self, name: str, arguments: Any) -> bool:
        """It must see every call, in order."""
        tensors = [one for one in pytree.tree_leaves(arguments) if isinstance(one, torch.Tensor)]
        if not tensors or name == "__get__":
            return False
        first, is_tracked = tensors[0], torch.is_grad_enabled() and _is_activation(tensors[0])
        if name == "detach":
            self._detached |= {_storage(first): first} if _is_activation(first) else {}
            return False
        is_in_place = name in _IN_PLACE_OPERATORS or (name.endswith("_") and name[0] != "_")
        is_hidden = is_in_place and not is_tracked
        if is_hidden and (_is_activation(first) or _storage(first) in self._detached):
            self._changed[_storage(first)] = first
        return bool(self._changed and torch.is_grad_enabled()) and any(
            _is_activation(one) and _storage(one) in self._changed for one in tensors
        )
