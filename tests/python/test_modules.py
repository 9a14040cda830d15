"""Training a PyTorch module as it is."""

import copy
import os
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tenon
import torch
from module_nets import (
    TORCHVISION,
    everyday,
    for_comparison,
    with_group_norms,
    with_smooth_activations,
)
from module_steps import (
    PRIVATE,
    STEPS,
    agrees,
    compare_clipped_sums,
    compare_large_step,
    compare_steps,
    gentle_rate,
    judge,
    pytorchs_steps,
    rows,
    state_of,
    train,
)
from torch import nn
from torch.nn import functional as F

CASES = everyday(small=True)
LONG = pytest.mark.skipif(os.environ.get("TENON_LONG_TESTS") != "1", reason="a long test")
NAMES = [pytest.param(name, marks=[LONG] * (name in TORCHVISION)) for name in CASES]
pytestmark = pytest.mark.usefixtures("seeded_torch")


@pytest.mark.parametrize("name", NAMES)
def test_three_steps_are_pytorchs(name, backend):
    module = for_comparison(CASES[name].make())
    errors = compare_steps(module, *CASES[name].rows(4 * STEPS), backend)
    assert agrees(errors), errors


@LONG
@pytest.mark.parametrize("name", TORCHVISION)
def test_a_large_step_is_pytorchs(name, backend):
    module = with_smooth_activations(for_comparison(CASES[name].make()))
    errors = compare_large_step(module, *CASES[name].rows(4 * STEPS), backend)
    assert agrees(errors), errors


@pytest.mark.parametrize("name", NAMES)
def test_clipped_sums_are_those_of_one_sample_at_a_time(name, backend):
    module = with_group_norms(for_comparison(CASES[name].make()))
    errors = compare_clipped_sums(module, *CASES[name].rows(6), backend)
    assert agrees(errors), errors


@pytest.mark.parametrize("name", ["unet", "encoder", "tagger"])
def test_a_module_on_the_gpu_converts_alike(name, gpu, tmp_path):
    module, (inputs, targets) = CASES[name].make(), CASES[name].rows(2)
    for device in ("cpu", "cuda"):
        tenon.convert(module.to(device), inputs.to(device), tmp_path / device, target=targets)
    for file in ("tenon-graph.json", "model.safetensors"):
        assert (tmp_path / "cpu" / file).read_bytes() == (tmp_path / "cuda" / file).read_bytes()
    assert module(inputs.cuda()).isfinite().all()


class Reader(nn.Module):
    """With three inputs, a tie, a frozen and an unused layer, and a buffer that it updates."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(3, 4)
        self.ages = nn.Linear(1, 4).requires_grad_(False)
        self.unused = nn.Linear(2, 2)
        self.head = nn.Linear(4, 3, bias=False)
        self.head.weight = self.words.weight
        self.register_buffer("centre", torch.zeros(4))

    def forward(self, tokens, mask, age):
        words = (self.words(tokens) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        if self.training:
            with torch.no_grad():
                self.centre.lerp_(words.mean(0), 0.5)
        return {"logits": self.head(words - self.centre + self.ages(age[:, None])), "words": words}


def readers_rows():
    mask = torch.arange(5) < torch.randint(1, 6, (12, 1))
    return (torch.randint(3, (12, 5)), mask, torch.randn(12)), torch.arange(12) % 3


@pytest.mark.parametrize("by_name", [False, True])
def test_inputs_ties_frozen_layers_and_buffers_are_kept(by_name, backend):
    module, (inputs, targets) = Reader(), readers_rows()
    if by_name:
        inputs = {"age": inputs[2], "tokens": inputs[0], "mask": inputs[1]}
    errors = compare_steps(module, inputs, targets, backend, rate=0.5)
    assert agrees(errors), errors
    assert module.head.weight is module.words.weight


class Centred(nn.Linear):
    def __init__(self, update):
        super().__init__(5, 3)
        self.update = update
        self.register_buffer("centre", torch.rand(3))

    def forward(self, x):
        x = super().forward(x)
        if self.training:
            self.update(self, x.detach().mean(0))
        return x - self.centre


def in_two_blocks(self, mean):
    with torch.no_grad():
        self.centre.mul_(0.5)
    self.centre.add_(mean)


UPDATES = {
    "chained": lambda self, mean: self.centre.mul_(0.5).add_(mean),
    "in_two_blocks": in_two_blocks,
    "assigned": lambda self, mean: setattr(self, "centre", self.centre / 2 + mean),
    "through_data": lambda self, mean: setattr(self.centre, "data", self.centre / 2 + mean),
}


@pytest.mark.parametrize("name", UPDATES)
def test_a_buffer_is_updated_however_that_is_written(name):
    module = nn.Sequential(Centred(UPDATES[name]))
    with pytest.raises(tenon.InputError, match="cannot be trained privately"):
        train(module, *rows(5), "cpu", **PRIVATE)
    errors = compare_steps(module, *rows(5), "cpu", rate=0.5)
    assert agrees(errors), errors


def test_weight_decay_spares_what_pytorch_would():
    module = Reader()
    before = state_of(module)
    train(module, *readers_rows(), "cpu", **{"optimizer.weight_decay": 0.5})
    changed = {name for name, one in state_of(module).items() if not one.equal(before[name])}
    assert changed == {"words.weight", "head.weight", "centre"}


def dice(output, target):
    """Of the whole batch, so it is no mean over samples."""
    chances = output.sigmoid()
    return 1 - 2 * (chances * target).sum() / (chances.sum() + target.sum())


def focal(output, target):
    entropy = F.cross_entropy(output, target, reduction="none")
    return ((1 - (-entropy).exp()) ** 2 * entropy).mean()


LOSSES = {
    "focal": (focal, "classes"),
    "likelihood": (lambda output, target: F.nll_loss(output.log_softmax(1), target), "classes"),
    "weighted": (nn.CrossEntropyLoss(torch.tensor([1.0, 2, 5]), label_smoothing=0.1), "classes"),
    "labels": (nn.BCEWithLogitsLoss(pos_weight=torch.tensor([1.0, 2, 5])), "chances"),
    "chances": (lambda output, target: F.binary_cross_entropy(output.sigmoid(), target), "chances"),
    "divergence": (lambda x, y: F.kl_div(x.log_softmax(1), y, reduction="batchmean"), "chances"),
    "huber": (nn.HuberLoss(delta=0.3), "chances"),
    "dice": (dice, "chances"),
    "by_size": (lambda x, y: (x - y).square().sum() / len(x), "chances"),
}


def with_targets(kind):
    inputs, classes = rows(5)
    return inputs, classes if kind == "classes" else F.one_hot(classes).float()


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_is_the_batchs(name):
    loss, kind = LOSSES[name]
    errors = compare_steps(nn.Linear(5, 3), *with_targets(kind), "cpu", loss, rate=0.5)
    assert agrees(errors), errors


@pytest.mark.parametrize("name", ["focal", "chances", "dice"])
def test_a_private_loss_is_each_samples_alone(name):
    loss, kind = LOSSES[name]
    errors = compare_clipped_sums(nn.Linear(5, 3), *with_targets(kind), "cpu", loss)
    assert agrees(errors), errors


@pytest.mark.parametrize("by_function", [False, True])
def test_positions_without_a_label_count_for_nothing(by_function):
    def flattened(output, target):
        return F.cross_entropy(output.mT.flatten(0, 1), target.flatten())

    inputs, targets = torch.randn(12, 2, 6), torch.randint(3, (12, 6))
    targets[torch.arange(6) > torch.randint(6, (12, 1))] = -100
    loss = flattened if by_function else F.cross_entropy
    errors = compare_steps(nn.Conv1d(2, 3, 1), inputs, targets, "cpu", loss, rate=0.5)
    assert agrees(errors), errors


def test_a_label_for_each_pixel():
    module, images = nn.Conv2d(2, 3, 3), torch.randn(12, 2, 6, 5)
    classes, chances = torch.randint(3, (12, 4, 3)), torch.rand(12, 3, 4, 3)
    classes[:, 0] = 255
    for targets, loss in (
        (classes, nn.CrossEntropyLoss(ignore_index=255)),
        (chances, nn.BCEWithLogitsLoss(pos_weight=torch.rand(3, 1, 1))),
    ):
        errors = compare_steps(module, {"input": images}, targets, "cpu", loss, rate=0.5)
        assert agrees(errors), errors


def test_one_number_for_each_row():
    module = nn.Sequential(nn.Linear(5, 1), nn.Flatten(0))
    errors = compare_steps(module, torch.randn(12, 5), torch.randn(12), "cpu", nn.L1Loss())
    assert agrees(errors), errors


def test_bytes_arrive_as_bytes():
    class Scales(nn.Conv2d):
        def forward(self, pixels):
            return super().forward(pixels.to(self.weight.dtype) / 128 - 1).mean((2, 3))

    pixels = torch.randint(256, (12, 3, 4, 5), dtype=torch.uint8)
    errors = compare_steps(Scales(3, 3, 2), pixels, torch.arange(12) % 3, "cpu")
    assert agrees(errors), errors


@pytest.mark.parametrize("layer", [nn.Dropout(0.25), nn.Dropout1d(0.25)])
def test_dropout_acts_in_training_alone(layer, backend):
    class Dropped(nn.Module):
        def __init__(self):
            super().__init__()
            self.ones, self.layer = nn.Parameter(torch.ones(1000, 2)), layer

        def forward(self, x):
            return self.layer(x[:, None] * self.ones).flatten(1)

    # With the sum as the loss, each weight falls by the number of times that it was kept.
    module, inputs = Dropped().eval(), torch.ones(12, 1)
    settings = {"train.batch_size": 4, "optimizer.lr": 0.75}
    model = train(module, inputs, torch.zeros(12, 2000), backend, lambda x, _: x.sum(), **settings)
    kept = 1 - module.ones.detach()
    assert (kept - kept.round()).abs().max() < 1e-4
    assert abs(kept.mean() - 9) < 0.2 and abs(kept.var() - 12 * 0.25 * 0.75) < 0.4
    assert kept[:, 0].round().equal(kept[:, 1].round()) == isinstance(layer, nn.Dropout1d)
    assert not module.training and not layer.training
    assert torch.allclose(model.predict(inputs), module(inputs))


def test_a_data_set_arrays_and_tensors_give_the_same(backend):
    class Items(torch.utils.data.Dataset):
        def __len__(self):
            return 12

        def __getitem__(self, row):
            return inputs[row].numpy(), int(targets[row])

    (inputs, targets), start, results = rows(5), nn.Linear(5, 3), []
    for given in (
        (inputs.to(backend), targets.to(backend)),
        (inputs.double().numpy(), targets.tolist()),
        (Items(),),
        (torch.utils.data.TensorDataset(inputs, targets),),
    ):
        module = copy.deepcopy(start).to(backend)
        model = tenon.train(module, *given, device=backend, settings={"train.epochs": 2})
        results.append(module.weight.detach().cpu())
    assert all(one.equal(results[0]) for one in results) and not results[0].equal(start.weight)
    assert "run_folder" not in model.report


def test_a_run_is_stopped_resumed_saved_and_used(tmp_path):
    start = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 3))
    whole, resumed, (inputs, classes) = (
        copy.deepcopy(start),
        copy.deepcopy(start),
        rows(5, count=20),
    )
    names = np.array(["ant", "bee", "cat"])
    options = {"settings": {"train.epochs": 3, "train.batch_size": 4}, "device": "cpu"}
    model = tenon.train(whole, inputs, names[classes], **options)
    options["out"] = tmp_path / "run"
    with pytest.raises(tenon.StoppedError):
        tenon.train(resumed, inputs, names[classes], progress=lambda _: False, **options)
    tenon.train(resumed, inputs, names[classes], resume=True, **options)
    assert all(one.equal(whole.state_dict()[name]) for name, one in resumed.state_dict().items())

    model.save(tmp_path / "saved")
    loaded = tenon.load(tmp_path / "saved", device="cpu")
    assert list(loaded.classify(inputs)) == list(names[whole.eval()(inputs).argmax(1)])
    assert torch.allclose(loaded.embed(inputs), whole[:3](inputs), atol=1e-5)
    assert torch.allclose(loaded.embed(inputs, layer="0"), whole[0](inputs), atol=1e-5)


def test_a_frames_columns_go_by_name():
    pandas = pytest.importorskip("pandas")
    module, (inputs, targets) = nn.Linear(3, 3), rows(3)
    frame = pandas.DataFrame(inputs.numpy(), columns=["a", "b", "c"])
    model = tenon.train(module, frame, targets, device="cpu")
    assert np.allclose(model.predict(frame[["c", "a", "b"]]), module(inputs).detach(), atol=1e-5)
    late = tenon.train(module, frame.astype(float) + 1.7e9, targets, device="cpu")
    assert not late.description["table"]["is_encoded"]
    with pytest.raises(tenon.InputError, match="finite numbers"):
        tenon.train(module, frame.assign(c="text"), targets)


def test_the_inputs_axes_are_never_guessed():
    module = nn.Sequential(nn.Linear(3, 2), nn.Flatten(), nn.Linear(50, 3))
    errors = compare_steps(module, *rows(5, 5, 3), "cpu")
    assert agrees(errors), errors


def test_indices_stay_whole_at_bf16(backend):
    module = nn.Sequential(nn.Embedding(5000, 2), nn.Flatten(), nn.Linear(8, 3))
    before, indices = module[0].weight.clone(), torch.randint(5000, (12, 2, 2))
    settings = {"train.precision": "bf16", "optimizer.lr": 1}
    train(module, indices, torch.arange(12) % 3, backend, **settings)
    assert (module[0].weight != before).any(1).nonzero()[:, 0].equal(indices.unique())


def test_the_comparison_notices_a_gradient_that_is_one_percent_off():
    module, (inputs, targets) = CASES["unet"].make(), CASES["unet"].rows(12)
    rate = gentle_rate(module, inputs, targets, F.cross_entropy)
    reference = partial(
        pytorchs_steps, copy.deepcopy(module), inputs, targets, F.cross_entropy, rate
    )
    start, weight = state_of(module), module.merge[0][0].weight
    got = reference(torch.float32)
    got["merge.0.0.weight"] += 0.01 * (got["merge.0.0.weight"] - weight.detach())
    assert not agrees(judge(got, start, reference))


def test_pytorch_stays_optional(python):
    assert python("import sys, tenon; tenon.convert; print('torch' in sys.modules)") == "False\n"


@pytest.mark.parametrize("page", ["README.md", "docs/pytorch.md", "docs/opacus.md"])
def test_the_guides_run(page, tmp_path, monkeypatch):
    blocks = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.S
    )
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks:
        if "from opacus" not in block and "embeddings" not in block:
            exec(block, names)
    assert names["run"].report["test_accuracy"] > 0.75
