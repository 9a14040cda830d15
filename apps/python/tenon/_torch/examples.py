"""A module's inputs and targets, from arrays, tensors, tuples, dicts and data sets."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils import _pytree as pytree
from torch.utils import data

from .._arrays import Array, as_array
from .._errors import InputError

_ROWS = 5
_TARGET_KEYS = ("labels", "label", "targets", "target")


def as_tensor(array: Array, name: str) -> torch.Tensor:
    """It shares the array's memory where it can, and must not be written to."""
    array = as_array(array)
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} must be numbers, not {array.dtype}")
        with warnings.catch_warnings(action="ignore"):  # of arrays that are read-only
            array = torch.as_tensor(array.copy() if min(array.strides, default=0) < 0 else array)
    tensor: torch.Tensor = array if isinstance(array, torch.Tensor) else torch.from_dlpack(array)
    if tensor.ndim == 0:
        raise InputError(f"{name} must have an axis for the rows")
    return tensor


def each_input(inputs: Any) -> list[torch.Tensor]:
    if isinstance(inputs, Mapping):
        inputs = tuple(inputs.values())
    several = inputs if isinstance(inputs, tuple) else (inputs,)
    if not several:
        raise InputError("there are no inputs")
    return [as_tensor(one, "the inputs") for one in several]


class Example:
    """A few rows of zeros for each input, in the type and on the device that the module takes."""

    def __init__(self, module: nn.Module, inputs: Any) -> None:
        like = next(
            (one for one in module.parameters() if one.is_floating_point()), torch.zeros(())
        )

        def zeros(given: torch.Tensor) -> torch.Tensor:
            dtype = given.dtype if given.dtype in (torch.uint8, torch.bool) else torch.int64
            dtype = like.dtype if given.is_floating_point() else dtype
            return torch.zeros([_ROWS, *given.shape[1:]], dtype=dtype, device=like.device)

        self.tensors = [zeros(one) for one in each_input(inputs)]
        self.keywords = list(inputs) if isinstance(inputs, Mapping) else []
        parameters = inspect.signature(module.forward).parameters.values()
        names = self.keywords or [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
        # Every data set has the columns "inputs" and "targets".
        self.names = [
            names[at]
            if at < len(names) and (at == 0 or names[at] not in ("inputs", "targets"))
            else f"input_{at}"
            for at in range(len(self.tensors))
        ]


def is_data_set(given: Any) -> bool:
    if isinstance(given, data.DataLoader | data.IterableDataset):
        raise InputError(
            "Tenon draws the batches itself, so it needs a map-style Dataset, such as a loader's "
            '.dataset; the batch\'s size is settings={"train.batch_size": ...}'
        )
    return isinstance(given, data.Dataset)


def _as_pair(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping) and (key := next((k for k in _TARGET_KEYS if k in item), None)):
        return {name: one for name, one in item.items() if name != key}, item[key]
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise InputError(
            "a Dataset's item must be (input, target), with any further inputs before the target, "
            f"or a dict that has one of the keys {', '.join(_TARGET_KEYS)}"
        )
    inputs = item[0] if len(item) == 2 else tuple(item[:-1])
    return (dict(inputs) if isinstance(inputs, Mapping) else inputs), item[-1]


def read_data_set(rows: Any) -> tuple[Any, Any]:
    """All its inputs and targets. Each item is read once."""
    if type(rows) is data.TensorDataset:
        return _as_pair(rows.tensors)
    if len(rows) == 0:
        raise InputError("the Dataset is empty")

    def read(row: int) -> tuple[list[torch.Tensor], Any]:
        pair = _as_pair(rows[row])
        leaves, form = pytree.tree_flatten(pair, is_leaf=lambda part: isinstance(part, list))
        try:
            return [torch.as_tensor(leaf).detach() for leaf in leaves], form
        except (TypeError, ValueError, RuntimeError):
            kinds = ", ".join(type(leaf).__name__ for leaf in leaves)
            raise InputError(
                f"item {row} of the Dataset has {kinds}, which must all be tensors, arrays or "
                "numbers; an image needs a transform such as ToTensor"
            ) from None

    first, form = read(0)
    columns = [one.new_empty([len(rows), *one.shape]) for one in first]
    for row in range(len(rows)):
        parts, own_form = read(row)
        if own_form != form or any(
            (one.shape, one.dtype) != (like.shape, like.dtype)
            for one, like in zip(parts, first, strict=True)
        ):
            raise InputError(
                f"item {row} of the Dataset has another shape or type than item 0; pad or resize "
                "all items to one shape"
            )
        for column, part in zip(columns, parts, strict=True):
            column[row] = part
    if not all(column[0].equal(one) for column, one in zip(columns, first, strict=True)):
        warnings.warn(
            "the Dataset's transform is random, but each item is read only once; for new "
            'augmentations in each epoch, use settings={"data.augment": [...]}',
            stacklevel=4,
        )
    inputs, targets = pytree.tree_unflatten(columns, form)
    return inputs, targets
