"""KMeans and MiniBatchKMeans in the place of scikit-learn's."""

import os
import pickle

import numpy as np
import pytest
import sklearn
import tenon
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import base, cluster, exceptions, metrics, pipeline, preprocessing
from sklearn.utils import estimator_checks

each_class = pytest.mark.parametrize("kind", [tenon.KMeans, tenon.MiniBatchKMeans])


@each_class
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass(kind):
    estimator = kind(2, device="cpu")
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    failed = {one["check_name"] for one in results if one["status"] == "failed"}
    # Repeated rows give other batches than weighted ones do, also in scikit-learn.
    excused = {"check_sample_weight_equivalence_on_dense_data"}
    assert failed <= (excused if kind is tenon.MiniBatchKMeans else set())
    assert "check_sample_weights_shape" in {one["check_name"] for one in results}
    assert sum(one["status"] == "passed" for one in results) > 45
    # It leaves these out, the first because the class does not inherit from its own.
    for name in ("clustering", "transformer_get_feature_names_out", "set_output_transform"):
        getattr(estimator_checks, f"check_{name}")(kind.__name__, estimator)


def test_it_has_scikit_learns_parameters_and_defaults():
    assert cluster.KMeans().get_params().items() <= tenon.KMeans().get_params().items()
    theirs = cluster.MiniBatchKMeans().get_params().items()
    lacking = dict(theirs - tenon.MiniBatchKMeans().get_params().items())
    assert lacking.keys() == {"tol", "init_size", "reassignment_ratio"}


def test_elkans_method_and_no_copy_give_scikit_learns_result(blobs, capsys):
    points = blobs(spread=3)[0].astype(float)
    before = points.copy()
    options = {"init": before[:5], "tol": 0, "algorithm": "elkan", "copy_x": False}
    ours = tenon.KMeans(5, verbose=1, device="cpu", **options).fit(points)
    assert_array_equal(points, before)
    assert f"inertia {ours.inertia_:.7g} at step {ours.n_iter_}" in capsys.readouterr().out
    assert_array_equal(ours.labels_, cluster.KMeans(5, **options).fit(points).labels_)


def test_a_function_gives_each_start_and_the_best_is_kept():
    points = np.array([[0.0], [1], [10], [11], [30], [31]])
    starts = [points[[0, 4, 5]], points[[0, 2, 4]], points[[1, 4, 5]]]

    def init(X, n_clusters, random_state):
        assert (len(X), n_clusters, type(random_state)) == (6, 3, np.random.RandomState)
        return starts.pop()

    kmeans = tenon.KMeans(3, init=init, n_init=3, device="cpu").fit(points)
    assert (kmeans.inertia_, starts) == (pytest.approx(1.5, rel=1e-5), [])


@each_class
def test_restarts_from_given_centers_get_a_warning(kind):
    with pytest.warns(RuntimeWarning, match="only one init, not n_init=3"):
        kind(2, init=np.eye(2), n_init=3, device="cpu").fit(np.eye(2))


@each_class
def test_it_is_not_fitted_in_both_libraries_words(kind):
    with pytest.raises(exceptions.NotFittedError, match=f"this {kind.__name__} is") as caught:
        kind().get_feature_names_out()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, tenon.NotFittedError) and isinstance(copy, exceptions.NotFittedError)


def test_it_neither_imports_nor_needs_scikit_learn(python):
    script = """
import sys, tenon
print(tenon.KMeans(1, device="cpu").fit_transform([[1], [3]]).tolist(), "sklearn" in sys.modules)
sys.modules["sklearn"] = None
try:
    tenon.KMeans().predict([[1]])
except tenon.NotFittedError as error:
    print(type(error) is tenon.NotFittedError)
"""
    assert python(script) == "[[1.0], [1.0]] False\nTrue\n"


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, torch.Tensor.to_sparse])
def test_sparse_input_is_refused_as_such(form):
    kmeans = tenon.KMeans(2, device="cpu").fit(np.eye(4))
    for call in (kmeans.fit, kmeans.predict, kmeans.transform, lambda X: tenon.neighbors(X, 1)):
        with pytest.raises(tenon.InputError, match="sparse input is not supported"):
            call(form(torch.eye(4)))


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_a_pipeline_gives_scikit_learns_frame(blobs, container):
    library = pytest.importorskip(container)
    points = blobs(60, 2)[0].astype(float)
    extra = {"index": range(100, 160)} if container == "pandas" else {}
    frame = library.DataFrame({"a": points[:, 0], "b": points[:, 1]}, **extra)
    options = {"n_clusters": 2, "init": [[-1, 0], [1, 0]]}
    frames = []
    for kmeans in (cluster.KMeans(**options), tenon.KMeans(**options, device="cpu")):
        steps = pipeline.make_pipeline(preprocessing.StandardScaler(), kmeans)
        frames.append(base.clone(steps.set_output(transform=container)).fit_transform(frame))
    theirs, ours = frames
    assert (type(ours), list(ours.columns)) == (type(theirs), list(theirs.columns))
    assert list(getattr(ours, "index", ())) == list(getattr(theirs, "index", ()))
    assert_allclose(ours, theirs, atol=1e-5)

    kmeans = tenon.KMeans(2, device="cpu").fit(points)
    with sklearn.config_context(transform_output=container):
        assert type(kmeans.transform(torch.from_numpy(points))) is library.DataFrame
        assert type(kmeans.set_output(transform="default").transform(points)) is np.ndarray


def test_a_pickle_of_version_1_0_still_works(blobs):
    points = blobs()[0]
    kmeans = tenon.KMeans(5, random_state=0, device="cpu").fit(points)
    for added in ("verbose", "copy_x", "algorithm", "threads"):
        delattr(kmeans, added)
    copy = pickle.loads(pickle.dumps(kmeans))
    assert_array_equal(copy.predict(points), kmeans.labels_)
    assert_array_equal(base.clone(copy).fit_predict(points), kmeans.labels_)


def test_minibatches_do_as_well_as_scikit_learns(blobs, place, device):
    points, classes = blobs(5000)
    options = {"n_init": 4, "batch_size": 256, "random_state": 0}
    ours = tenon.MiniBatchKMeans(5, device=device, **options).fit(place.put(points))
    labels, centers = place.get(ours.labels_), place.get(ours.cluster_centers_)
    assert metrics.adjusted_rand_score(classes, labels) == 1
    inertia = np.square(points - centers[labels], dtype=float).sum()
    assert ours.inertia_ == pytest.approx(inertia, rel=1e-4)
    assert inertia < 1.01 * cluster.MiniBatchKMeans(5, **options).fit(points).inertia_


@pytest.mark.parametrize("batch_size", [64, 5000])
def test_minibatches_are_counted_as_scikit_learn_counts_them(blobs, batch_size):
    options = {"max_iter": 3, "batch_size": batch_size, "max_no_improvement": None}
    ours = tenon.MiniBatchKMeans(5, device="cpu", **options).fit(blobs()[0])
    theirs = cluster.MiniBatchKMeans(5, **options).fit(blobs()[0])
    assert (ours.n_steps_, ours.n_iter_) == (theirs.n_steps_, theirs.n_iter_)


@pytest.mark.parametrize("call", ["KMeans(2, {}).fit(points)", "neighbors(points, 2, {})"])
def test_threads_limits_the_threads_that_are_started(python, call):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two processors")
    script = f"""
import os, time, numpy as np, tenon
points, counts = np.eye(50), []
for threads in (1, 2):
    tenon.{call.format("device='cpu', threads=threads")}
    time.sleep(0.2)
    counts.append(len(os.listdir("/proc/self/task")))
print(counts)
"""
    assert python(script, OPENBLAS_NUM_THREADS="1") == "[2, 3]\n"  # with the package's own worker


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (tenon.KMeans(2, algorithm="full"), "algorithm must be one of lloyd, elkan"),
        (tenon.KMeans(2, threads=-1), "threads must be at least 1"),
        (tenon.MiniBatchKMeans(2, batch_size=0), "batch_size must be at least 1"),
        (tenon.MiniBatchKMeans(2, max_iter=0), "max_iter must be at least 1"),
    ],
)
def test_a_bad_parameter_is_named(estimator, message):
    with pytest.raises(tenon.InputError, match=message):
        estimator.fit(np.eye(4))
