"""Texts, images and files as a model's samples. The model's own reader preprocesses them."""

import ctypes
import math
import os
import struct
import sys
import zlib
from typing import Any, NamedTuple

import numpy as np

from . import _abi
from ._errors import InputError, InputTypeError

_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels


class Items(NamedTuple):
    """The call `tenon_samples_BY`, with its arguments after the model."""

    by: str
    arguments: tuple[Any, ...]


def items_of(given: Any, description: dict[str, Any]) -> Items | None:
    """None for an array of numbers, which the model takes as it is."""
    takes_texts = description["vocabulary"] > 0
    if isinstance(given, os.PathLike) or (isinstance(given, str) and not takes_texts):
        return Items("read", (_abi.encode(given),))
    if isinstance(given, str) or _is_pillows(given):
        given = [given]
    elif getattr(getattr(given, "dtype", None), "kind", "f") in "OUT" and given.ndim == 1:
        given = list(given)  # such as a column of a frame
    if not isinstance(given, (list, tuple)) or not given:
        return None
    if takes_texts and any(isinstance(item, str) for item in given):
        texts = [_text(item, row) for row, item in enumerate(given)]
        return _in_memory("from_texts", texts, list(map(len, texts)))
    if not any(_is_image(item, description["input_shape"]) for item in given):
        return None
    paths = [isinstance(item, (str, os.PathLike)) for item in given]
    files = [
        _abi.encode(item) or b"" if paths[row] else _png(_pixels(item, row))
        for row, item in enumerate(given)
    ]
    return _in_memory(
        "from_images", files, [0 if paths[i] else len(f) for i, f in enumerate(files)]
    )


def _in_memory(by: str, items: list[bytes], sizes: list[int]) -> Items:
    count = len(items)
    pointers, lengths = (ctypes.c_char_p * count)(*items), (ctypes.c_size_t * count)(*sizes)
    return Items(by, (pointers, lengths, ctypes.c_size_t(count)))


def _text(item: object, row: int) -> bytes:
    if not isinstance(item, str):
        raise InputTypeError(f"text {row} (counting from 0) is a {type(item).__name__}, not a str")
    return item.encode(errors="surrogatepass")  # which the reader then refuses


def _is_pillows(item: object) -> bool:
    return isinstance(item, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _is_image(item: object, sample: list[int]) -> bool:
    """An array that has a sample's own shape, with the channels first, is one already."""
    if not isinstance(item, np.ndarray):
        return isinstance(item, (str, os.PathLike)) or _is_pillows(item)
    sides = [side for side in item.shape if side != 1]
    is_sample = sides in ([side for side in sample if side != 1], [math.prod(sample)])
    has_levels = item.dtype in (np.uint8, np.uint16)
    return has_levels and item.ndim > 1 and len(sample) > 1 and not is_sample


def _pixels(item: Any, row: int) -> np.ndarray:
    """As [height, width, channels]."""
    if _is_pillows(item):
        from PIL import ImageOps

        image = ImageOps.exif_transpose(item)
        if image.mode.startswith("I"):  # which Pillow would clip to bytes
            item = np.asarray(image).clip(0, 65535).astype(np.uint16)
        elif image.has_transparency_data:
            item = np.asarray(image.convert("RGBA"))
        else:
            item = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    if not isinstance(item, np.ndarray) or item.dtype not in (np.uint8, np.uint16):
        kind = f"{item.dtype} array" if isinstance(item, np.ndarray) else type(item).__name__
        raise InputTypeError(
            f"image {row} (counting from 0) is a {kind}, not a path, a PIL image or a uint8 "
            "or uint16 array"
        )
    if item.ndim not in (2, 3) or item.size == 0 or (item.ndim == 3 and item.shape[2] > 4):
        raise InputError(
            f"image {row} (counting from 0) is {list(item.shape)}, "
            "not [height, width] or [height, width, channels]"
        )
    return np.atleast_3d(item)


def _png(pixels: np.ndarray) -> bytes:
    """Without compression. Each row starts with a zero, for no filter."""
    height, width, channels = pixels.shape
    levels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = np.zeros((height, 1 + width * channels * levels.itemsize), np.uint8)
    rows[:, 1:] = levels.reshape(height, -1).view(np.uint8)
    header = struct.pack(">IIBB3x", width, height, 8 * levels.itemsize, _PNG_COLOUR_TYPES[channels])
    parts = [b"\x89PNG\r\n\x1a\n"]
    for name, body in (b"IHDR", header), (b"IDAT", zlib.compress(rows.data, 0)), (b"IEND", b""):
        checksum = zlib.crc32(body, zlib.crc32(name))
        parts += struct.pack(">I", len(body)), name, body, struct.pack(">I", checksum)
    return b"".join(parts)
