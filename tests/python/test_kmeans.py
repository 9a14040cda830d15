"""tenon.KMeans and cluster_accuracy against scikit-learn and SciPy."""

import pickle

import numpy as np
import pytest
import tenon
import torch
from numpy.testing import assert_allclose, assert_array_equal
from places import opened
from scipy.optimize import linear_sum_assignment
from sklearn import base, cluster, metrics, model_selection, pipeline, preprocessing


def both(points, place, device, clusters=5, **options):
    """Tenon's fit and scikit-learn's in float64, from the same start."""
    start = points[:clusters].copy()
    ours = tenon.KMeans(
        clusters, init=place.put(start), tol=0, device=device, precision="fp32", **options
    )
    theirs = cluster.KMeans(clusters, init=start.astype(float), n_init=1, tol=0)
    return ours.fit(place.put(points)), theirs.fit(points.astype(float))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-20, 0), (1e20, 0), (1, 1e4)])
def test_it_takes_lloyds_steps(blobs, place, device, scale, offset):
    points = blobs(spread=3)[0] * np.float32(scale) + np.float32(offset)
    ours, theirs = both(points, place, device)
    assert_array_equal(place.get(ours.labels_), theirs.labels_)
    centers = place.get(ours.cluster_centers_)
    assert_allclose(centers, theirs.cluster_centers_, rtol=2e-7, atol=1e-5 * scale)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-5)
    assert (ours.n_iter_, ours.n_features_in_) == (theirs.n_iter_, 16)
    assert (centers.dtype, place.get(ours.labels_).dtype) == (np.float32, np.int32)


def test_rows_that_exceed_the_memory_give_the_same(blobs, place, device):
    ours, theirs = both(blobs(5003, 64, spread=0.5)[0], place, device, 2, max_memory=600_000)
    assert_array_equal(place.get(ours.labels_), theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-5)
    assert_array_equal(
        place.get(ours.predict(place.put(blobs(5003, 64, spread=0.5)[0]))), theirs.labels_
    )


@pytest.mark.parametrize("rows", [1, 3, 500])
def test_new_rows_go_to_the_nearest_center(blobs, place, device, rows):
    points = blobs()[0]
    ours, theirs = both(points, place, device)
    new = blobs(rows, seed=1)[0]
    assert_array_equal(place.get(ours.predict(place.put(new))), theirs.predict(new.astype(float)))
    assert ours.score(place.put(new)) == pytest.approx(theirs.score(new.astype(float)), rel=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_it_finds_blobs_and_repeats_itself(blobs, place, device, metric):
    points, classes = blobs()
    kmeans = tenon.KMeans(5, n_init=4, random_state=7, metric=metric, device=device)
    labels = kmeans.fit_predict(place.put(points))
    assert metrics.adjusted_rand_score(classes, place.get(labels)) == 1
    assert tenon.cluster_accuracy(classes, labels, device=device) == 1
    assert_array_equal(place.get(kmeans.fit_predict(place.put(points))), place.get(labels))
    assert_array_equal(place.get(kmeans.predict(place.put(points))), place.get(labels))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_transform_gives_the_distances(blobs, metric):
    points = blobs()[0]
    kmeans = tenon.KMeans(5, metric=metric, device="cpu")
    distances = kmeans.fit_transform(points)
    expected = metrics.pairwise_distances(
        points.astype(float), kmeans.cluster_centers_.astype(float), metric
    )
    assert_allclose(distances, expected, rtol=1e-5)
    points[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        kmeans.transform(points)


@pytest.mark.parametrize("dtype", ["f8", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "?"])
def test_any_type_and_layout_is_read_as_its_values(place, device, dtype):
    whole = np.random.default_rng(0).normal(40, 9, (12, 400)).clip(0)
    values = (whole > 40 if dtype == "?" else whole - 40 * (dtype[0] != "u")).astype(dtype).T[::2]
    kmeans = tenon.KMeans(3, random_state=0, device=device)
    found = place.get(kmeans.fit(place.put(values)).cluster_centers_)
    assert found.dtype == ("f4" if dtype == "f2" else "f8")
    plain = np.ascontiguousarray(values, np.float32)
    assert_allclose(found, place.get(kmeans.fit(place.put(plain)).cluster_centers_), atol=1e-5)


@pytest.mark.parametrize("fitted", ["f4", "f8"])
@pytest.mark.parametrize("given", ["f4", "f8", "i4"])
def test_results_have_scikit_learns_types(blobs, fitted, given):
    points = blobs(60)[0]
    types = []
    for kmeans in (cluster.KMeans(3), tenon.KMeans(3, device="cpu")):
        kmeans.fit(points.astype(fitted))
        types.append((kmeans.cluster_centers_.dtype, kmeans.transform(points.astype(given)).dtype))
    assert types[0] == types[1]


@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_a_devices_reals_are_not_converted(blobs, monkeypatch, place, device, dtype):
    monkeypatch.setattr(tenon._arrays, "_converted", lambda *_: pytest.fail("it was converted"))
    given = place.put(blobs()[0].astype(dtype))
    tenon.KMeans(5, device=device).fit(given).transform(given)
    tenon.NearestNeighbors(device=device).fit(given).kneighbors(given)
    tenon.neighbors(given, 1, device=device)


class Frame:
    """What Tenon sees of a pandas frame of mixed types."""

    def __init__(self, **columns):
        self.columns, self.values = list(columns), list(columns.values())

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype=object).T


def test_a_frame_of_mixed_types_is_read_as_numbers():
    kmeans = tenon.KMeans(2, init=[[0, 0], [9, 1]], device="cpu")
    kmeans.fit(Frame(size=[0.5, 1.5, 8, 10], sold=[False, False, True, True]))
    assert_allclose(kmeans.cluster_centers_, [[1, 0], [9, 1]], atol=1e-6)
    for bad, message in ((None, "row 1"), ("big", "only numbers.*big")):
        with pytest.raises(tenon.InputError, match=message):
            kmeans.predict(Frame(size=[1, bad], sold=[True, True]))
    assert tenon.cluster_accuracy(np.array(["a", "b", "b"], object), [1, 0, 0]) == 1


def test_a_frames_columns_must_be_those_of_the_fit(blobs):
    points = blobs(60, 2)[0]
    a, b = points.T
    kmeans = tenon.KMeans(3, device="cpu").fit(Frame(a=a, b=b))
    assert list(kmeans.feature_names_in_) == ["a", "b"]
    for same in (Frame(a=a, b=b), points):
        assert_array_equal(kmeans.predict(same), kmeans.labels_)
    for method in (kmeans.predict, kmeans.transform, kmeans.score):
        with pytest.raises(tenon.InputError, match="column 0 is 'b', but was 'a'"):
            method(Frame(b=b, a=a))
    assert not hasattr(kmeans.fit(points), "feature_names_in_")


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_transform_takes_another_library_than_the_fit(blobs, device):
    points = blobs()[0]
    tensor = torch.from_numpy(points).to(device)
    expected = metrics.pairwise_distances(points.astype(float), points[:1])
    for fitted, given in ((points, tensor), (tensor, points)):
        distances = tenon.KMeans(1, device=device).fit(fitted[:1]).transform(given[1:])
        assert (type(distances), distances.device) == (type(given), given.device)
        assert_allclose(distances.tolist(), expected[1:], rtol=1e-5)


def test_the_hosts_odd_arrays_are_taken(blobs):
    points = blobs(60, 3)[0]
    frozen = points.copy()
    frozen.flags.writeable = False
    kmeans = tenon.KMeans(3, random_state=0, device="cpu")
    expected = kmeans.fit_predict(points)
    backwards = points[::-1].copy()[::-1]
    for given in (frozen, backwards, points.tolist(), points.astype(">f4")):
        assert_array_equal(kmeans.fit_predict(given), expected)
    assert kmeans.labels_.flags.writeable


@pytest.mark.parametrize("device", ["far", "cuda"], indirect=True)
@pytest.mark.parametrize(("draws", "share"), [(False, 0.01), (True, 0.1)])
def test_a_devices_rows_stay_there(blobs, place, device, draws, share):
    points, classes = blobs(9001, 512)
    given = place.put(points)
    # The host reads a sample's distances for k-means++.
    start = {"n_init": 3} if draws else {"init": points[np.unique(classes, return_index=True)[1]]}
    before = opened(device).traffic()
    kmeans = tenon.KMeans(5, random_state=0, device=device, **start).fit(given)
    # "far" cannot search, so the CPU reads its rows, once.
    assert opened(device).traffic() - before < points.nbytes * (share + (device == "far"))
    labels = place.get(kmeans.labels_)
    assert metrics.adjusted_rand_score(classes, labels) == 1
    means = [points[labels == k].mean(0, dtype=float) for k in range(5)]
    assert_allclose(place.get(kmeans.cluster_centers_), means, atol=1e-4)
    assert_array_equal(place.get(given), points)
    if device == "far":
        assert given.streams == [opened(device).stream] != [None]


@pytest.mark.parametrize(
    ("metric", "value", "message"),
    [
        ("euclidean", np.nan, "X: row 8500, column 0 .* is NaN"),
        ("euclidean", -np.inf, "X: row 8500, column 0 .* is infinite"),
        ("cosine", 0, "X: row 8500 .* has length zero"),
    ],
)
def test_a_bad_row_is_named(place, device, metric, value, message):
    points = np.ones((9001, 512), np.float32)
    points[[8500, 8900]] = value
    with pytest.raises(ValueError, match=message):
        tenon.KMeans(2, metric=metric, device=device).fit(place.put(points))


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, np.ones(9), r"must be \[rows, columns\], not \[9\]"),
        ({}, np.ones((0, 2)), "is empty"),
        ({}, np.ones((9, 2), complex), "Complex data not supported"),
        ({}, [["a", "b"]], "array of numbers"),
        ({"n_clusters": 10}, np.eye(9), "10 clusters of 9 rows"),
        ({"n_clusters": 2**64 + 2}, np.eye(9), "clusters cannot be"),
        ({"n_clusters": 2.0}, np.eye(9), "n_clusters must be a whole number"),
        ({"metric": "inner_product"}, np.eye(9), "one of euclidean, cosine, not"),
        ({"n_init": 0}, np.eye(9), "n_init"),
        ({"init": "best"}, np.eye(9), "init"),
        ({"init": np.eye(2)}, np.eye(9), "init has 2 columns"),
        ({"metric": "l1"}, np.eye(9), "one of euclidean, cosine"),
        ({"max_memory": -1}, np.eye(9), "max_memory cannot be"),
    ],
)
def test_bad_input_is_a_value_error(options, given, message):
    with pytest.raises(ValueError, match=message):
        tenon.KMeans(**{"n_clusters": 2, "device": "cpu"} | options).fit(given)


def test_other_failures_have_their_own_classes(blobs):
    with pytest.raises(tenon.UnavailableError, match="abacus"):
        tenon.KMeans(device="abacus").fit(blobs()[0])
    with pytest.raises(MemoryError):
        tenon.KMeans(device="cpu", max_memory=1).fit(blobs()[0])
    with pytest.raises(tenon.NotFittedError):
        tenon.KMeans().predict(blobs()[0])
    with pytest.warns(RuntimeWarning, match="only 1 of the 2 clusters"):
        tenon.KMeans(2, device="cpu").fit(np.ones((9, 2)))


def test_scikit_learn_takes_it_as_an_estimator(blobs):
    points, classes = blobs()
    kmeans = tenon.KMeans(5, n_init=4, random_state=0, device="cpu")
    assert (
        repr(base.clone(kmeans)) == "KMeans(n_clusters=5, n_init=4, random_state=0, device='cpu')"
    )
    assert base.is_clusterer(kmeans)
    steps = pipeline.make_pipeline(preprocessing.StandardScaler(), kmeans).fit(points)
    copy = pickle.loads(pickle.dumps(steps))
    assert metrics.adjusted_rand_score(classes, copy.predict(points)) == 1
    search = model_selection.GridSearchCV(
        kmeans, {"n_clusters": [2, 5, 9]}, scoring="adjusted_rand_score", cv=2
    )
    assert search.fit(points, classes).best_params_ == {"n_clusters": 5}


@pytest.mark.parametrize("seed", range(5))
def test_accuracy_is_that_of_the_best_matching(place, device, seed):
    random = np.random.default_rng(seed)
    classes = random.integers(-3, random.integers(9), 300) * 1000
    labels = random.integers(random.integers(1, 12), size=300)
    table = metrics.cluster.contingency_matrix(classes, labels)
    expected = table[linear_sum_assignment(table, maximize=True)].sum() / 300
    assert tenon.cluster_accuracy(place.put(classes), place.put(labels), device=device) == expected
    assert tenon.cluster_accuracy(classes.astype(str), labels) == expected
    with pytest.raises(ValueError, match="299 labels, but 300 classes"):
        tenon.cluster_accuracy(classes, labels[1:])
