"""A module's parameters and buffers, and the tables that its graph needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from .._errors import InputError
from .lowering import Lowering
from .nodes import Node
from .values import Value, of_node

_COUNTER = "num_batches_tracked"


@dataclass
class _Variable:
    name: str
    tensor: torch.Tensor
    role: str
    order: Sequence[int]  # of its axes on the device


class Variables:
    """Tied tensors are one variable, under the first of their names."""

    def __init__(self, module: nn.Module) -> None:
        self._named: dict[str, torch.Tensor] = dict(module.named_parameters(remove_duplicate=False))
        self._named |= module.named_buffers(remove_duplicate=False)
        self._all: list[_Variable] = []
        self._numbers: dict[int, int] = {}  # by the tensor's identity
        self._tables: dict[tuple[torch.Size, bytes], int] = {}
        self._read: dict[tuple[Lowering, int], Value | torch.Tensor] = {}
        self._counters: dict[str, int] = {}  # what each step adds to a batch norm's
        for name, tensor in self._named.items():
            if nn.parameter.is_lazy(tensor) or tensor.is_meta:
                raise InputError(f"{name} has no values yet; call the module once, or load weights")
            is_parameter = isinstance(tensor, nn.Parameter)
            # A weights file holds only finite reals. The others become tables.
            is_real = tensor.is_floating_point() and (is_parameter or tensor.isfinite().all())
            if id(tensor) in self._numbers or not is_real or tensor.numel() == 0:
                continue
            owner = module.get_submodule(name.rpartition(".")[0])
            order = list(range(tensor.ndim))
            if tensor.ndim == 4 or (
                tensor.ndim == 3 and isinstance(owner, nn.modules.conv._ConvNd)
            ):
                order.append(order.pop(1))
            role = (
                "buffer" if not is_parameter else "parameter" if tensor.requires_grad else "frozen"
            )
            self._numbers[id(tensor)] = len(self._all)
            self._all.append(_Variable(name, tensor, role, order))

    def read(self, name: str, lowering: Lowering) -> Value | torch.Tensor:
        tensor = self._named[name]
        key = lowering, id(tensor)
        if key in self._read:
            return self._read[key]
        if id(tensor) not in self._numbers:
            return self._read.setdefault(key, tensor.detach().to("cpu", copy=True))
        variable = self._all[index := self._numbers[id(tensor)]]
        shape = [tensor.shape[axis] for axis in variable.order]
        node = lowering.function.emit("variable", [], shape, index=index)
        value = self._read[key] = of_node(lowering.function, node, variable.order)
        if variable.role == "buffer":
            lowering.add_buffer(value)
        return value

    def updates(self, lowering: Lowering) -> list[Node]:
        nodes = []
        for old, new in lowering.buffers.items():
            if new is not old:
                variable = self._all[index := old.node.attrs["index"]]
                lowering.function.module = variable.name.rpartition(".")[0]
                value = new.dense(variable.order)
                nodes.append(lowering.function.emit("update", [value], value.shape, index=index))
        return nodes

    def changed_tables(self, lowering: Lowering) -> list[str]:
        """The buffers that changed and are no variables, apart from batch norms' counts."""
        changed = []
        for name, tensor in self._named.items():
            now = self._read.get((lowering, id(tensor)))
            if not isinstance(now, torch.Tensor) or now.equal(tensor.cpu()):
                continue
            if name.endswith(_COUNTER):
                self._counters[name] = int(now - tensor.cpu())
            else:
                changed.append(name)
        return changed

    def train_only(self, nodes: Iterable[Node]) -> None:
        """PyTorch's optimizers skip a parameter that the output does not need, decay included."""
        used = {node.attrs["index"] for node in nodes if node.op == "variable"}
        for index, variable in enumerate(self._all):
            if variable.role == "parameter" and index not in used:
                variable.role = "frozen"

    def add_table(self, tensor: torch.Tensor) -> int:
        key = tensor.shape, tensor.numpy().tobytes()
        if key not in self._tables:
            name = f"tenon_table_{len(self._tables)}"
            self._tables[key] = len(self._all)
            self._all.append(_Variable(name, tensor, "buffer", range(tensor.ndim)))
        return self._tables[key]

    def describe(self, module_number: Callable[[str], int]) -> list[dict[str, Any]]:
        return [
            {
                "name": one.name.rpartition(".")[2],
                "module": module_number(one.name.rpartition(".")[0]),
                "role": one.role,
                "shape": [one.tensor.shape[axis] for axis in one.order],
                "file_axes": [one.order.index(axis) for axis in range(one.tensor.ndim)],
            }
            for one in self._all
        ]

    def tensors(self) -> dict[str, torch.Tensor]:
        return {one.name: one.tensor for one in self._all}

    def put_back(self, trained: Mapping[str, torch.Tensor], batches: int) -> None:
        for one in self._all:
            if one.role != "frozen" and one.name in self._named:
                one.tensor.detach().copy_(trained[one.name])
        counters = {id(self._named[name]): (name, each) for name, each in self._counters.items()}
        for name, each in counters.values():
            self._named[name] += each * batches
