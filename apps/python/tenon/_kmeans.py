"""k-means as a scikit-learn estimator, which does not need scikit-learn."""

import ctypes
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from . import _abi, _estimator
from ._arrays import Array, as_array, borrow, device_name, moved, take
from ._dlpack import Given
from ._errors import InputError
from ._points import as_rows
from ._runtime import Call, Device, context, owned, turn
from ._toml import to_toml

Start: TypeAlias = str | Callable[..., Array] | Array
"""A method's name, the first centers, or a function of X, n_clusters and random_state for them."""


class _Outcome(NamedTuple):
    labels: Array
    centers: Array
    inertia: float
    iterations: int


def _distances(X: Array, centers: Array, metric: str) -> Array:
    if X.shape[0] > 0 and not math.isfinite(abs(X).max()):
        raise InputError("X has a value that is NaN or infinite")
    # The sum has the wider of the two types. Products lose fewer digits near their origin.
    origin = 0 * X[:1] + (0 * centers[:1] if metric == "cosine" else centers.mean(0))
    X, centers = X - origin, centers - origin
    products, squares = X @ centers.T, (X * X).sum(1)[:, None]
    if metric == "cosine":
        return 1 - products / squares**0.5
    return (squares - 2 * products + (centers * centers).sum(1)).clip(min=0) ** 0.5


class KMeans:
    """Lloyd's algorithm. Results are arrays of the input's library, on the input's device.

    The parameters are scikit-learn's, apart from `metric`, `device`, `precision`, `max_memory` and
    `threads`. Under "cosine", rows and centers have unit length. `max_memory` is in bytes; rows
    that exceed it are taken in chunks. `algorithm` and `copy_x` change nothing: Elkan's method
    takes Lloyd's steps, and X is never written to.
    """

    cluster_centers_: Array
    labels_: Array
    inertia_: float
    n_iter_: int
    n_features_in_: int
    feature_names_in_: Array  # only after a fit on a frame

    # For a pickle from before these were parameters.
    verbose: int = 0
    copy_x: bool = True
    algorithm: str = "lloyd"
    threads: int | None = None

    _clusterer = "kmeans"
    _random_starts = 10
    _estimator_type = "clusterer"  # scikit-learn read this before it had tags

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Start = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = None,
        metric: str = "euclidean",
        device: str = "auto",
        precision: str = "auto",
        max_memory: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.metric = metric
        self.device = device
        self.precision = precision
        self.max_memory = max_memory
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.threads = threads

    def fit(self, X: Array, y: object = None) -> Self:
        names, X = _estimator.column_names(X), _estimator.as_table(X)
        options = self._options(X)
        if isinstance(self.init, str):
            options |= {"init": self.init, "restarts": self._restarts()}
            best = self._search(X, None, options)
        elif callable(self.init):
            random = self.random_state
            if not isinstance(random, np.random.RandomState):
                random = np.random.RandomState(self._seed())
            starts = (
                self.init(X, self.n_clusters, random_state=random) for _ in range(self._restarts())
            )
            searches = (self._search(X, as_array(start), options) for start in starts)
            best = min(searches, key=lambda outcome: outcome.inertia)
        else:
            best = self._search(X, as_array(self.init), options)
        self.labels_, self.cluster_centers_, self.inertia_, self.n_iter_ = best
        self.n_features_in_ = self.cluster_centers_.shape[1]
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def fit_predict(self, X: Array, y: object = None) -> Array:
        return self.fit(X).labels_

    def fit_transform(self, X: Array, y: object = None) -> Array:
        return self.fit(X).transform(X)

    def predict(self, X: Array) -> Array:
        """Each row's nearest center."""
        return self._label(X).labels

    def score(self, X: Array, y: object = None) -> float:
        """The inertia of these rows, negated."""
        return -self._label(X).inertia

    def transform(self, X: Array) -> Array:
        """The distances to the centers, [rows, n_clusters], computed by the arrays' own library."""
        centers = self._centers()
        table = _estimator.as_fitted_table(self, X, centers.shape[1])
        return _estimator.as_output(self, _distances(table, moved(centers, table), self.metric), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of `transform`'s columns: kmeans0, kmeans1 and so on."""
        clusters, columns = self._centers().shape
        if input_features is not None:
            _estimator.check_input_features(self, input_features, columns)
        return np.array([f"{type(self).__name__.lower()}{k}" for k in range(clusters)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Makes `transform` give a "pandas" or a "polars" frame, or by "default" an array."""
        if transform is not None:
            _abi.choose("transform", transform, dict.fromkeys(_estimator.CONTAINERS, 0))
            # scikit-learn's clone copies the attribute of this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if repr(getattr(self, name)) != repr(parameter.default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        kept_types = TransformerTags(["float64", "float32"])
        return Tags("clusterer", TargetTags(required=False), kept_types)

    def _options(self, X: Array) -> dict[str, object]:
        """The clusterer's, apart from those of the start."""
        _abi.choose("algorithm", self.algorithm, {"lloyd": 0, "elkan": 0})
        return {"max_iterations": self.max_iter, "tolerance": self.tol}

    def _restarts(self) -> int:
        if self.n_init == "auto":
            return 1 if self.init == "k-means++" else self._random_starts
        if not isinstance(self.n_init, int | np.integer) or self.n_init < 1:
            raise InputError(f"n_init must be 'auto' or at least 1, not {self.n_init!r}")
        return int(self.n_init)

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int((self.random_state or np.random).randint(2**31))
        return operator.index(self.random_state)

    def _centers(self) -> Array:
        if not hasattr(self, "cluster_centers_"):
            raise _estimator.not_fitted(
                f"this {type(self).__name__} is not fitted yet; call fit first"
            )
        return as_array(self.cluster_centers_)

    def _search(self, X: Array, start: Array, options: dict[str, object]) -> _Outcome:
        outcome = self._run(
            X,
            start,
            "init",
            clusterer=self._clusterer.encode(),
            clusters=operator.index(self.n_clusters),
            seed=self._seed(),
            options=(ctypes.c_char_p * len(options))(
                *(f"{key}={to_toml(value)}".encode() for key, value in options.items())
            ),
            option_count=len(options),
        )
        if self.verbose:
            print(f"{self._clusterer}: inertia {outcome.inertia:.7g} at step {outcome.iterations}")
        return outcome

    def _label(self, X: Array) -> _Outcome:
        centers = self._centers()
        X = _estimator.as_fitted_table(self, X, centers.shape[1])
        return self._run(X, centers, "cluster_centers_", clusters=centers.shape[0])

    def _run(self, X: Array, start: Array, start_name: str, **fields: Any) -> _Outcome:
        labels, centers = Given(), Given()
        with turn():
            device = Device.named(device_name(self.device, X, start), self.threads)
            points = borrow(X, "X", device)
            first = None if start is None else borrow(start, start_name, device)
            job = _abi.ClusterJob(
                points=as_rows(points, "X"),
                start=as_rows(first, start_name) if first else None,
                metric=_abi.choose("metric", self.metric, _abi.METRICS),
                session=_abi.session_options(self.precision, self.max_memory),
                **fields,
            )
            result = _abi.ClusterResult(labels_tensor=labels.place, centroids_tensor=centers.place)

            def cluster() -> None:
                with owned("clustering", context(), device.handle, job) as handle:
                    _abi.call("clustering_run", handle, result)

            Call(device).run(cluster)
        return _Outcome(take(labels, X), take(centers, X), result.inertia, result.iterations)
