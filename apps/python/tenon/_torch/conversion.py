"""A module's two modes, its loss and its tensors, as the folder that `model.graph` names."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export.graph_signature import InputKind, OutputKind

from .._errors import InputError
from .._toml import to_toml
from .capture import ROOT, Fault, capture, functional, in_mode
from .dispatch import Dispatcher
from .examples import Example
from .losses import as_table, lower_loss, takes_classes_second
from .lowering import AliasingError, Lowering
from .nodes import BATCH, Node, ancestors, has_batch, to_json
from .rules.layers import CHANNELS_LAST
from .values import REAL, Value, kind_of, of_node, stored_as
from .variables import Variables
from .weights import write_weights

GRAPH_FILE, WEIGHTS_FILE = "tenon-graph.json", "model.safetensors"


def _usual_order(rank: int) -> Sequence[int]:
    return CHANNELS_LAST if rank == 4 else range(rank)


def _refuse(module: nn.Module, faults: Iterable[Fault]) -> None:
    places = defaultdict(list)
    for fault in dict.fromkeys(faults):
        places[fault.cause].append(fault.module or type(module).__name__)
    if places:
        lines = "".join(f"\n  {', '.join(paths)}: {cause}" for cause, paths in places.items())
        raise InputError(f"{type(module).__name__} cannot be converted:{lines}")


class Conversion:
    """`target` is a batch of targets, of which only the shape and the type count."""

    def __init__(
        self, module: nn.Module, example: Example, target: torch.Tensor | None, loss: Any
    ) -> None:
        self.variables = Variables(module)
        self.vocabularies = [0] * len(example.names)
        self.traces_loss = loss is not None and as_table(loss, target) is None
        self._module, self._example, self._target, self._loss = module, example, target, loss
        self._faults: list[Fault] = []
        self._modules = {"": 0}
        self._mixing: dict[int, None] = {}
        self._output: tuple[list[int], Sequence[int]] = [], []  # its shape, and how it is stored
        self._content: dict[str, Any] = {"format": "tenon-graph", "version": 1}
        for name in ("train", "evaluate"):
            with in_mode(module, name == "train"):
                self._add_mode(name)
        if self._output[0] and loss is not None:
            self._add_loss()
        _refuse(module, self._faults)

    def write(self, folder: Path, metadata: Mapping[str, str]) -> None:
        inputs = [
            {"name": name, "dtype": dtype, "shape": shape[1:], "vocabulary": vocabulary}
            for name, (dtype, shape, _), vocabulary in zip(
                self._example.names, self._inputs(), self.vocabularies, strict=True
            )
        ]
        variables = self.variables.describe(self._module_number)
        parts = self._module.named_modules(remove_duplicate=False)
        types = {path: type(part).__name__ for path, part in parts}
        modules = [{"name": path, "type": types.get(path, "Module")} for path in self._modules]
        content = {"inputs": inputs, "modules": modules, "variables": variables}
        content = self._content | content | {"mixing": list(self._mixing)}
        (folder / GRAPH_FILE).write_text(json.dumps(content, separators=(",", ":")))
        write_weights(folder / WEIGHTS_FILE, self.variables.tensors(), metadata)

    def _module_number(self, path: str) -> int:
        return self._modules.setdefault(path, len(self._modules))

    def _inputs(self) -> list[tuple[str, list[int], Sequence[int]]]:
        """Each one's type, its stored shape and the order of its axes."""
        described = []
        for number, tensor in enumerate(self._example.tensors):
            shape, is_first = [BATCH, *tensor.shape[1:]], number == 0
            order = _usual_order(len(shape)) if is_first else range(len(shape))
            is_pixels = is_first and tensor.dtype == torch.uint8
            dtype = "u8" if is_pixels else stored_as(kind_of(tensor.dtype))
            described.append((dtype, [shape[axis] for axis in order], order))
        return described

    def _add_mode(self, name: str) -> None:
        example = self._example
        program = capture(self._module, example.tensors, example.keywords, self._faults)
        if program is None:
            return
        try:
            lowering, outputs = self._lower(program, name == "train")
        except AliasingError:
            lowering, outputs = self._lower(functional(program), name == "train")
        output = self._first_output(outputs)
        lowering.function.module = ""
        results = {"output": self._stored(output)}
        named: dict[str, Node] = {}
        updates = []
        if name == "train":
            updates = self.variables.updates(lowering)
            self.variables.train_only(ancestors(results.values()))
        else:
            named = self._embeddings(lowering, results)
        self._content[name] = self._describe(results, named, updates)

    def _lower(self, program: Any, training: bool) -> tuple[Lowering, list[Any]]:
        lowering, arguments, by_name = Lowering(), [], {}
        inputs = enumerate(zip(self._inputs(), self._example.tensors, strict=True))
        for spec in program.graph_signature.input_specs:
            if spec.kind == InputKind.USER_INPUT:
                number, ((_, shape, order), tensor) = next(inputs)
                node = lowering.function.emit("input", [], shape, index=number)
                arguments.append(of_node(lowering.function, node, order, kind_of(tensor.dtype)))
            elif spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
                name = spec.target.removeprefix(f"{ROOT}.")
                arguments.append(self.variables.read(name, lowering))
                by_name[spec.target] = arguments[-1]
            else:
                arguments.append(program.constants[spec.target].detach().to("cpu", copy=True))
        results, outputs = lowering.run(program.graph_module, arguments), []
        for spec, result in zip(program.graph_signature.output_specs, results, strict=True):
            if spec.kind == OutputKind.USER_OUTPUT:
                outputs.append(lowering.dispatcher.as_value(result))
            elif spec.kind != OutputKind.USER_INPUT_MUTATION:
                self._change(lowering, spec.target, by_name.get(spec.target), result)
        if training:
            changed = self.variables.changed_tables(lowering)
            self._faults += (Fault(name, "a buffer of whole numbers changes") for name in changed)
        elif any(old is not new for old, new in lowering.buffers.items()):
            self._faults.append(Fault("", "it changes a buffer in evaluation mode"))
        return lowering, outputs

    def _change(self, lowering: Lowering, name: str, old: Any, new: Any) -> None:
        if isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor):
            old.copy_(new)
        elif isinstance(old, Value) and old in lowering.buffers:
            if new is not old:
                lowering.change_buffer(old, lowering.dispatcher.as_value(new))
        else:
            cause = "the forward pass changes it, and it is no buffer of reals"
            self._faults.append(Fault(name.removeprefix(f"{ROOT}."), cause))

    def _first_output(self, outputs: Sequence[Value]) -> Value:
        kind = type(self._module).__name__
        if not outputs:
            raise InputError(f"{kind} gives no tensor")
        output = outputs[0]
        if len(outputs) > 1 and self.traces_loss:
            raise InputError(
                f"{kind} gives {len(outputs)} tensors, and a loss function can get only one; "
                "wrap it in a module that joins them or picks one"
            )
        is_known = not any(node.op == "fault" for node in ancestors([output.node]))
        if is_known and (output.shape[:1] != [BATCH] or output.dtype != REAL):
            raise InputError(
                f"{kind} must give reals, with the batch as their first axis; it gives "
                f"{str(output.dtype).removeprefix('torch.')} {to_json(output.shape)}"
            )
        return output

    def _stored(self, output: Value) -> Node:
        """Tenon has the classes last."""
        shape, order, target = output.shape, _usual_order(output.rank), self._target
        if output.rank > 2 and target is not None and not target.is_floating_point():
            labels = list(target.shape[1:])
            if shape[2:] == labels and (shape[1:-1] != labels or takes_classes_second(self._loss)):
                if output.rank != 4:
                    order = [0, *range(2, output.rank), 1]
            elif shape[1:-1] == labels:
                order = range(output.rank)
        self._output = shape, order
        return output.unsqueeze(1).dense() if output.rank == 1 else output.dense(order)

    def _embeddings(self, lowering: Lowering, results: dict[str, Node]) -> dict[str, Node]:
        needed = set(ancestors(results.values()))

        def stored(value: Value | None) -> Node | None:
            if not value or value.node not in needed or value.shape[:1] != [BATCH]:
                return None
            return value.dense(_usual_order(value.rank)) if value.rank in (2, 3, 4) else None

        if head_input := stored(lowering.dispatcher.head_input):
            results["embedding"] = head_input
        nodes = ((path, stored(value)) for path, value in lowering.module_outputs.items())
        return {path: node for path, node in nodes if path and node}

    def _add_loss(self) -> None:
        if (table := as_table(self._loss, self._target)) is not None:
            self._content["loss"] = to_toml(table)
            return
        if not callable(self._loss):
            raise InputError(f"loss is a {type(self._loss).__name__}, not a function, name or dict")
        if self._target is None:
            raise InputError("a loss function needs `target`, an example of a batch's targets")
        if isinstance(self._loss, nn.Module) and any(
            p.requires_grad for p in self._loss.parameters()
        ):
            raise InputError("the loss has parameters to train; move them into the model")

        def output(dispatcher: Dispatcher, rows: int) -> Value:
            shape, order = [rows, *self._output[0][1:]], self._output[1]
            stored = [shape[axis] for axis in order] + [1] * (len(shape) == 1)
            node = dispatcher.function.emit("input", [], stored, index=0)
            return of_node(dispatcher.function, node, order if len(shape) > 1 else None).reshape(
                shape
            )

        lower = partial(lower_loss, self._loss, output, self._target)
        try:
            self._content["batch_loss"] = self._describe({"output": lower(by_sample=False)})
        except Exception as error:
            self._faults.append(Fault("the loss", str(error)))
            return
        try:
            self._content["sample_loss"] = self._describe({"output": lower(by_sample=True)})
        except Exception:  # It needs several samples, so it serves only for plain training.
            return

    def _describe(
        self,
        results: Mapping[str, Node],
        module_outputs: Mapping[str, Node] | None = None,
        updates: Sequence[Node] = (),
    ) -> dict[str, Any]:
        module_outputs = module_outputs or {}
        nodes = ancestors([*results.values(), *module_outputs.values(), *updates])
        numbers = {node: number for number, node in enumerate(nodes)}
        entries = []
        for node in nodes:
            op, attrs = node.op, node.attrs
            if op == "table":
                op, attrs = "variable", {"index": self.variables.add_table(attrs["tensor"])}
            elif op == "fault" and attrs["cause"]:
                self._faults.append(Fault(node.module, attrs["cause"]))
            elif op == "normalize" and any(has_batch(node.shape[axis]) for axis in attrs["axes"]):
                self._mixing[self._module_number(node.module)] = None
            elif op == "gather":
                self._note_vocabulary(node)
            entries.append(
                {
                    "op": op,
                    "module": self._module_number(node.module),
                    "inputs": [numbers[one] for one in node.inputs],
                    "attrs": {name: to_json(value) for name, value in attrs.items()},
                }
            )
        described: dict[str, Any] = {name: numbers[node] for name, node in results.items()}
        described["module_outputs"] = {path: numbers[node] for path, node in module_outputs.items()}
        return described | {"nodes": entries}

    def _note_vocabulary(self, gather: Node) -> None:
        source, indices = gather.inputs
        while indices.op in ("reshape", "transpose"):
            indices = indices.inputs[0]
        if indices.op == "input" and source.op == "variable":
            number, rows = indices.attrs["index"], source.shape[gather.attrs["axis"]]
            self.vocabularies[number] = min(self.vocabularies[number] or rows, rows)
