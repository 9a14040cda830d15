"""Training a module as a converted model, and giving it the trained weights."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from .._columns import WithColumns
from .._errors import InputError, reworded
from .._frames import take_frames
from .._model import FilePath, Model
from . import provenance
from .conversion import GRAPH_FILE, WEIGHTS_FILE, Conversion
from .examples import Example, as_tensor, each_input, is_data_set, read_data_set
from .losses import NO_LABEL
from .weights import read_weights


def _are_names(targets: Any) -> bool:
    is_foreign = hasattr(targets, "__dlpack__") and not isinstance(targets, np.ndarray)
    return not is_foreign and isinstance(next(np.asarray(targets).flat, None), str)


def _targets(given: Any) -> torch.Tensor | None:
    """Names of classes stand as numbers."""
    if _are_names(given):
        return torch.zeros(np.shape(given), dtype=torch.int64)
    return None if given is None else as_tensor(given, "the targets")


def convert(
    module: nn.Module, example: Any, folder: FilePath, loss: Any, target: Any, overwrite: bool
) -> None:
    folder = Path(folder)
    for name in (WEIGHTS_FILE, GRAPH_FILE):
        if (folder / name).exists() and not overwrite:
            raise InputError(f"{folder / name} exists already; give overwrite=True to replace it")
    if (folder / "run.json").exists():
        raise InputError(f"{folder} is a run's folder; choose another")
    conversion = Conversion(module, Example(module, example), _targets(target), loss)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".converting-", dir=folder) as scratch:
        conversion.write(Path(scratch), provenance.metadata_for(module))
        # Until the last step there is no graph, so the old one never meets the new weights.
        (folder / GRAPH_FILE).unlink(missing_ok=True)
        for name in (WEIGHTS_FILE, GRAPH_FILE):
            Path(scratch, name).replace(folder / name)


def _stored_inputs(inputs: Any, example: Example, conversion: Conversion) -> WithColumns:
    if isinstance(inputs, Mapping) and set(inputs) == set(example.keywords):
        inputs = tuple(inputs[name] for name in example.keywords)
    tensors = each_input(inputs)
    if len(tensors) != len(example.names) or isinstance(inputs, Mapping):
        raise InputError(f"the test inputs must be as the inputs are: {', '.join(example.names)}")
    for name, tensor, rows in zip(example.names, tensors, conversion.vocabularies, strict=True):
        if rows and tensor.numel() and (int(tensor.min()) < 0 or int(tensor.max()) >= rows):
            raise InputError(f"'{name}' has an index outside its embedding's rows, 0 to {rows - 1}")
    tensors = [one.int() if one.dtype == torch.bool else one for one in tensors]
    return WithColumns(tensors[0], dict(zip(example.names[1:], tensors[1:], strict=True)))


def _stored_targets(given: Any, conversion: Conversion) -> Any:
    targets = _targets(given)
    if targets is None or targets.is_floating_point() or _are_names(given):
        return given
    # A mask may have an image's axis for its one channel.
    targets = targets.squeeze(1).long() if targets.ndim == 4 else targets.long()
    if conversion.traces_loss and (targets == -1).any():
        raise InputError(f"for a loss function, a position without a label must be {NO_LABEL}")
    return targets.masked_fill(targets == NO_LABEL, -1)


def train_module(
    train: Callable[..., Model], module: nn.Module, loss: Any, options: dict[str, Any]
) -> Model:
    """`options` are the other arguments of `train`."""
    for inputs, targets in ("inputs", "targets"), ("test_inputs", "test_targets"):
        if is_data_set(options[inputs]):
            if options[targets] is not None:
                raise InputError(f"a Dataset has its own targets, so leave out `{targets}`")
            options[inputs], options[targets] = read_data_set(options[inputs])
    if options["inputs"] is None:
        raise InputError("a module needs inputs; to train it on files, use tenon.convert")
    if loss is not None and any(key.split(".")[0] == "loss" for key in options["settings"] or {}):
        raise InputError("give `loss` or a loss in `settings`, not both")
    named_columns, as_files = take_frames(options, {}, {}, may_scale=False)
    if as_files:
        raise InputError(
            "a module needs a DataFrame of finite numbers, with its targets given apart and the "
            "same columns for testing"
        )
    options["settings"] = named_columns | dict(options["settings"] or {})
    example = Example(module, options["inputs"])
    conversion = Conversion(module, example, _targets(options["targets"]), loss)
    for inputs, targets in ("inputs", "targets"), ("test_inputs", "test_targets"):
        if options[inputs] is not None:
            options[inputs] = _stored_inputs(options[inputs], example, conversion)
        options[targets] = _stored_targets(options[targets], conversion)

    with tempfile.TemporaryDirectory(prefix="tenon-") as scratch:
        conversion.write(Path(scratch), provenance.metadata_for(module))
        recipe: dict[str, Any] = {"model": {"graph": scratch}, "optimizer": {"type": "adam"}}
        if conversion.vocabularies[0] and example.tensors[0].ndim == 2:
            recipe["data"] = {"vocabulary": conversion.vocabularies[0]}
        is_kept = options["out"] is not None or options["resume"]
        folder = options["out"] if is_kept else Path(scratch, "run")
        with reworded(
            {str(Path(scratch, name)): "the module" for name in (WEIGHTS_FILE, GRAPH_FILE)}
        ):
            model = train(recipe, **(options | {"out": folder}))
        trained, metadata = read_weights(Path(model.description["weights_file"]))
    with provenance.noting_changes(module, metadata):
        conversion.variables.put_back(trained, model.report["steps_done"])
    if not is_kept:
        model._forget_files()
    return model
