"""Whose each row is, from an array of ids."""

import hashlib
import math
import unicodedata
from typing import Any

import numpy as np
import numpy.typing as npt

from ._errors import InputError

# The extra column in which the core takes them.
UNIT_IDS = "unit_ids"
UNIT_KEYS = ("data.unit", "privacy.unit")
# A table's marks of a missing cell, and Python's own.
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "\\n", "?", "none"}


def _spelling(given: object, row: int) -> bytes:
    """As in a table, where 7, 7.0 and "007" are one id, and so are "p7" and "P7"."""
    if isinstance(given, bytes):
        given = given.decode("utf-8", "surrogateescape")
    name = unicodedata.normalize("NFC", str(given).strip())
    if name.lower() in _MISSING:
        raise InputError(f"units: row {row} (counting from 0) has no id; every row needs one")
    try:
        number = float(name) if "_" not in name else math.inf
    except ValueError:
        number = math.inf
    if abs(number) < 2**53:
        name = str(int(number) if number.is_integer() else number)
    return name.encode("utf-8", "surrogateescape").lower()


def unit_name(units: Any, *, in_study: bool) -> str:
    """A Series has that of its column, which the core then refuses as an input."""
    name = getattr(units, "name", None)
    if isinstance(name, str) and name not in ("", "row"):
        return name
    if in_study:
        raise InputError(
            "a study adds up only runs with the same unit, and these units have no name; "
            'set privacy.unit to what they are, such as "patient"'
        )
    return "id"


def unit_ids(units: Any) -> npt.NDArray[np.int32]:
    """A hash of each id. Numbering them would let one person change the others' numbers."""
    ids = np.asarray(units.tolist() if hasattr(units, "tolist") else units, dtype=object)
    if ids.ndim != 1 or len(ids) == 0:
        raise InputError(f"units must have one id for each row, not the shape {list(ids.shape)}")
    known: dict[object, bytes] = {}
    for row, one in enumerate(ids):
        if one not in known:
            known[one] = hashlib.blake2b(_spelling(one, row), digest_size=16).digest()
    words = np.frombuffer(b"".join(known[one] for one in ids), np.int32)
    return (words & np.int32(2**31 - 1)).reshape(-1, 4)
