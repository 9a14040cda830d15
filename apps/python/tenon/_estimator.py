"""scikit-learn's conventions for an estimator's parameters, input, output and errors."""

import functools
import importlib
import inspect
import sys
from typing import Any, Self

import numpy as np

from ._arrays import Array, as_array, to_numpy
from ._errors import InputError, InputTypeError, NotFittedError

CONTAINERS = ("default", "pandas", "polars")


class Estimator:
    """Its parameters are those of `__init__`, which only stores them."""

    n_features_in_: int
    feature_names_in_: Array  # only after a fit on a frame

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
        from sklearn.utils import Tags, TargetTags

        return Tags(None, TargetTags(required=False))

    def _keep_columns(self, count: int, names: list[str]) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _require_fitted(self, attribute: str) -> None:
        if not hasattr(self, attribute):
            raise not_fitted(f"this {type(self).__name__} is not fitted yet; call fit first")


def not_fitted(message: str) -> NotFittedError:
    """It is also scikit-learn's error of that name, if that library is installed."""
    return _not_fitted_class()(message)


@functools.cache
def _not_fitted_class() -> type[NotFittedError]:
    try:
        theirs = importlib.import_module("sklearn.exceptions").NotFittedError
    except ImportError:
        return NotFittedError
    # No module has this class, so a pickle names the function that makes it.
    members = {"__module__": "tenon", "__reduce__": lambda error: (not_fitted, error.args)}
    return type("NotFittedError", (NotFittedError, theirs), members)


def as_count(name: str, value: object) -> int:
    if not isinstance(value, int | np.integer):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}")
    if value < 1:
        raise InputError(f"{name} must be at least 1, not {value}")
    return int(value)


def column_names(X: Array) -> list[str]:
    """A frame has names only if all are text."""
    names = list(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def as_table(X: Array) -> Array:
    """Programs and scikit-learn's checks know these mistakes by some of the messages' words."""
    X = as_array(X)
    # NumPy is slow to name a type.
    if (
        X.dtype.kind == "c"
        if isinstance(X, np.ndarray)
        else "complex" in str(getattr(X, "dtype", ""))
    ):
        raise InputError(f"Complex data not supported: X is {X.dtype}")
    if not hasattr(X, "shape"):
        return X
    shape = tuple(X.shape)
    if len(shape) != 2:
        raise InputError(
            f"X must be [rows, columns], not {list(shape)}. Reshape your data: "
            "X.reshape(-1, 1) makes one column, and X.reshape(1, -1) one row"
        )
    if shape[1] == 0:
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return X


def as_fitted_table(estimator: Any, X: Array, columns: int) -> Array:
    """New rows, which must have the columns of the fit."""
    pairs = zip(column_names(X), getattr(estimator, "feature_names_in_", ()), strict=False)
    for place, (given, fitted) in enumerate(pairs):
        if given != fitted:
            raise InputError(
                f"X's column {place} is {given!r}, but was {fitted!r} in fit; "
                "give the columns in the order of feature_names_in_"
            )
    X = as_table(X)
    if hasattr(X, "shape") and X.shape[1] != columns:
        raise InputError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{columns} features as input"
        )
    return X


def as_weights(sample_weight: Array, X: Array) -> Array:
    """One column, from a number or from a weight for each row. The core checks the values."""
    weights = as_array(sample_weight)
    shape, rows = tuple(weights.shape), X.shape[0]
    if not shape:
        return np.broadcast_to(to_numpy(weights), (rows, 1))
    if shape != (rows,):
        raise InputError(f"sample_weight.shape == {shape}, expected {(rows,)}: one for each row")
    return weights.reshape((rows, 1))


def check_input_features(estimator: Any, names: Any, columns: int) -> None:
    if not np.array_equal(names, getattr(estimator, "feature_names_in_", names)):
        raise InputError("input_features is not equal to feature_names_in_")
    if len(names) != columns:
        raise InputError(f"input_features should have length equal to {columns}, not {len(names)}")


def as_output(estimator: Any, values: Array, given: Array) -> Array:
    """In the container that `set_output`, or else `sklearn.set_config`, has asked for."""
    container = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    if container is None and (sklearn := sys.modules.get("sklearn")):
        container = sklearn.get_config().get("transform_output")
    if container in (None, "default"):
        return values
    library = importlib.import_module(container)
    values, names = to_numpy(values), estimator.get_feature_names_out()
    if container == "polars":
        return library.DataFrame(values, schema=list(names), orient="row")
    index = given.index if isinstance(given, library.DataFrame) else None
    return library.DataFrame(values, index=index, columns=names, copy=False)
