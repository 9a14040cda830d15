"""The PyTorch modules that cannot be trained, or not privately, and what their errors say."""

import copy

import numpy as np
import pytest
import tenon
import torch
from module_steps import (
    PRIVATE,
    agrees,
    compare_clipped_sums,
    rows,
    state_of,
    train,
)
from torch import nn
from torch.nn import functional as F

pytestmark = pytest.mark.usefixtures("seeded_torch")


def test_a_random_transform_is_pointed_out():
    class Noisy(torch.utils.data.TensorDataset):
        def __getitem__(self, row):
            return torch.randn(5), row % 3

    with pytest.warns(UserWarning, match="read only once"):
        tenon.train(nn.Linear(5, 3), Noisy(torch.zeros(12)))


def test_a_schedule_of_resolutions_is_refused():
    model = nn.Sequential(nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    settings = {"train.resolutions": [{"size": 4, "epochs": 1}]}
    with pytest.raises(tenon.InputError, match="converted for images of one size"):
        tenon.train(model, torch.randn(12, 3, 6, 6), torch.arange(12) % 2, settings=settings)


class Awkward(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        return self.call(x)


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, gradient):
        return -gradient


def halved_until_small(x):
    while x.abs().max() > 1:
        x = x / 2
    return x


def test_one_error_lists_every_place():
    places = {
        "spectrum": (lambda x: torch.fft.fft(x).abs(), "fft"),
        "branch": (lambda x: x if x.sum() > 0 else -x, "reads a tensor's value"),
        "ordered": (lambda x: x.sort().values, "sort"),
        "loop": (halved_until_small, "test_module_refusals.py:"),
        "number": (lambda x: x / x.max().item(), "reads a tensor's value"),
        "chosen": (lambda x: x + x[x > 0].sum(), "shape that depends on the data"),
        "reversal": (Reversal.apply, "autograd.Function"),
        "shifted": (lambda x: torch.cat([x[1:], x[:1]]), "batch"),
    }
    body = nn.Sequential()
    for name, (call, _) in places.items():
        body.add_module(name, Awkward(call))
    module = nn.Sequential(nn.Linear(5, 3), body)
    before = state_of(module)
    with pytest.raises(tenon.InputError, match="Sequential cannot be converted") as raised:
        tenon.train(module, *rows(5))
    lines = str(raised.value).splitlines()[1:]
    for name, (_, cause) in places.items():
        assert any(f"1.{name}" in line and cause in line for line in lines), (name, lines)
    assert len(lines) <= len(places) + 1, lines
    assert all(one.equal(before[name]) for name, one in state_of(module).items())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: x * np.random.rand(), "NumPy's generator"),
        (lambda x: x if x.shape[0] < 8 else -x, "batch's size"),
        (lambda x: x * x.shape[0] ** -0.5, "batch's size"),
        (lambda x: x.view(5, 3), "batch of any size"),
        (lambda x: x.T, "batch as their first axis"),
        (lambda x: (setattr(x, "data", x.sign()), x)[1], "assigns to the `data`"),
        (lambda x: (x.data.mul_(2), x + 1)[1], "changed through `data`"),
        (lambda x: (torch.no_grad()(x.clamp_)(0), x + 1)[1], "changed through `data`"),
    ],
)
def test_what_would_be_fixed_at_conversion_is_refused(call, cause):
    with pytest.raises(tenon.InputError, match=cause):
        tenon.train(nn.Sequential(nn.Linear(5, 3), Awkward(call)), *rows(5))


@pytest.mark.parametrize("factor", [lambda n: 1 / n, lambda n: 1 / (n - 1), lambda n: n**-0.5])
def test_a_loss_never_keeps_a_made_up_size_of_the_batch(factor):
    def loss(output, target):
        return F.cross_entropy(output, target, reduction="sum") * factor(len(output) + 0.0)

    with pytest.raises(tenon.InputError, match="the loss: it computes with the batch's size"):
        tenon.train(nn.Linear(5, 3), *rows(5), loss=loss)


def test_bad_arguments_are_named():
    module, (inputs, targets) = nn.Linear(5, 3), rows(5)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(inputs, targets))
    for arguments, options, cause in [
        ((module, loader), {}, "map-style Dataset"),
        ((module,), {}, "needs inputs"),
        ((module, inputs[:, :4], targets), {}, r"such as float32 \[5, 4\]"),
        ((nn.LazyLinear(3), inputs, targets), {}, "no values yet"),
        ((nn.Embedding(2, 3), targets, targets), {}, "outside its embedding's rows, 0 to 1"),
        ((module, inputs, targets), {"loss": lambda x, _: x.sort().values}, "the loss: .*sort"),
        (("mnist", inputs, targets), {"loss": F.mse_loss}, "is for a module"),
    ]:
        with pytest.raises(tenon.InputError, match=cause):
            tenon.train(*arguments, **options)


def test_batch_norms_are_refused_for_privacy_and_both_remedies_work():
    module = nn.Sequential(nn.Conv2d(2, 4, 1), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 3))
    module.append(nn.BatchNorm1d(3))
    named = r"1 \(BatchNorm2d\), 4 \(BatchNorm1d\)\. Either freeze .*eval\(\).*GroupNorm"
    with pytest.raises(tenon.InputError, match=named):
        train(module, *rows(2, 2, 2), "cpu", **PRIVATE)
    module[1] = nn.GroupNorm(2, 4)
    module[4].eval()
    errors = compare_clipped_sums(module, *rows(2, 2, 2), "cpu")
    assert agrees(errors), errors


def test_the_proof_names_any_other_module_that_mixes_samples():
    module = nn.Sequential(nn.Linear(5, 3), Awkward(lambda x: x - x.mean(0)))
    with pytest.raises(tenon.InputError, match=r"module 1 \(Awkward\) cannot be trained privately"):
        train(module, *rows(5), "cpu", **PRIVATE)


def test_private_training_takes_dropout_and_knows_plainly_trained_weights():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    module = nn.Sequential(layer, nn.Dropout1d(), nn.Flatten(), nn.Linear(8, 3))
    assert train(module, *rows(2, 4), "cpu", **PRIVATE).report["epsilon"] > 0
    train(module, *rows(2, 4), "cpu")
    with pytest.raises(tenon.InputError, match="public_weights"):
        train(module, *rows(2, 4), "cpu", **PRIVATE)


def test_errors_name_the_callers_arguments_and_no_temporary_file(tmp_path):
    module, inputs = nn.Linear(5, 1), torch.randn(40, 5)
    with pytest.raises(tenon.InputError, match=r"^the settings: the loss"):
        tenon.train(module, inputs, inputs[:, :1], device="cpu")
    module, given = nn.Linear(5, 3), {"device": "cpu", "out": tmp_path / "run"}
    tenon.train(module, *rows(5), **given)
    with pytest.raises(tenon.InputError, match="resume=True, or replace it with overwrite=True"):
        tenon.train(module, *rows(5), **given)
    with pytest.raises(tenon.InputError, match=r"^the module was trained without"):
        train(module, *rows(5), "cpu", **PRIVATE)


def test_plainly_trained_weights_are_known_in_a_copy_or_a_part(tmp_path):
    module = nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Linear(4, 3))
    untrained = copy.deepcopy(module[0])
    train(module, *rows(5), "cpu")
    statistics = nn.BatchNorm1d(4).eval()
    statistics.running_mean.copy_(module[1].running_mean)
    for body in ([copy.deepcopy(module[0])], [untrained, statistics]):
        with pytest.raises(tenon.InputError, match="public_weights"):
            train(nn.Sequential(*body, nn.Linear(4, 3)), *rows(5), "cpu", **PRIVATE)

    fresh = nn.Sequential(untrained, nn.Linear(4, 3))
    train(fresh, *rows(5), "cpu", **PRIVATE)
    tenon.convert(fresh, rows(5)[0], tmp_path)
    assert b"epsilon" not in (tmp_path / "model.safetensors").read_bytes()


def test_a_module_may_not_mix_held_out_rows():
    class Adapts(nn.Module):
        def forward(self, x):
            return x if self.training else x - x.mean(0)

    module = nn.Sequential(nn.Linear(5, 3), Adapts())
    with pytest.raises(tenon.InputError, match=r"module 1 \(Adapts\) cannot score private rows"):
        tenon.train(module, *rows(5), device="cpu", settings=PRIVATE)
