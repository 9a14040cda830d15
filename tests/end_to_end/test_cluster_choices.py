"""`tenon cluster` with saved centroids, and with a range of k."""

import numpy as np
import pytest
from points import Job, blobs
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

each_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


@pytest.fixture
def job(tenon, device):
    return Job(tenon, device)


@each_metric
@pytest.mark.parametrize("rows", [1, 700])
def test_saved_centroids_label_new_rows(job, metric, rows):
    points, classes = blobs(1500, 12, 6, spread=0.6)
    flags = ("--metric", metric, "--precision", "fp32")
    fit, _, centroids = job("cluster", points[rows:], "-k", 6, *flags)
    flags += ("--centroids", fit["files"][1], "--labels", job.save("classes.npy", classes[:rows]))
    report, labels = job("cluster", points[:rows], *flags)
    distances = cdist(points[:rows], centroids, "cosine" if metric == "cosine" else "sqeuclidean")
    np.testing.assert_array_equal(labels, distances.argmin(1))
    assert report["inertia"] == pytest.approx(distances.min(1).sum(), rel=1e-4)
    assert report["ari"] == pytest.approx(adjusted_rand_score(classes[:rows], labels))
    assert (report["k"], report["centroids"]) == (6, fit["files"][1])


@each_metric
def test_a_range_has_each_ks_own_result_and_scikit_learns_silhouette(job, metric):
    points, _ = blobs(400, 20, 4, spread=0.4)
    points[0] = 9 * points[0, ::-1]  # far enough to be a cluster of one row
    flags = ("--metric", metric, "--seed", 3, "--restarts", 2)
    report, *kept = job("cluster", points, "-k", "1..6", *flags)
    assert [entry["k"] for entry in report["comparison"]] == [1, 2, 3, 4, 5, 6]
    assert (report["comparison"][0]["silhouette"], report["silhouette_rows"]) == (None, 400)
    best = max(report["comparison"][1:], key=lambda entry: entry["silhouette"])
    assert {key: report[key] for key in best} == best
    for entry in report["comparison"][1:]:
        alone, labels, centroids = job("cluster", points, "-k", entry["k"], *flags)
        assert entry["inertia"] == alone["inertia"]
        expected = silhouette_score(points, labels, metric=metric)
        assert entry["silhouette"] == pytest.approx(expected, abs=1e-5)
        if entry == best:
            np.testing.assert_equal(kept, [labels, centroids])


def test_the_silhouettes_sample_is_drawn_from_all_rows(job):
    points, classes = blobs(4000, 5, 4, spread=0.2)
    points = points[np.argsort(classes)]
    report, labels, _ = job("cluster", points, "-k", "2..6", "--silhouette-rows", 600)
    assert (report["k"], report["silhouette_rows"]) == (4, 600)
    assert report["silhouette"] == pytest.approx(silhouette_score(points, labels), abs=0.015)
    assert "on a sample of 600 rows" in report["log"]


def test_equal_rows_have_no_silhouette(tenon):
    report, *_ = Job(tenon)("cluster", np.ones((9, 2)), "-k", "2..3")
    assert (report["k"], report["silhouette"]) == (2, None)


def test_ranks_compare_as_one_process_does(ranks, tenon):
    file = Job(tenon).save("points.npy", blobs(600, 5, 3)[0])
    expected = Job(tenon)("cluster", file, "-k", "2..4")[0]
    report = ranks(2, "cluster", file, "-k", "2..4", "--json").json
    assert (report["k"], len(report["comparison"])) == (3, 3)
    assert report["silhouette"] == pytest.approx(expected["silhouette"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-k 5..2", "a rising range such as 2..20, not '5..2'"),
        ("-k 0..2", "a rising range"),
        ("-k 2..", "a rising range"),
        ("-k 2..11", "cannot make 11 clusters of 10 rows"),
        ("-k 2..3 --init two.npy", "a range of k contradicts"),
        ("-k 2..3 --centroids two.npy", "a range of k contradicts"),
        ("-k 2 --silhouette-rows 9", "needs a range"),
        ("-k 3 --centroids two.npy", "two.npy has 2 centroids"),
        ("--centroids two.npy --restarts 2", "--restarts contradicts --centroids"),
        ("--centroids narrow.npy", "narrow.npy has 2 columns"),
        ("--centroids absent.npy", "absent.npy: No such file"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tenon, words, message):
    arrays = {"points.npy": np.eye(10), "two.npy": np.eye(2, 10), "narrow.npy": np.eye(2)}
    for name, array in arrays.items():
        Job(tenon).save(name, array)
    tenon("cluster", "points.npy", *words.split(), "--device", "cpu", status=2).says(message)
    assert {path.name for path in tenon.folder.iterdir()} == arrays.keys()
