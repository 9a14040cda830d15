"""Training on data alone, and what train says that it understood."""

import fcntl
import re
import tomllib

import numpy as np
import pytest
from PIL import Image

PRIVATE = ("--noise-multiplier", 1, "--set=privacy.rows=200", "--set=data.standardize=false")


def write_visits(path, rows=300):
    random = np.random.default_rng(0)
    lines = ["age,dose,outcome,cost,days"]
    for age, dose in zip(random.integers(20, 90, rows), random.random(rows), strict=True):
        outcome = "well" if age < 55 else "ill"
        lines.append(f"{age},{dose:.3f},{outcome},{dose * 2:.3f},{age // 2}")
    path.write_text("\n".join(lines))


def stored(folder):
    return tomllib.loads((folder / "recipe.toml").read_text())


def test_a_table_trains_and_leaves_a_recipe_that_trains_alike(tenon, tmp_path):
    write_visits(tmp_path / "visits.csv")
    words = ("visits.csv", "--label", "outcome", "--epochs", 15)
    first = tenon.train(*words)
    assert first.json["test_accuracy"] > 0.9
    for line in (
        "inputs  4 numbers, from visits.csv",
        "numbers: age, dose, cost, days",
        "targets outcome, with 2 classes: ill, well",
        "test    20% of the rows, held out at random",
        "runs/visits/recipe.toml",
    ):
        assert line in first.err
    assert first.err.index("targets") < first.err.index("epoch")
    assert stored(tmp_path / "runs/visits")["model"]["layers"][-1]["units"] == 2
    assert tenon.train("runs/visits/recipe.toml").json["test_loss"] == first.json["test_loss"]
    assert tenon.train(*words, "--lr", 0.01).json["run_folder"].rstrip("/") == "runs/visits-2"
    assert stored(tmp_path / "runs/visits-2")["optimizer"]["lr"] == 0.01
    resumed = tenon.train(*words, "--out", "runs/visits", "--resume")
    assert resumed.json["test_loss"] == first.json["test_loss"]


def test_a_refused_job_takes_no_name_but_a_starting_one_does(tenon, tmp_path):
    write_visits(tmp_path / "visits.csv")
    tenon.train("visits.csv", "--label", "nope", status=2)
    words = ("visits.csv", "--label", "outcome", "--epochs", 1)
    with (tmp_path / "runs/visits/.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert tenon.train(*words).json["run_folder"].rstrip("/") == "runs/visits-2"
    assert tenon.train(*words).json["run_folder"].rstrip("/") == "runs/visits"


def test_amounts_are_predicted_and_whole_ones_need_a_word(tenon, tmp_path):
    write_visits(tmp_path / "visits.csv")
    words = ("visits.csv", "--set=data.columns=['age','dose']", "--epochs", 15)
    outcome = tenon.train(*words, "--label", "cost")
    assert "targets cost, with 1 number to predict" in outcome.err
    assert outcome.json["test_loss"] < 0.05
    tenon.train(*words, "--label", "days", status=2).says("whole numbers", "data.task=regression")
    tenon.train(*words, "--label", "days", "--set=data.task=regression")


@pytest.mark.parametrize("side", [6, 72])
def test_a_folder_of_images_trains(tenon, tmp_path, side):
    random = np.random.default_rng(0)
    for turns, name in enumerate(["0", "90"]):
        (tmp_path / "images" / name).mkdir(parents=True)
        for i in range(30):
            pixels = random.integers(0, 99, (side, side), np.uint8)
            pixels[: side // 2] += 150
            Image.fromarray(np.rot90(pixels, turns)).save(tmp_path / f"images/{name}/{i}.png")
    outcome = tenon.train("images", "--epochs", 6)
    assert outcome.json["test_accuracy"] == 1
    assert f"an image {side} high and {side} wide, with 1 channel" in outcome.err
    assert "2 classes: 0, 90" in outcome.err


def test_texts_train(tenon, tmp_path):
    rows = (f"a {'good' if i % 2 else 'bad'} film number {i},{i % 2}" for i in range(80))
    (tmp_path / "reviews.csv").write_text("\n".join(["text,label", *rows]))
    outcome = tenon.train("reviews.csv", "--epochs", 6)
    assert outcome.json["test_accuracy"] == 1
    assert "class numbers from 0 to 1" in outcome.err


def test_no_row_changes_what_a_private_run_says_or_chooses(tenon, tmp_path):
    def start(rows):
        write_visits(tmp_path / "visits.csv", rows)
        words = ("--label", "outcome", "--set=data.classes=['ill','well']", *PRIVATE)
        outcome = tenon.train("visits.csv", *words, "--out", "run", "--overwrite")
        said = outcome.err[: re.search("^ *epoch", outcome.err, re.MULTILINE).start()]
        return said, outcome.json["understood"], stored(tmp_path / "run")

    few = start(40)
    assert "2 classes: ill, well" in few[0]
    assert few == start(3000)
    words = ("--label", "days", "--set=data.columns=['age']", *PRIVATE)
    tenon.train("visits.csv", *words, status=2).says("private", "'classes'")


def test_each_columns_kind_is_shown(tenon, tmp_path):
    rows = (
        f"p{i},{'' if i == 3 else 20 + i % 7},{'abc'[i % 3]},2024-01-{1 + i % 9:02},{i % 4 == 0},"
        f"{i % 2},{i % 3 == 0:d}"
        for i in range(30)
    )
    (tmp_path / "visits.csv").write_text("\n".join(["who,age,ward,day,smokes,flu,cold", *rows]))
    words = ("visits.csv", "--set=data.id=who", "--epochs", 1)
    said = tenon.train(*words, "--set=data.label=['flu','cold']").err
    for line in (
        "inputs  4 columns",
        "numbers: age\n",
        "booleans: smokes\n",
        "dates: day\n",
        "categories: ward (3)\n",
        "where missing: age\n",
        "no input: who\n",
        "targets flu, cold, with 2 labels to predict",
    ):
        assert line in said
    assert stored(tmp_path / "runs/visits")["loss"]["type"] == "binary_cross_entropy"


def test_names_cannot_steer_the_terminal(tenon, tmp_path):
    (tmp_path / "odd.csv").write_text("\x1b[2Jx,label\n" + "1,a\n2,b\n" * 5)
    assert 'numbers: "\\u001b[2Jx"' in tenon.train("odd.csv", "--epochs", 1).err


def test_what_has_no_ready_model_or_no_file_is_refused(tenon, tmp_path):
    np.savez(tmp_path / "maps.npz", x=np.zeros((9, 8, 8, 1)), y=np.full((9, 8, 8), 0.5))
    tenon.train("maps.npz", status=2).says("[8, 8]", "[model]")
    tenon.train("absent.csv", status=2).says("no file or folder 'absent.csv'")
    write_visits(tmp_path / "visits.csv")
    tenon.train("visits.csv", status=2).says("no column 'label'", "--label COLUMN")
