"""DataFrames of pandas and Polars, and Arrow's tables. Their columns go by name."""

import csv
import io
import os
import tomllib
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError
from ._units import UNIT_KEYS

_KEYS_OF_KINDS = ("data.booleans", "data.categories", "data.dates", "data.missing")


def column_names(given: Any) -> list[str] | None:
    """None unless it is a frame."""
    library = type(given).__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(given, "column_names"):
        return list(given.column_names)
    if hasattr(given, "iloc") or library == "polars":
        return [str(name) for name in given.columns] if hasattr(given, "columns") else None
    return None


def _has_own_names(names: list[str]) -> bool:
    """pandas heads the columns of an array with 0, 1, 2 and so on."""
    return names != [str(number) for number in range(len(names))]


def _column(frame: Any, position: int) -> Any:
    if hasattr(frame, "iloc"):
        return frame.iloc[:, position]
    return frame.column(position) if hasattr(frame, "column_names") else frame[:, position]


def _numbers(frame: Any, positions: list[int]) -> np.ndarray | None:
    """None unless those columns hold nothing but finite numbers."""
    columns = [np.asarray(_column(frame, position)) for position in positions]
    if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in columns):
        return None
    rows = np.stack(columns, axis=1, dtype=np.float64)
    return rows if np.isfinite(rows).all() else None


def _survive_float32(*tables: Any) -> bool:
    """Whether rounding moves no number by a 4,000th of its column's deviation."""
    for table in tables:
        if str(getattr(table, "dtype", "")).startswith("torch"):
            continue
        rows = np.asarray(table)
        if rows.dtype.kind not in "iuf" or rows.size == 0:
            continue
        error = np.abs(rows - rows.astype(np.float32)).max(0)
        if np.any((error * 4000 > rows.std(0)) & (np.ptp(rows, axis=0) > 0)):
            return False
    return True


def _cells(column: Any) -> list[Any]:
    """With None for a missing value."""
    if hasattr(column, "isna"):
        return list(column.astype(object).mask(column.isna(), None))
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list())


def _as_csv(names: list[str], columns: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([names, *zip(*columns, strict=True)])
    return text.getvalue().encode(errors="surrogatepass")  # which the reader then refuses


def _position(name: str, names: list[str]) -> int | None:
    """As in a file, letter case matters only where two names differ by it."""
    for spell in (str, lambda word: word.strip().lower()):
        found = [i for i, own in enumerate(names) if spell(own) == spell(name)]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def rows_for(given: Any, table: Mapping[str, Any]) -> Any:
    """New rows for the model of a table: CSV, or an array where that serves as well."""
    wanted: list[str] = table["columns"]
    names = column_names(given)
    if names is not None and table["has_names"] and not _has_own_names(names) and names != wanted:
        given, names = np.asarray(given), None
    if names is None:
        if not table["is_encoded"] or isinstance(given, (str, os.PathLike)):
            return given
        cells = np.asarray(given.cpu() if hasattr(given, "cpu") else given, object)
        if cells.ndim != 2 or cells.shape[1] != len(wanted):
            raise InputError(
                f"X is {list(cells.shape)}, but the model takes a DataFrame, or rows of its "
                f"{len(wanted)} columns in order"
            )
        return _as_csv(wanted, cells.T.tolist())
    exact = {name: i for i, name in enumerate(names)} if len(set(names)) == len(names) else {}
    found = [exact[name] if name in exact else _position(name, names) for name in wanted]
    positions = [position for position in found if position is not None]
    if table["has_names"] and len(positions) == len(wanted) and not table["has_extras"]:
        if not table["is_encoded"] and (rows := _numbers(given, positions)) is not None:
            return rows
    else:
        positions = list(range(len(names)))
    return _as_csv([names[i] for i in positions], [_cells(_column(given, i)) for i in positions])


def _target_keys(targets: np.ndarray, labels: list[str], stated: Set[str]) -> dict[str, object]:
    """Such that the targets mean what they do beside an array."""
    keys: dict[str, object] = {"data.label": labels}
    if targets.dtype.kind == "f":
        keys["data.task"] = "regression"
    # A private run takes numbers as classes by itself, and must not show the largest.
    is_open = stated.isdisjoint({"privacy", "data.classes"})
    if is_open and targets.dtype.kind in "iu" and len(labels) == 1 and targets.min() >= 0:
        keys["data.classes"] = [str(number) for number in range(max(targets.max(), 1) + 1)]
    return keys


def stated_keys(recipe: Any, settings: Mapping[str, object]) -> set[str]:
    """Its tables, such as "privacy", and their keys, such as "data.missing"."""
    if not isinstance(recipe, Mapping):
        try:
            recipe = tomllib.loads(Path(recipe).read_text("utf-8-sig"))
        except (OSError, ValueError):  # a shipped recipe, or one that the core will refuse
            recipe = {"privacy": {}}
    keys = set()
    for name, value in (*recipe.items(), *settings.items()):
        paths = (
            [name, *(f"{name}.{key}" for key in value)] if isinstance(value, Mapping) else [name]
        )
        keys |= {".".join(path.split(".")[:depth]) for path in paths for depth in (1, 2)}
    return keys


def take_frames(
    given: dict[str, Any],
    recipe: Any,
    settings: Mapping[str, object],
    may_scale: bool = True,
    has_ids: bool = False,
) -> tuple[dict[str, object], dict[str, bytes]]:
    """The recipe's keys for frames among the training data, and the files for other keys to name.

    Numbers that float32 holds, with their targets beside them, stay in `given` as named arrays.
    Any other frame leaves it, and becomes a file for the source "table". So does every frame
    whose recipe gives columns a kind, or else one missing value would change how all are read.
    A unit is a column too, unless its ids are given apart.
    """
    names = column_names(given["inputs"])
    if names is None or not _has_own_names(names):
        return {}, {}
    test, stated = given["test_inputs"], stated_keys(recipe, settings)
    if (
        given["targets"] is not None
        and stated.isdisjoint(_KEYS_OF_KINDS)
        and (has_ids or stated.isdisjoint(UNIT_KEYS))
        and (rows := _numbers(given["inputs"], list(range(len(names))))) is not None
        and (not may_scale or "privacy" in stated or _survive_float32(rows, given["targets"]))
    ):
        table = {"columns": names, "has_names": True, "is_encoded": False, "has_extras": False}
        if test is None or not isinstance(test := rows_for(test, table), bytes):
            given["test_inputs"] = test
            return {"data.columns": names}, {}
    if has_ids:
        raise InputError(
            "this DataFrame is read as a table, so make the ids one of its columns, and name that "
            "with 'unit' under [privacy] or [data]"
        )
    keys: dict[str, object] = {"data.source": "table", "data.header": True}
    files = {}
    for prefix, key in ("", "data.path"), ("test_", "data.test"):
        frame, targets = given.pop(f"{prefix}inputs"), given.pop(f"{prefix}targets")
        given |= dict.fromkeys((f"{prefix}inputs", f"{prefix}targets"))
        if frame is None:
            continue
        header = column_names(frame)
        if header is None:
            raise InputError("the inputs are a DataFrame, so the test inputs must be one too")
        columns = [_cells(_column(frame, position)) for position in range(len(header))]
        if targets is not None:
            values = np.asarray(targets).reshape(len(targets), -1)
            if len(values) != len(columns[0]):
                raise InputError(f"there are {len(values)} targets for {len(columns[0])} rows")
            labels = column_names(targets) or [f"target {i}" for i in range(values.shape[1])]
            keys |= _target_keys(values, labels, stated)
            header, columns = header + labels, columns + values.T.tolist()
        files[key] = _as_csv(header, columns)
    return keys, files
