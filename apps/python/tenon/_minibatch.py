"""k-means on random batches of rows."""

from typing import Any, Self

import numpy as np

from ._arrays import Array
from ._estimator import as_count
from ._kmeans import KMeans, Start

_MOST_BATCHES = 10**9


class MiniBatchKMeans(KMeans):
    """Each center is the running mean of the rows that it has drawn. It is used as `KMeans` is.

    `max_iter` and `n_iter_` count passes over the rows, and `n_steps_` counts batches. It stops
    early after `max_no_improvement` batches with no fall in the smoothed inertia.
    """

    n_steps_: int

    _clusterer = "minibatch_kmeans"
    _random_starts = 3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Start = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 100,
        batch_size: int = 1024,
        max_no_improvement: int | None = 10,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        compute_labels: bool = True,
        metric: str = "euclidean",
        device: str = "auto",
        precision: str = "auto",
        max_memory: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.max_no_improvement = max_no_improvement
        self.random_state = random_state
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.metric = metric
        self.device = device
        self.precision = precision
        self.max_memory = max_memory
        self.threads = threads

    def fit(self, X: Array, y: object = None, sample_weight: Array | None = None) -> Self:
        super().fit(X, sample_weight=sample_weight)
        rows = self.labels_.shape[0]
        self.n_steps_ = self.n_iter_
        self.n_iter_ = -(-self.n_steps_ * self._batch(rows) // rows)
        return self

    def _batch(self, rows: int) -> int:
        return min(as_count("batch_size", self.batch_size), max(rows, 1))

    def _options(self, X: Array) -> dict[str, Any]:
        patience = _MOST_BATCHES if self.max_no_improvement is None else self.max_no_improvement
        rows = X.shape[0]
        batches = as_count("max_iter", self.max_iter) * rows // self._batch(rows)
        return {
            "max_iterations": min(max(batches, 1), _MOST_BATCHES),
            "batch_size": self._batch(rows),
            "patience": as_count("max_no_improvement", patience),
        }
