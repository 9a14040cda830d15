"""Which tensors this process has trained without privacy, as a weights file would say of itself.

They are known by their values, so that a copy of a module, or a part of one, is known too.
"""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping

import torch
from torch import nn

_SAMPLED_VALUES = 1024
_VERSION_KEY = "tenon_format_version"

_unprotected: dict[bytes, dict[str, str]] = {}
"""For each such tensor, the metadata that makes a private run refuse it."""


def _digests(module: nn.Module) -> Iterator[bytes]:
    for tensor in (*module.parameters(), *module.buffers()):
        values = tensor.detach().reshape(-1)
        values = values[:: len(values) // _SAMPLED_VALUES + 1]
        # Any other module may have the same count of batches, or the same tensor of zeros.
        if values.is_floating_point() and not values.equal(values.round()):
            yield hashlib.sha256(values.to("cpu", torch.float32).numpy().tobytes()).digest()


def metadata_for(module: nn.Module) -> dict[str, str]:
    """It never claims a guarantee, since the module may have been trained elsewhere since."""
    return next((_unprotected[one] for one in _digests(module) if one in _unprotected), {})


@contextlib.contextmanager
def noting_changes(module: nn.Module, metadata: Mapping[str, str]) -> Iterator[None]:
    """For a block that gives the module the weights of a file with this metadata."""
    before = set(_digests(module))
    yield
    if metadata.get("private") != "true":
        mark = {_VERSION_KEY: metadata[_VERSION_KEY]}
        _unprotected.update(dict.fromkeys(set(_digests(module)) - before, mark))
