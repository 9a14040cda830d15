"""Labels, neighbours and distances against a float64 search, on rows that defeat products."""

import numpy as np
import pytest
import tenon
import torch
from exact import KINDS, assert_close, assert_nearest, awkward, distances
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster

each_kind = pytest.mark.parametrize("kind", KINDS)
# Rows, columns and type. Few columns and many have methods of their own.
SHAPES = [(700, 2, "f4"), (700, 3, "f8"), (500, 19, "f4"), (400, 70, "f8"), (600, 130, "f4")]


@pytest.mark.parametrize("columns", [2, 5, 20])
@pytest.mark.parametrize("count", [1, 7])
def test_the_earlier_row_wins_a_tie_in_any_batch(place, device, columns, count):
    random = np.random.default_rng(columns)
    base, queries = (random.integers(5, size=(rows, columns)).astype("f4") for rows in (5000, 600))
    expected = np.argsort(distances(queries, base, "euclidean")[0], axis=1, kind="stable")[
        :, :count
    ]
    for max_memory in (None, 100_000):
        search = tenon.NearestNeighbors(count, device=device, max_memory=max_memory)
        search.fit(place.put(base))
        for rows in (3, 600):
            found = search.kneighbors(place.put(queries[:rows]), return_distance=False)
            assert_array_equal(place.get(found), expected[:rows])


def test_denormal_rows_keep_their_distances(place, device):
    rows = np.array([[0], [1], [3], [7]], "f4") * np.float32(2.0**-140)
    found, indices = tenon.NearestNeighbors(1, device=device).fit(place.put(rows)).kneighbors()
    assert_array_equal(place.get(indices), [[1], [0], [1], [2]])
    assert_array_equal(place.get(found).astype("f8") * 2.0**140, [[1], [1], [2], [4]])


@each_kind
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
@pytest.mark.parametrize("max_memory", [None, 100_000])
def test_neighbors_are_the_nearest(place, device, kind, metric, max_memory):
    for shape in SHAPES:
        rows = awkward(kind, *shape)
        queries, base = rows[:150], rows[100:]
        search = tenon.NearestNeighbors(9, metric=metric, device=device, max_memory=max_memory)
        search.fit(place.put(base))
        for given, count in ((queries, 1), (queries, 40), (queries[:1], 9), (None, 9)):
            found = search.kneighbors(None if given is None else place.put(given), count)
            assert_nearest(given, base, metric, place.get(found[1]), place.get(found[0]))
        found = tenon.neighbors(
            place.put(base), 3, metric=metric, device=device, max_memory=max_memory
        )
        assert_nearest(None, base, metric, place.get(found.indices), place.get(found.distances))


@each_kind
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("max_memory", [None, 300_000])
@pytest.mark.parametrize("estimator", [tenon.KMeans, tenon.MiniBatchKMeans])
@pytest.mark.filterwarnings("ignore:only .* clusters have rows")
def test_labels_are_the_nearest_centers(place, device, estimator, kind, metric, max_memory):
    for shape in SHAPES:
        rows = awkward(kind, *shape)
        given = place.put(rows)
        kmeans = estimator(
            12, max_iter=8, random_state=0, metric=metric, device=device, max_memory=max_memory
        ).fit(given)
        centers, labels = place.get(kmeans.cluster_centers_), place.get(kmeans.labels_)
        assert_nearest(rows, centers, metric, labels)
        assert_nearest(rows, centers, metric, place.get(kmeans.predict(given)))
        table, slack = distances(rows, centers, metric)
        assert_close(place.get(kmeans.transform(given)), table, slack)
        inertia = (table.min(1) ** (2 if metric == "euclidean" else 1)).sum()
        assert_allclose([kmeans.inertia_, -kmeans.score(given)], inertia, rtol=1e-5, atol=1e-20)


def test_both_sides_may_be_many_times_the_memory(place, device):
    rows = awkward("tails", 5000, 96, "f8")
    queries, base, options = rows[:2000], rows[2000:], {"device": device, "max_memory": 300_000}
    found = tenon.NearestNeighbors(**options).fit(place.put(base)).kneighbors(place.put(queries))
    assert_nearest(queries, base, "euclidean", place.get(found[1]), place.get(found[0]))
    kmeans = tenon.KMeans(4, random_state=0, **options).fit(place.put(base))
    kmeans.cluster_centers_ = base
    table = place.get(kmeans.transform(place.put(queries[:200])))
    assert_close(table, *distances(queries[:200], base, "euclidean"))
    with pytest.raises(tenon.OutOfMemoryError):
        tenon.NearestNeighbors(device=device, max_memory=9).fit(place.put(base))


@each_kind
def test_no_other_row_changes_an_answer(place, device, kind):
    for shape in SHAPES:
        rows = awkward(kind, *shape)
        kmeans = tenon.KMeans(12, random_state=0, device=device).fit(place.put(rows))
        search = tenon.NearestNeighbors(device=device).fit(place.put(rows[200:]))
        strangers = np.outer([999_999, -1e30, 0], np.ones(shape[1])).astype(rows.dtype)
        crowd = np.concatenate([strangers, rows])
        for answer in (kmeans.predict, lambda X, s=search: s.kneighbors(X, return_distance=False)):
            expected = place.get(answer(place.put(rows[:200])))
            assert_array_equal(place.get(answer(place.put(crowd)))[3:203], expected)
            for row in range(0, 200, 40):
                assert_array_equal(place.get(answer(place.put(rows[[row]])))[0], expected[row])


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("columns", [3, 67])
def test_half_precision_rows_are_searched_as_they_are(device, dtype, columns):
    given = torch.from_numpy(awkward("groups", 500, columns, "f4") + 30).to(device, dtype)
    given += torch.randn(given.shape, generator=torch.Generator().manual_seed(0)).to(given)
    rows = given.double().cpu().numpy()
    found, indices = tenon.NearestNeighbors(device=device).fit(given).kneighbors(given[:99])
    assert_nearest(rows[:99], rows, "euclidean", indices.cpu().numpy(), found.cpu().numpy())
    kmeans = tenon.KMeans(9, random_state=0, device=device).fit(given)
    centers = kmeans.cluster_centers_
    assert_nearest(rows, centers.cpu().numpy(), "euclidean", kmeans.labels_.cpu().numpy())
    assert found.dtype == centers.dtype == kmeans.transform(given).dtype == torch.float32


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_a_sentinel_hides_no_cluster(place, device, dtype):
    ages = np.array([[30], [32], [34], [70], [71], [72], [-9_999_999]], dtype)
    for seed in range(5):
        kmeans = tenon.KMeans(3, random_state=seed, device=device).fit(place.put(ages))
        assert kmeans.inertia_ == pytest.approx(10, rel=1e-5)


def test_a_sentinel_hides_no_distance(place, device):
    rows = np.array([[2], [4], [9], [17], [888_888_888]], np.float32)
    found = tenon.neighbors(place.put(rows), 1, metric="euclidean", device=device)
    assert_allclose(place.get(found.distances)[:4, 0], [2, 2, 5, 8], rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_spots_in_distant_cities_are_told_apart(place, device, dtype):
    random = np.random.default_rng(0)
    cities = np.array([[59.33, 18.07], [-33.87, 151.21]])
    spots = (cities[:, None] + [[0, 0], [0.01, 0], [0, 0.01]]).reshape(6, 2)
    classes = random.integers(6, size=900)
    rows = (spots[classes] + random.normal(0, 5e-4, (900, 2))).astype(dtype)
    inertia = sum(
        rows[classes == k].var(0, dtype=float).sum() * sum(classes == k) for k in range(6)
    )
    for init in (spots, "k-means++"):
        kmeans = tenon.KMeans(6, init=init, random_state=0, device=device).fit(place.put(rows))
        assert tenon.cluster_accuracy(classes, place.get(kmeans.labels_)) == 1
        assert kmeans.inertia_ == pytest.approx(inertia, rel=1e-4)


def test_long_tails_converge_in_lloyds_steps(place, device):
    rows = np.random.default_rng(1).lognormal(0, 2.5, (3000, 6))
    options = {"init": rows[:20], "n_init": 1, "tol": 0, "max_iter": 2000}
    ours = tenon.KMeans(20, device=device, **options).fit(place.put(rows))
    theirs = cluster.KMeans(20, **options).fit(rows)
    assert ours.n_iter_ == theirs.n_iter_ < 2000
    assert_array_equal(place.get(ours.labels_), theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-5)


@pytest.mark.parametrize("dtype", ["f8", "i8"])
def test_centers_keep_the_digits_of_timestamps(place, device, dtype):
    times = (1_800_000_000 + np.array([0, 1, 2, 30, 31, 32, 60, 61, 62]))[:, None].astype(dtype)
    kmeans = tenon.KMeans(3, random_state=0, device=device).fit(place.put(times))
    assert_allclose(np.sort(place.get(kmeans.cluster_centers_), 0), times[1::3], rtol=0, atol=1e-6)
    assert_array_equal(place.get(kmeans.predict(place.put(times))), place.get(kmeans.labels_))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_equal_rows_are_no_distance_apart(place, device, metric):
    rows = np.tile(awkward("offset", 100, 40, "f4"), (2, 1))
    found = tenon.neighbors(place.put(rows), 1, metric=metric, device=device)
    assert_array_equal(place.get(found.distances), 0)
    assert_array_equal(place.get(found.indices)[:, 0], (np.arange(200) + 100) % 200)
