"""BMP, WebP and TIFF, transparency and 16 bits, against Pillow."""

import struct
import time

import numpy as np
import pytest
from own_data import PRIVATE, Reading, refusal
from PIL import Image, ImageOps
from test_images import noise, write_tree


def as_viewed(path, background="white"):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
    return np.asarray(flat)[..., :3].transpose(2, 0, 1).ravel()


def bitmap(bits, compression, colours, rows, height=6, width=5):
    header = struct.pack(
        "<I4xIIiiHHI", 0, 54 + len(colours), 40, width, height, 1, bits, compression
    )
    count = len(colours) // 4 if bits <= 8 else 0
    return b"BM" + header + struct.pack("<12xI4x", count) + colours + rows


def write_every_format(folder):
    colour, clear = noise(6, 5), noise(6, 5, 4)
    for mode in ("1", "L", "P", "RGB"):
        colour.convert(mode).save(folder / f"{mode}.bmp")
    for mode in ("1", "L", "P", "RGB", "CMYK", "RGBA", "LA"):
        for compression in ("raw", "tiff_lzw"):
            clear.convert(mode).save(folder / f"{mode} {compression}.TIF", compression=compression)
    colour.save(folder / "really a bitmap.jpg", format="BMP")
    colour.save(folder / "lossy.webp")
    clear.save(folder / "clear.webp", lossless=True)
    clear.save(folder / "clear.png")
    clear.convert("LA").save(folder / "clear grey.png")
    colour.quantize(16).save(folder / "one clear colour.png", transparency=3)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        for kind in ("webp", "tiff"):
            image = noise(5, 6) if orientation > 4 else colour
            image.save(folder / f"turned{orientation}.{kind}", exif=exif)
    random = np.random.default_rng(0)
    runs = b"\2\1\0\3\2\0\1\0\0\0" * 6 + b"\0\1"
    by_hand = {
        "top down": bitmap(24, 0, b"", random.bytes(96), height=-6),
        "555": bitmap(16, 0, b"", random.bytes(72)),
        "565": bitmap(16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), random.bytes(72)),
        "unused byte": bitmap(32, 0, b"", random.bytes(120)),
        "16 colours": bitmap(4, 0, random.bytes(64), random.bytes(24)),
        "runs": bitmap(8, 1, random.bytes(12), runs),
        "short runs": bitmap(4, 2, random.bytes(64), b"\1\x70\0\4\x12\x3f\0\0" * 6 + b"\0\1"),
    }
    for name, content in by_hand.items():
        (folder / f"{name}.bmp").write_bytes(content)


@pytest.mark.parametrize(("background", "colour"), [(1, "white"), (0, "black")])
def test_every_format_gives_what_a_viewer_shows(tenon, tmp_path, background, colour):
    cats = write_tree(tmp_path / "pets") / "cat"
    write_every_format(cats)
    reading = Reading(tenon, "pets", **{"background": 0} if background == 0 else {})
    assert reading.facts["input_shape"] == [6, 5, 3]
    for path, row in zip(sorted(map(str, cats.iterdir())), reading.inputs(cats), strict=True):
        assert np.abs(np.rint(row * 255) - as_viewed(path, colour)).max() <= 1, path


def test_a_drawing_that_vanishes_is_named(tenon, tmp_path):
    ink = np.full((6, 5, 4), 255, np.uint8)
    ink[:3, :, 3] = 0
    Image.fromarray(ink).save(write_tree(tmp_path / "pets") / "cat/chalk.png")
    assert "chalk.png: the drawing has its background's" in Reading(tenon, "pets").outcome.err


def test_all_16_bits_are_kept(tenon, tmp_path):
    cats = write_tree(tmp_path / "scans", channels=1) / "cat"
    levels = np.arange(1000, 1030, dtype=np.uint16).reshape(6, 5)
    Image.fromarray(levels).save(cats / "a.png")
    Image.fromarray(levels).save(cats / "b.tiff", compression="tiff_adobe_deflate")
    Image.fromarray(levels.astype(">u2")).save(cats / "c.tiff")
    Image.fromarray((levels / 65535).astype(np.float32)).save(cats / "d.tiff")
    reading = Reading(tenon, "scans", standardize=False)
    assert reading.settled["bits"] == 16
    rows = reading.inputs(cats)
    assert np.array_equal(np.rint(rows[3:] * 65535), np.tile(levels.ravel(), (4, 1)))
    assert np.array_equal(np.rint(rows[0] * 255), np.ravel(Image.open(cats / "0.png")))
    assert "mean" in Reading(tenon, "scans").settled

    public = {"size": [6, 5], "channels": 1, "classes": ["cat", "dog"]}
    refusal(tenon, "scans", *PRIVATE, **public).says("over 8 bits", "bits = 16")
    assert (
        Reading(tenon, "scans", *PRIVATE, **public, bits=16, standardize=False).facts["input_dtype"]
        == reading.facts["input_dtype"]
    )


def test_what_cannot_be_read_is_named_for_what_it_is(tenon, tmp_path):
    path = write_tree(tmp_path / "pets") / "cat/odd.png"
    frames = {"save_all": True, "append_images": [noise(6, 5, seed=1)]}
    for kind, cause in {"GIF": "is GIF", "WEBP": "animation", "TIFF": "several pages"}.items():
        noise(6, 5).save(path, format=kind, **frames)
        refusal(tenon, "pets").says("cat/odd.png", cause)
    for kind in ("BMP", "WEBP", "TIFF"):
        noise(40, 40).save(path, format=kind)
        path.write_bytes(path.read_bytes()[:400])
        refusal(tenon, "pets").says("cat/odd.png", "cannot read the image")
    start = time.monotonic()
    path.write_bytes(bitmap(8, 1, bytes(8), b"\0\1", height=2**31 - 1))
    refusal(tenon, "pets").says("cat/odd.png", "over the limit")
    path.write_bytes(bitmap(8, 1, bytes(8), b"\0\1", height=9000, width=9000))
    refusal(tenon, "pets").says("cat/odd.png", "9000 x 9000", "over the limit")
    assert time.monotonic() - start < 5
