"""Categories, dates, missing values, ids and targets, in training, in answers and in the export."""

import csv
import io
import os
import re

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from own_data import PRIVATE, Reading, refusal
from safetensors.numpy import load_file
from visits import KEYS, encoded, numbers_of, visits

TRAINING, NEW = visits(), visits(20, seed=1)
FIT = ("--epochs", 200, "--lr", 0.05, "--set", "schedule.type=cosine")


@pytest.fixture
def save(tmp_path):
    def save(frame, name="own.csv", **options):
        frame.to_csv(tmp_path / name, **{"index": False} | options)
        return name

    return save


def answers(reading, file, *words):
    outcome = reading.tenon("predict", reading.run, file, "--device", "cpu", *words)
    return pd.read_csv(io.StringIO(outcome.out)), outcome.err


def exported(reading, inputs):
    reading.tenon("export", reading.run)
    session = onnxruntime.InferenceSession(reading.run / "model.onnx")
    return session.run(None, inputs)[0]


def test_every_kind_is_encoded_as_pandas_does_it(tenon, save):
    reading = Reading(tenon, save(TRAINING), test=save(NEW, "new.csv"), **KEYS)
    kinds = {key: reading.settled[key] for key in ("categories", "dates", "booleans", "missing")}
    assert kinds == {
        "categories": {"ward": ["a", "b", "x, y"]},
        "dates": "day",
        "booleans": "smokes",
        "missing": ["age", "ward"],
    }
    new = NEW.copy()
    new.loc[[0, 5], "ward"] = "unheard of"
    name = save(new.iloc[:, -2::-1], "later.csv", na_rep="NA")
    np.testing.assert_allclose(reading.inputs(name), encoded(new, TRAINING), atol=1e-6)
    table, log = answers(reading, name, "--logits")
    assert list(table.row) == list(new.visit)
    assert "later.csv:2: column 4 ('ward'): 'unheard of'" in log
    assert '2 cells count as "other"' in log

    columns = {name: column.to_numpy() for name, column in numbers_of(new).items()}
    logits = exported(reading, columns | {"ward": new.ward.fillna("").to_numpy(object)})
    np.testing.assert_allclose(logits, table.iloc[:, 2:], atol=1e-5)
    again = tenon.train(reading.run / "recipe.toml")
    assert again.json["test_loss"] == reading.outcome.json["test_loss"]


def test_a_row_is_read_alike_alone_and_among_others(tenon, save):
    reading = Reading(tenon, save(TRAINING), **KEYS)
    together = reading.inputs(save(NEW, "new.csv"))
    for row in (0, 2, 3):
        np.testing.assert_array_equal(reading.inputs(save(NEW[row : row + 1]))[0], together[row])


def test_every_format_gives_the_same_data(tenon, save, tmp_path):
    frame = TRAINING.replace({"ward": {"b": "bé"}})
    frame.to_parquet(tmp_path / "own [1].parquet")
    frame.to_json(tmp_path / "own.jsonl", orient="records", lines=True, date_format="iso")
    clean = Reading(tenon, save(frame), **KEYS)
    for name, keys in (
        ("own [1].parquet", {}),
        ("own.jsonl", {}),
        (save(frame, "own.csv.gz"), {}),
        (save(frame, "a.csv", sep=";", decimal=",", na_rep="?", lineterminator="\r\n"), {}),
        (save(frame, "b.tsv", sep="\t", index=True, date_format="%Y/%m/%d 01:00+01:00"), {}),
        (save(frame, "c.csv", quoting=csv.QUOTE_ALL, lineterminator="\r"), {}),
        (save(frame.reset_index(), "d.data", na_rep="null"), {}),
        (save(frame, "e.csv", encoding="cp1252"), {"encoding": "windows-1252"}),
        (save(frame, "f.csv", encoding="utf-16"), {"encoding": "utf-16"}),
    ):
        reading = Reading(tenon, name, **KEYS, **keys)
        assert reading.facts["hash"] == clean.facts["hash"], name
        assert reading.settled["categories"] == clean.settled["categories"]
    decomposed = frame.copy()
    decomposed.loc[100:, "ward"] = frame.ward[100:].str.normalize("NFD")
    assert Reading(tenon, save(decomposed), **KEYS).facts["hash"] == clean.facts["hash"]
    refusal(tenon, "e.csv", **KEYS).says("e.csv:", "not UTF-8", "'encoding'")


def test_every_row_is_answered_and_names_its_line(tenon, tmp_path):
    (tmp_path / "own.csv").write_text("x,y,label\n" + "1,2,-1\n3,5,1\n" * 5)
    (tmp_path / "new.csv").write_text("name,x,y\n,,\n# of pets,1,2\n\nSum,3,5\nTotal,4,7\n")
    table, log = answers(Reading(tenon, "own.csv", *FIT), "new.csv")
    assert list(table.row) == [f"new.csv:{line}" for line in (2, 3, 5, 6)]
    assert list(table["class"][1:]) == [-1, 1, 1]
    assert "('x') is missing in 1 row" in log


def test_many_categories_are_embedded(tenon, save):
    towns = np.arange(2000) % 100
    frame = pd.DataFrame({"town": [f"t{town}" for town in towns], "label": towns * 7 % 3 % 2})
    reading = Reading(tenon, save(frame), "--epochs", 10, "--lr", 0.05)
    assert reading.outcome.json["test_accuracy"] == 1
    assert reading.facts["extra_columns"]["category.town"]["vocabulary"] == 101
    new = pd.DataFrame({"town": ["t5", "T6", "nowhere"]})
    logits = exported(reading, {"town": new.town.to_numpy(object)})
    table, _ = answers(reading, save(new, "new.csv"), "--logits")
    np.testing.assert_allclose(logits, table.iloc[:, 2:], atol=1e-5)
    keys = {"categories.town": [f"t{town}" for town in range(100)]}
    Reading(tenon, "own.csv", *PRIVATE, **keys)


def test_targets_are_scaled_and_scaled_back(tenon, save):
    area = np.random.default_rng(0).integers(30, 200, 200)
    frame = pd.DataFrame({"area": area, "price": 3000 * area + 50_000, "rooms": area / 25})
    for labels in (["price"], ["price", "rooms"]):
        keys = {"label": labels, "columns": "area", "outputs": len(labels), "loss": "mse"}
        reading = Reading(tenon, save(frame), *FIT, "--set=test.metrics=['mae']", **keys)
        values = answers(reading, "own.csv")[0].iloc[:, 1:].to_numpy()
        np.testing.assert_allclose(values, frame[labels], rtol=1e-3)
        inputs = {"input": frame[["area"]].to_numpy(np.float32)}
        np.testing.assert_allclose(exported(reading, inputs), values, rtol=1e-5)
    short = Reading(tenon, "own.csv", "--set=test.metrics=['mae']", test="own.csv", **keys)
    errors = answers(short, "own.csv")[0].iloc[:, 1:].to_numpy() - frame[labels].to_numpy()
    for scores in (short.outcome.json, short.use("eval").json):
        assert scores["test_mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-4)
    private = Reading(tenon, "own.csv", *PRIVATE, task="regression", standardize=False, **keys)
    assert "target_mean" not in private.settled


def test_targets_far_from_zero_keep_their_digits(tenon, save):
    step = np.random.default_rng(0).uniform(0, 10, 200)
    frame = pd.DataFrame({"step": step, "label": 1.7e9 + 3 * step})
    reading = Reading(tenon, save(frame), *FIT, "--set=test.metrics=['mae']", outputs=1, loss="mse")
    np.testing.assert_allclose(answers(reading, "own.csv")[0].value, frame.label, 0, 0.05)
    [first, *_] = reading.use("predict", "own.csv").json["predictions"]
    assert first["values"] == pytest.approx([frame.label[0]], abs=0.05)
    for words in ((), ("--test", "own.csv")):
        assert 0 < reading.use("eval", *words).json["test_mae"] < 0.05
    inputs = {"input": frame[["step"]].to_numpy(np.float32)}
    np.testing.assert_allclose(exported(reading, inputs)[:, 0], frame.label, rtol=1e-7)
    refusal(tenon, "own.csv", target_offset=[1, 2]).says("'target_offset'", "each label")


def test_new_files_may_be_written_otherwise(tenon, save):
    frame = pd.DataFrame({"größe": [1200.5, 800, 950, 3100] * 5, "label": [0, 1, 1, 0] * 5})
    reading = Reading(tenon, save(frame))
    rows = "".join(f"{size};{label}\n" for size, label in [("1.200,5", 0), ("800", 1)])
    (tenon.folder / "new.csv").write_bytes(f"größe;label\n{rows}".encode("windows-1252"))
    flags = ("--encoding", "windows-1252", "--decimal", ",", "--thousands", ".")
    wanted = answers(reading, save(frame[:2], "clean.csv"))[0].iloc[:, 1:]
    pd.testing.assert_frame_equal(answers(reading, "new.csv", *flags)[0].iloc[:, 1:], wanted)
    assert reading.use("embed", "new.csv", *flags).json["rows"] == 2
    scores = [
        reading.use("eval", "--test", *words).json for words in (["clean.csv"], ["new.csv", *flags])
    ]
    assert scores[0]["test_loss"] == scores[1]["test_loss"]
    (tenon.folder / "new.csv").write_bytes(f"größe;label\n{rows * 5}".encode("windows-1252"))
    german = Reading(tenon, "new.csv", *flags)
    assert len(answers(german, save(frame, "own.csv"), "--encoding=utf-8", "--decimal=.")[0]) == 20


def test_new_texts_may_have_another_encoding(tenon, save):
    frame = pd.DataFrame({"text": ["café crème", "thé"] * 10, "label": ["a", "b"] * 10})
    tenon.train(save(frame), "--out", "run", "--epochs", 1)
    predict = ("predict", "run", "new.txt", "--device", "cpu")
    (tenon.folder / "new.txt").write_text("café crème\r\nthé\n", "utf-8")
    wanted = tenon(*predict).out
    (tenon.folder / "new.txt").write_text("café crème\r\nthé\n", "utf-16")
    tenon(*predict, status=2).says("new.txt:1", "--encoding")
    assert tenon(*predict, "--encoding", "utf-16").out == wanted


def test_a_header_with_one_name_too_few_is_never_misread(tenon, save):
    rows = "".join(f"{row + 1}\t{row % 5}\t{row % 2}\n" for row in range(20))
    (tenon.folder / "own.tsv").write_text("x\tlabel\n" + rows)
    for words, keys in (((), {}), (PRIVATE, {"standardize": False})):
        refusal(tenon, "own.tsv", *words, **keys).says("own.tsv:2", "row names")
        reading = Reading(tenon, "own.tsv", *words, ignore="Unnamed: 0", **keys)
        assert reading.settled["columns"] == "x" and reading.inputs("own.tsv").shape == (20, 1)


def test_embeddings_without_an_id_name_their_lines(tenon, save):
    frame = pd.DataFrame({"x": np.arange(40) % 7, "label": np.arange(40) % 2})
    keys = {"test": save(frame, "test.csv")}
    reading = Reading(tenon, save(frame), "--set=embeddings={}", **keys)
    page = (reading.run / "report.html").read_text()
    lines = {int(line) for line in re.findall(r"test\.csv:(\d+)", page)}
    assert lines and lines <= set(range(2, 42))
    assert reading.settled.keys().isdisjoint({"names_rows", "scales_targets"})


def test_several_labels(tenon, save):
    x = np.random.default_rng(0).choice([-1.5, 1.5], (100, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "up": x[:, 0] > 0, "on": (x[:, 1] > 0) * 1})
    reading = Reading(tenon, save(frame), *FIT, label=["up", "on"], loss="binary_cross_entropy")
    table, _ = answers(reading, "own.csv")
    np.testing.assert_array_equal(table[["probability_up", "probability_on"]] > 0.5, x > 0)


def test_a_folder_as_uci_and_kaggle_publish_it(tenon, save, tmp_path):
    (tmp_path / "set").mkdir()
    frame = TRAINING.drop(columns="visit")
    for name, stop in (("train", ""), ("test", ".")):
        rows = frame.replace({"x, y": "c"}).to_csv(header=False, index=False, na_rep="?")
        (tmp_path / f"set/{name}.csv").write_text(
            rows.replace(",", ", ").replace("\n", stop + "\n")
        )
    report = Reading(tenon, "set", *FIT, label=6).outcome.json
    assert (report["test_samples"], report["test_accuracy"] > 0.9) == (120, True)
    save(frame, "set/train.csv")
    save(frame.drop(columns="outcome"), "set/test.csv")
    outcome = Reading(tenon, "set", label="outcome").outcome
    assert (outcome.json["test_samples"], "has no labels" in outcome.err) == (24, True)


@pytest.mark.parametrize(
    ("cells", "parts", "keys"),
    [
        (["1", "2", "3", "n.d."], ("own.csv:5", "'n.d.'", '"x" = []'), {"categories.x": []}),
        (["03/04/2024", "05/06/2024"], ("'03/04/2024'", "2024-01-31"), {"ignore": "x"}),
        (["2024-02-28", "2024-02-30"], ("own.csv:3", "not a date"), {"id": "x"}),
        (["800", "1.200", "15.000"], ("own.csv:3", "'1.200'", "thousands"), {"thousands": "."}),
        (["1.234,5", "2.000,25"], ("'1.234,5'", "'thousands'"), {"thousands": "."}),
        (["$5", "$7"], ("'$5'", "neither a plain number"), {"categories.x": []}),
    ],
)
def test_a_doubtful_column_stops_with_the_key_that_settles_it(tenon, save, cells, parts, keys):
    frame = pd.DataFrame({"x": cells * 4, "y": 1, "label": [0, 1] * (2 * len(cells))})
    refusal(tenon, save(frame, sep=";")).says(*parts)
    settled = Reading(tenon, "own.csv", test="own.csv", **keys).settled
    if "thousands" in keys:
        numbers = [float(cell.replace(".", "").replace(",", ".")) for cell in cells]
        assert settled["mean"][0] == pytest.approx(np.mean(numbers))


def test_columns_that_only_tell_rows_apart_are_no_inputs(tenon, save):
    frame = TRAINING.assign(blank=None)
    frame.insert(0, "Unnamed: 0", range(120))
    reading = Reading(tenon, save(frame), label="outcome")
    assert reading.settled["columns"] == ["age", "ward", "smokes", "day", "clock"]
    assert "'visit' differs in nearly every row" in reading.outcome.err


def test_a_header_of_numbers_is_known_by_the_models_names(tenon, tmp_path):
    (tmp_path / "own.csv").write_text("400,410,label\n" + "1,5,0\n3,7,1\n" * 5)
    reading = Reading(tenon, "own.csv", test="own.csv")
    (tmp_path / "new.csv").write_text("410,400\n7,1\n")
    np.testing.assert_allclose(reading.inputs("new.csv"), [[-1, 1]], atol=1e-6)
    (tmp_path / "new.csv").write_text("420,430\n7,1\n")
    reading.use("predict", "new.csv", status=2).says("new.csv")


def test_a_private_run_prints_the_keys_and_takes_nothing_else(tenon, save):
    name, keys = save(TRAINING), KEYS | {"classes": ["home", "stays"]}
    outcome = refusal(tenon, name, *PRIVATE, **keys)
    outcome.says(
        'categories = { "ward" = [...] }', 'dates = ["day"]', 'missing = ["age"]', "'ignore'"
    )
    assert "x, y" not in outcome.err
    keys |= {"categories.ward": ["a", "b"], "dates": "day", "missing": "age"}
    refusal(tenon, name, *PRIVATE, **keys).says("needs 'mean', 'std'")
    keys |= {"mean": [50, 0.5, 19900, 1.7e9], "std": [15, 0.5, 100, 30]}
    clean = Reading(tenon, name, *PRIVATE, **keys)
    assert "from_rows" not in clean.settled
    odd = pd.concat([TRAINING[:1].assign(ward="secret", age=np.nan), TRAINING])
    more = Reading(tenon, save(odd), *PRIVATE, **keys)
    assert (more.settled, "secret" in more.outcome.err) == (clean.settled, False)
    total = pd.concat([TRAINING, TRAINING[:1].assign(visit="Total")])
    refusal(tenon, save(total), *PRIVATE, **keys).says("own.csv:122", "sum up")
    plain = Reading(tenon, save(TRAINING), **KEYS)
    tenon.train(plain.run / "recipe.toml", *PRIVATE, status=2).says("categories", "plain run")


def test_a_table_at_the_limit_of_columns_trains_and_its_run_opens(tenon, tmp_path):
    header = ",".join(f"gene.{column}.a" for column in range(65_535)) + ",label\n"
    rows = np.random.default_rng(0).integers(0, 2, (4, 65_536))
    rows[:, -1] = [0, 1, 0, 1]
    content = header + "".join(",".join(map(str, row)) + "\n" for row in rows)
    (tmp_path / "own.csv").write_text(content)
    assert Reading(tenon, "own.csv").use("predict", "own.csv").json["rows"] == 4
    (tmp_path / "own.csv").write_text(content.replace("\n", ",1\n"))
    refusal(tenon, "own.csv").says("own.csv:1", "65,536")


def test_a_table_at_the_limit_of_classes_trains_and_its_run_opens(tenon, save):
    frame = pd.DataFrame({"x": range(65_536), "label": [f"c.{i}.d" for i in range(65_536)]})
    test = save(frame[:2], "test.csv")
    # Scoring every class for every row takes a while, so the quick test lists those it lacks.
    long = os.environ.get("TENON_LONG_TESTS")
    keys = {} if long else {"classes": list(frame.label)}
    reading = Reading(tenon, save(frame if long else frame[:64]), outputs=65_536, test=test, **keys)
    assert len(reading.use("predict", test).json["classes"]) == 65_536
    save(pd.concat([frame, frame[:1].assign(label="one more")]))
    refusal(tenon, "own.csv").says("own.csv:65538", "limit")


def test_a_last_row_that_a_category_heads_is_data(tenon, save):
    """Any year is near enough to the mean of years."""
    frame = pd.DataFrame({"grade": ["poor", "average"] * 10, "year": 2021, "label": [0, 1] * 10})
    plain = Reading(tenon, save(frame), test="own.csv").outcome
    assert (plain.json["train_samples"], plain.json["test_samples"]) == (20, 20)
    assert "sum" not in plain.err
    keys = {"categories.grade": ["poor", "average"], "standardize": False}
    Reading(tenon, "own.csv", *PRIVATE, **keys)


def test_a_first_row_of_categories_is_no_line_of_units(tenon, save, tmp_path):
    frame = pd.DataFrame({"rooms": ["1", "2", "3", "4+"] * 5, "label": [0, 1] * 10})
    reading = Reading(tenon, save(frame), test="own.csv", **{"categories.rooms": []})
    (tmp_path / "new.csv").write_text("rooms,note\n4+,\n1,\n2,\n")
    assert list(answers(reading, "new.csv")[0].row) == ["new.csv:2", "new.csv:3", "new.csv:4"]


def test_new_rows_that_could_be_misread_are_refused(tenon, tmp_path):
    (tmp_path / "own.csv").write_text("n,x,y,label\n" + "a,1,2,0\nb,3,5,1\n" * 5)
    reading = Reading(tenon, "own.csv", id="n")
    for content, parts in [
        ("a,1,2\nn,x,y\nb,3,5\n", ("new.txt:1", "above the header")),
        ("x,x,y\n9,1,2\n", ("two columns named 'x'",)),
        ("x\ty\n0.5\t1\t2\n", ("new.txt:2", "one field more")),
        ("n,x,y\na,1,2\n#12,\n", ("new.txt:3", "2 fields")),
        ('{"x": 1, "y": 2}\n{"X": 1, "y": 2}\n', ("new.txt:2", "letter case")),
    ]:
        (tmp_path / "new.txt").write_text(content)
        reading.use("predict", "new.txt", status=2).says(*parts)


@pytest.mark.parametrize("words", [(), PRIVATE], ids=["plain", "private"])
def test_rows_that_sorting_put_above_the_header_are_no_titles(tenon, tmp_path, words):
    lines = ["x,y,label", *(f"{row},2,{row % 2}" for row in range(9)), "z,,"]
    (tmp_path / "own.csv").write_text("\n".join(sorted(lines)))
    refusal(tenon, "own.csv", *words, standardize=False).says("own.csv:1", "above the header")


def test_a_lone_json_row_may_lack_a_key_that_training_rows_lacked(tenon, save, tmp_path):
    reading = Reading(tenon, save(TRAINING), **KEYS)
    row = NEW[3:4]
    row.drop(columns="age").to_json(
        tmp_path / "new.jsonl", orient="records", lines=True, date_format="iso"
    )
    pd.testing.assert_frame_equal(
        answers(reading, "new.jsonl")[0], answers(reading, save(row, "new.csv"))[0]
    )


def test_a_full_stop_makes_no_class_within_one_file(tenon, save):
    frame = pd.DataFrame({"x": range(20), "label": ["low.", "high", "low", "high.", "etc."] * 4})
    assert Reading(tenon, save(frame), outputs=3).settled["classes"] == ["etc.", "high", "low"]


def test_the_page_of_embeddings_names_rows_by_their_ids(tenon, save):
    reading = Reading(tenon, save(TRAINING), "--set", "embeddings.clusters=2", **KEYS)
    shown = set(re.findall(r"v0-\d+", (reading.run / "report.html").read_text()))
    assert len(shown) > 1
    assert shown < set(TRAINING.visit)


def reviews():
    liked = np.arange(80) % 3 == 0
    return pd.DataFrame({"text": np.where(liked, "fine", "poor"), "label": 2e5 + 1e5 * liked})


def test_the_real_targets_of_texts_are_scaled(tenon, save):
    frame = reviews()
    words = (save(frame), "--set=data.task=regression", "--set=data.vocabulary=64")
    tenon.train(*words, "--epochs", 200, "--out", "run")
    lines = tenon("predict", "run", "own.csv", "--device", "cpu").out
    np.testing.assert_allclose(pd.read_csv(io.StringIO(lines)).value, frame.label, rtol=0.02)


def test_the_page_of_embeddings_names_texts_by_their_lines(tenon, tmp_path):
    # Blank lines keep a row's number apart from its line's.
    frame = reviews()
    rows = [f"{text},{int(label > 2e5)}\n\n" for text, label in frame.to_numpy()]
    (tmp_path / "own.csv").write_text("text,label\n" + "".join(rows))
    words = ("--set=embeddings.clusters=2", "--set=data.vocabulary=64", "--epochs", 1)
    tenon.train("own.csv", *words, "--out", "run")
    page = (tmp_path / "run/report.html").read_text()
    shown = {int(line) for line in re.findall(r"own\.csv:(\d+)", page)}
    assert len(shown) > 1
    assert shown < set(range(2, 2 * len(rows) + 1, 2))


def test_a_txt_file_with_a_label_needs_no_recipe(tenon, save, tmp_path):
    frame = pd.DataFrame({"x": np.arange(20) / 8, "y": ["a", "b"] * 10})
    for name, separator in ("own.csv", ","), ("own.txt", "\t"):
        words = ("--label", "y", "--epochs", 1, "--deterministic", "--out", name[-3:])
        tenon.train(save(frame, name, sep=separator), *words)
    weights = [load_file(tmp_path / run / "model.safetensors") for run in ("csv", "txt")]
    np.testing.assert_equal(*weights)
