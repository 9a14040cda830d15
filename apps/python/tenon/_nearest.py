"""Neighbour search as a scikit-learn estimator, which does not need scikit-learn."""

import importlib
import os
from typing import Any, Self

import numpy as np

from . import _abi, _estimator
from ._arrays import Array, device_name, to_numpy
from ._base import Base
from ._errors import InputError
from ._runtime import Device, turn

_METRICS = (*_abi.SEARCH_METRICS, "l2", "minkowski")


class NearestNeighbors(_estimator.Estimator):
    """Exact search. Results are arrays of the queries' library, on the queries' device.

    `fit` borrows X, which must not change afterwards. A distance is Euclidean, one less the cosine,
    or under "inner_product" the product negated. `max_memory` is in bytes; rows and queries that
    exceed it are taken in chunks. `algorithm`, `leaf_size` and `n_jobs` change nothing.
    """

    effective_metric_: str
    n_samples_fit_: int

    _base: Base | None = None

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "euclidean",
        p: float = 2,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
        device: str = "auto",
        max_memory: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.device = device
        self.max_memory = max_memory
        self.threads = threads

    def fit(self, X: Array, y: object = None) -> Self:
        _estimator.as_count("n_neighbors", self.n_neighbors)
        _abi.check_choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        _abi.check_choice("metric", self.metric, _METRICS)
        if self.metric == "minkowski" and self.p != 2:
            raise InputError(f"the metric minkowski needs p=2, not p={self.p!r}")
        metric = self.metric if self.metric in _abi.SEARCH_METRICS else "euclidean"
        names, X = _estimator.column_names(X), _estimator.as_table(X)
        with turn():
            self._base = self._prepare(X, metric)
            self._fit_X, self.effective_metric_ = X, metric
            self.n_samples_fit_, columns = self._base.shape
            self._keep_columns(columns, names)
        return self

    def kneighbors(
        self, X: Array | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Distances and indices, both [queries, n_neighbors], with the nearest first.

        Without X, the queries are the fitted rows, and none finds itself.
        """
        self._require_fitted("n_samples_fit_")
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        count = _estimator.as_count("n_neighbors", wanted)
        if X is not None:
            X = _estimator.as_fitted_table(self, X, self.n_features_in_)
        with turn():
            if self._base is None or self._base.process != os.getpid():
                self._base = self._prepare(self._fit_X, self.effective_metric_)
            distances, indices = self._base.search(X, count)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Array | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """SciPy's CSR matrix, [queries, fitted rows], of ones or by "distance" of distances."""
        _abi.check_choice("mode", mode, ("connectivity", "distance"))
        distances, indices = self.kneighbors(X, n_neighbors)
        queries, count = indices.shape
        values = to_numpy(distances).ravel() if mode == "distance" else np.ones(queries * count)
        parts = values, to_numpy(indices).ravel(), np.arange(queries + 1) * count
        sparse = importlib.import_module("scipy.sparse")
        return sparse.csr_matrix(parts, shape=(queries, self.n_samples_fit_))

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the rows, and prepares them at its first search."""
        return {name: value for name, value in vars(self).items() if name != "_base"}

    def _prepare(self, X: Array, metric: str) -> Base:
        device = Device.named(device_name(self.device, X), self.threads)
        session = _abi.session_options("auto", self.max_memory)
        return Base(X, device, _abi.SEARCH_METRICS[metric], session)
