"""An array as the rows that clustering and search take."""

import ctypes

from . import _abi, _dlpack
from ._arrays import Array, borrow
from ._runtime import Device


class Rows:
    """Made within a turn. It borrows the array for as long as it lives.

    `is_wide` says that results for it are float64, as they are for all but the narrower reals.
    """

    def __init__(self, array: Array, name: str, device: Device) -> None:
        self._borrowed = borrow(array, name, device, any_real=True)
        self.pointer = ctypes.pointer(_abi.Rows(name=name.encode(), tensor=self._borrowed.address))
        tensor = self._borrowed.tensor
        self.is_wide: bool = tensor.bits > 32 or tensor.code not in (_dlpack.FLOAT, _dlpack.BFLOAT)
        # The core refuses any other shape.
        self.count: int = tensor.shape[0] if tensor.ndim == 2 else 0
        self.columns: int = tensor.shape[1] if tensor.ndim == 2 else 0


def search_operations(queries: int, rows: int, columns: int, found: int = 1) -> int:
    """About the most that a search takes, with the reading of rows and the keeping of the best."""
    return (queries + 32) * (rows + 32 * found) * (columns + 16)
