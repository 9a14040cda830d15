"""tenon.NearestNeighbors in the place of scikit-learn's."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import tenon
import torch
from numpy.testing import assert_allclose, assert_array_equal
from places import opened
from sklearn import base, exceptions, neighbors
from sklearn.utils import estimator_checks


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass():
    results = estimator_checks.check_estimator(tenon.NearestNeighbors(device="cpu"), on_fail=None)
    assert [one for one in results if one["status"] == "failed"] == []
    assert sum(one["status"] == "passed" for one in results) > 30


@pytest.mark.parametrize("metric", ["euclidean", "l2", "minkowski", "cosine"])
def test_it_answers_as_scikit_learn_does(blobs, place, device, metric):
    points, queries = blobs()[0].astype(float), blobs(50, seed=1)[0].astype(float)
    options = {"metric": metric, "algorithm": "brute", "leaf_size": 9, "n_jobs": 1}
    ours = tenon.NearestNeighbors(device=device, **options).fit(place.put(points))
    theirs = neighbors.NearestNeighbors(**options).fit(points)
    assert (ours.n_samples_fit_, ours.n_features_in_) == (900, 16)
    for given, count in ((queries, None), (queries, 900), (None, None), (None, 2)):
        put = None if given is None else place.put(given)
        distances, indices = map(place.get, ours.kneighbors(put, count))
        expected = theirs.kneighbors(given, count)
        assert (distances.dtype, indices.dtype) == (np.float64, np.int64)
        assert_allclose(distances, expected[0], rtol=1e-5)
        if count != 900:  # among so many, some tie
            assert_array_equal(indices, expected[1])
        assert_array_equal(place.get(ours.kneighbors(put, count, return_distance=False)), indices)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_graph_is_scikit_learns(blobs, place, device, mode):
    points = blobs(90)[0].astype(float)
    ours = tenon.NearestNeighbors(3, device=device).fit(place.put(points))
    theirs = neighbors.NearestNeighbors(n_neighbors=3).fit(points)
    for given in (None, points[:7] + 1):
        found, expected = (each.kneighbors_graph(given, mode=mode) for each in (ours, theirs))
        assert_allclose(found.toarray(), expected.toarray(), rtol=1e-5)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_results_follow_the_queries(blobs, device):
    points = blobs()[0]
    tensor = torch.from_numpy(points).to(device)
    for fitted, given in ((points, tensor), (tensor, points)):
        search = tenon.NearestNeighbors(1, device=device).fit(fitted)
        distances, indices = search.kneighbors(given)
        assert (type(indices), indices.device) == (type(given), given.device)
        assert (distances.dtype, indices[:, 0].tolist()) == (given.dtype, list(range(900)))
        assert type(search.kneighbors()[1]) is type(fitted)
        assert search.kneighbors(points.astype(float))[0].dtype == np.float64


@pytest.mark.parametrize("device", ["far", "cuda"], indirect=True)
def test_the_rows_cross_once(blobs, place, device):
    points = blobs(4000, 64)[0]
    # A GPU fetches the host's rows, and the CPU those of "far", which cannot search.
    given, name = (place.put(points), "far") if device == "far" else (points, "cuda:0")
    start = opened(device).traffic()
    search = tenon.NearestNeighbors(device=name).fit(given)
    before = opened(device).traffic()
    search.kneighbors(points[:3])
    assert opened(device).traffic() - before < points.nbytes / 100 < before - start


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_outlives_the_original(blobs, device, copied):
    search = tenon.NearestNeighbors(metric="cosine", device=device).fit(blobs()[0])
    expected, twin = search.kneighbors(), copied(search.set_params(metric="euclidean"))
    del search
    gc.collect()
    assert_array_equal(twin.kneighbors(), expected)


def test_the_rows_are_held_until_the_next_fit(blobs):
    points = blobs()[0]
    held = weakref.ref(points)
    search = tenon.NearestNeighbors(device="cpu").fit(points)
    del points
    with pytest.raises(tenon.InputError, match="NaN"):
        search.fit([[np.nan]])
    assert search.kneighbors(held()[7:8], 1)[1] == 7
    search.fit(np.eye(9))
    tenon.devices()  # the worker has then dropped its last task
    assert held() is None


def test_a_forked_child_prepares_the_rows_again(python):
    script = """
import os, warnings, numpy as np, tenon
warnings.simplefilter("ignore", DeprecationWarning)
search = tenon.NearestNeighbors(device="cpu").fit(np.random.default_rng(0).normal(size=(5000, 32)))
expected = search.kneighbors()[1]
if os.fork() == 0:
    os._exit(int((search.kneighbors()[1] != expected).any()))
print(os.wait()[1], (search.kneighbors()[1] == expected).all())
"""
    assert python(script) == "0 True\n"


def test_it_is_an_estimator():
    frame = pytest.importorskip("pandas").DataFrame({"a": [0, 1, 5], "b": [0.0, 0, 1]})
    search = tenon.NearestNeighbors(1, device="cpu").fit(frame)
    assert list(search.feature_names_in_) == ["a", "b"]
    assert search.kneighbors(frame)[1].tolist() == [[0], [1], [2]]
    with pytest.raises(tenon.InputError, match="column 0 is 'b', but was 'a'"):
        search.kneighbors(frame[["b", "a"]])
    assert repr(search) == "NearestNeighbors(n_neighbors=1, device='cpu')"
    with pytest.raises(exceptions.NotFittedError, match="this NearestNeighbors is not fitted"):
        base.clone(search).kneighbors()


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"metric": "l1"}, (), "metric must be one of euclidean, cosine, inner_product"),
        ({"metric": "minkowski", "p": 1}, (), "needs p=2"),
        ({"algorithm": "hnsw"}, (), "algorithm must be one of"),
        ({"n_neighbors": 0}, (), "n_neighbors must be at least 1"),
        ({}, (None, 1.5), "n_neighbors must be a whole number"),
        ({}, (None, 2**64 + 1), "n_neighbors cannot be"),
        ({}, (None, 4), "cannot find 4 neighbours for each of 4 rows"),
        ({}, (np.eye(4), 5), "cannot find 5 neighbours among 4 rows"),
        ({}, (np.eye(3), 1), "X has 3 features, but NearestNeighbors is expecting 4"),
        ({}, (np.full((2, 4), np.inf), 1), "row 0, column 0 .* is infinite"),
    ],
)
def test_bad_input_is_named(options, arguments, message):
    with pytest.raises(tenon.InputError, match=message):
        tenon.NearestNeighbors(device="cpu", **options).fit(np.eye(4)).kneighbors(*arguments)
