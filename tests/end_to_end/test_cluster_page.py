"""The report.html of `tenon cluster`."""

import os
import re

import numpy as np
import pytest
from page import Page
from points import Job, blobs
from scipy.spatial.distance import pdist


def page_of(job, report):
    page = Page((job.tenon.folder / report["files"][-1]).parent)
    assert not re.search(r"\b(nan|inf)\b", page.source) and len(page.source) < 300_000
    return page


def dots(page):
    """Each drawn cluster's places."""
    return [np.array(re.findall(r"M(\S+) (\S+?)h0", path), float) for path in page.values("d")]


def sizes(page):
    cells = page.texts("td")[-3 * len(page.texts("th")) :]
    counts = (int(cell.replace(",", "")) for cell in cells[::3])
    return dict(zip(map(int, page.texts("th")), counts, strict=True))


def lie_apart(groups):
    radius = max(np.linalg.norm(group - group.mean(0), axis=1).max() for group in groups)
    return pdist([group.mean(0) for group in groups]).min() > max(2 * radius, 100)


def test_it_shows_the_sizes_and_a_sample_of_the_rows(tenon, device):
    job = Job(tenon, device)
    points, classes = blobs(9000, 12, 3)
    points = points[np.argsort(classes)][1000:]
    report, labels, _ = job("cluster", points, "-k", 3)
    assert report["files"][2:] == ["points-cluster/report.html"]
    page = page_of(job, report)
    assert page.texts("h1") == ["points.npy"] and "Choosing k" not in page.texts("h2")
    assert sizes(page) == dict(enumerate(np.bincount(labels)))
    assert [len(group) for group in dots(page)] == pytest.approx([1125, 1125, 750], abs=1)
    assert lie_apart(dots(page))


def test_a_range_has_its_curves(job):
    report, *_ = job("cluster", blobs(300, 5, 4)[0], "-k", "1..6")
    page = page_of(job, report)
    assert {"inertia by k", "silhouette by k"} <= set(page.values("aria-label"))
    assert page.texts("title")[1:] == [
        f"k {run['k']}: {run[key]:.4g}"
        for key in ("inertia", "silhouette")
        for run in report["comparison"]
        if run[key] is not None
    ]
    assert len(dots(page)) == report["k"] == 4


@pytest.mark.parametrize("columns", [1, 2, 40])
@pytest.mark.parametrize("offset", [0, 1.7e12])
def test_an_outlier_is_named_and_hides_nothing(job, columns, offset):
    points = np.random.default_rng(0).normal(offset, 0.02, (400, columns))
    points[200:] += 1
    points[7] += 1e9
    report, labels, _ = job("cluster", points, "-k", 3)
    page = page_of(job, report)
    assert f"row 7 in cluster {labels[7]}." in page.source
    assert [len(group) for group in dots(page)] == [200, 199] and lie_apart(dots(page))


def test_cosine_shows_directions(job):
    points = blobs(300, 8, 3, 0.02)[0] * np.random.default_rng(1).lognormal(0, 3, (300, 1))
    report, *_ = job("cluster", points, "-k", 3, "--metric", "cosine")
    groups = dots(page_of(job, report))
    assert sum(map(len, groups)) == 300 and lie_apart(groups)


@pytest.mark.parametrize(("shape", "k"), [((1, 1), 1), ((9, 5), "2..3"), ((9, 2), "1..1")])
def test_equal_rows(job, shape, k):
    report, *_ = job("cluster", np.ones(shape), "-k", k)
    assert len(dots(page_of(job, report))[0]) == shape[0]


def test_ten_thousand_clusters_make_a_small_page(job):
    points = np.random.default_rng(0).normal(size=(30_000, 3))
    report, labels = job("cluster", points, "--centroids", job.save("k.npy", points[:10_000]))
    page, counts = page_of(job, report), np.bincount(labels)
    assert list(sizes(page).values()) == sorted(counts, reverse=True)[:10]
    assert f"From 1 to {counts.max()} rows" in page.source


def test_names_stay_text(job):
    name = "<img src=x>&amp;\"'{0}"
    file = job.save(name + os.fsdecode(b"\xff.npy"), np.eye(4))
    start = job.save("<script>.npy", np.eye(2, 4))
    for flag in ("--init", "--centroids"):
        words = ("-k", 2, flag, start, "--out", "out", "--overwrite", "--device", "cpu", "--json")
        job.tenon("cluster", file, *words)
        page = Page(job.tenon.folder / "out")
        assert page.texts("h1") == [name + "\ufffd.npy"] and start in page.texts("dd")
        assert not page.texts("script") and not page.texts("img")


def test_a_page_is_not_replaced_unasked(job):
    out = job.tenon.folder / "out"
    out.mkdir()
    (out / "report.html").write_text("mine")
    words = ("cluster", job.save("p.npy", np.eye(4)), "-k", 2, "--out", "out", "--device", "cpu")
    job.tenon(*words, status=2).says("report.html", "--overwrite")
    assert [file.read_text() for file in out.iterdir()] == ["mine"]
    job.tenon(*words, "--overwrite")
    assert Page(out).texts("h1") == ["p.npy"]


def test_a_training_runs_folder_keeps_its_own_page(job):
    out = job.tenon.folder / "out"
    out.mkdir()
    for name in ("run.json", "report.html"):
        (out / name).write_text("the run's")
    job.tenon("cluster", job.save("p.npy", np.eye(4)), "-k", 2, "--out", "out", "--device", "cpu")
    assert (out / "report.html").read_text() == "the run's"
    assert "p.npy" in (out / "clusters.html").read_text()
