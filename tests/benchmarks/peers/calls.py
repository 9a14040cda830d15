"""Calls from Python on one CPU core, with every cost of the call counted. Only what a program keeps
between calls is made beforehand: fitted centres, a fitted search and a loaded model."""

import math
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import arguments, measure, report

NEIGHBOURS, LEAST_SECONDS = 10, 0.1
PERCEPTRON = {
    "model": {
        "layers": [
            {"type": "dense", "units": 256, "activation": "relu", "repeat": 2},
            {"type": "dense", "units": 10},
        ]
    },
    "optimizer": {"type": "sgd", "lr": 0.01},
    "train": {"epochs": 1, "batch_size": 10},
}
Call = Callable[[], Any]


def gaussian(rows: int, columns: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((rows, columns), np.float32)


def grouped(rows: int, columns: int, groups: int, spread: float) -> np.ndarray:
    centres = gaussian(groups, columns, seed=1)
    return centres[np.arange(rows) % groups] + spread * gaussian(rows, columns)


def kmeans(peer: str, k: int, **options: object) -> Any:
    if peer == "tenon":
        import tenon

        return tenon.KMeans(k, device="cpu", **options)
    from sklearn.cluster import KMeans

    return KMeans(k, **options)


def flat_index(x: np.ndarray, queries: int) -> Any:
    import faiss

    # By default faiss does without BLAS for 100 queries, which takes five times as long.
    faiss.cvar.distance_compute_blas_threshold = 1 if queries > 1 else 2**30
    index = faiss.IndexFlatL2(x.shape[1])
    index.add(x)
    return index


def fit(peer: str) -> Call:
    x = grouped(150, 4, groups=3, spread=0.1)
    return lambda: kmeans(peer, 3, n_init=1, random_state=0).fit(x).inertia_


def assign(peer: str, rows: int, columns: int, k: int) -> Call:
    x, centres = gaussian(rows, columns), gaussian(k, columns, seed=1)
    if peer == "faiss":
        index = flat_index(centres, rows)
        return lambda: index.search(x, 1)[1][:, 0]
    model = kmeans(peer, k, init=centres, n_init=1).fit(centres)
    return lambda: model.predict(x)


def neighbours(peer: str, points: Callable[[], np.ndarray]) -> Call:
    x = points()
    if peer == "tenon":
        import tenon

        return lambda: tenon.neighbors(x, NEIGHBOURS, metric="euclidean", device="cpu").indices
    from sklearn.neighbors import NearestNeighbors

    return lambda: (
        NearestNeighbors(n_neighbors=NEIGHBOURS, algorithm="kd_tree").fit(x).kneighbors()[1]
    )


def query(peer: str) -> Call:
    x, queries = gaussian(20_000, 384), gaussian(100, 384, seed=1)
    if peer == "faiss":
        index = flat_index(x, len(queries))
        return lambda: index.search(queries, NEIGHBOURS)[1]
    if peer == "tenon":
        import tenon

        search = tenon.NearestNeighbors(NEIGHBOURS, device="cpu").fit(x)
    else:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(x)
    return lambda: search.kneighbors(queries)[1]


def exported(model: Any) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        model.export(path)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def predict(peer: str, sizes: list[int]) -> Call:
    import tenon

    model = tenon.train(PERCEPTRON, gaussian(10, 784), np.arange(10), device="cpu")
    scores = model.predict if peer == "tenon" else exported(model)
    batches = [gaussian(size, 784) for size in sizes]
    return lambda: [scores(batch) for batch in batches]


PEERS = ["tenon", "sklearn", "faiss", "onnxruntime"]
SKLEARN, FAISS, ONNX = PEERS[:2], PEERS[:3], ["tenon", "onnxruntime"]
CALLS: dict[str, tuple[Callable[[str], Call], list[str]]] = {
    "fit-tiny": (fit, SKLEARN),
    "assign-row": (partial(assign, rows=1, columns=384, k=100), FAISS),
    "assign-text": (partial(assign, rows=2000, columns=384, k=100), FAISS),
    "assign-space": (partial(assign, rows=500_000, columns=3, k=64), FAISS),
    "neighbors-space": (partial(neighbours, points=lambda: gaussian(100_000, 3)), SKLEARN),
    "neighbors-groups": (partial(neighbours, points=lambda: grouped(50_000, 2, 20, 1e-3)), SKLEARN),
    "queries": (query, FAISS),
    "predict-row": (partial(predict, sizes=[1]), ONNX),
    "predict-batch": (partial(predict, sizes=[256]), ONNX),
    "predict-varying": (partial(predict, sizes=[37 * i % 64 + 1 for i in range(64)]), ONNX),
}


def time_call(call: Call, repeats: int) -> dict[str, float]:
    """A short call is repeated within each timing, which gives its mean."""
    first = measure(call, 1)
    count = math.ceil(LEAST_SECONDS / first["steady_s"])

    def mean_seconds() -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    return first | {"steady_s": float(np.median([mean_seconds() for _ in range(repeats)]))}


def main() -> None:
    args = arguments(list(CALLS), PEERS, devices=["cpu"])
    # The libraries are imported after this, and size their pools of threads by it.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    for name in args.workload:
        prepare, peers = CALLS[name]
        for peer in (peer for peer in args.peer if peer in peers):
            try:
                result: dict[str, object] = {**time_call(prepare(peer), args.repeats)}
            except ModuleNotFoundError as error:
                result = {"missing": error.name}
            report(workload=name, peer=peer, device="cpu", **result)


if __name__ == "__main__":
    main()
