"""Each loss's steps and reported values, against PyTorch in float64."""

import numpy as np
import pytest
import tenon
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

ROWS, BATCH, FEATURES, POSITIONS, RATE = 40, 16, 6, 5, 0.5
WEIGHTS = [1, 5, 0.5]


def real(values):
    return torch.tensor(values, dtype=torch.float64)


def entropy(**options):
    return lambda z, y: functional.cross_entropy(z.flatten(0, -2), y.flatten(), **options)


def binary(**options):
    return lambda z, y: functional.binary_cross_entropy_with_logits(
        z, y.double().view_as(z), **options
    )


def binary_by_class(z, y):
    terms = binary(reduction="none")(z, y.clamp(min=0))[..., 0] * real([1, 4])[y]
    return terms[y >= 0].mean()


def binary_focal(z, y):
    """As torchvision's sigmoid_focal_loss, with alpha 0.25."""
    y = y.double().view_as(z)
    right = torch.where(y == 1, z, -z).sigmoid()
    return (torch.where(y == 1, 0.25, 0.75) * (1 - right) ** 2 * -right.log()).mean()


def softmax_focal(z, y):
    z, y = z[y >= 0], y[y >= 0]
    right, weights = z.softmax(1)[range(len(y)), y], real(WEIGHTS)[y]
    return (weights * (1 - right) ** 1.5 * -right.log()).sum() / weights.sum()


def dice(z, y):
    many = z.shape[-1] > 1
    truths = functional.one_hot(y + 1, 4)[..., 1:] if many else (y == 1)[..., None]
    chances = (z.softmax(-1) if many else z.sigmoid()) * (y >= 0)[..., None]
    overlaps = (2 * (chances * truths).sum(1) + 1) / ((chances + truths).sum(1) + 1)
    return (1 - overlaps)[(y >= 0).any(1)].mean()


BCE = "binary_cross_entropy"
# The kind of targets, the outputs, the recipe's [loss], and the mean loss of a batch.
CASES = {
    "weights": ("classes", 3, {"weights": WEIGHTS}, entropy(weight=real(WEIGHTS))),
    "ignore": ("classes", 3, {"ignore": 1}, entropy(ignore_index=1)),
    "positions": ("positions", 3, {}, entropy(ignore_index=-1)),
    "smoothed": (
        "positions",
        3,
        {"weights": WEIGHTS, "label_smoothing": 0.2},
        entropy(weight=real(WEIGHTS), ignore_index=-1, label_smoothing=0.2),
    ),
    "labels": (
        "labels",
        3,
        {"type": BCE, "weights": WEIGHTS, "positive_weights": [2, 1, 3]},
        binary(weight=real(WEIGHTS), pos_weight=real([2, 1, 3])),
    ),
    "one_logit": ("classes", 1, {"type": BCE}, binary()),
    "one_logit_positions": ("positions", 1, {"type": BCE, "weights": [1, 4]}, binary_by_class),
    "binary_focal": ("classes", 1, {"type": "focal", "weights": [0.75, 0.25]}, binary_focal),
    "focal": ("positions", 3, {"type": "focal", "gamma": 1.5, "weights": WEIGHTS}, softmax_focal),
    "dice": ("positions", 3, {"type": "dice"}, dice),
    "binary_dice": ("positions", 1, {"type": "dice"}, dice),
    "l1": ("reals", 3, {"type": "l1"}, functional.l1_loss),
    "huber": (
        "reals",
        3,
        {"type": "huber", "delta": 0.7},
        lambda z, y: functional.huber_loss(z, y, delta=0.7),
    ),
}


class Problem:
    def __init__(self, name, folder):
        kind, outputs, self.loss, self.mean_loss = CASES[name]
        torch.manual_seed(0)
        shape = (ROWS, POSITIONS) if kind == "positions" else (ROWS,)
        self.x = torch.randn(*shape, FEATURES).double()
        self.y = {
            "classes": torch.randint(max(outputs, 2), shape),
            "positions": torch.randint(-1, max(outputs, 2), shape),
            "labels": torch.randint(2, (ROWS, outputs)),
            "reals": torch.randn(ROWS, outputs).double(),
        }[kind]
        if kind == "positions":
            self.y[3] = -1
        self.folder = folder
        self.model = torch.nn.Sequential(torch.nn.Linear(FEATURES, outputs))
        save_file(self.model.state_dict(), folder / "start.safetensors")
        self.model.double()

    def train(self, device, settings):
        layers = [{"type": "dense", "units": self.model[0].out_features}]
        recipe = {
            "model": {"layers": layers, "init_from": self.folder / "start.safetensors"},
            "loss": self.loss,
            "optimizer": {"type": "sgd", "lr": RATE},
            "train": {"epochs": 1, "precision": "fp32"},
        }
        x, y, out = self.x, self.y, self.folder / "run"
        return tenon.train(
            recipe, x, y, test_inputs=x, test_targets=y, settings=settings, out=out, device=device
        ).report

    def gradients(self, loss):
        return torch.autograd.grad(loss, list(self.model.parameters()))

    def step(self, gradients):
        for parameter, gradient in zip(self.model.parameters(), gradients, strict=True):
            parameter.data -= RATE * gradient

    def check_weights(self):
        trained = load_file(self.folder / "run/model.safetensors")
        for name, expected in self.model.state_dict().items():
            np.testing.assert_allclose(trained[name], expected, atol=1e-5)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.mark.parametrize(
    ("name", "parts"), [*((name, 1) for name in CASES), ("weights", 2), ("positions", 4)]
)
def test_steps_are_pytorchs(device, tmp_path, name, parts):
    problem = Problem(name, tmp_path)
    report = problem.train(
        device, {"train": {"shuffle": False, "batch_size": BATCH // parts, "accumulate": parts}}
    )
    for x, y in zip(problem.x.split(BATCH), problem.y.split(BATCH), strict=True):
        problem.step(problem.gradients(problem.mean_loss(problem.model(x), y)))
    problem.check_weights()
    expected = problem.mean_loss(problem.model(problem.x), problem.y).item()
    assert report["test_loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_a_private_step_clips_each_samples_own_loss(device, tmp_path, name):
    clip = 0.4
    problem = Problem(name, tmp_path)
    privacy = {"noise_multiplier": 0, "max_grad_norm": clip, "sample_rate": 1}
    problem.train(device, {"privacy": privacy, "train.batch_size": ROWS})
    total = [0, 0]
    for x, y in zip(problem.x.split(1), problem.y.split(1), strict=True):
        loss = problem.mean_loss(problem.model(x), y)
        if loss.isnan():  # the row has no label
            continue
        gradients = problem.gradients(loss * WEIGHTS[y] if name == "weights" else loss)
        norm = torch.cat([one.flatten() for one in gradients]).norm()
        factor = (clip * (1 - 2**-15) / norm).clamp(max=1) / ROWS
        total = [before + one * factor for before, one in zip(total, gradients, strict=True)]
    problem.step(total)
    problem.check_weights()


@pytest.mark.parametrize("kind", ["classes", "one_logit", "real_mask", "real_masks"])
def test_masks_are_scored_by_pixel(device, kind):
    torch.manual_seed(0)
    outputs = {"classes": 3, "real_masks": 2}.get(kind, 1)
    x = torch.randn(12, 3, 7, 6)
    if kind.startswith("real"):
        y, loss = (x[:, :outputs] > 0.3).float(), {"type": BCE}
    else:
        y = x[:, : max(outputs, 2)].argmax(1).to(torch.uint8)
        y[:, 0] = 255
        loss = {"type": BCE if outputs == 1 else "cross_entropy", "ignore": 255}
    recipe = {
        "model": {"layers": [{"type": "conv2d", "channels": outputs, "kernel": 1}]},
        "loss": loss,
        "optimizer": {"type": "sgd", "lr": 1},
        "train": {"precision": "fp32"},
        "test": {"metrics": [{"type": "iou", "average": "macro"}]},
    }
    model = tenon.train(recipe, x, y, test_inputs=x, test_targets=y, device=device)
    z = model.predict(x).double()
    if not kind.startswith("real"):
        z, y = z[:, :, 1:], y[:, 1:].long()
    if kind == "classes":
        expected, answers = functional.cross_entropy(z, y), z.argmax(1)
    else:
        expected, answers = binary()(z, y), (z > 0).view_as(y)
    if kind == "real_masks":
        pairs = [(answers[:, label], y[:, label] == 1) for label in range(outputs)]
    else:
        pairs = [(answers == label, y == label) for label in range(max(outputs, 2))]
    overlaps = [((said & had).sum() / (said | had).sum()).item() for said, had in pairs]
    assert model.report["test_loss"] == pytest.approx(expected.item(), rel=1e-5)
    assert model.report["test_iou"] == pytest.approx(np.mean(overlaps), rel=1e-5)


@pytest.mark.parametrize(
    ("loss", "outputs", "targets", "cause"),
    [
        ({"weights": [1, 2]}, 3, [0, 1, 2], "'weights' has 2 numbers, but there are 3 classes"),
        ({"weights": [0, 0]}, 2, [0, 1, 1], "a number above 0"),
        ({"ignore": "cat"}, 2, ["a", "b", "b"], "'cat', which is no class"),
        ({"ignore": 1}, 2, [1, 1, 1], "no row of the train set has a label that counts"),
        ({"type": BCE}, 3, [0, 1, 2], "give it one output for two classes"),
        ({"type": BCE}, 1, [0.0, 2.0, 1.0], "has the target 2, but"),
        ({}, 1, [0, 1, 1], BCE),
    ],
)
def test_a_mistake_is_named(loss, outputs, targets, cause):
    layers = [{"type": "dense", "units": outputs}]
    recipe = {"model": {"layers": layers}, "loss": loss, "optimizer": {"type": "sgd"}}
    with pytest.raises(tenon.InputError, match=cause):
        tenon.train(recipe, np.ones((12, 2)), np.array(targets * 4), device="cpu")
