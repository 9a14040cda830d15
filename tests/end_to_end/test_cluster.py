"""`tenon cluster` against scikit-learn and SciPy."""

import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from harness import REAL_DATA
from points import Job, blobs
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans, MiniBatchKMeans
from threadpoolctl import threadpool_limits


@pytest.fixture
def job(tenon, device):
    return Job(tenon, device)


@pytest.fixture(autouse=True, scope="module")
def one_thread_for_the_peer():
    """On a busy machine its threads spend their time waiting for each other."""
    with threadpool_limits(1):
        yield


def real_file(name):
    if not REAL_DATA or not (REAL_DATA / name).exists():
        pytest.skip(f"needs {name} in TENON_DATA")
    return REAL_DATA / name


@pytest.mark.parametrize(
    ("limit", "tolerance", "memory"),
    [(3, 0, "1G"), (300, 0, "1G"), (300, 1e-2, "1G"), (300, 0, "90K")],
)
def test_the_same_start_gives_scikit_learns_result(job, limit, tolerance, memory):
    points, _ = blobs(1501, 20, 9, spread=0.9)
    expected = KMeans(7, init=points[:7], max_iter=limit, tol=tolerance).fit(points)
    flags = ("--max-iterations", limit, "--tolerance", tolerance, "--max-memory", memory)
    flags += ("--init", job.save("start.npy", points[:7]), "--precision", "fp32")
    report, labels, centroids = job("cluster", points, "-k", 7, *flags)
    assert (report["streamed"], report["converged"]) == (memory == "90K", limit > 3)
    assert (report["backend"], report["iterations"]) == (job.device, expected.n_iter_)
    np.testing.assert_array_equal(labels, expected.labels_)
    np.testing.assert_allclose(centroids, expected.cluster_centers_, atol=1e-5)
    assert report["inertia"] == pytest.approx(expected.inertia_, rel=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_the_scores_are_those_of_scipy_and_scikit_learn(job, seed):
    """Rows are placed so that the clusters and classes meet in a random table."""
    random = np.random.default_rng(seed)
    table = random.integers(1, 60, random.integers(2, 14, 2))
    table[:, 1:] *= random.random(table[:, 1:].shape) < 0.6
    clusters, classes = np.divmod(np.repeat(np.arange(table.size), table.flat), table.shape[1])
    flags = ("--init", job.save("start.npy", np.arange(len(table))))
    flags += ("--labels", job.save("classes.npy", 7 * classes - 20))
    report, labels, _ = job("cluster", clusters, "-k", len(table), *flags)
    np.testing.assert_array_equal(labels, clusters)
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    assert report["accuracy"] == pytest.approx(matched / table.sum())
    assert report["nmi"] == pytest.approx(metrics.normalized_mutual_info_score(classes, labels))
    assert report["ari"] == pytest.approx(metrics.adjusted_rand_score(classes, labels))


def check_inertia(job, points, k, *words, peer=KMeans, form=np.asarray, restarts=10, seeds=20):
    """Our mean may exceed the peer's by 0.1%, or by two standard errors.

    A seed either finds the best partition or misses it, so five would say little. Our own spread
    excuses nothing.
    """
    file = job.save("points.npy", points)
    ours = []
    for seed in range(seeds):
        flags = ("-k", k, "--seed", seed, "--restarts", restarts, *words)
        report, labels, centroids = job("cluster", file, *flags)
        ours.append(np.square(points - centroids[labels], dtype=np.float64).sum())
        assert report["inertia"] == pytest.approx(ours[-1], rel=1e-4)
    given = form(points)
    fits = [peer(k, n_init=restarts, random_state=seed) for seed in range(seeds)]
    cores = len(os.sched_getaffinity(0))
    # Each thread has a limit of its own for OpenMP.
    with ThreadPoolExecutor(cores, initializer=partial(threadpool_limits, 1)) as pool:
        theirs = list(pool.map(lambda fit: fit.fit(given).inertia_, fits))
    error = np.std(theirs, ddof=1) * np.sqrt(1 / len(ours) + 1 / len(theirs))
    allowed = np.mean(theirs) + max(1e-3 * np.mean(theirs), 2 * error)
    assert np.mean(ours) <= allowed, "worse than the peer"


@pytest.mark.parametrize(
    ("name", "peer"), [("kmeans", KMeans), ("minibatch_kmeans", MiniBatchKMeans)]
)
def test_the_inertia_is_as_good_as_scikit_learns(job, name, peer):
    check_inertia(job, blobs(3000, 6, 25, spread=0.4)[0], 25, "--clusterer", name, peer=peer)


def test_that_comparison_notices_a_worse_start(tenon):
    with pytest.raises(AssertionError, match="worse than the peer"):
        check_inertia(Job(tenon), blobs(3000, 6, 25, spread=0.4)[0], 25, "--init", "random")


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("a3", 50), ("unbalance", 8)])
def test_the_inertia_on_a_standard_set(job, name, k):
    file = real_file(f"clustering/{name}.csv")
    check_inertia(job, np.loadtxt(file, delimiter=",", skiprows=1)[:, :2], k)
    assert job("cluster", file, "-k", k, "--labels", "label")[0]["ari"] > 0.9


def test_the_inertia_on_the_pixels_of_mnist(job):
    packed = real_file("mnist/t10k-images-idx3-ubyte.gz").read_bytes()
    pixels = np.frombuffer(gzip.decompress(packed), np.uint8, offset=16).reshape(-1, 784)
    check_inertia(job, pixels[:5000].astype(np.float32), 10, restarts=2)


@pytest.mark.skipif(
    not os.environ.get("TENON_LONG_TESTS"), reason="takes minutes: set TENON_LONG_TESTS=1"
)
def test_the_inertia_on_all_of_mnist(job):
    files = [real_file(f"mnist/{split}-images-idx3-ubyte.gz") for split in ("train", "t10k")]
    pixels = b"".join(gzip.decompress(file.read_bytes())[16:] for file in files)
    points = np.frombuffer(pixels, np.uint8).reshape(-1, 784).astype(np.float32)
    # Elkan's method takes Lloyd's steps, and four pixels in five are zero: both only save time.
    peer = partial(KMeans, algorithm="elkan")
    check_inertia(job, points, 10, peer=peer, form=csr_array, restarts=10, seeds=5)


def test_cosine_ignores_the_lengths_of_rows(job):
    points, classes = blobs(900, 16, 5)
    points *= np.random.default_rng(1).lognormal(0, 3, (900, 1))
    flags = ("--metric", "cosine", "--labels", job.save("classes.npy", classes))
    report, labels, centroids = job("cluster", points, "-k", 5, *flags)
    assert report["accuracy"] == 1
    np.testing.assert_allclose(np.linalg.norm(centroids, axis=1), 1, rtol=1e-6)
    distances = cdist(points, centroids, "cosine")[np.arange(900), labels]
    assert report["inertia"] == pytest.approx(distances.sum(), rel=1e-4)


def test_one_seed_gives_the_same_bits_and_another_does_not(job):
    points = np.random.default_rng(0).normal(size=(4000, 24))
    runs = [job("cluster", points, "-k", 12, "--restarts", 3, "--seed", seed) for seed in (4, 4, 5)]
    bits = [(run[0]["inertia"], run[1].tobytes(), run[2].tobytes()) for run in runs]
    assert bits[0] == bits[1] != bits[2]


def test_fewer_distinct_points_than_clusters_warns(job):
    report, labels, _ = job("cluster", np.tile([[1, 2], [5, 3], [0, 0]], (50, 1)), "-k", 5)
    assert "warning: only 3 of the 5 clusters have rows: points.npy" in report["log"]
    assert (report["inertia"], report["empty_clusters"], len(set(labels))) == (0, 2, 3)


def test_the_result_names_how_it_was_made(tenon):
    flags = ("--set", "restarts=7", "--restarts", 2, "--set", "batch_size=64", "--init", "random")
    flags += ("-k", 3, "--clusterer", "minibatch_kmeans", "--metric", "cosine", "--seed", 8)
    report, *_ = Job(tenon)("cluster", blobs(200, 4, 3)[0], *flags)
    assert (report["clusterer"], report["metric"]) == ("minibatch_kmeans", "cosine")
    assert (report["k"], report["seed"], report["rows"], report["columns"]) == (3, 8, 200, 4)
    given = {"restarts": 2, "batch_size": 64, "init": "random"}
    assert report["options"] == given | {"patience": 10, "max_iterations": 10_000}
    assert "restarts 2" in report["log"] and "accuracy" not in report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "-k is missing"),
        ("-k 2 -k 3", "given twice"),
        ("-k 11", "points.npy: cannot make 11 clusters of 10 rows"),
        ("-k 2 --metric manhattan", "euclidean or cosine"),
        ("-k 2 --metric inner_product", "euclidean or cosine, not"),
        ("-k 2 --init kmeans++", "Did you mean 'k-means++'?"),
        ("-k 2 --init points.npy", "points.npy has 10 centroids"),
        ("-k 10 --init points.npy --restarts 2", "--restarts contradicts --init"),
        ("-k 2 --set tolerence=1", "'tolerance'"),
        ("-k 2 --clusterer kmean", "'kmeans'"),
        ("-k 2 --labels absent.npy", "absent.npy: No such file"),
        ("-k 2 --labels points.npy", "labels need one column"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tenon, words, message):
    file = Job(tenon).save("points.npy", np.eye(10))
    tenon("cluster", file, *words.split(), "--device", "cpu", status=2).says(message)
    assert [path.name for path in tenon.folder.iterdir()] == [file]
