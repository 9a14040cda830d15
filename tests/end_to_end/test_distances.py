"""`tenon neighbors` and `tenon pairwise` against float64."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from points import Job, blobs
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

METRICS = ["cosine", "euclidean", "inner_product"]
EXACT = 1e-5  # relatively


@pytest.fixture
def job(tenon, device):
    return Job(tenon, device)


def gaussian(rows, columns):
    return np.random.default_rng(rows).normal(size=(rows, columns))


def measure(queries, points, metric):
    """One less a cosine would lose the digits of small angles, so those come from differences."""
    queries, points = queries.astype(float), points.astype(float)
    if metric == "inner_product":
        return -queries @ points.T
    if metric == "euclidean":
        return cdist(queries, points)
    units = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (queries, points))
    return cdist(*units, "sqeuclidean") / 2


def check_neighbors(job, points, k, metric, *words, queries=None):
    """Each row that is found must be as near as the true one of its rank."""
    if queries is None:
        matrix = measure(points, points, metric)
        np.fill_diagonal(matrix, np.inf)
    else:
        matrix = measure(queries, points, metric)
        words += ("--queries", job.save("queries.npy", queries))
    report, indices, distances = job("neighbors", points, "-k", k, "--metric", metric, *words)
    assert (indices.dtype, distances.dtype) == (np.int64, np.float32)
    assert report.get("queries") == (None if queries is None else len(queries))
    nearest = np.sort(matrix)[:, :k]
    assert indices.min() >= 0 and (np.diff(np.sort(indices)) > 0).all()
    np.testing.assert_allclose(np.take_along_axis(matrix, indices, 1), nearest, EXACT)
    np.testing.assert_allclose(distances, nearest, EXACT)
    assert (np.diff(distances) >= 0).all()
    return report


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("memory", "streamed"), [(1 << 30, False), (900_000, False), (150_000, True)]
)
def test_neighbors_match_a_float64_search(job, metric, memory, streamed):
    report = check_neighbors(job, gaussian(1003, 50), 10, metric, "--max-memory", memory)
    assert (report["streamed"], report["backend"]) == (streamed, job.device)
    assert report["peak_device_bytes"] <= memory


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("memory", "streamed"), [(1 << 30, False), (60_000, True)])
def test_queries_match_a_float64_search(job, metric, memory, streamed):
    points, queries = gaussian(1003, 50), gaussian(1200, 50).astype(np.float32)
    report = check_neighbors(job, points, 10, metric, "--max-memory", memory, queries=queries)
    assert (report["rows"], report["streamed"]) == (1003, streamed)
    assert report["peak_device_bytes"] <= memory


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rows", [1, 40])
def test_a_query_may_find_every_row_and_itself(job, metric, rows):
    points = gaussian(rows, 7)
    check_neighbors(job, points, rows, metric, queries=points)


def test_ignored_columns_leave_both_files(job):
    (job.tenon.folder / "base.csv").write_text("name,x,y\na,0,0\nb,3,4\nc,9,9\n")
    (job.tenon.folder / "new.csv").write_text("x,y,name\n3,5,d\n0,0,e\n")
    flags = ("--queries", "new.csv", "--ignore", "name", "--metric", "euclidean")
    report, indices, distances = job("neighbors", "base.csv", "-k", 1, *flags)
    assert (indices.tolist(), distances.tolist()) == ([[1], [0]], [[1], [0]])
    assert report["precision"] and f"at {report['precision']}" not in report["log"]


@pytest.mark.parametrize(
    ("queries", "words", "message"),
    [
        (np.eye(3), "-k 5", "base.npy: cannot find 5 neighbours among 4 rows"),
        (np.eye(2), "-k 1", "indices.npy has 2 columns, and base.npy has 3"),
        (np.array([[1, 2, 3], [1, np.nan, 3]]), "-k 1", "indices.npy: row 1, column 1"),
        (np.eye(3), "-k 1 --out . --overwrite", "indices.npy is an input"),
    ],
)
def test_a_mistake_in_the_queries_is_named_and_leaves_nothing(job, queries, words, message):
    files = job.save("base.npy", gaussian(4, 3)), job.save("indices.npy", queries)
    words = (files[0], "--queries", files[1], *words.split(), "--device", job.device)
    job.tenon("neighbors", *words, status=2).says(message)
    assert {path.name for path in job.tenon.folder.iterdir()} == set(files)


@pytest.mark.parametrize(("rows", "columns", "k"), [(2, 1, 1), (30, 3, 29), (1030, 5, 1024)])
def test_nearly_all_rows_may_be_neighbors(job, rows, columns, k):
    check_neighbors(job, gaussian(rows, columns), k, "euclidean")


def test_a_block_may_hold_fewer_rows_than_are_asked_for(job):
    report = check_neighbors(job, gaussian(301, 1000), 200, "cosine", "--max-memory", "700K")
    assert report["streamed"]


@pytest.mark.parametrize("memory", ["1G", "80K"])
@pytest.mark.parametrize("precision", ["fp32", "tf32"])
@pytest.mark.parametrize("spread", [1e-2, 1e-4])
def test_tight_groups_are_searched_again(job, spread, precision, memory):
    """Their distances are lost in the rounding of products."""
    flags = ("--precision", precision, "--max-memory", memory)
    report = check_neighbors(job, blobs(901, 24, 3, spread)[0], 5, "euclidean", *flags)
    assert report["precision"] == ("fp32" if job.device == "cpu" else precision)
    # A GPU's shortlist may hold all that a streamed block has of a group.
    assert report["rechecked_rows"] > 0 or (job.device != "cpu" and report["streamed"])


def test_ordinary_rows_are_searched_once(job):
    assert check_neighbors(job, gaussian(901, 24), 5, "euclidean")["rechecked_rows"] == 0


def test_the_last_rows_are_right_past_the_integer_limits(job):
    points = gaussian(65_537, 3)
    _, indices, distances = job("neighbors", points, "-k", 2, "--metric", "euclidean")
    expected = KDTree(points).query(points, 3)[0][:, 1:]
    np.testing.assert_allclose(distances, expected, EXACT)
    found = np.linalg.norm(points[indices] - points[:, None], axis=2)
    np.testing.assert_allclose(found, expected, EXACT)


def test_copies_are_neighbors_but_a_row_is_not_its_own(job):
    check_neighbors(job, np.repeat(gaussian(4, 20), 100, axis=0), 8, "cosine")


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e7), (1e-20, 0), (1e25, -1e27)])
def test_moving_or_scaling_loses_no_digits(job, scale, shift):
    points = gaussian(300, 40) * scale + shift
    check_neighbors(job, points, 5, "euclidean")
    _, matrix = job("pairwise", points, "--metric", "euclidean")
    np.testing.assert_allclose(matrix, cdist(points, points), EXACT)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("columns", "memory", "streamed"),
    [(3, 1 << 30, False), (70, 1 << 20, False), (70, 99_000, True)],
)
def test_the_matrix_matches_float64(job, metric, columns, memory, streamed):
    points = gaussian(701, columns)
    report, matrix = job("pairwise", points, "--metric", metric, "--max-memory", memory)
    assert (report["streamed"], report["precision"], matrix.dtype) == (streamed, "fp32", np.float32)
    assert report["peak_device_bytes"] <= memory
    np.testing.assert_allclose(matrix, measure(points, points, metric), EXACT)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_small_distances_are_exact_and_none_is_negative(job, metric):
    points = blobs(200, 64, 4, spread=1e-7)[0]
    _, matrix = job("pairwise", points, "--metric", metric)
    np.testing.assert_allclose(matrix, measure(points, points, metric), EXACT)
    assert matrix.min() == 0 and not np.signbit(matrix).any()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("neighbors", 2, "-k is missing"),
        ("neighbors -k 1025", 2, "from 1 to 1024"),
        ("neighbors -k 10 --metric euclidean", 2, "10 neighbours for each of 10 rows"),
        ("neighbors -k 2", 2, "row 9 (counting from 0) has length zero"),
        ("neighbors -k 2 --metric euclidean --max-memory 100", 1, "100 are available"),
        ("pairwise --metric euclidean --max-memory 100", 1, "100 are available"),
        ("neighbors -k 2 --queries absent.npy", 2, "absent.npy: No such file"),
        ("pairwise --metric dot", 2, "euclidean or cosine or inner_product"),
        ("pairwise --precision bf16", 2, "fp32 or tf32"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tenon, words, status, message):
    file = Job(tenon).save("points.npy", np.eye(10, 9))
    tenon(*words.split(), file, "--device", "cpu", status=status).says(message)
    assert [path.name for path in tenon.folder.iterdir()] == [file]


LARGE_ROWS = 70_000
CHECKED_ROWS = [0, 31_415, 46_340, 46_341, 65_536, 65_537, LARGE_ROWS - 1]
long = pytest.mark.skipif(
    not os.environ.get("TENON_LONG_TESTS"), reason="takes a minute: set TENON_LONG_TESTS=1"
)


def run_large(tenon, device, command, *words):
    """Gives the report, and the checked rows' distances in float64."""
    points = gaussian(LARGE_ROWS, 512).astype(np.float32)
    np.save(tenon.folder / "points.npy", points)
    flags = ("--max-memory", "1GiB", "--device", device, "--json")
    peak = 0
    with tenon.start(command, "points.npy", *words, *flags) as process:
        while process.poll() is None:
            if found := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peak = int(found[1]) << 10
            time.sleep(0.01)
        assert process.returncode == 0, process.stderr.read()
        report = json.load(process.stdout)
    print(f"{command} on {device}: {peak} bytes in the process,", report)
    assert report["peak_device_bytes"] <= 1 << 30
    assert 0 < peak <= 1 << 30
    return report, measure(points[CHECKED_ROWS], points, "cosine")


@long
def test_neighbors_of_70000_rows_take_under_a_gibibyte(tenon, device):
    report, expected = run_large(tenon, device, "neighbors", "-k", 20)
    indices = np.load(tenon.folder / report["files"][0])[CHECKED_ROWS]
    found = np.take_along_axis(expected, indices, 1)
    np.testing.assert_allclose(found, np.sort(expected)[:, 1:21], EXACT)


@long
def test_the_matrix_of_70000_rows_takes_under_a_gibibyte(tenon, device):
    if shutil.disk_usage(tenon.folder).free < 25e9:
        pytest.skip("the matrix needs 20 GB of disk")
    report, expected = run_large(tenon, device, "pairwise")
    file = tenon.folder / report["files"][0]
    found = np.load(file, mmap_mode="r")[CHECKED_ROWS]
    file.unlink()
    np.testing.assert_allclose(found, expected, EXACT)
