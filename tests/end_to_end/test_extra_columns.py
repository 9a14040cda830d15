"""Columns beside the inputs, in training and in new rows. tests/sdk has a layer that uses one."""

import numpy as np
import pytest
from own_data import PRIVATE, Reading, refusal

ROWS = np.random.default_rng(0).integers(0, 99, (40, 3))
LABELS = np.arange(40) % 2
each_privacy = pytest.mark.parametrize("flags", [(), PRIVATE], ids=["plain", "private"])


def save_table(path, header, rows):
    np.savetxt(path, rows, "%d", ",", header=header, comments="")


@each_privacy
def test_a_tables_extra_column_is_no_input(tenon, tmp_path, flags):
    save_table(tmp_path / "rows.csv", "a,age,b,label", np.c_[ROWS, LABELS])
    keys = {"standardize": False, "test": "rows.csv"}
    reading = Reading(tenon, "rows.csv", *flags, extra_columns=["age"], **keys)
    assert reading.settled["columns"] == ["a", "b"]
    assert reading.use("eval", "--test", "rows.csv").json["test_loss"] > 0

    save_table(tmp_path / "new.csv", "b,Age,a", ROWS[:, ::-1])
    np.testing.assert_array_equal(reading.inputs("new.csv"), ROWS[:, ::2])
    save_table(tmp_path / "new.csv", "a,b", ROWS[:, ::2])
    reading.use("embed", "new.csv", "--out", "none.npy", status=2).says("no column 'age'")
    refusal(tenon, "rows.csv", *flags, extra_columns=["mass"], **keys).says("no column 'mass'")


@each_privacy
def test_an_extra_array_goes_with_its_inputs(tenon, tmp_path, flags):
    np.savez(tmp_path / "rows", x=ROWS, y=LABELS, age=ROWS[:, 1])
    reading = Reading(tenon, "rows.npz", *flags, extra_columns=["age"], test="rows.npz")
    np.savez(tmp_path / "one", x=ROWS[0], age=ROWS[:1, 1])
    np.testing.assert_array_equal(reading.inputs("one.npz"), ROWS[:1])

    words = ("embed", "bad.npz", "--out", "none.npy")
    np.savez(tmp_path / "bad", x=ROWS)
    reading.use(*words, status=2).says("bad.npz", "no array 'age'")
    np.savez(tmp_path / "bad", x=ROWS, age=ROWS[1:, 1])
    reading.use(*words, status=2).says("40 rows", "(age) has 39")


def test_a_private_row_cannot_turn_one_hot_labels_into_a_class_for_each_token(tenon, tmp_path):
    np.savez(tmp_path / "rows", x=ROWS, y=np.r_[np.eye(2, dtype=int)[LABELS[1:]], [[1, 1]]])
    refusal(tenon, "rows.npz", *PRIVATE, task="classification").says("classes_per")
