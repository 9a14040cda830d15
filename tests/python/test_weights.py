"""`sample_weight`, against scikit-learn's."""

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster

each_class = pytest.mark.parametrize("kind", [tenon.KMeans, tenon.MiniBatchKMeans])


@pytest.mark.parametrize("max_memory", [None, 100_000])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_weighted_rows_take_lloyds_steps(blobs, place, device, dtype, max_memory):
    points = blobs(2000, spread=3)[0].astype(float)
    weights = np.random.default_rng(0).exponential(3, 2000).astype(dtype)
    options = {"init": points[:5], "n_init": 1, "tol": 0}
    theirs = cluster.KMeans(5, **options).fit(points, sample_weight=weights)
    ours = tenon.KMeans(5, device=device, max_memory=max_memory, **options)
    given, weighted = place.put(points), {"sample_weight": place.put(weights)}
    assert_array_equal(place.get(ours.fit_predict(given, **weighted)), theirs.labels_)
    assert_allclose(place.get(ours.cluster_centers_), theirs.cluster_centers_, atol=1e-9)
    assert_allclose([ours.inertia_, -ours.score(given, **weighted)], theirs.inertia_, rtol=1e-5)
    assert ours.score(given) == pytest.approx(theirs.score(points), rel=1e-5)
    distances = place.get(ours.fit_transform(given, **weighted))
    assert_allclose(distances, theirs.transform(points), rtol=1e-5)


def test_a_whole_weight_repeats_its_row(blobs):
    points = blobs(200, spread=3)[0].astype(float)
    weights = np.random.default_rng(0).integers(4, size=200)
    kmeans = tenon.KMeans(5, init=points[:5], device="cpu")
    expected = kmeans.fit(points.repeat(weights, 0)).cluster_centers_
    assert_allclose(kmeans.fit(points, None, list(weights)).cluster_centers_, expected, atol=1e-9)


@each_class
@pytest.mark.parametrize("number", [2.5, 3, np.float32(0.5)])
def test_a_number_weighs_every_row(blobs, kind, number):
    points = blobs()[0]
    plain, weighted = (kind(5, init=points[:5], random_state=0, device="cpu") for _ in range(2))
    assert_array_equal(
        weighted.fit_predict(points, sample_weight=number), plain.fit_predict(points)
    )
    assert weighted.inertia_ == pytest.approx(number * plain.inertia_, rel=1e-5)
    assert plain.score(points, sample_weight=number) == pytest.approx(-weighted.inertia_, rel=1e-5)


@each_class
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_with_no_weight_draw_no_center(blobs, place, device, kind, init):
    points = blobs()[0]
    points[::2] += 1000
    kmeans = kind(5, init=init, random_state=0, device=device)
    kmeans.fit(place.put(points), sample_weight=np.arange(900) % 2)
    assert place.get(kmeans.cluster_centers_).max() < 100


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, 1], r"sample_weight.shape == \(3,\), expected \(4,\)"),
        (np.ones((4, 1)), r"sample_weight.shape == \(4, 1\)"),
        ([1, 1, -1, 1], "sample_weight: row 2 .* is negative"),
        ([1, np.nan, 1, 1], "sample_weight: row 1.* is NaN"),
        (0, "every weight is zero"),
        ("heavy", "sample_weight must be a dense array of numbers"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(tenon.InputError, match=message):
        tenon.KMeans(2, device="cpu").fit(np.eye(4), sample_weight=weights)
