"""Data sets as they are published: their folders, their splits and their labels."""

import numpy as np
import pytest
from harness import write_digits, write_idx
from own_data import Reading, refusal
from test_images import noise, write_tree


def counts(reading):
    return reading.facts["train_samples"], reading.facts["test_samples"]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("TrainImages", "ValImages"),
        ("train2017", "val2017"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("archive/train", "archive/dev"),
    ],
)
def test_a_split_is_never_a_class(tenon, tmp_path, train, test):
    write_tree(tmp_path / "set" / train)
    write_tree(tmp_path / "set" / test, each=2)
    reading = Reading(tenon, "set")
    assert (reading.facts["classes"], counts(reading)) == (["cat", "Dog"], (6, 4))


def test_a_class_is_never_a_split(tenon, tmp_path):
    write_tree(tmp_path / "set", ["bullet_train", "test_tube"])
    assert Reading(tenon, "set").facts["classes"] == ["bullet_train", "test_tube"]


def test_two_levels_that_could_each_be_the_classes_need_a_key(tenon, tmp_path):
    for fold in ("north", "south"):
        write_tree(tmp_path / "set" / fold)
    refusal(tenon, "set").says("'north'", "'cat'", "'classes'")
    assert counts(Reading(tenon, "set", classes=["north", "south"])) == (10, 2)


def test_folders_that_differ_by_case_are_two_classes(tenon, tmp_path):
    write_tree(tmp_path / "letters", ["A", "a", "b"])
    assert Reading(tenon, "letters", outputs=3).facts["classes"] == ["A", "a", "b"]


def test_numbers_that_cannot_be_class_numbers_are_names(tenon, tmp_path):
    write_tree(tmp_path / "angles", ["0", "90"])
    assert Reading(tenon, "angles").facts["classes"] == ["0", "90"]
    assert Reading(tenon, "angles", outputs=91).facts["classes"] == []

    folder = write_digits(tmp_path / "letters", train=30, t10k=6)
    for split, rows in (("train", 30), ("t10k", 6)):
        write_idx(folder / f"{split}-labels-idx1-ubyte", np.arange(rows) % 3 + 1)
    reading = Reading(tenon, "letters", outputs=3)
    assert reading.facts["classes"] == ["1", "2", "3"]
    assert reading.use("eval").json["test_accuracy"] == reading.outcome.json["test_accuracy"]


def test_a_test_split_without_labels_is_left_for_predict(tenon, tmp_path):
    write_tree(tmp_path / "pictures/train", each=5)
    (tmp_path / "pictures/test").mkdir()
    noise(6, 5).save(tmp_path / "pictures/test/1.png")
    rows = np.eye(10)
    np.savez(tmp_path / "arrays.npz", x_train=rows, y_train=np.arange(10) % 2, x_test=rows[:3])
    (write_digits(tmp_path / "digits", train=10, t10k=3) / "t10k-labels-idx1-ubyte").unlink()
    for source in ("pictures", "arrays.npz", "digits"):
        reading = Reading(tenon, source, outputs=10)
        assert counts(reading) == (8, 2)
        assert "has no labels, so it is not the test set" in reading.outcome.err


def test_no_row_of_pixels_depends_on_the_rows_beside_it(tenon, tmp_path):
    counted = np.random.default_rng(0).integers(0, 9, (10, 3), np.uint8)
    np.savez(tmp_path / "counts.npz", x=counted, y=np.arange(10) % 2)
    reading = Reading(tenon, "counts.npz")
    for others in ([], [[8, 0, 200]], [[0.5, 0.25, 0]]):
        np.save(tmp_path / "new.npy", np.array([[1, 0, 1], *others], np.float32))
        assert reading.inputs("new.npy")[0] * 255 == pytest.approx([1, 0, 1])


def test_a_folder_may_have_a_formats_name(tenon, tmp_path):
    refusal(tenon, "images").says("'images' is a file format")
    write_tree(tmp_path / "images")
    assert Reading(tenon, "images").facts["classes"] == ["cat", "Dog"]
