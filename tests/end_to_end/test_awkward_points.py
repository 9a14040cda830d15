"""The commands on points are exact on outliers, offsets, long tails and copies."""

import numpy as np
import pytest
from points import Job
from scipy.spatial.distance import cdist


@pytest.fixture
def job(tenon, device):
    return Job(tenon, device)


def write_csv(job, points):
    np.savetxt(job.tenon.folder / "points.csv", points, "%.17g", ",")
    return "points.csv"


def lloyd(points, centroids):
    """The labels at which float64 comes to rest, and the iterations to there."""
    labels, iterations = None, 1
    while not np.array_equal(labels, found := cdist(points, centroids).argmin(1)):
        labels, iterations = found, iterations + 1
        centroids = [points[labels == k].mean(0) for k in range(len(centroids))]
    return labels, iterations


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_sentinel_is_a_cluster_of_its_own(job, kind):
    report, _, centroids = job("cluster", kind([5, 7, 9, 40, 42, 44, -9_999_999]), "-k", 3)
    assert sorted(centroids.flat) == [-9_999_999, 7, 42]
    assert report["inertia"] == pytest.approx(16, rel=1e-5)


def test_spots_in_two_cities_are_told_apart(job):
    cities = np.array([[59.9139, 10.7522], [-33.8688, 151.2093]])
    spots = (cities[:, None] + [[0, 0], [0.004, 0], [0, 0.005]]).reshape(6, 2)
    classes = np.arange(900) % 6
    points = spots[classes] + np.random.default_rng(0).normal(0, 2e-4, (900, 2))
    flags = ("-k", 6, "--labels", job.save("classes.npy", classes))
    report, *_ = job("cluster", write_csv(job, points), *flags)
    assert report["accuracy"] == 1
    inertia = sum(150 * points[classes == k].var(0).sum() for k in range(6))
    assert report["inertia"] == pytest.approx(inertia, rel=1e-5)


def test_long_tails_converge_as_in_float64(job):
    points = np.random.default_rng(2).lognormal(0, 3, (4000, 6))
    expected, iterations = lloyd(points, points[:12])
    flags = ("-k", 12, "--init", job.save("start.npy", points[:12]), "--tolerance", 0)
    report, labels, _ = job("cluster", points, *flags)
    assert (report["converged"], report["iterations"]) == (True, iterations)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("columns", [1, 48])
def test_a_sentinel_hides_no_neighbour(job, columns):
    points = np.pad([[2.0], [5], [11], [23], [8e9]], ((0, 0), (0, columns - 1)))
    _, indices, distances = job("neighbors", points, "-k", 1, "--metric", "euclidean")
    assert indices.ravel().tolist() == [1, 0, 1, 2, 3]
    np.testing.assert_allclose(distances.ravel(), [3, 3, 6, 12, 8e9 - 23], 1e-6)


def test_no_row_changes_anothers_label(job):
    points = np.random.default_rng(0).normal(size=(300, 20))
    expected = cdist(points, points[:9]).argmin(1)
    flags = ("--centroids", job.save("centroids.npy", points[:9]))
    for batch in (points, np.vstack([points, np.full(20, 7e8)])):
        np.testing.assert_array_equal(job("cluster", batch, *flags)[1][:300], expected)


@pytest.mark.parametrize("form", ["float64", "int64", "text"])
def test_centroids_keep_the_digits_of_timestamps(job, form):
    times = 1_800_000_000 + 30 * (np.arange(90) % 3) + np.arange(90) % 5
    file = write_csv(job, times) if form == "text" else job.save("times.npy", times.astype(form))
    report, labels, centroids = job("cluster", file, "-k", 3)
    assert centroids.dtype == np.float64
    np.testing.assert_allclose(np.sort(centroids.ravel()) - 1.8e9, [2, 32, 62], 0, 1e-5)
    np.testing.assert_array_equal(
        job("cluster", file, "--centroids", report["files"][1])[1], labels
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("kind", "kept"), [("f2", "f4"), ("f4", "f4"), ("f8", "f8")])
def test_saved_centroids_give_the_same_labels(job, metric, kind, kept):
    offset = 10 if kind == "f2" else 1e5
    points = np.random.default_rng(0).normal(offset, 1, (2000, 5)).astype(kind)
    report, labels, centroids = job("cluster", points, "-k", 20, "--metric", metric)
    assert centroids.dtype == kept
    _, again = job("cluster", points, "--centroids", report["files"][1], "--metric", metric)
    np.testing.assert_array_equal(again, labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_equal_rows_are_at_distance_zero(job, metric, kind):
    points = np.tile(np.random.default_rng(0).normal(3, 100, (40, 90)), (2, 1)).astype(kind)
    _, matrix = job("pairwise", points, "--metric", metric)
    assert not matrix.diagonal(40).any() and not matrix.diagonal(-40).any()
    _, indices, distances = job("neighbors", points, "-k", 1, "--metric", metric)
    assert not distances.any() and (indices.ravel() == (np.arange(80) + 40) % 80).all()
