"""Several inputs, of which all but the first are columns that the model reads by name."""

import ctypes
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _abi
from ._arrays import Array, as_array, borrow, library_of
from ._errors import InputError
from ._runtime import Device


class WithColumns(NamedTuple):
    first: Array
    others: dict[str, Array]


def _as_numbers(given: Array) -> Array:
    array = as_array(given)
    return array * 1 if array.dtype == library_of(array).bool else array


def for_model(given: Any, names: list[str]) -> WithColumns:
    """`names` are those of a converted model's inputs."""
    if isinstance(given, Mapping) and set(given) == set(names):
        given = tuple(given[name] for name in names)
    if not isinstance(given, tuple) or len(given) != len(names):
        raise InputError(f"the model takes a tuple or a dict of {', '.join(names)}")
    first, *others = map(_as_numbers, given)
    return WithColumns(first, dict(zip(names[1:], others, strict=True)))


def take_columns(given: dict[str, Any]) -> dict[str, list[Array]]:
    """Leaves the first inputs in `given`, and gives each other's rows for training and testing."""
    columns: dict[str, list[Array]] = {}
    for split in ("inputs", "test_inputs"):
        if isinstance(given[split], WithColumns):
            given[split], others = given[split]
            for name, rows in others.items():
                columns.setdefault(name, []).append(as_array(rows))
    return columns


def lend_columns(columns: dict[str, list[Array]], device: Device) -> tuple[dict[str, Any], object]:
    """The trainer's options, and what must live as long as they do."""
    lent = {name: [borrow(one, name, device) for one in rows] for name, rows in columns.items()}
    entries = [
        ctypes.pointer(
            _abi.ExtraColumn(
                name=_abi.encode(name),
                **{key: one.address for key, one in zip(("rows", "test_rows"), rows, strict=False)},
            )
        )
        for name, rows in lent.items()
    ]
    pointers = (ctypes.POINTER(_abi.ExtraColumn) * len(entries))(*entries)
    return {"extra_columns": pointers, "extra_column_count": len(entries)}, lent
