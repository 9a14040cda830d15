"""Training, clustering and neighbour search on NumPy, PyTorch and CuPy arrays, where they lie."""

import typing as _typing

from . import _abi
from ._errors import (
    DivergedError,
    Error,
    InputError,
    NotFittedError,
    OutOfMemoryError,
    StoppedError,
    UnavailableError,
)
from ._kmeans import KMeans
from ._minibatch import MiniBatchKMeans
from ._model import Model, load
from ._modules import convert
from ._nearest import NearestNeighbors
from ._points import Neighbors, cluster_accuracy, neighbors
from ._queries import devices, epsilon
from ._training import Progress, train

__all__ = [
    "DivergedError",
    "Error",
    "InputError",
    "KMeans",
    "MiniBatchKMeans",
    "Model",
    "NearestNeighbors",
    "Neighbors",
    "NotFittedError",
    "OutOfMemoryError",
    "Progress",
    "StoppedError",
    "UnavailableError",
    "cluster_accuracy",
    "convert",
    "devices",
    "epsilon",
    "load",
    "neighbors",
    "train",
]

__version__: str

# It is asked for late, so that an import loads no library. Type checkers still refuse other names.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> str:
        if name == "__version__":
            return _abi.library().tenon_version().decode()
        raise AttributeError(f"module 'tenon' has no attribute {name!r}")
