"""Private steps whose samples are several rows or copies, against a loop in float64."""

import itertools
import os

import pytest
import torch
from comparison import CHANNELS, CLASSES, HEIGHT, WIDTH, Trial, layer
from models import MODELS, conv2d, dense, modules, set_up, tables
from private_step import ROWS, assert_close, norms_of, private_step
from test_clipping import clipped_means, sample_gradients
from torch import nn

IS_LONG = os.environ.get("TENON_LONG_TESTS") == "1"


def convolutional():
    entries = [
        conv2d(CHANNELS, 4, 3, padding=1),
        (layer("group_norm", groups=2), nn.GroupNorm(2, 4)),
    ]
    entries += [(layer("flatten"), nn.Flatten()), dense(4 * HEIGHT * WIDTH, CLASSES)]
    return tables(entries), nn.Sequential(*modules(entries))


@pytest.mark.parametrize("method", ["auto", "formed"])
def test_copies_are_augmented_apart_and_averaged_before_the_clip(device, tmp_path, method):
    """The draws are secret, so some number of mirrored copies of each image must fit."""
    rows, copies = 3, 5
    trial = Trial(device, tmp_path, train_rows=rows)
    trial.data["augment"] = [layer("flip")]
    layers, model = convolutional()
    images, labels = trial.splits["train"]
    plain, mirrored = (sample_gradients(model, x, labels) for x in (images, images.flip(3)))
    clip = norms_of(plain.values()).min().item() / 4
    options = {"multiplicity": copies, "gradients": method, "insecure_seed": True}
    got = private_step(trial, layers, model.state_dict(), clip, **options)

    def expected(counts):
        shares = torch.tensor(counts).double() / copies
        means = {
            name: torch.lerp(each.movedim(0, -1), mirrored[name].movedim(0, -1), shares)
            for name, each in plain.items()
        }
        factors = clip / norms_of(each.movedim(-1, 0) for each in means.values())
        return {name: each @ factors.clamp(max=1) / rows for name, each in means.items()}

    counts = min(
        itertools.product(range(copies + 1), repeat=rows),
        key=lambda counts: (expected(counts)["3.weight"] - got["3.weight"]).norm(),
    )
    assert any(0 < count < copies for count in counts)
    assert_close(got, expected(counts))


@pytest.mark.parametrize("name", MODELS if IS_LONG else ["images", "text_transformer"])
def test_copies_that_are_alike_change_nothing(device, tmp_path, name):
    trial, layers, model = set_up(name, device, tmp_path, train_rows=ROWS)
    gradients = sample_gradients(model, *trial.splits["train"])
    clip = norms_of(gradients.values()).median().item()
    got = private_step(trial, layers, model.state_dict(), clip, multiplicity=3)
    assert_close(got, clipped_means([gradients], clip))


@pytest.mark.parametrize("name", ["text_transformer", "attention_after_lstm", "long_texts"])
def test_a_units_rows_are_averaged_before_the_clip(device, tmp_path, name):
    trial, layers, model = set_up(name, device, tmp_path, train_rows=ROWS)
    patients = torch.tensor([0, 1, 2, 0, 3, 1, 0, 4, 5, 0, 2, 1, 6])
    lines = (tmp_path / "train.csv").read_text().splitlines()
    cells = ["patient", *patients.tolist()]
    (tmp_path / "train.csv").write_text("".join(map("{},{}\n".format, lines, cells)))
    gradients = {
        name: torch.stack([each[patients == one].mean(0) for one in range(7)])
        for name, each in sample_gradients(model, *trial.splits["train"]).items()
    }
    clip = norms_of(gradients.values()).median().item()
    got = private_step(trial, layers, model.state_dict(), clip, unit="patient", rows_per_unit=4)
    assert_close(
        {name: each * ROWS / 7 for name, each in got.items()}, clipped_means([gradients], clip)
    )
