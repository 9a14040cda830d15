"""scikit-learn's conventions for an estimator's input, output and errors. It stays optional."""

import functools
import importlib
import sys
from typing import Any

import numpy as np

from ._arrays import Array, as_array, moved
from ._errors import InputError, NotFittedError

CONTAINERS = ("default", "pandas", "polars")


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


def column_names(X: Array) -> list[str]:
    """A frame has names only if all are text."""
    names = list(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def as_table(X: Array) -> Array:
    """Programs and scikit-learn's checks know these mistakes by some of the messages' words."""
    X = as_array(X)
    if "complex" in str(getattr(X, "dtype", "")):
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
    values, names = moved(values, np.empty(0)), estimator.get_feature_names_out()
    if container == "polars":
        return library.DataFrame(values, schema=list(names), orient="row")
    index = given.index if isinstance(given, library.DataFrame) else None
    return library.DataFrame(values, index=index, columns=names, copy=False)
