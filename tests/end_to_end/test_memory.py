"""Jobs that exceed the device's memory: streamed inputs, split batches, and the dry run."""

import numpy as np
import pytest
from harness import SAMPLE, losses, without_sanitizers
from safetensors.numpy import load_file
from test_resume import stop_in_first_epoch

MIXING = (
    '[{type="flatten"}, {type="dense",units=512}, {type="batch_norm"}, {type="dense",units=10}]'
)
RANDOM = (
    '--set=data.augment=[{type="crop", padding=2}, {type="flip"}]',
    '--set=model.layers=[{type="flatten"}, {type="dropout"}, {type="dense", units=10}]',
)
PRIVATE = ("--noise-multiplier", 1, "--insecure-seed", "--set=privacy.rows=4000")
# A private job also holds the tables of its noise, and sums of twice the width.
PRIVATE_LIMIT = 1_000_000


def train(tenon, device, *flags):
    """Gives the outcome and the weights."""
    flags = (*flags, "--epochs", 2, "--precision", "fp32", "--out", "run", "--overwrite")
    return tenon.train(*flags, device=device), load_file(tenon.folder / "run/model.safetensors")


def assert_same_bits(tenon, device, flags, limit):
    resident, expected = train(tenon, device, *flags)
    streamed, weights = train(tenon, device, *flags, "--max-memory", limit)
    assert resident.json["streamed"] == []
    assert streamed.json["peak_device_bytes"] <= limit
    assert streamed.json.get("micro_batch") == resident.json.get("micro_batch")
    for name, tensor in expected.items():
        assert weights[name].tobytes() == tensor.tobytes(), name
    # Evaluation may take smaller chunks, and so add up in another order.
    for key in ("train_loss", "train_accuracy", "test_loss", "test_accuracy"):
        assert streamed.json["epochs"][1][key] == pytest.approx(resident.json["epochs"][1][key])
    return streamed


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        ((), 760_000),
        (("--set=train.accumulate=3", "--set=train.train_metrics=full"), 760_000),
        ((*PRIVATE, "--set=privacy.micro_batch=20"), PRIVATE_LIMIT),
        # Most steps are empty, and drawing 10,000 of them takes room.
        ((*PRIVATE, "--set=privacy.micro_batch=2", "--set=privacy.sample_rate=1e-4"), 1_700_000),
    ],
    ids=["plain", "accumulated", "private", "empty"],
)
def test_a_set_larger_than_the_memory_gives_the_same_bits(tenon, device, flags, limit):
    """The sample's training images take 3.1 MB, and its test images 0.8 MB."""
    job = (*SAMPLE, *RANDOM, "--batch-size", 48, *flags)
    streamed = assert_same_bits(tenon, device, job, limit)
    assert streamed.json["streamed"] == ["test", "train"]
    assert "stream from the host" in streamed.err


def test_only_what_does_not_fit_is_streamed(tenon, device):
    job = (*SAMPLE, *RANDOM, "--batch-size", 48)
    assert assert_same_bits(tenon, device, job, 3_900_000).json["streamed"] == ["test"]


def test_streamed_tokens_give_the_same_bits_privately(tenon, device):
    data = 'source="random", kind="tokens", shape=[64], min_length=2, vocabulary=50, rows=4000'
    layers = '[{type="embedding", dim=4}, {type="mean_tokens"}, {type="dense", units=10}]'
    job = ("mnist", f"--set=data={{{data}}}", f"--set=model.layers={layers}", *PRIVATE)
    flags = (*job, "--batch-size", 32, "--set=privacy.micro_batch=24")
    assert "train" in assert_same_bits(tenon, device, flags, 800_000).json["streamed"]


def test_a_batch_that_does_not_fit_is_split_where_that_is_exact(tenon, device):
    """Dropout and augmentation draw for each row, so they do not stand in the way."""
    job = (*SAMPLE, *RANDOM, "--batch-size", 1501, "--set=optimizer.type=sgd", "--lr", 0.1)
    whole, expected = train(tenon, device, *job)
    split, weights = train(tenon, device, *job, "--max-memory", "2M")
    assert "micro_batch" not in whole.json
    assert split.json["micro_batch"] < split.json["batch_size"] == 1501
    assert split.json["peak_device_bytes"] <= 2 << 20
    assert losses(split) == pytest.approx(losses(whole), rel=1e-5)
    for name, tensor in expected.items():
        np.testing.assert_allclose(weights[name], tensor, atol=1e-6)


@without_sanitizers("their shadow memory counts as data")
def test_a_resident_set_is_held_once_on_the_cpu(tenon):
    def peak(rows):
        data = f'--set=data={{source="random", shape=[1024], rows={rows}, test_rows=8}}'
        report = tenon.train("mnist", data, "--epochs", 1).json
        assert report["streamed"] == []
        return report["peak_host_bytes"]

    assert peak(25_000) - peak(1000) < 1.2 * 24_000 * 1024 * 4


def test_a_dry_run_shows_the_plan_and_writes_nothing(tenon, device):
    job = ("dp-mnist", "--data", "sample", "--no-privacy", "--epochs", 1, "--set=model.frozen='0'")
    job += ("--set=optimizer.groups=[{rank=1}]",)
    outcome = tenon.train(*job, "--dry-run", "--out", "run", device=device)
    assert not list(tenon.folder.iterdir())
    plan, real = outcome.json, tenon.train(*job, "--out", "run", device=device).json
    assert "epochs" not in plan

    weights = load_file(tenon.folder / "run/model.safetensors")
    tensors = {each["name"]: each for layer in plan["layers"] for each in layer["tensors"]}
    assert {name: tuple(each["shape"]) for name, each in tensors.items()} == {
        name: tensor.shape for name, tensor in weights.items()
    }
    assert sum(layer["parameters"] for layer in plan["layers"]) == real["parameters"]
    first, second = (layer for layer in plan["layers"] if layer["type"] == "conv2d")
    assert (first["output_shape"], plan["layers"][-1]["output_shape"]) == ([14, 14, 16], [10])
    assert [each["group"] for each in second["tensors"]] == [None, 0]
    if device == "cpu":
        # Nothing is differentiated below the first layer that learns.
        def convolutions(layer):
            return [kernel["op"] for kernel in layer["kernels"] if kernel["method"]]

        assert convolutions(first) == ["tenon.conv2d"]
        assert convolutions(second) == ["tenon.conv2d", "tenon.conv2d_weight_gradient"]

    memory = plan["memory"]
    parts = ("data", "model", "optimizer", "gradient", "temporary", "other")
    assert sum(memory[f"{part}_bytes"] for part in parts) == real["peak_device_bytes"]
    assert (memory["total_bytes"], memory["fits"]) == (real["peak_device_bytes"], True)
    assert memory["data_bytes"] == 5000 * (784 + 4)
    assert memory["model_bytes"] == 4 * real["parameters"]
    for words in ("14 x 14 x 16", "frozen", "the job fits"):
        assert words in outcome.err


def test_a_dry_run_says_that_a_job_does_not_fit(tenon, device):
    job = (*SAMPLE, f"--set=model.layers={MIXING}", "--batch-size", 4000, "--max-memory", "14M")
    refusal = tenon.train(*job, device=device, status=1)
    outcome = tenon.train(*job, "--dry-run", device=device)
    assert not outcome.json["memory"]["fits"]
    assert len(outcome.json["layers"]) == 4
    refusal.says(outcome.json["memory"]["shortfall"])
    assert "does not fit" in outcome.err


@pytest.mark.parametrize(
    "flags", [("--set=train.accumulate=3",), PRIVATE], ids=["plain", "private"]
)
def test_a_streamed_run_resumes_within_an_epoch(tenon, device, flags):
    """From the run's own recipe, with blocks, groups and an average in it."""
    job = (*SAMPLE, *RANDOM, "--batch-size", 8, *flags, "--set=privacy.micro_batch=6")
    job += () if flags == PRIVATE else ("--set=privacy.enabled=false",)
    job += (
        '--set=blocks.head={type="$kind", units=10, activation="tanh"}',
        '--set=model.layers.2={type="head", kind="dense"}',
        '--set=optimizer.groups=[{rank=1, epochs=1}, {match="2", type="sgd", momentum=0.9}]',
        '--set=average={type="mean", every="step"}',
    )
    _, expected = train(tenon, device, *job)

    folder = tenon.folder / "stopped"
    limit = PRIVATE_LIMIT if flags == PRIVATE else 760_000
    common = ("--max-memory", limit, "--epochs", 2, "--precision", "fp32")
    stopped = stop_in_first_epoch(tenon, folder, *job, *common, device=device).json
    assert "train" in stopped["streamed"]
    assert stopped["steps_done"] % (stopped["total_steps"] // 2) > 0
    tenon.train(folder / "recipe.toml", *common, "--out", folder, "--resume", device=device)
    for name, tensor in load_file(folder / "model.safetensors").items():
        assert tensor.tobytes() == expected[name].tobytes(), name
