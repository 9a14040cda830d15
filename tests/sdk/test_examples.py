"""Each example is used from a recipe, and gives the numbers of PyTorch or NumPy at float64."""

import os
from pathlib import Path

import comparison
import numpy as np
import pytest
import torch
from comparison import CHANNELS, CLASSES, HEIGHT, WIDTH, Trial, layer
from private_step import ROWS, assert_close, norms_of, private_step
from test_clipping import clipped_means, sample_gradients
from torch import nn
from torch.nn import functional
from workshop import EXAMPLES, PLUGINS, ask, run

PIXELS = HEIGHT * WIDTH * CHANNELS
FLATTEN, LAST = layer("flatten"), layer("dense", units=CLASSES)


class SwiGlu(nn.Module):
    def __init__(self, inputs, units):
        super().__init__()
        self.gate, self.up = (nn.Linear(inputs, units, bias=False) for _ in range(2))

    def forward(self, x):
        return functional.silu(self.gate(x)) * self.up(x)


def gated():
    model = nn.Sequential(nn.Flatten(), SwiGlu(PIXELS, 12), nn.Linear(12, CLASSES))
    return [FLATTEN, layer("example.swiglu", units=12), LAST], model


def with_mish():
    model = nn.Sequential(nn.Flatten(), nn.Linear(PIXELS, 12), nn.Mish(), nn.Linear(12, CLASSES))
    # Two units lie far out on either side, where exp() overflows and underflows.
    model[1].bias.data[:2] = torch.tensor([100.0, -100.0])
    model[3].weight.data[:, 0] = 0
    return [FLATTEN, layer("dense", units=12, activation="example.mish"), LAST], model


def convolutional():
    layers = [layer("conv2d", channels=4, kernel=3), layer("tanh"), layer("max_pool", kernel=2)]
    modules = [nn.Conv2d(CHANNELS, 4, 3), nn.Tanh(), nn.MaxPool2d(2)]
    return [*layers, FLATTEN, LAST], nn.Sequential(*modules, nn.Flatten(), nn.Linear(48, CLASSES))


@pytest.fixture
def make_trial(examples, monkeypatch, tmp_path):
    monkeypatch.setattr(comparison, "COMMAND", examples.tree / "bin/tenon")
    monkeypatch.setenv("TENON_PLUGIN_PATH", os.pathsep.join(map(str, examples.files.values())))
    return lambda device=examples.device, **options: Trial(device, tmp_path, **options)


def compare_private_step(trial, layers, model):
    gradients = sample_gradients(model, *trial.splits["train"])
    clip = norms_of(gradients.values()).median().item()
    got = private_step(trial, layers, model.state_dict(), clip)
    assert_close(got, clipped_means([gradients], clip))


@pytest.mark.parametrize("kind", ["layer", "optimizer", "op"])
def test_its_recipe_learns(examples, kind):
    report = examples(kind, "train", EXAMPLES / kind / "recipe.toml", "--data", "sample")
    assert report["backend"] == examples.device
    assert report["test_accuracy"] > 0.88


@pytest.mark.parametrize("kind", ["layer", "op"])
def test_its_recipe_learns_privately(examples, kind):
    words = ("--data", "sample", "--noise-multiplier", 1, "--insecure-seed")
    assert examples(kind, "train", EXAMPLES / kind / "recipe.toml", *words)["test_accuracy"] > 0.7


@pytest.mark.parametrize("make", [gated, with_mish])
def test_training_is_pytorchs(make_trial, make):
    make_trial().compare(*make(), epochs=2)


@pytest.mark.parametrize("make", [gated, with_mish])
def test_a_private_step_is_that_of_single_samples(make_trial, make):
    compare_private_step(make_trial(train_rows=ROWS), *make())


def test_the_layer_has_under_40_lines():
    assert len((EXAMPLES / "layer/swiglu.cpp").read_text().splitlines()) < 40


def test_the_optimizer_is_pytorchs_adagrad(make_trial):
    make_trial().compare(
        *gated(),
        epochs=2,
        optimizer={"type": "example.adagrad", "lr": 0.02, "initial_sum": 0.01, "epsilon": 0.05},
        torch_optimizer=lambda parameters: torch.optim.Adagrad(
            parameters, lr=0.02, initial_accumulator_value=0.01, eps=0.05
        ),
    )


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_ops_own_kernels_run(examples, precision):
    words = ("train", EXAMPLES / "op/recipe.toml", "--data", "sample", "--precision", precision)
    assert "the example's" in str(examples("op", *words, "--dry-run"))
    assert examples("op", *words)["test_accuracy"] > 0.88


def fuzzy_centroids(rows, centroids, fuzziness, iterations):
    for _ in range(iterations):
        distances = np.linalg.norm(rows[:, None] - centroids, axis=2)
        ratios = (distances[:, :, None] / distances[:, None, :]) ** (2 / (fuzziness - 1))
        weights = (1 / ratios.sum(2)) ** fuzziness
        centroids = weights.T @ rows / weights.sum(0)[:, None]
    return centroids


def blobs(spread):
    random = np.random.default_rng(0)
    classes = np.arange(400) % 4
    rows = 10 * np.eye(6)[classes] + random.normal(50, spread, (400, 6))
    np.save("rows.npy", rows)
    np.save("classes.npy", classes)
    return rows, random.normal(52, 3, (4, 6))


CLUSTER = ("cluster", "rows.npy", "-k", 4, "--clusterer", "example.fuzzy", "--precision", "fp32")


def test_the_clusterer_is_fuzzy_c_means(examples):
    rows, start = blobs(spread=3)
    np.save("start.npy", start)
    words = ("--init", "start.npy", "--max-iterations", 6, "--tolerance", 0, "--out", ".")
    examples("clusterer", *CLUSTER, *words, "--set", "fuzziness=1.7")
    expected = fuzzy_centroids(rows, start, 1.7, 6)
    assert np.abs(np.load("centroids.npy") - expected).max() < 1e-4
    nearest = np.linalg.norm(rows[:, None] - expected, axis=2).argmin(1)
    assert np.array_equal(np.load("labels.npy"), nearest)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_clusterer_finds_blobs_from_its_own_start(examples, metric):
    blobs(spread=0.5)
    report = examples("clusterer", *CLUSTER, "--labels", "classes.npy", "--metric", metric)
    assert (report["accuracy"], report["converged"]) == (1, True)


def test_the_clusterer_is_used_from_a_recipe(examples):
    report = examples("clusterer", "train", EXAMPLES / "clusterer/recipe.toml", "--data", "sample")
    assert "example.fuzzy" in str(report["embeddings"])
    assert report["epochs"][-1]["cluster_accuracy"] > 0.5


@pytest.mark.without_gpu
@pytest.mark.parametrize("private", [(), ("--noise-multiplier", 1, "--insecure-seed")])
def test_the_backend_trains_mnist_as_the_cpu_does(examples, private):
    """So the two draw the same weights, order, samples and noise."""
    words = ("train", "mnist", "--data", "sample", "--epochs", 2, "--lr", 0.003, *private)
    got, expected = (examples("backend", *words, device=name) for name in ("plain", "cpu"))
    assert got["backend"] == "plain"
    assert got["test_loss"] == pytest.approx(expected["test_loss"], rel=1e-4)
    assert got["test_accuracy"] > 0.6


@pytest.mark.without_gpu
@pytest.mark.parametrize("make", [convolutional, with_mish])
def test_the_backend_runs_decompositions_as_pytorch_would(make_trial, make):
    make_trial("plain").compare(*make())
    compare_private_step(make_trial("plain", train_rows=ROWS), *make())


@pytest.mark.without_gpu
def test_auto_passes_the_backend_over(examples):
    devices = ask(examples.tree, "devices", "--plugin", examples.files["backend"])["devices"]
    assert [device["id"] for device in devices][-2:] == ["cpu", "plain"]


@pytest.mark.without_gpu
def test_a_model_of_plugins_is_used_and_exported(examples):
    import onnxruntime

    examples("op", "train", EXAMPLES / "op/recipe.toml", "--data", "sample", "--out", "run")
    images = np.random.default_rng(0).integers(256, size=(3, 1, 28, 28)).astype(np.float32) / 255
    np.save("images.npy", images)
    got = examples("op", "predict", "run", "images.npy", "--logits")["predictions"]
    run(examples.tree / "bin/tenon", "export", "run", "--plugin", examples.files["op"])
    session = onnxruntime.InferenceSession(Path("run/model.onnx"))
    (expected,) = session.run(None, {session.get_inputs()[0].name: images})
    assert np.allclose([row["scores"] for row in got], expected, atol=1e-4)


@pytest.mark.parametrize("kind", PLUGINS)
def test_it_passes_tenon_check(examples, kind):
    report = examples(
        kind, "check", examples.files[kind], device="plain" if kind == "backend" else None
    )
    passed = {(one["name"], one["check"]) for one in report["checks"] if one["status"] == "passed"}
    wanted = {
        "layer": {("example.swiglu", one) for one in ("values", "gradients", "norms")},
        "optimizer": {("example.adagrad", "descent")},
        "clusterer": {("example.fuzzy", "groups")},
        "op": {("example.mish", one) for one in ("values", "gradients", "norms", "guards")},
        "backend": {("tenon.matmul", "values"), ("conv2d", "gradients")},
        "pair": {("example.balanced_accuracy", "values")},
    }
    assert report["failed"] == 0 and wanted[kind] <= passed
