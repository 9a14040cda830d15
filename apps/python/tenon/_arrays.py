"""What NumPy, PyTorch, CuPy and other libraries each need in order to lend and take arrays."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from . import _dlpack
from ._dlpack import Borrowed, Given
from ._errors import InputError, InputTypeError
from ._runtime import Device

Array: TypeAlias = Any
"""Whatever has `__dlpack__`, or what `numpy.asarray` takes."""

_PLAIN_TYPES = frozenset(map(np.dtype, ("float32", "float64", "uint8", "int32", "int64")))
_TYPES_ON_DEVICES = {
    (_dlpack.FLOAT, 32),
    (_dlpack.BFLOAT, 16),
    (_dlpack.INT, 32),
    (_dlpack.INT, 64),
    (_dlpack.UINT, 8),
}
_TYPES_OF_ROWS = _TYPES_ON_DEVICES | {(_dlpack.FLOAT, 16), (_dlpack.FLOAT, 64)}
_WIDER_TYPES = {
    _dlpack.FLOAT: "float32",
    _dlpack.INT: "int32",
    _dlpack.UINT: "int64",
    _dlpack.BOOL: "int32",
}


def library_of(array: Array) -> Any:
    if type(array) is np.ndarray:
        return np
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        if isinstance(array, getattr(sys.modules.get(name), kind, ())):
            return sys.modules[name]
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np


def as_array(given: Array) -> Array:
    if type(given) is np.ndarray and given.dtype in _PLAIN_TYPES and given.flags.c_contiguous:
        return given
    # SciPy's and CuPy's sparse arrays count their entries, and PyTorch's have a layout.
    is_tensor = library_of(given).__name__ == "torch"
    if hasattr(type(given), "nnz") or (is_tensor and "sparse" in str(given.layout)):
        raise InputError("sparse input is not supported; make it dense, by toarray() or to_dense()")
    if is_tensor:
        # DLPack cannot say that a tensor's memory holds its values negated.
        return given.detach().resolve_neg()
    if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
        return given
    array = np.asarray(given)
    if array.dtype == object:  # as from a frame with a boolean or a nullable column
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            kind = InputTypeError if isinstance(error, TypeError) else InputError
            raise kind(f"an array of objects must hold only numbers: {error}") from None
    # DLPack has neither foreign byte orders nor strides within an element.
    if not array.dtype.isnative or any(stride % max(array.itemsize, 1) for stride in array.strides):
        return array.astype(array.dtype.newbyteorder("="), order="C")
    return array


def is_on_host(array: Array) -> bool:
    return type(array) is np.ndarray or array.__dlpack_device__()[0] in _dlpack.HOSTS


def device_name(name: str, *arrays: Array) -> str:
    """With "auto", a job goes to the GPU that holds one of its arrays."""
    if (name := str(name)) not in ("auto", "cuda"):
        return name
    places = (array.__dlpack_device__() for array in arrays if array is not None)
    gpus = [index for kind, index in places if kind == _dlpack.CUDA]
    return f"cuda:{gpus[0]}" if gpus else name


def _on_its_device(array: Array) -> AbstractContextManager[Any]:
    """A library's current stream is that of its current device."""
    library = library_of(array)
    if library.__name__ == "torch" and array.is_cuda:
        return library.cuda.device(array.device)  # type: ignore[no-any-return]
    return array.device if library.__name__ == "cupy" else nullcontext()


def _converted(array: Array, type_name: str | None) -> Array:
    """A dense copy, which its own library makes on the device."""
    library = library_of(array)
    dtype = getattr(library, type_name) if type_name else array.dtype
    if library.__name__ == "torch":
        return array.to(dtype).contiguous()
    if library.__name__ == "cupy":
        return array.astype(dtype, order="C")
    return library.astype(array, dtype)


def borrow(array: Array, name: str, device: Device | None, *, any_real: bool = False) -> Borrowed:
    """Within a turn, and on the caller's thread, whose current stream the device's then follows.

    `any_real` is for the calls that take float16 and float64 on a device.
    """
    try:
        if is_on_host(array):
            return Borrowed(array, None)
        stream = device.stream if device else None
        with _on_its_device(array):
            borrowed = Borrowed(array, stream)
            tensor = borrowed.tensor
            fits = (tensor.code, tensor.bits) in (_TYPES_OF_ROWS if any_real else _TYPES_ON_DEVICES)
            if fits and tensor.is_dense():
                return borrowed
            return Borrowed(
                _converted(array, None if fits else _WIDER_TYPES.get(tensor.code)), stream
            )
    except BufferError as error:
        raise InputError(f"{name} must be a dense array of numbers: {error}") from None


def to_numpy(array: Array) -> Array:
    name = library_of(array).__name__
    if name == "torch":
        return array.cpu().numpy()
    return array.get() if name == "cupy" else np.asarray(array)


def take(given: Given, like: Array) -> Array:
    return library_of(like).from_dlpack(given)
