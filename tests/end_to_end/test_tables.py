"""Reading .npy and text tables and their labels, and writing arrays."""

import io
import pickle
import resource
import signal
import time

import numpy as np
import pytest

TABLE = np.array([[1.5, -2], [30, 0.25], [-4.125, 1000]])
ROWS = "1.5,-2\n30,0.25\n-4.125,1000\n"
CPU = ("--device", "cpu")


def check_read(job, file, expected, *words):
    """With each row as a cluster of its own, the centroids are the table as it was read."""
    start = job.save("start.npy", expected.astype(float))
    report, labels, centroids = job("cluster", file, "-k", len(expected), "--init", start, *words)
    assert (report["rows"], report["inertia"]) == (len(expected), 0)
    np.testing.assert_allclose(centroids[labels], expected, 1e-6, 1e-6)
    return report


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


@pytest.mark.parametrize("kind", "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1".split())  # noqa: SIM905
def test_every_type_in_both_orders_of_bytes_and_axes(job, kind):
    table = np.array([[0, 100.5, 0], [3.25, 0, 0], [0, 0, 127], [5, 6, 0]])
    table[1] *= 1 if kind[0] == "u" else -1
    for bytes_order, axes_order, version in (("<", "C", 1), (">", "F", 2), (">", "C", 3)):
        stored = table.astype(bytes_order + kind, order=axes_order)
        check_read(job, job.write(npy_bytes(stored, (version, 0)), "table.npy"), stored)


def test_every_finite_half_is_read(job):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    row = halves[np.isfinite(halves)][None]
    np.testing.assert_array_equal(job("cluster", row, "-k", 1)[2], row)


def test_one_axis_is_one_column(job):
    check_read(job, job.save("table.npy", TABLE[:, 0]), TABLE[:, :1])


def test_columns_first_storage_is_read_in_pieces(job):
    table = np.random.default_rng(0).normal(size=(150, 1000))
    by_row, by_column = (job("pairwise", np.array(table, order=order))[1] for order in "CF")
    np.testing.assert_array_equal(by_row, by_column)


BAD_ARRAYS = {
    "the file is empty": b"",
    "ends within its header": npy_bytes(TABLE)[:50],
    "truncated: 3 x 2 elements of 8 bytes": npy_bytes(TABLE)[:-1],
    "176 more bytes follow": npy_bytes(TABLE) * 2,
    "version 4": b"\x93NUMPY\4" + npy_bytes(TABLE)[7:],
    "its shape is '(x, 2)'": npy_bytes(TABLE).replace(b"(3,", b"(x,"),
    "the shape [2, 3, 4]": npy_bytes(np.ones((2, 3, 4))),
    "the shape []": npy_bytes(1.0),
    "the array is empty": npy_bytes(np.ones((0, 3))),
    "pickled Python objects": npy_bytes(TABLE.astype(object)),
    "named fields": npy_bytes(np.zeros(3, "f4,i4")),
    "type is '<c16'": npy_bytes(TABLE.astype(complex)),
    "holds texts": npy_bytes(["a", "b"]),
    "this is a pickle": pickle.dumps(TABLE),
    "zip archive": b"PK\3\4",
    "does not start as a .npy file": ROWS.encode(),
    "row 1, column 0 (counting from 0) is NaN": npy_bytes(np.float16([1, np.nan])),
    "row 0, column 1 (counting from 0) is infinite": npy_bytes(np.float16([[1, -np.inf]])),
}


@pytest.mark.parametrize("message", BAD_ARRAYS)
def test_a_bad_array(job, message):
    file = job.write(BAD_ARRAYS[message], "bad.npy")
    job.tenon("cluster", file, "-k", 1, *CPU, status=2).says("bad.npy: ", message)


SPELLINGS = {
    "no header": ROWS,
    "header": "x,y\n" + ROWS,
    "windows": "\ufeff" + ("x,y\n" + ROWS).replace("\n", "\r\n"),
    "tabs": ROWS.replace(",", "\t"),
    "decimal commas": "sep=;\nx;y\n" + ROWS.replace(",", ";").replace(".", ","),
    "quoted commas": '"x, m","y, m"\n"1,5",-2\n30,"0,25"\n"-4,125", "1000"',
    "title and gaps": "Run 3, May 2024, v2\n\nx,y,\n1.5,-2,\n,,\n30,0.25,\nx,y\n-4.125,1000,\n\n",
    "title alone": "Points\n" + ROWS,
    "savetxt": "# x y\n 1.5e+00  -2.0e+00\n+3.0E1  2.5e-01\n# a note\n\u22124.125  1e3\n",
    "pandas with index": ",0,1\n0,1.5,-2\n1,30,0.25\n2,-4.125,1000\n",
    "pandas without": "0,1\n" + ROWS,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_text_table_as_users_save_it(job, name):
    check_read(job, job.write(SPELLINGS[name]), TABLE)


def test_a_first_row_that_only_looks_like_a_header_is_kept(job):
    report = check_read(job, job.write("0,1\n5,3\n"), np.array([[0, 1], [5, 3]]))
    assert "table.csv:1: the row that counts 0, 1, ... is taken as a point" in report["log"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,abc\n", ":4: column 2 ('y'): 'abc' is not a plain number"),
        ("1,abc\n3,4\n5,6\n", ":1: column 2: 'abc'"),
        ("NA,NA\n3,4\n", ":1: column 1: 'NA'"),
        ("x,y\n1,2\n#N/A,4\n", ":3: column 1 ('x'): '#N/A'"),
        ("1,\n3,4\n5,6\n", ":1: column 2 is empty"),
        ("1,2\nnan,4\n", ":2: column 1: 'nan' is NaN"),
        ("1,2\n3,4\n5,6,7\n", ":3: the row has 3 fields, but the others have 2"),
        ("x,y\n1,1.5,2\n2,3,4\n", ":2: the row has 3 fields, but the header has 2"),
        ('1,2\n"3,4\n', ":2: a quote opens a field"),
        ("x;y\n1,5;2\n1.000;3\n", ":2: column 1 ('x'): '1,5' has a comma, and table.csv:3"),
        ('x,y\n"1,500",2\n3,4\n', ":2: column 1 ('x'): '1,500' may have a decimal comma or"),
        ("x\n1,5\n2,5\n", ":2: under 'x', this may be two columns or one"),
        ("x,y\n", ": there are no rows"),
        (ROWS.encode("utf-16"), ":1: this is not UTF-8"),
    ],
)
def test_a_bad_text_table(job, content, message):
    job.tenon("cluster", job.write(content), "-k", 1, *CPU, status=2).says("table.csv" + message)


def test_a_label_column_and_ignored_ones_are_left_out(job):
    rows = '#1,1.5,"cat, wild",-2\nb,30,dog,0.25\n#3,-4.125,Dog ,1000\n'
    for header, words in (("Id,x,Kind,y\n", ("kind", "id")), ("", (3, 1))):
        flags = ("--labels", words[0], "--ignore", words[1])
        report = check_read(job, job.write(header + rows), TABLE, *flags)
        assert report["accuracy"] == pytest.approx(2 / 3)
        assert "only one row has the label 'cat, wild'" in report["log"]
    file = job.write("x,y\n" + ROWS)
    job.tenon("cluster", file, "-k", 1, "--labels", "z", status=2).says("no column 'z'", "'x, y'")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (npy_bytes([2**60, 2**60 + 1, 2**60 + 1]), ""),
        (npy_bytes([[1.0], [0.0], [-0.0]]), ""),
        (npy_bytes(["cat", "dog", "dog"]), ""),
        ("3\n1.0\n1e0\n", ""),
        ("Classes\n\nlabel\n3\n1\n1\n", ""),
        ("kind\r\nwild cat\r\ndog\r\nDog\r\n", ""),
        ("id;label\n1;cat\n2;dog\n3;dog\n", ""),
        ("label,kind\n1,cat\n2,dog\n3,dog\n", ":kind"),
    ],
    ids=range(8),
)
def test_labels_in_a_file(job, content, column):
    flags = ("--labels", job.write(content, "truth") + column)
    report = check_read(job, job.write(ROWS), TABLE, *flags)
    assert report["accuracy"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\n2\n", "2 labels for 3 rows"),
        ("1\n2\n2\n2\n", "4 labels for 3 rows"),
        ("id,kind\n1,a\n2,b\n3,b\n", "FILE:COLUMN"),
        (npy_bytes([1, np.nan, 2]), "row 1 (counting from 0) is NaN"),
    ],
    ids=range(4),
)
def test_bad_labels(job, content, message):
    words = (job.write(ROWS), "-k", 1, "--labels", job.write(content, "truth"))
    job.tenon("cluster", *words, status=2).says("truth:", message)


def test_no_file_is_replaced_unasked(job):
    tenon = job.tenon
    folders = [job("cluster", TABLE, "-k", 2)[0]["files"][0] for _ in range(2)]
    assert folders == ["points-cluster/labels.npy", "points-cluster-2/labels.npy"]
    words = ("cluster", "points.npy", "-k", 3, *CPU, "--out", "points-cluster")
    tenon(*words, status=2).says(folders[0], "--overwrite")
    tenon(*words, "--overwrite", "--labels", folders[0], status=2).says("is an input")
    assert np.load(tenon.folder / folders[0]).max() == 1
    assert "inertia 0" in tenon(*words, "--overwrite").out
    assert np.load(tenon.folder / folders[0]).max() == 2
    assert job("pairwise", TABLE, "--out", "new/all.npy")[0]["files"] == ["new/all.npy"]


def test_a_matrix_with_no_room_is_refused_at_once(job):
    np.lib.format.open_memmap(job.tenon.folder / "many.npy", "w+", np.uint8, (1 << 27,))
    job.tenon("pairwise", "many.npy", *CPU, status=1).says("no room", "65536.0 TiB")
    assert [path.name for path in job.tenon.folder.iterdir()] == ["many.npy"]


def test_a_failed_write_keeps_the_earlier_file(job):
    _, earlier = job("pairwise", TABLE, "--out", "out")
    words = ("pairwise", job.save("more.npy", np.eye(100)), *CPU, "--out", "out", "--overwrite")
    limit = (resource.RLIMIT_FSIZE, (9000, 9000))
    job.tenon(*words, status=1, preexec_fn=lambda: resource.setrlimit(*limit)).says("too large")
    [kept] = (job.tenon.folder / "out").iterdir()
    np.testing.assert_array_equal(np.load(kept), earlier)


def test_an_interrupted_matrix_is_removed(job):
    file, out = job.save("many.npy", np.ones((12_000, 500), np.uint8)), job.tenon.folder / "out"
    with job.tenon.start("pairwise", file, *CPU, "--out", out, "--max-memory", "1M") as process:
        while process.poll() is None and not any(out.glob("*.partial")):
            time.sleep(0.005)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not any(out.iterdir())


@pytest.mark.parametrize("separator", [" ", ";", "\t"])
@pytest.mark.parametrize("names", ["123", "abc"])
def test_the_row_names_of_r_are_left_out(job, separator, names):
    rows = (f'"{name}",{row}\n' for name, row in zip(names, ROWS.split(), strict=True))
    file = job.write(('"V1","V2"\n' + "".join(rows)).replace(",", separator))
    assert "warning" in check_read(job, file, TABLE)["log"]


def test_a_header_that_may_lack_its_last_name_is_not_guessed_at(job):
    rows = (f"{number}\t{row}\n" for number, row in enumerate(ROWS.split(), 1))
    file = job.write("a\tb\n" + "".join(rows).replace(",", "\t"))
    job.tenon("cluster", file, "-k", 1, *CPU, status=2).says(
        "table.csv:2", "'ignore'", "Unnamed: 0"
    )
    check_read(job, file, TABLE, "--ignore", "Unnamed: 0")


def test_a_label_file_with_the_header_of_pandas(job):
    points, labels = job.write(ROWS), job.write("0\n0\n0\n1\n", "labels.csv")
    command = ("cluster", points, "-k", 2, *CPU, "--labels")
    job.tenon(*command, labels, status=2).says("4 labels for 3 rows", "header", "FILE:COLUMN")
    assert job.tenon(*command, f"{labels}:0", "--json").json["accuracy"] == 1
