""".npy and .npz files as training data."""

import struct

import numpy as np
import pytest
from own_data import Reading, refusal

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (20, 3, 6, 5), np.uint8)
ROWS = RANDOM.normal(size=(20, 7)).astype(np.float32)
LABELS = np.arange(20) % 2


def test_every_usual_way_to_save_images_gives_the_same_rows(tenon, tmp_path):
    np.savez(tmp_path / "clean", x=IMAGES, y=LABELS)
    clean = Reading(tenon, "clean.npz")
    assert clean.settled["layout"] == "channels_first"
    assert clean.inputs("clean.npz") == pytest.approx(IMAGES.reshape(20, -1) / 255, abs=1e-6)
    last = np.ascontiguousarray(IMAGES.transpose(0, 2, 3, 1))
    np.savez_compressed(tmp_path / "last", images=last, labels=LABELS[:, None].astype(np.uint8))
    np.savez(tmp_path / "bare", np.asfortranarray(IMAGES), LABELS.astype(">f8"))
    np.savez(tmp_path / "hot", X=IMAGES, Y=np.eye(2)[LABELS], notes=np.array([{}]))
    np.savez(tmp_path / "words", x=IMAGES, y=np.array(["bé", "Cow"])[LABELS])
    np.savez(tmp_path / "signs", x=IMAGES, y=LABELS * 2 - 1)
    (tmp_path / "folder").mkdir()
    np.save(tmp_path / "folder/X_train", last)
    np.save(tmp_path / "folder/y_train", LABELS == 1)
    archives = (f"{name}.npz" for name in ("last", "bare", "hot", "words", "signs"))
    for source in (*archives, "folder", "folder/X_train.npy"):
        reading = Reading(tenon, source)
        assert reading.facts["hash"] == clean.facts["hash"], source
        names = {"words.npz": ["bé", "Cow"], "signs.npz": ["-1", "1"]}
        assert reading.settled.get("classes") == names.get(source)
    assert np.array_equal(clean.inputs("folder/X_train.npy"), clean.inputs("clean.npz"))


def test_keras_names_give_the_test_set(tenon, tmp_path):
    grey = IMAGES[:, 0]
    np.savez(tmp_path / "k", x_train=grey, y_train=LABELS, x_test=grey[:3], y_test=LABELS[:3])
    facts = Reading(tenon, "k.npz").facts
    assert (facts["train_samples"], facts["test_samples"]) == (20, 3)
    assert facts["input_shape"] == [6, 5, 1]


def test_an_ambiguous_layout_is_named(tenon, tmp_path):
    np.savez(tmp_path / "both", x=IMAGES[..., :3], y=LABELS)
    refusal(tenon, "both.npz").says("[20, 3, 6, 3]", "layout")
    reading = Reading(tenon, "both.npz", layout="channels_last")
    wanted = IMAGES[..., :3].transpose(0, 3, 1, 2).reshape(20, -1) / 255
    assert reading.inputs("both.npz") == pytest.approx(wanted, abs=1e-6)


def test_real_targets_mean_regression(tenon, tmp_path):
    np.savez(tmp_path / "r", x_train=ROWS, y_train=ROWS[:, :3], x_val=ROWS, y_val=ROWS[:, 4:])
    reading = Reading(tenon, "r.npz", outputs=3, loss="mse")
    assert reading.settled["task"] == "regression"
    printed = reading.tenon("predict", reading.run, "r.npz", "--device", "cpu").out
    outputs = np.loadtxt(printed.splitlines()[1:], delimiter=",")[:, 1:]
    loss = np.mean((outputs - ROWS[:, 4:]) ** 2)
    assert reading.outcome.json["test_loss"] == pytest.approx(loss, rel=1e-4)


def test_bad_arrays_are_named(tenon, tmp_path):
    def refused(*parts, **arrays):
        np.savez(tmp_path / "bad", **arrays)
        refusal(tenon, "bad.npz").says("bad.npz", *parts)

    refused("'a', 'b'", "x_train", a=ROWS, b=LABELS)
    refused("no targets", "y_train", x_train=ROWS, x_test=ROWS, y_test=LABELS)
    refused("20 rows", "has 19", x=ROWS, y=LABELS[1:])
    refused("(x)", "row 4", "NaN", x=np.where(np.arange(20)[:, None] == 4, np.nan, ROWS), y=LABELS)
    refused("(y)", "pickled", x=ROWS, y=LABELS.astype(object))

    np.savez_compressed(tmp_path / "bad", x=ROWS, y=LABELS)
    whole = (tmp_path / "bad.npz").read_bytes()
    huge = whole.replace(struct.pack("<I", 128 + ROWS.nbytes), struct.pack("<I", 2**32 - 2))
    for content in (whole[:300], whole[:300] + b"\xff" * 4 + whole[304:], huge):
        (tmp_path / "bad.npz").write_bytes(content)
        refusal(tenon, "bad.npz").says("bad.npz", "cannot read it as a .npz file")
