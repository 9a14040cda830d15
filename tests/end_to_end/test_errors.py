"""Each way that a run can fail names its cause, and has the right exit status."""

import gzip
import os
import re
import resource

import numpy as np
import pytest
from harness import without_sanitizers, write_idx
from safetensors.numpy import save_file


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("epochs = 5", "epoch = 5", ["own.toml:15", "'epoch'", "the nearest is 'epochs'"]),
        ("[optimizer]", "[optimiser]", ["own.toml:10", "the nearest is 'optimizer'"]),
        ('"dense"', '"dens"', ["own.toml:7", "the nearest is 'dense'"]),
        (", units = 10", "", ["own.toml:7", "needs 'units'"]),
        ("units = 10", "units = 10.0", ["own.toml:7", "a whole number, not 10.0"]),
        ("0.05", '"fast"', ["own.toml:12", "'lr' must be a number"]),
        ("= 32", "= 0", ["own.toml:16", "'batch_size' must be at least 1"]),
        ('"adam"', "adam", ["own.toml:11", "not valid TOML"]),
        ('"digits"', '"absent"', ["own.toml:2", "absent"]),
    ],
)
def test_a_bad_recipe(tenon, recipe, old, new, parts):
    recipe.write_text(recipe.read_text().replace(old, new))
    tenon.train(recipe, status=2).says(*parts)


@pytest.mark.parametrize(
    ("layer", "parts"),
    [
        ('"relu"', ["own.toml:7", "dense", "flatten"]),
        ('"conv2d", channels = 2, kernel = 7', ["own.toml:6", "conv2d", "6 x 6"]),
    ],
)
def test_a_layer_that_does_not_fit_its_input(tenon, recipe, layer, parts):
    recipe.write_text(recipe.read_text().replace('"flatten"', layer))
    tenon.train(recipe, status=2).says(*parts)


def test_weights_of_another_shape(tenon, recipe):
    weights = {"1.weight": np.zeros((36, 10), np.float32), "2.bias": np.zeros(10, np.float32)}
    save_file(weights, tenon.folder / "other.safetensors")
    tenon.train(recipe, "--init-from", "other.safetensors", status=2).says(
        "other.safetensors", "1.weight is [36, 10] but must be [10, 36]", "1.bias", "2.bias"
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_data_file(tenon, recipe, digits, pack):
    images = digits / "train-images-idx3-ubyte"
    images.write_bytes(pack(images.read_bytes())[:-100])
    tenon.train(recipe, status=2).says(images, "truncated")


@pytest.mark.parametrize(("split", "rows"), [("train", 300), ("t10k", 50)])
def test_a_label_out_of_range(tenon, recipe, digits, split, rows):
    labels = digits / f"{split}-labels-idx1-ubyte"
    write_idx(labels, np.where(np.arange(rows) == 41, 10, 0))
    tenon.train(recipe, status=2).says(labels, "row 41 (counting from 0)", "label 10", "0 to 9")


def test_no_network(tenon, dead_mirror):
    outcome = tenon.train("mnist", status=1, env={"TENON_OFFLINE": 0})
    outcome.says("cannot download mnist", dead_mirror, "--data", "tenon data fetch mnist")
    assert outcome.out == ""


def test_a_missing_set_while_offline(tenon):
    tenon.train("mnist", status=1).says("TENON_OFFLINE", "tenon data fetch mnist")
    tenon.train("mnist", status=1, env={"TENON_DATA": "sets"}).says("sets/mnist (under TENON_DATA)")


def test_dropout_cannot_augment_unscaled_pixels(tenon, recipe):
    outcome = tenon.train(recipe, "--set", 'data.augment=[{ type = "dropout" }]', status=2)
    outcome.says("dropout", "needs real values, but gets u8", "the model's layers")


def test_a_last_batch_of_one_is_advised_on_once(tenon, recipe):
    recipe.write_text(recipe.read_text().replace('"flatten"', '"flatten" }, { type = "batch_norm"'))
    outcome = tenon.train(recipe, "--batch-size", 299, status=2)
    outcome.says("batch_norm", "last batch, of 1")
    assert outcome.err.partition("error: ")[2].count("batch size") == 1


def test_a_diverging_loss_writes_no_model(tenon, recipe, device):
    flags = ("--set", "optimizer.type=sgd", "--set", "loss.type=mse", "--lr", 1e4, "--out", "run")
    outcome = tenon.train(recipe, *flags, device=device, status=1)
    outcome.says("diverged in epoch", "--lr")
    assert outcome.out == ""
    assert not list(tenon.folder.glob("run/*.safetensors"))


def test_too_little_memory_gives_a_batch_size_that_fits(tenon, device):
    flags = ("mnist-deep", "--data", "sample", "--epochs", 1, "--max-memory", "14M")
    flags += ("--set", "model.layers.1.activation=batch_norm")  # so that no batch can be split
    outcome = tenon.train(*flags, "--batch-size", 4000, device=device, status=1)
    outcome.says("too little memory", f"--max-memory allows {14 << 20}")
    assert int(re.search(r"needs (\d+) bytes", outcome.err)[1]) > 14 << 20
    fitting = re.search(r"a batch size of (\d+) fits", outcome.err)[1]
    report = tenon.train(*flags, "--batch-size", fitting, device=device).json
    assert report["peak_device_bytes"] <= 14 << 20


@without_sanitizers("ASan reserves terabytes of address space")
def test_a_limit_on_the_address_space_counts_as_memory(tenon, recipe):
    limit = 1 << 30
    wide = '"flatten" }, { type = "dense", activation = "batch_norm", units = 1000000'
    recipe.write_text(recipe.read_text().replace('"flatten"', wide))
    outcome = tenon.train(
        *(recipe, "--batch-size", 300, "--threads", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        status=1,
    )
    needed, free = re.search(r"needs (\d+) bytes .* the device has (\d+)", outcome.err).groups()
    assert int(free) < limit < int(needed)


@pytest.mark.parametrize(
    ("size", "count"), [("4096", 4096), ("2k", 2048), ("1.5 MiB", 3 << 19), ("2MB", 2_000_000)]
)
def test_too_little_memory_for_any_batch(tenon, size, count):
    outcome = tenon.train("--set", "model.layers.1.units=512", "--max-memory", size, status=1)
    outcome.says(f"allows {count};", "no batch size fits")


def test_an_unusable_output_folder_fails_before_training(tenon):
    (tenon.folder / "taken").touch()
    outcome = tenon.train("--out", "taken/run", status=2)
    outcome.says("taken")
    assert "epoch" not in outcome.err


def test_a_full_disk_under_the_output_still_saves_the_model(tenon):
    with open("/dev/full", "wb") as full:
        tenon.train("--out", "run", stdout=full, status=1).says("No space left")
    assert (tenon.folder / "run/model.safetensors").exists()


def test_a_closed_pipe_still_saves_the_model(tenon, recipe):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        tenon.train(recipe, "--out", "run", stdout=closed, stderr=closed)
    assert (tenon.folder / "run/model.safetensors").exists()
