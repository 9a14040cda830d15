"""Folders of images, against Pillow."""

import struct
import time
import zlib

import numpy as np
import pytest
from own_data import PRIVATE, Reading, refusal
from PIL import Image, ImageOps


def noise(height, width, channels=3, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)
    return Image.fromarray(pixels.squeeze(2) if channels == 1 else pixels)


def write_tree(folder, classes=("cat", "Dog"), each=3, channels=3):
    for number, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for i in range(each):
            noise(6, 5, channels, seed=number * each + i).save(folder / name / f"{i}.png")
    return folder


@pytest.fixture
def pets(tmp_path):
    return write_tree(tmp_path / "pets")


def write_every_kind(folder):
    colour, grey = noise(41, 67), noise(90, 33, 1)
    grey.save(folder / "grey.png")
    grey.save(folder / "grey.jpg")
    grey.convert("1").save(folder / "bits.png")
    grey.convert("LA").save(folder / "grey alpha.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(folder / "deep.png")
    colour.quantize(16).save(folder / "palette.png", transparency=3)
    noise(20, 20, 4).save(folder / "alpha.PNG")
    Image.frombytes("CMYK", (30, 20), noise(20, 30, 4).tobytes()).save(folder / "inks.jpeg")
    colour.save(folder / "progressive.JPG", progressive=True)
    colour.save(folder / "misnamed.jpg", format="PNG")
    noise(3, 2).save(folder / "tiny.png")
    noise(12, 16).save(folder / "exact.png")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        colour.save(folder / f"turned{orientation}.jpg", exif=exif)
        colour.save(folder / f"turned{orientation}.png", exif=exif)


@pytest.mark.parametrize(("fit", "mode"), [("stretch", "RGB"), ("crop", "RGB"), ("stretch", "L")])
def test_one_folder_may_mix_every_kind_of_image(tenon, pets, fit, mode):
    write_every_kind(pets / "cat")
    reading = Reading(tenon, "pets", size=[12, 16], fit=fit, channels=len(mode), bits=8)
    paths = sorted(map(str, (pets / "cat").iterdir()))
    for path, row in zip(paths, reading.inputs(pets / "cat"), strict=True):
        image = ImageOps.exif_transpose(Image.open(path))
        if image.mode == "I;16":  # Pillow would clip it
            image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        resize = ImageOps.fit if fit == "crop" else Image.Image.resize
        wanted = np.atleast_3d(resize(image.convert(mode), (16, 12), Image.Resampling.BILINEAR))
        errors = np.rint(row * 255) - wanted.transpose(2, 0, 1).ravel()
        # Its 16 bits are rounded here, and cut short above.
        assert np.abs(errors).max() <= (Image.open(path).mode == "I;16"), path


@pytest.mark.parametrize("filter", [None, "bicubic"])
@pytest.mark.parametrize("shorter", [None, 16, 21])
def test_resizing_gives_exactly_pillows_pixels(tenon, pets, filter, shorter):
    sizes = [
        (12, 16),
        (16, 16),
        (21, 21),
        (24, 32),
        (6, 8),
        *np.random.default_rng(1).integers(1, 90, (40, 2)),
    ]
    for i, (height, width) in enumerate(sizes):
        noise(height, width, 1 if i % 4 == 3 else 3, seed=i).save(pets / f"cat/more{i}.png")
    fit = {"fit": "shortest", "resize": shorter} if shorter else {}
    named = {"filter": filter} if filter else {}
    reading = Reading(tenon, "pets", size=[12, 16], channels=3, **named, **fit)
    paths = sorted(map(str, (pets / "cat").iterdir()))
    for path, row in zip(paths, reading.inputs(pets / "cat"), strict=True):
        image = Image.open(path).convert("RGB")
        size = [int(shorter * side / min(image.size)) for side in image.size] if fit else (16, 12)
        scaled = np.asarray(image.resize(size, Image.Resampling[(filter or "bilinear").upper()]))
        top, left = (size[1] - 12) // 2, (size[0] - 16) // 2
        wanted = scaled[top : top + 12, left : left + 16]
        assert np.array_equal(np.rint(row * 255), wanted.transpose(2, 0, 1).ravel()), path


def test_the_shorter_edge_must_cover_the_size(tenon, pets):
    refusal(tenon, "pets", size=8, fit="shortest", resize=7).says("'resize' is 7", "[8, 8]")


def test_size_and_channels_follow_the_images_unless_the_run_is_private(tenon, tmp_path):
    folder = write_tree(tmp_path / "grey", channels=1)
    settled = Reading(tenon, "grey").settled
    assert (settled["size"], settled["channels"]) == ([6, 5], 1)
    assert (settled["source"], settled["classes"]) == ("images", ["cat", "Dog"])
    noise(9, 9).save(folder / "cat/other.jpg")
    assert Reading(tenon, "grey").facts["input_shape"] == [64, 64, 3]
    refusal(tenon, "grey", *PRIVATE).says("private", "'classes', 'size', 'channels'")
    Reading(tenon, "grey", *PRIVATE, size=8, channels=1, classes=["cat", "dog"])


def test_hidden_and_system_files_change_no_label(tenon, pets):
    clean = Reading(tenon, "pets").facts
    for name in (".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png", "cat/@eaDir/a.png"):
        (pets / name).parent.mkdir(parents=True)
        noise(6, 5).save(pets / name)
    (pets / "aardvark").mkdir()
    for name in (".DS_Store", "cat/._0.png", "cat/Thumbs.db", "notes.txt", "cat/a.gif"):
        (pets / name).write_text("stray")
    reading = Reading(tenon, "pets", "--threads", 1)
    assert reading.facts == clean
    assert "aardvark" in reading.outcome.err
    assert "a.gif" in reading.outcome.err


def test_a_corrupt_file_is_named(tenon, pets):
    for name in ("bad.png", "bad.jpg"):
        path = pets / "Dog" / name
        noise(40, 40).save(path)
        whole = path.read_bytes()
        damaged = [b"", b"<html>", whole[:30], whole[: len(whole) // 2]]
        if name == "bad.png":
            damaged.append(whole[:200] + bytes(4) + whole[204:])
        for content in damaged:
            path.write_bytes(content)
            refusal(tenon, "pets").says(f"pets/Dog/{name}", "cannot read the image")
        path.unlink()


def test_a_huge_image_and_a_loop_of_links_are_refused_at_once(tenon, pets):
    whole = (pets / "cat/0.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + whole[24:29]
    bomb = whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]
    (pets / "cat/0.png").write_bytes(bomb)
    start = time.monotonic()
    refusal(tenon, "pets").says("cat/0.png", "60000 x 60000", "limit")
    (pets / "cat/again").symlink_to(pets)
    refusal(tenon, "pets").says("nest more than 32")
    assert time.monotonic() - start < 10


def test_the_test_set_is_a_subfolder_a_path_or_a_share(tenon, tmp_path):
    def counts(*words, **data):
        facts = Reading(tenon, *words, **data).facts
        return facts["train_samples"], facts["test_samples"]

    write_tree(tmp_path / "set/Train", each=5)
    assert counts("set") == (8, 2)
    assert counts("set", test_fraction=0.5) == (5, 5)
    write_tree(tmp_path / "set/test", ["dog"])
    assert counts("set") == (10, 3)
    write_tree(tmp_path / "set/val", each=2)
    assert counts("set") == (10, 4)
    assert counts("set/Train", test="set/test") == (10, 3)
    refusal(tenon, "set", test_fraction=0.5).says("test_fraction", "set/val")
    write_tree(tmp_path / "set/val", ["emu"])
    refusal(tenon, "set").says("val/emu", "not among the training labels")


def test_a_model_of_idx_files_takes_images_and_arrays(tenon, digits):
    reading = Reading(tenon, "digits", outputs=10)
    image = noise(6, 6, 1)
    for name in ("3", "7"):
        (tenon.folder / "new" / name).mkdir(parents=True)
        image.convert("RGB").save(tenon.folder / "new" / name / "a.png")
    pixels = np.asarray(image)
    for name, array in {"one": pixels, "reals": pixels[None, None] / 255}.items():
        np.save(tenon.folder / name, array)
    np.savetxt(tenon.folder / "flat.csv", pixels.reshape(1, 36), "%d", ",")
    for path in ("new", "new/3/a.png", "one.npy", "reals.npy", "flat.csv"):
        assert reading.inputs(path)[0] == pytest.approx(pixels.ravel() / 255, abs=1e-6), path
    assert reading.use("eval", "--test", "new").json["test_samples"] == 2
    np.save(tenon.folder / "wide", np.zeros((2, 7, 6), np.uint8))
    reading.use("predict", "wide.npy", status=2).says("wide.npy", "[7, 6, 1]", "[6, 6, 1]")
