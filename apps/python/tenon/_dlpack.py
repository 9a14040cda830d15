"""DLPack's structs and capsules, in the forms of version 1 and of those before it."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

CUDA = 2
HOSTS = (1, 3, 11)  # plain memory, and what CUDA or ROCm has pinned
INT, UINT, FLOAT, BFLOAT, BOOL = 0, 1, 2, 4, 6

_NAME = b"dltensor_versioned"
_OLD_NAME = b"dltensor"

Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def is_dense(self) -> bool:
        expected = 1
        for axis in reversed(range(self.ndim if self.strides else 0)):
            if self.shape[axis] > 1 and self.strides[axis] != expected:
                return False
            expected *= self.shape[axis]
        return True


class Managed(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class OldManaged(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("manager_ctx", c_void_p), ("deleter", Deleter))


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_is_named = _python_function("PyCapsule_IsValid", ctypes.c_int, ctypes.py_object, c_char_p)
_pointer_in = _python_function("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
_new_capsule = _python_function("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_keep_for_ever = _python_function("Py_IncRef", None, ctypes.py_object)


class Borrowed:
    """An array's memory, for as long as this lives. Its library makes `stream` wait for it."""

    def __init__(self, array: Any, stream: int | None) -> None:
        try:
            self._capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            self._capsule = array.__dlpack__(stream=stream)
        # The capsule keeps its name, so its own destructor lets the array go.
        try:
            self._managed = Managed.from_address(_pointer_in(self._capsule, _NAME))
        except ValueError:
            old = OldManaged.from_address(_pointer_in(self._capsule, _OLD_NAME))
            self._managed = Managed(major=1, tensor=old.tensor)
        self.tensor: Tensor = self._managed.tensor
        self.address = c_void_p(ctypes.addressof(self._managed))


_wrapped: dict[int, tuple[OldManaged, Managed]] = {}


# It uses no global, since an array may be freed after this module at the interpreter's end.
def _delete_wrapped(
    address: int, wrapped: dict[int, tuple[OldManaged, Managed]] = _wrapped
) -> None:
    old, managed = wrapped.pop(address)
    managed.deleter(old.manager_ctx)


_old_deleter = Deleter(_delete_wrapped)
_keep_for_ever(_old_deleter)


class Given:
    """A place for a tensor that Tenon gives. It is freed with this, unless a library takes it."""

    def __init__(self) -> None:
        self._address = c_void_p()
        self.place = ctypes.pointer(self._address)
        self._capsule: Any = None
        self._old: OldManaged | None = None

    def __dlpack_device__(self) -> tuple[int, int]:
        tensor = self._managed().tensor
        return tensor.device_type, tensor.device_id

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: Any) -> Any:
        """The values are complete, so no stream has to wait."""
        if max_version and max_version[0] >= 1:
            self._capsule = _new_capsule(self._address, _NAME, None)
        else:
            self._old = OldManaged(self._managed().tensor, self._address, _old_deleter)
            _wrapped[ctypes.addressof(self._old)] = (self._old, self._managed())
            self._capsule = _new_capsule(ctypes.addressof(self._old), _OLD_NAME, None)
        return self._capsule

    def __del__(self) -> None:
        # Whoever takes a capsule renames it.
        if self._old is not None and _is_named(self._capsule, _OLD_NAME):
            _delete_wrapped(ctypes.addressof(self._old))
        elif self._address and (self._capsule is None or _is_named(self._capsule, _NAME)):
            self._managed().deleter(self._address)

    def _managed(self) -> Managed:
        return Managed.from_address(self._address.value or 0)
