"""Strings among the training data: texts as inputs, and labels as targets."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _abi
from ._errors import InputError, InputTypeError


def _strings_of(given: Any, name: str, *, is_flat: bool) -> np.ndarray | None:
    """As an array of objects, or None unless `given` holds strings."""
    if isinstance(given, (list, tuple)):
        if is_flat and not any(isinstance(item, str) for item in given):
            return None
    elif not is_flat and not hasattr(given, "__dlpack__"):  # such as a frame of one column
        return _strings_of(np.asarray(given), name, is_flat=False)
    elif getattr(getattr(given, "dtype", None), "kind", "f") not in "OUT":
        return None
    items = np.asarray(given, object)
    are_strings = [isinstance(item, str) for item in items.flat]
    if not any(are_strings) or (is_flat and items.ndim != 1):
        return None
    if not all(are_strings):
        place = are_strings.index(False)
        row = np.unravel_index(place, items.shape)[0]
        raise InputTypeError(
            f"the {name.replace('_', ' ')} hold strings, but row {row} "
            f"(counting from 0) has a {type(items.flat[place]).__name__}; is a value missing?"
        )
    return items


def _as_texts(strings: Sequence[str], errors: str) -> Any:
    encoded = [item.encode(errors=errors) for item in strings]
    count = len(encoded)
    items, sizes = (
        (ctypes.c_char_p * count)(*encoded),
        (ctypes.c_size_t * count)(*map(len, encoded)),
    )
    return ctypes.pointer(_abi.Texts(items=items, bytes=sizes, count=count))


def take_strings(given: dict[str, Any]) -> dict[str, Any]:
    """The trainer's options for them. In `given`, texts are removed and labels become numbers."""
    options = {}
    for prefix in ("", "test_"):
        name = f"{prefix}inputs"
        if (texts := _strings_of(given[name], name, is_flat=True)) is not None:
            # The reader refuses a lone surrogate, and names its row.
            options[f"{prefix}texts"] = _as_texts(texts.tolist(), "surrogatepass")
            del given[name]
    named = {
        name: _strings_of(given[name], name, is_flat=False)
        for name in ("targets", "test_targets")
        if given[name] is not None
    }
    labelled = {name: labels for name, labels in named.items() if labels is not None}
    if not labelled:
        return options
    if len(labelled) < len(named):
        raise InputError("the targets and the test targets must both be strings, or both numbers")
    names = sorted({label for labels in labelled.values() for label in labels.flat})
    numbers = {label: number for number, label in enumerate(names)}
    for name, labels in labelled.items():
        classes = np.fromiter(map(numbers.__getitem__, labels.flat), np.int32, labels.size)
        given[name] = classes.reshape(labels.shape)
    return options | {"labels": _as_texts(names, "backslashreplace")}
