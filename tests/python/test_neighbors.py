"""tenon.neighbors against scikit-learn in float64."""

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose
from places import opened
from sklearn.metrics.pairwise import paired_distances
from sklearn.neighbors import NearestNeighbors


def check(points, found, place, metric, atol):
    distances, indices = place.get(found.distances), place.get(found.indices)
    assert (distances.dtype, indices.dtype) == (np.float32, np.int64)
    exact = points.astype(float) - (points.mean(0, dtype=float) if metric == "euclidean" else 0)
    search = NearestNeighbors(n_neighbors=indices.shape[1], metric=metric).fit(exact)
    expected = search.kneighbors()[0]
    assert_allclose(distances, expected, rtol=1e-5, atol=atol)
    # Where distances tie, either row is right.
    for column, own in zip(indices.T, expected.T, strict=True):
        assert_allclose(paired_distances(exact, exact[column], metric=metric), own, 1e-5, atol)
    assert all(len({row, *near}) == 1 + len(near) for row, near in enumerate(indices))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("max_memory", [None, 200_000])
def test_they_are_the_nearest(blobs, place, device, metric, max_memory):
    points = blobs(1201, 48)[0] * 1000
    found = tenon.neighbors(
        place.put(points), 7, metric=metric, device=device, max_memory=max_memory
    )
    check(points, found, place, metric, atol=1e-7)


def test_tight_groups_are_searched_again(blobs, place, device):
    points = np.concatenate([blobs(300, spread=1e-3)[0], blobs(300, seed=1)[0]])
    np.random.default_rng(0).shuffle(points)
    found = tenon.neighbors(place.put(points), 5, metric="euclidean", device=device)
    check(points, found, place, "euclidean", atol=2e-6)


@pytest.mark.parametrize("device", ["far", "cuda"], indirect=True)
def test_neither_rows_nor_results_cross(blobs, place, device):
    given = place.put(blobs(2000, 64)[0])
    before = opened(device).traffic()
    found = tenon.neighbors(given, 50, device=device)
    distances, indices = map(place.get, found)
    # "far" cannot search, so the CPU reads its rows and writes its results, once.
    relayed = given.values.nbytes + distances.nbytes + indices.nbytes if device == "far" else 0
    assert opened(device).traffic() - before < relayed + distances.nbytes / 4


def test_too_many_are_refused():
    with pytest.raises(ValueError, match="cannot find 4 neighbours for each of 4 rows"):
        tenon.neighbors(np.eye(4), 4, device="cpu")
