"""PyTorch's modules. PyTorch itself is imported only once there is one."""

import sys
from typing import Any, TypeAlias

from ._errors import InputTypeError
from ._model import FilePath

Module: TypeAlias = Any
"""A `torch.nn.Module`."""


def is_module(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch.nn"), "Module", ()))


def unwrapped(module: Module) -> Module:
    """Without the wrappers of torch.compile and DataParallel, which Tenon has no use for."""
    parallel = sys.modules["torch.nn"].parallel
    while True:
        if isinstance(module, parallel.DataParallel | parallel.DistributedDataParallel):
            module = module.module
        elif type(module).__name__ == "OptimizedModule":
            module = module._orig_mod
        else:
            return module


def convert(
    module: Module,
    example: Any,
    folder: FilePath,
    *,
    loss: Any = None,
    target: Any = None,
    overwrite: bool = False,
) -> None:
    """Writes the module and its weights to a folder, which a recipe names as `model.graph`.

    `example` is a batch of inputs, or a tuple or a dict of several. Only its shapes and types
    count. `loss` is as for `train`, and `target` is then a batch of targets.
    """
    if not is_module(module):
        raise InputTypeError(f"convert takes a torch.nn.Module, not a {type(module).__name__}")
    from ._torch import training

    training.convert(unwrapped(module), example, folder, loss, target, overwrite)
