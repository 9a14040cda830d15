"""Muon, whitening, identity weights and test views, against PyTorch at float64."""

import pytest
import torch
from comparison import CHANNELS, CLASSES, HEIGHT, TRAIN_ROWS, WIDTH, Trial, layer
from torch import nn, optim

PIXELS = HEIGHT * WIDTH * CHANNELS
HEAD = [layer("flatten"), layer("dense", units=CLASSES, name="head")]


class Muon(optim.Optimizer):
    """The Newton-Schulz steps act on the singular values alone, so this applies them there."""

    def __init__(self, parameters, **options):
        super().__init__(parameters, options)

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for weight in group["params"]:
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
            direction = velocity.mul_(group["momentum"]).add_(weight.grad)
            if group["nesterov"]:
                direction = weight.grad + group["momentum"] * velocity
            left, values, right = torch.linalg.svd(direction.flatten(1), full_matrices=False)
            values /= values.norm() + 1e-7
            for _ in range(group["steps"]):
                values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
            if group["normalize"]:
                weight *= len(weight) ** 0.5 / weight.norm()
            weight -= group["lr"] * (left * values @ right).view_as(weight)


@pytest.mark.parametrize("extras", [True, False])
def test_muon_on_tall_and_wide_weights(trial, extras):
    layers = [
        layer("conv2d", channels=16, kernel=2, bias=False, activation="tanh"),
        layer("scale", factor=0.5),
        layer("flatten"),
        layer("dense", units=CLASSES, bias=False),
    ]
    halve = nn.Identity()
    halve.register_forward_hook(lambda _, inputs, output: output / 2)
    model = nn.Sequential(nn.Conv2d(CHANNELS, 16, 2, bias=False), nn.Tanh(), halve, nn.Flatten())
    model.append(nn.Linear(16 * (HEIGHT - 1) * (WIDTH - 1), CLASSES, bias=False))
    options = {"lr": 0.05, "momentum": 0.6, "steps": 3, "nesterov": extras, "normalize": extras}
    trial.compare(
        layers,
        model,
        optimizer={"type": "muon", **options},
        torch_optimizer=lambda parameters: Muon(parameters, **options),
    )


def test_whitening_has_the_eigenvectors_of_the_first_patches(trial):
    _, weights = trial.tenon([layer("whiten", epsilon=0.01), *HEAD], train={"batch_size": 40})
    patches = nn.functional.unfold(trial.splits["train"][0][:40], 2).transpose(1, 2).flatten(0, 1)
    values, vectors = torch.linalg.eigh(patches.T @ patches / len(patches))
    filters, negations = weights["0.weight"].double().flatten(1).chunk(2)
    assert torch.equal(negations, -filters)
    filters = filters[filters.norm(dim=1).argsort(descending=True)]
    overlaps = (filters @ vectors * (values + 0.01).sqrt()).abs()
    assert (overlaps - torch.eye(4 * CHANNELS)).abs().max() < 2e-3
    assert weights["0.bias"].abs().min() > 0


def test_identity_weights_and_a_norm_that_learns_only_its_bias(trial):
    convolution = layer("conv2d", channels=5, kernel=3, init="identity", frozen=True)
    _, weights = trial.tenon([convolution, layer("batch_norm", scale=False), *HEAD])
    assert torch.equal(weights["0.weight"][:3], nn.init.dirac_(torch.empty(3, 3, 3, 3)))
    assert 0 < weights["0.weight"][3:].abs().min() < weights["0.weight"][3:].abs().max() < 27**-0.5
    assert torch.equal(weights["1.weight"], torch.ones(5))
    assert weights["1.bias"].abs().min() > 0


def test_views_are_averaged_after_the_last_epoch(trial):
    views = [layer("shift", repeat=2), layer("shift", down=1, right=-2, mirror=True)]
    report, weights = trial.tenon(HEAD, test={"views": views, "every": 0}, train={"epochs": 2})
    images, labels = trial.splits["t10k"]
    moved = nn.functional.pad(images, (0, 2, 1, 0), "reflect")[:, :, :HEIGHT, 2:].flip(3)
    plain, other = (
        x.flatten(1) @ weights["head.weight"].double().T + weights["head.bias"]
        for x in (images, moved)
    )
    mean = (2 * plain + other) / 3
    assert report["epochs"][0]["test_loss"] is None
    expected = nn.functional.cross_entropy(mean, labels).item()
    assert report["test_loss"] == pytest.approx(expected, rel=2e-5)
    for key, output in (("test_accuracy", mean), ("single_view_accuracy", plain)):
        assert report[key] == pytest.approx((output.argmax(1) == labels).double().mean().item())


def test_alternating_flips_show_each_image_both_ways_in_two_epochs(trial):
    trial.data["augment"] = [layer("flip", alternate=True)]
    model = nn.Sequential(nn.Flatten(), nn.Linear(PIXELS, CLASSES))
    layers = [layer("flatten"), layer("dense", units=CLASSES)]
    report, _ = trial.tenon(layers, model.state_dict(), optimizer={"lr": 0}, train={"epochs": 3})
    images, labels = trial.splits["train"]
    plain, mirrored = (
        nn.functional.cross_entropy(model.double()(x), labels).item()
        for x in (images, images.flip(3))
    )
    first, second, third = (epoch["train_loss"] for epoch in report["epochs"])
    assert first + second == pytest.approx(plain + mirrored, rel=1e-6)
    assert first == third
    assert min(abs(first - plain), abs(first - mirrored)) > 1e-3 / TRAIN_ROWS


def test_a_private_run_refuses_whitening(tmp_path):
    with pytest.raises(AssertionError, match="comes from the data"):
        Trial("cpu", tmp_path).tenon(
            [layer("whiten"), *HEAD], privacy={"noise_multiplier": 1, "rows": 1000}
        )
