"""Nearest neighbours, and the scoring of clusters."""

import operator
from typing import NamedTuple

import numpy as np

from . import _abi
from ._arrays import Array, as_array, borrow, device_name, is_on_host, take
from ._dlpack import Given
from ._rows import Rows, search_operations
from ._runtime import Call, Device, context, owned, turn


class Neighbors(NamedTuple):
    """Both are [rows, k], with the nearest first."""

    distances: Array
    indices: Array


def neighbors(
    X: Array,
    k: int,
    *,
    metric: str = "cosine",
    device: str = "auto",
    precision: str = "auto",
    max_memory: int | None = None,
    threads: int | None = None,
) -> Neighbors:
    """Each row's `k` nearest other rows, exactly.

    A distance is Euclidean, one less the cosine, or under "inner_product" the product negated.
    """
    X = as_array(X)
    distances, indices = Given(), Given()
    with turn():
        opened = Device.named(device_name(device, X), threads)
        points = Rows(X, "X", opened)
        job = _abi.NeighborsJob(
            points=points.pointer,
            count=operator.index(k),
            metric=_abi.choose("metric", metric, _abi.SEARCH_METRICS),
            session=_abi.session_options(precision, max_memory),
        )
        result = _abi.NeighborsResult(
            indices_tensor=indices.place, distances_tensor=distances.place
        )

        def search() -> None:
            with owned("neighbors", context(), opened.handle, job) as handle:
                _abi.call("neighbors_run", handle, result)

        operations = search_operations(points.count, points.count, points.columns, job.count)
        Call(opened, operations=operations).run(search)
    return Neighbors(take(distances, X), take(indices, X))


def _as_numbers(labels: Array) -> Array:
    array = labels if hasattr(labels, "__dlpack__") else np.asarray(labels)
    if isinstance(array, np.ndarray) and array.dtype.kind in "OSU":
        return np.unique(array, return_inverse=True)[1].reshape(array.shape)
    return as_array(array)


def cluster_accuracy(labels_true: Array, labels_pred: Array, *, device: str = "auto") -> float:
    """The share of rows that agree under the best one-to-one matching of clusters to classes."""
    classes, labels = _as_numbers(labels_true), _as_numbers(labels_pred)
    scores = _abi.ClusterScores()
    with turn():
        needs_device = not (is_on_host(classes) and is_on_host(labels))
        opened = Device.named(device_name(device, classes, labels)) if needs_device else None
        both = borrow(labels, "labels_pred", opened), borrow(classes, "labels_true", opened)
        arguments = (opened.handle if opened else None, both[0].address, both[1].address, scores)
        Call().run(lambda: _abi.call("cluster_score", *arguments))
    return float(scores.accuracy)
