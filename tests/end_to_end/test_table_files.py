"""The table reader's pieces, formats and limits, and the rows of points and of texts."""

import csv
import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from own_data import Reading

WORDS = (
    "--set",
    'model.layers=[{type="embedding",dim=4},{type="mean_tokens"},{type="dense",units=2}]',
)


def rows_of(job, report, name="rows.csv"):
    [file] = (file for file in report["files"] if file.endswith("/" + name))
    return pd.read_csv(job.tenon.folder / file, keep_default_na=False)


def refused(job, file, *words):
    return job.tenon("cluster", file, "-k", 1, *words, "--device", "cpu", status=2)


@pytest.mark.parametrize("seed", range(3))
def test_cuts_within_quoted_fields_change_nothing(job, seed):
    """The file has several pieces, and most line ends are within cells that look like rows."""
    random = np.random.default_rng(seed)
    parts = np.array(["1,2,3\n", '"', "\n", "é", '7,"a",8\n', "Total,1,1\n"])
    names = ["n" + "".join(random.choice(parts, random.integers(60))) + "." for _ in range(20_000)]
    values = random.normal(size=(len(names), 2))
    with (job.tenon.folder / "table.csv").open("w") as file:
        csv.writer(file).writerows([("name", "x", "y"), *zip(names, *values.T, strict=True)])
    report, _, centroids = job("cluster", "table.csv", "-k", 1, "--id", "name", "--threads", 3)
    np.testing.assert_allclose(centroids[0], values.mean(0), atol=1e-6)
    rows = rows_of(job, report)
    assert list(rows.id) == names
    lines = np.cumsum([2] + [1 + name.count("\n") for name in names])
    assert list(rows.line) == list(lines[:-1])
    with (job.tenon.folder / "table.csv").open("a") as file:
        file.write("last,1,oops\n")
    refused(job, "table.csv", "--id", "name").says(f"table.csv:{lines[-1]}: column 3")


@pytest.mark.parametrize(
    ("content", "ids", "lines"),
    [
        ("red 1 9\n# 5 4\ncat 8 2\n", ["red", "#", "cat"], [1, 2, 3]),
        ('# 5 4\n" 1 9\n" 8 2\n', ["#", '"', '"'], [1, 2, 3]),
        ("3 2\nred 1 9\nblue 5 4\ncat 8 2\n", ["red", "blue", "cat"], [2, 3, 4]),
        ('"x" "y"\n"3" 1 9\n"17" 5 4\n"240" 8 2\n', [3, 17, 240], [2, 3, 4]),
        ("n,x,y\na,1,9\n,,\nb,5,4\nSum,8,2\n", ["a", "b", "Sum"], [2, 4, 5]),
        ("n,x,y\na,1,9\nb,5,4\nc,8,2\nTotal,14,15\nMean,4.67,5\n", ["a", "b", "c"], [2, 3, 4]),
        ("n,x,y\n,cm,kg\na,1,9\nb,5,4\nc,8,2\n", ["a", "b", "c"], [3, 4, 5]),
    ],
)
def test_each_point_can_be_joined_to_its_row(job, content, ids, lines):
    words = ("-k", 1, "--metric", "euclidean", "--id", 1)
    report, indices, distances = job("neighbors", job.write(content), *words)
    rows = rows_of(job, report)
    assert (list(rows.id), list(rows.line)) == (ids, lines)
    np.testing.assert_allclose(np.sort(distances[:, 0]) ** 2, [13, 13, 41], rtol=1e-5)
    assert len(indices) == 3


def test_a_header_of_years_needs_a_word(job):
    file = job.write("country,2019,2020\nA,1.5,2\nB,2.5,4\n")
    refused(job, file, "--ignore", 1).says("table.csv:1", "a header or a row", "--header")
    for answer, rows in (("yes", 2), ("no", 3)):
        assert job("cluster", file, "-k", 1, "--ignore", 1, "--header", answer)[0]["rows"] == rows


def test_one_column_with_decimal_commas(job):
    file = job.write("1,5\n2,25\n7,75\n")
    assert "--decimal" in job("cluster", file, "-k", 1)[0]["log"]
    assert job("cluster", file, "-k", 1, "--decimal", ",")[2].tolist() == [[pytest.approx(23 / 6)]]


def test_lists_become_columns(job):
    values = np.random.default_rng(0).normal(size=(5, 3))
    frame = pd.DataFrame(
        {"key": 2**60 + np.arange(5), "vector": list(values), "kind": list("aabbb")}
    )
    frame.to_parquet(job.tenon.folder / "table.parquet")
    lines = (json.dumps(row | {"vector": list(row["vector"])}) for row in frame.to_dict("records"))
    job.write(gzip.compress("\n".join(lines).encode()), "table.jsonl.gz")
    for file in ("table.parquet", "table.jsonl.gz"):
        report, _, centroids = job("cluster", file, "-k", 1, "--id", "key", "--labels", "kind")
        np.testing.assert_allclose(centroids[0], values.mean(0), atol=1e-6)
        assert (list(rows_of(job, report).id), report["accuracy"]) == (list(frame.key), 0.6)


def test_what_is_not_read_is_named(job):
    with zipfile.ZipFile(job.tenon.folder / "book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    Reading(job.tenon, "book.xlsx", status=2).outcome.says(".xlsx", "save the sheet as CSV")
    parquet = pd.DataFrame({"x": [1, 2]}).to_parquet()
    for content, name, cause in (
        (parquet[:-9], "cut.parquet", "cut short"),
        (parquet[:8] + parquet[-8:], "damaged.parquet", "cannot be read"),
        (gzip.compress(b"1,2\n" * 99)[:-9], "cut.csv.gz", "cut short"),
        ('{"x": 1}\n{"x": 2\n', "cut.jsonl", "cut.jsonl:2"),
        ("x,y\n1,2\n3\n", "cut.csv", "cut.csv:3: the row has 1 fields"),
        (",".join(["1"] * 70_000), "wide.csv", "65,536"),
    ):
        refused(job, job.write(content, name)).says(cause)


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(job):
    refused(job, job.write(gzip.compress(b"0\n" * 2**22) * 40, "a.csv.gz")).says("limit")
    frame = pd.DataFrame({f"c{i}": np.zeros(2**21, bool) for i in range(20)})
    refused(job, job.write(frame.to_parquet(compression="zstd"), "b.parquet")).says("limit")
    lines = "".join(f'{{"k{i}":1}}\n' for i in range(20_000))
    refused(job, job.write(lines, "c.jsonl")).says("limit")


@pytest.mark.parametrize("odd", [['"it began', 'it ended"'], ['"Dune" is long', '"never closed']])
def test_a_quote_between_tabs_joins_no_rows(job, odd):
    texts = ["plain", odd[0], "more", odd[1], '"two\nlines"']
    file = job.write("text\tlabel\n" + "".join(f"{t}\t{i % 2}\n" for i, t in enumerate(texts)))
    reading = Reading(job.tenon, file, *WORDS, length=4)
    names = [row["row"] for row in reading.use("predict", file).json["predictions"]]
    assert names == [f"table.csv:{line}" for line in range(2, 7)]


def test_texts_come_in_every_format(job):
    frame = pd.DataFrame({"key": list("abcdef"), "text": ["one", "twö"] * 3, "label": [0, 1] * 3})
    hashes = set()
    for name, content, keys in (
        ("a.csv", frame.to_csv(), {}),
        ("b.csv", frame.to_csv().encode("latin1"), {"encoding": "latin1"}),
        ("c.jsonl", frame.to_json(orient="records", lines=True), {}),
        ("d.parquet", frame.to_parquet(), {}),
    ):
        reading = Reading(job.tenon, job.write(content, name), *WORDS, id="key", **keys)
        hashes.add(reading.facts["hash"])
        answers = reading.use("predict", name).json["predictions"]
        assert [row["row"] for row in answers] == list(frame.key)
    assert len(hashes) == 1


@pytest.mark.parametrize("seed", range(3))
def test_fields_of_any_length_keep_their_bytes(job, seed):
    """Many names differ only in the middle, and separators fall at every place of a block."""
    random = np.random.default_rng(seed)
    sizes = random.integers(0, 40, (3000, 2))
    names = ["n" * (a + 1) + random.choice(["a", "b", "é"]) + "n" * b for a, b in sizes]
    values = random.integers(0, 10 ** random.integers(1, 8, len(names)))
    separator, end = [(",", "\n"), ("\t", "\r\n"), (";", "\n")][seed]
    rows = [("name", "x", "y"), *zip(names, values, values % 7, strict=True)]
    content = "".join(separator.join(map(str, row)) + end for row in rows)
    report, _, centroids = job("cluster", job.write(content), "-k", 1, "--id", "name")
    assert list(rows_of(job, report).id) == names
    np.testing.assert_allclose(centroids[0], [values.mean(), (values % 7).mean()], rtol=1e-6)
