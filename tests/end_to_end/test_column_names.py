"""Matching the columns of queries and of centroids to those of the points, by name."""

import json

import numpy as np
import pytest
from points import blobs
from scipy.spatial.distance import cdist

POINTS = blobs(40, 3, 4, spread=0.3)[0] * [1, 3, 9]
BASE, NEW = POINTS[:30], POINTS[30:]
NEAREST = ("-k", 1, "--metric", "euclidean")


def csv(job, name, rows, header):
    """The columns x, y and z have the coordinates, and any other has words."""
    names = header.split(",")
    cells = [dict(zip("xyz", row, strict=True)) for row in rows]
    lines = [",".join(str(row.get(name.lower(), "Ann")) for name in names) for row in cells]
    (job.tenon.folder / name).write_text("\n".join([header, *lines]))
    return name


def refusal(job, *words):
    return job.tenon(*words, "--device", "cpu", status=2)


@pytest.mark.parametrize(
    ("base", "queries", "flags"),
    [
        ("x,y,z", "Z,x,y", ()),
        ("x,y,z", "z,note,x,y", ()),
        ("name,x,y,z", "z,x,y", ("--ignore", "name")),
        ("name,x,y,z", "z,x,y,name", ("--ignore", 1)),
        ("x,y,z", "z,x,name,y", ("--ignore", "name")),
        ("name,x,y,z", None, ("--ignore", "name")),
        (None, "x,name,y,z", ("--ignore", "name")),
    ],
)
def test_queries_take_the_columns_of_the_base(job, base, queries, flags):
    base = csv(job, "base.csv", BASE, base) if base else job.save("base.npy", BASE)
    queries = csv(job, "new.csv", NEW, queries) if queries else job.save("new.npy", NEW)
    _, _, distances = job("neighbors", base, "--queries", queries, *NEAREST, *flags)
    np.testing.assert_allclose(distances[:, 0], cdist(NEW, BASE).min(1), rtol=1e-5)


def test_a_column_that_is_missing_or_misspelt_is_named(job):
    words = ("neighbors", csv(job, "base.csv", BASE, "x,y,z"), *NEAREST, "--queries")
    refusal(job, *words, csv(job, "new.csv", NEW, "x,w,z")).says("new.csv has no column 'y'")
    refusal(job, *words, "base.csv", "--ignore", "id").says("base.csv has no column 'id'")


def test_a_header_of_numbers_is_known_by_the_names_of_the_base(job):
    (job.tenon.folder / "base.csv").write_text("id,2020,2021\na,1,2\nb,3,4\n")
    (job.tenon.folder / "new.csv").write_text("2021,2020\n2,1\n")
    words = ("neighbors", "base.csv", *NEAREST, "--queries", "new.csv", "--ignore", "id")
    assert job(*words)[2].tolist() == [[0]]


def test_centroids_in_a_csv_are_matched(job):
    points, start = csv(job, "base.csv", BASE, "x,y,z"), csv(job, "start.csv", NEW[:4], "y,z,x")
    _, labels = job("cluster", points, "--centroids", start)
    np.testing.assert_array_equal(labels, cdist(BASE, NEW[:4]).argmin(1))

    fit = ("cluster", points, "-k", 4, "--max-iterations", 1, "--init")
    expected = job(*fit, job.save("start.npy", NEW[:4]))[2]
    np.testing.assert_array_equal(job(*fit, start)[2], expected)
    # This is pandas' header for an array, which names nothing.
    np.savetxt(job.tenon.folder / start, NEW[:4], delimiter=",", header="0,1,2", comments="")
    np.testing.assert_array_equal(job(*fit, start)[2], expected)
    refusal(job, *fit, csv(job, start, NEW[:4], "x,y")).says("start.csv has no column 'z'")


def test_saved_centroids_keep_their_columns_names(job):
    flags = ("-k", 4, "--out", "out", "--overwrite")
    points = csv(job, "base.csv", BASE, "x,name,y,z")
    report, _, centroids = job("cluster", points, "--ignore", "name", *flags)
    names = job.tenon.folder / report["files"][2]
    assert (names.name, json.loads(names.read_text())) == ("centroids.columns.json", list("xyz"))
    saved = ("--centroids", "out/centroids.npy")
    for new in (csv(job, "new.csv", NEW, "z,id,y,X"), job.save("new.npy", NEW)):
        labels = job("cluster", new, *saved)[1]
        np.testing.assert_array_equal(labels, cdist(NEW, centroids).argmin(1))
    refusal(job, "cluster", csv(job, "new.csv", NEW, "x,y"), *saved).says("no column 'z'")
    again = ("cluster", csv(job, "new.csv", NEW, "x,z,y"), "-k", 4, "--init", saved[1])
    refusal(job, *again).says("'z' where out/centroids.npy has 'y'")

    for content, message in (('["x"]', "names 1 columns"), ("{", "not a JSON list")):
        names.write_text(content)
        refusal(job, "cluster", "new.csv", *saved).says(names.name, message)
    job("cluster", BASE, *flags)
    assert not names.exists()
