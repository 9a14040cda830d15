"""Walking an exported program, to turn it into one function of a graph file."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from .capture import ROOT
from .dispatch import Dispatcher, is_view, mutates
from .nodes import BATCH, UnsupportedError
from .values import REAL, Value, kind_of, of_node

_CHECKS = ("_assert", "sym_constrain_range", "_functional_assert")


class AliasingError(Exception):
    """The program changes a tensor in place that has another name too."""


@functools.lru_cache(4096)
def _evaluated(expression: Any) -> int | None:
    """None unless it is a constant or a multiple of the batch's size."""
    symbols = expression.free_symbols
    if any(not str(symbol).startswith("s") for symbol in symbols):
        return None
    once, twice = (expression.xreplace(dict.fromkeys(symbols, BATCH * n)) for n in (1, 2))
    return int(once) if twice in (once, 2 * once) else None


def _lengths(tensor: torch.Tensor) -> list[int | None]:
    return [n if isinstance(n, int) else _evaluated(n.node.expr) for n in tensor.shape]


def _modules_of(node: fx.Node) -> list[str]:
    """The paths of the modules that it is in, from the outermost."""
    paths = (path for path, _ in node.meta.get("nn_module_stack", {}).values())
    return [path.removeprefix(ROOT).lstrip(".").split("@")[0] for path in paths]


def _aliases_input(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return _aliases_input(node.all_input_nodes[0])
    return hasattr(node.target, "_schema") and (is_view(node.target) or mutates(node.target))


def _has_other_name(change: fx.Node) -> bool:
    """Whether anything could see what `change` does in place, apart from its own target."""
    target: Any = change.args[0]
    base = target
    while _aliases_input(base):
        base = base.args[0]
    if base.op == "placeholder" and base is not target:
        return True
    # A block, such as that of `no_grad`, may give back a tensor that it got.
    if base.target is operator.getitem and isinstance(
        base.args[0].target, torch._ops.HigherOrderOperator
    ):
        return True
    waiting = [base]
    while waiting:
        alias = waiting.pop()
        if alias is not target and any(user > change for user in alias.users):
            return True
        waiting += (
            user
            for user in alias.users
            if user < change and _aliases_input(user) and user.args[0] is alias
        )
    return False


class Lowering:
    """An op that cannot be converted becomes a node "fault", so that the walk finds them all."""

    def __init__(self) -> None:
        self.dispatcher = Dispatcher()
        self.function = self.dispatcher.function
        self.buffers: dict[Value, Value] = {}  # from each as it was given to its latest value
        self.module_outputs: dict[str, Value] = {}
        self._owners: dict[Value, Value] = {}  # the other way, from every value that it has had

    def add_buffer(self, value: Value) -> None:
        self.buffers[value] = self._owners[value] = value

    def run(self, module: fx.GraphModule, arguments: Sequence[Any]) -> Any:
        values: dict[fx.Node, Any] = {}
        given = iter(arguments)

        def read(node: fx.Node) -> Any:
            value = values[node]
            is_buffer = node.op == "placeholder" and isinstance(value, Value)
            return (
                self.buffers[self._owners[value]] if is_buffer and value in self._owners else value
            )

        for node in module.graph.nodes:
            if node.op in ("placeholder", "get_attr"):
                is_given = node.op == "placeholder"
                values[node] = next(given) if is_given else operator.attrgetter(node.target)(module)
                continue
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), read)
            if node.op == "output":
                return args[0]
            paths = _modules_of(node)
            self.function.module = paths[-1] if paths else self.function.module
            try:
                values[node] = self._checked(node, self._call(node, args, dict(kwargs), values))
            except AliasingError:
                raise
            except Exception as error:
                values[node] = self._fault(node, (args, kwargs), error)
            if isinstance(values[node], Value):
                self.module_outputs |= dict.fromkeys(paths, values[node])
        raise AssertionError("a graph ends with its output")

    def _call(self, node: fx.Node, args: Any, kwargs: Any, values: dict[fx.Node, Any]) -> Any:
        op: Any = node.target
        name = op.__name__
        if name in ("wrap_with_set_grad_enabled", "wrap_with_autocast"):
            at = next(at for at, one in enumerate(args) if isinstance(one, fx.GraphModule))
            results = self.run(args[at], args[at + 1 :])
            if name == "wrap_with_autocast" or args[0]:
                return results
            return pytree.tree_map_only(Value, lambda x: x.map("stop_gradient"), results)
        if isinstance(op, torch._ops.HigherOrderOperator):
            raise UnsupportedError("it is control flow")
        if not hasattr(op, "_schema"):  # Python's arithmetic on lengths
            return op(*args, **kwargs)
        if name.startswith(_CHECKS):
            return None
        if name == "sym_size.int":
            return args[0].shape[args[1]]
        if name == "sym_numel.default":
            return torch.Size(args[0].shape).numel()
        if name == "recurrent.default":
            kwargs["reads_memory"] = any(user.args[1] == 2 and user.users for user in node.users)
        changes = mutates(op) and not self.dispatcher.is_known(op, args, kwargs)
        if kwargs.get("out") is not None or (changes and _has_other_name(node)):
            raise AliasingError
        result = self.dispatcher.apply(op, args, kwargs)
        if changes:
            target: Any = node.args[0]
            if target.op == "placeholder":
                if not isinstance(args[0], Value) or args[0] not in self._owners:
                    raise AliasingError
                self.dispatcher.changes.append((args[0], result))
            values[target] = result
        while self.dispatcher.changes:
            old, new = self.dispatcher.changes.pop()
            if old not in self._owners:
                raise UnsupportedError("it changes a tensor that is no buffer")
            self.change_buffer(self._owners[old], new)
        return result

    def change_buffer(self, buffer: Value, new: Value) -> None:
        self.buffers[buffer] = new = new.map("stop_gradient")
        self._owners[new] = buffer

    def _checked(self, node: fx.Node, result: Any) -> Any:
        """Compares the result with what PyTorch found."""
        wanted = node.meta.get("val")
        if isinstance(wanted, torch.SymFloat | torch.SymInt) and (
            isinstance(wanted, torch.SymFloat) or _evaluated(wanted.node.expr) != result
        ):
            raise UnsupportedError("it computes with the batch's size")
        if not isinstance(wanted, torch.Tensor) or not isinstance(result, Value):
            return result
        if result.shape != _lengths(wanted):
            raise UnsupportedError("the shape of its result is no multiple of the batch's")
        return result.to(kind_of(wanted.dtype))

    def _fault(self, node: fx.Node, arguments: Any, error: Exception) -> Any:
        wanted = node.meta.get("val")
        tensors = [one for one in pytree.tree_leaves(wanted) if isinstance(one, torch.Tensor)]
        name = str(getattr(node.target, "__name__", "")).removesuffix(".default")
        cause = f"the op {name} is not supported"
        cause += "" if str(error).endswith(f" {name.split('.')[0]}") else f": {error}"
        is_open = not tensors or any(None in _lengths(one) for one in tensors)
        if tensors and any("u" in str(length) for one in tensors for length in one.shape):
            cause = f"the op {name} gives a shape that depends on the data"
        inputs = [one.node for one in pytree.tree_leaves(arguments) if isinstance(one, Value)]
        # Where a length is unknown, what follows fails for that reason alone.
        for source in node.all_input_nodes:
            given = source.meta.get("val")
            if isinstance(given, torch.Tensor) and None in _lengths(given):
                cause = ""
        if any(one.op == "fault" and one.attrs.get("is_open") for one in inputs):
            cause = ""
        fault = self.function.emit(
            "fault", inputs, [], cause=cause, is_open=is_open, name=node.name
        )

        def stand_in(like: Any) -> Value:
            if not isinstance(like, torch.Tensor):
                return of_node(self.function, fault)
            dtype = REAL if like.dtype.is_complex else kind_of(like.dtype)
            shape = [length or 2 for length in _lengths(like)]
            return of_node(self.function, fault, dtype=dtype).expand(shape)

        return pytree.tree_map(stand_in, wanted)
