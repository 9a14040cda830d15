"""CSV and TSV tables as training data."""

import numpy as np
import pytest
from own_data import PRIVATE, Reading, refusal

VALUES = np.round(np.random.default_rng(0).normal([0, 2000, 5], [1, 30, 0], (30, 3)), 2)
CELLS = [["id", "a", "year", "fixed", "kind"]] + [
    [f"p{row}", *map(str, values), ("yes", "No")[row % 2]] for row, values in enumerate(VALUES)
]
KEYS = {"label": "kind", "ignore": "id"}


def lines(cells=CELLS, separator=","):
    return "".join(separator.join(row) + "\n" for row in cells)


@pytest.fixture
def write(tmp_path):
    def write(content, name="own.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return name

    return write


def test_tables_as_spreadsheets_save_them_give_the_clean_files_result(tenon, write):
    clean = Reading(tenon, write(lines()), **KEYS)
    assert clean.settled["columns"] == ["a", "year", "fixed"]
    assert clean.facts["classes"] == ["No", "yes"]
    for content in (
        "\ufeff" + lines().replace("\n", "\r\n"),
        lines(separator=";").replace(".", ","),
        lines(separator="\t").upper(),
        lines([[f'"{cell}"' for cell in row] for row in CELLS]),
        lines() + "Total,1.5,60000,150,\n",
        "Survey of 2024,,,,\n\n" + lines().replace("\n", "\n,,,,\n\n"),
    ):
        assert Reading(tenon, write(content), **KEYS).facts["hash"] == clean.facts["hash"], content


@pytest.mark.parametrize(
    ("column", "cell", "parts"),
    [
        (1, "n.d.", ("column 2 ('a')", "'n.d.'")),
        (1, "inf", ("column 2 ('a')", "infinite")),
        (4, "NA", ("column 5 ('kind')", "no label")),
        (4, "", ("column 5 ('kind')", "no label")),
    ],
)
def test_a_bad_cell_is_named_by_row_and_column(tenon, write, column, cell, parts):
    cells = [list(row) for row in CELLS]
    cells[7][column] = cell
    refusal(tenon, write(lines(cells)), **KEYS).says("own.csv:8", *parts)


def test_a_misspelt_label_is_named(tenon, write):
    outcome = refusal(tenon, write(lines() + "p30,1,2,3,yez\n"), **KEYS)
    assert "own.csv:32: column 5 ('kind'): only one row has the label 'yez'" in outcome.err


def test_scaling_comes_from_the_training_rows_alone(tenon, write):
    write(lines(CELLS[:1] + CELLS[21:]), "rest.csv")
    reading = Reading(tenon, write(lines(CELLS[:21])), test="rest.csv", **KEYS)
    mean, deviation = VALUES[:20].mean(0), [*VALUES[:20, :2].std(0), 1]
    assert reading.settled["mean"] == pytest.approx(mean, rel=1e-5)
    assert reading.settled["std"] == pytest.approx(deviation, rel=1e-5)
    # New rows may have their columns in any order and no label, or no header at all.
    wanted = (VALUES - mean) / deviation
    for cells in ([row[3::-1] for row in CELLS], [row[1:4] for row in CELLS[1:]]):
        assert reading.inputs(write(lines(cells), "new.csv")) == pytest.approx(wanted, abs=1e-4)
    reading.use("predict", write("a,fixed\n1,2\n"), status=2).says("no column 'year'")

    # Each row has a column of its own, whose mean shows whether the row was held out.
    rows = [[*map(str, row), str(i % 2)] for i, row in enumerate(np.eye(10))]
    means = Reading(tenon, write(lines(rows)), label="11").settled["mean"]
    assert sorted(means) == pytest.approx([0] * 2 + [1 / 8] * 8, abs=1e-12)


def test_a_private_run_takes_nothing_from_the_rows(tenon, write):
    name = write(lines())
    refusal(tenon, name, *PRIVATE, **KEYS).says("'classes', 'mean', 'std'", "standardize = false")
    fixed = KEYS | {"classes": ["yes", "no"]}
    assert not Reading(tenon, name, *PRIVATE, standardize=False, **fixed).settled.get("mean")
    settled = Reading(tenon, name, *PRIVATE, mean=[0, 2000, 5], std=[1, 30, 1], **fixed).settled
    assert settled["mean"] == [0, 2000, 5]
    real = {"label": "a", "columns": "year", "mean": 2000, "outputs": 1, "loss": "mse"}
    refusal(tenon, name, *PRIVATE, **real).says("needs 'task'")
    Reading(tenon, name, *PRIVATE, task="regression", **real)


def test_numbers_are_classes_or_values(tenon, write):
    name = write(lines([["x", "label"]] + [[f"{i}.5", str(i % 3 * 5 + 1)] for i in range(30)]))
    assert Reading(tenon, name, outputs=3).facts["classes"] == ["1", "6", "11"]
    refusal(tenon, name, outputs=1, loss="mse").says('task = "regression"')
    words = ("--epochs", 200, "--lr", 0.1)
    line = write(lines([["x", "label"]] + [[str(i), str(i * 0.25)] for i in range(30)]))
    assert Reading(tenon, line, *words, outputs=1, loss="mse").outcome.json["test_loss"] < 1e-3
    refusal(tenon, write(lines()), ignore="id").says("no column 'label'")


def test_the_runs_recipe_reads_the_same_rows_again(tenon, write):
    first = Reading(tenon, write(lines()), test_fraction=0.3, **KEYS)
    again = tenon.train(first.run / "recipe.toml")
    assert again.json["test_loss"] == first.outcome.json["test_loss"]
    assert again.json["test_samples"] == 9
