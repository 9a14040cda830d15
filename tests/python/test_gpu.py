"""CUDA arrays of PyTorch, CuPy and JAX: no copy through the host, and the order of streams."""

import json
import os
import time

import pytest
import tenon
import torch
from places import opened

SECOND = 1_500_000_000  # about, in the GPU's cycles
# The share of the rows' bytes that may cross. The host reads a sample's distances for k-means++.
each_start = pytest.mark.parametrize(("init", "share"), [("k-means++", 0.1), ("random", 0.01)])


def embeddings(rows, columns, classes):
    random = torch.Generator("cuda").manual_seed(0)
    labels = torch.randint(classes, (rows,), device="cuda", generator=random)
    centers = torch.randn(classes, columns, device="cuda", generator=random)
    return centers[labels] + torch.randn(rows, columns, device="cuda", generator=random), labels


@each_start
def test_cuda_embeddings_are_clustered_with_no_host_copy(gpu, capsys, init, share):
    points, classes = embeddings(70_000, 512, 10)
    kmeans = tenon.KMeans(10, init=init, n_init=10, random_state=0).fit(points)
    before, start = opened("cuda").traffic(), time.perf_counter()
    kmeans.fit(points)
    seconds, crossed = time.perf_counter() - start, opened("cuda").traffic() - before
    with capsys.disabled():
        print(
            f"\n{points.nbytes} bytes clustered in {seconds:.4f} s; Tenon counts {crossed} crossed"
        )
    assert crossed < points.nbytes * share
    assert kmeans.labels_.device == kmeans.cluster_centers_.device == points.device
    if init == "random":  # such a start seldom finds every class, or converges as tightly
        return
    assert tenon.cluster_accuracy(classes, kmeans.labels_) == 1
    means = torch.stack([points[kmeans.labels_ == k].double().mean(0) for k in range(10)])
    torch.testing.assert_close(kmeans.cluster_centers_.double(), means, atol=1e-4, rtol=0)
    inertia = (points - means[kmeans.labels_]).square().sum().item()
    assert kmeans.inertia_ == pytest.approx(inertia, rel=1e-5)
    assert torch.equal(kmeans.transform(points).argmin(1).int(), kmeans.labels_)


@each_start
def test_cudas_own_trace_shows_no_copy(gpu, tmp_path, capsys, init, share):
    points = embeddings(70_000, 512, 10)[0]
    kmeans = tenon.KMeans(10, init=init, n_init=10, random_state=0).fit(points)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        kmeans.fit(points)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    copies = [event for event in events if event.get("cat") == "gpu_memcpy"]
    if not copies:
        pytest.skip("PyTorch's profiler cannot trace this GPU")
    within = sum(copy["args"]["bytes"] for copy in copies if "DtoD" in copy["name"])
    crossed = sum(copy["args"]["bytes"] for copy in copies) - within
    with capsys.disabled():
        print(f"\nCUPTI counts {crossed} bytes to or from the host, and {within} within the GPU")
    assert crossed < points.nbytes * share
    assert within < points.nbytes / 10


@pytest.mark.parametrize("kind", ["default", "side", "converted"])
def test_cuda_work_that_fills_the_tensor_is_waited_for(gpu, kind):
    final, classes = embeddings(4000, 64, 5)
    points = final.T.contiguous().T if kind == "converted" else final.clone()
    kmeans = tenon.KMeans(5, n_init=4, random_state=0)
    kmeans.fit(points)  # so that compiling and loading kernels hide no race
    points.fill_(float("nan"))
    torch.cuda.synchronize()
    stream = torch.cuda.default_stream() if kind == "default" else torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SECOND)
        points.copy_(final)
        assert not stream.query()
        labels = kmeans.fit_predict(points)
        points.zero_()
    with torch.cuda.stream(torch.cuda.Stream()):
        assert tenon.cluster_accuracy(classes.cpu(), labels.cpu()) == 1


def test_cuda_work_on_another_stream_is_not_waited_for(gpu):
    """Otherwise the test above could pass by a wait for the whole GPU."""
    final = embeddings(4000, 64, 5)[0]
    points = final.clone()
    tenon.KMeans(5).fit(points)
    points.fill_(float("nan"))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SECOND)
        points.copy_(final)
    with pytest.raises(ValueError, match="X: row 0"):
        tenon.KMeans(5).fit(points)
        pytest.skip("the driver waited for the whole GPU, so no test can show a stream's order")
    torch.cuda.synchronize()


def test_cuda_bfloat16_with_a_gradient_is_taken(gpu):
    points, classes = embeddings(4000, 64, 5)
    labels = tenon.KMeans(5, n_init=4, random_state=0).fit_predict(
        points.requires_grad_().bfloat16()
    )
    assert tenon.cluster_accuracy(classes, labels) == 1
    with pytest.raises(ValueError, match="on cuda:0, which the job's device, cpu, cannot read"):
        tenon.KMeans(5, device="cpu").fit(points)


def test_cuda_arrays_of_cupy_come_back_as_such(gpu):
    cupy = pytest.importorskip("cupy")
    final, classes = embeddings(4000, 64, 5)
    torch.cuda.synchronize()
    kmeans = tenon.KMeans(5, n_init=4, random_state=0)
    points = cupy.from_dlpack(final).copy()
    kmeans.fit(points)
    points.fill(cupy.nan)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(SECOND)
            torch.from_dlpack(points).copy_(final)
        labels = kmeans.fit_predict(points)
    assert isinstance(labels, cupy.ndarray)
    assert tenon.cluster_accuracy(classes, labels) == 1
    found = tenon.neighbors(cupy.asfortranarray(points.astype(cupy.float64)), 3)
    assert torch.equal(torch.from_dlpack(found.indices), tenon.neighbors(final, 3).indices)


def test_cuda_arrays_of_jax_come_back_as_such(gpu):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    points, classes = embeddings(4000, 64, 5)
    given = jax.numpy.asarray(points.cpu().numpy())
    labels = tenon.KMeans(5, n_init=4, random_state=0).fit_predict(given)
    assert isinstance(labels, jax.Array)
    assert labels.device == given.device
    assert tenon.cluster_accuracy(classes, labels) == 1
