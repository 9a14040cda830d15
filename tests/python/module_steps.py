"""A module's steps in Tenon, beside PyTorch's."""

import copy
import re
from functools import partial

import tenon
import torch
from torch.nn import functional as F
from torch.nn.utils import get_total_norm
from torch.utils._pytree import tree_leaves, tree_map

STEPS = 3
TOLERANCE = 1e-3
PRIVATE = {"privacy.noise_multiplier": 1, "privacy.rows": 12, "train.batch_size": 4}


def rows(*sample, count=12):
    return torch.randn(count, *sample), torch.arange(count) % 3


def take(tensors, rows, dtype=torch.float32):
    return tree_map(lambda x: x[rows].to(dtype) if x.is_floating_point() else x[rows], tensors)


def call(module, inputs):
    if isinstance(inputs, dict):
        return tree_leaves(module(**inputs))[0]
    return tree_leaves(module(*inputs) if isinstance(inputs, tuple) else module(inputs))[0]


def train(module, inputs, targets, device, loss=None, **settings):
    return tenon.train(
        module,
        inputs,
        targets,
        test_inputs=take(inputs, slice(len(targets) // STEPS)),
        test_targets=targets[: len(targets) // STEPS],
        loss=loss,
        device=device,
        settings={"train.epochs": 1, "train.precision": "fp32", "optimizer.type": "sgd"} | settings,
    )


def pytorchs_steps(module, inputs, targets, loss, rate, dtype, steps=STEPS):
    module = copy.deepcopy(module).to(dtype)
    loss = copy.deepcopy(loss).to(dtype) if isinstance(loss, torch.nn.Module) else loss
    optimizer = torch.optim.SGD(module.parameters(), rate)
    for rows in torch.arange(len(targets)).chunk(steps):
        optimizer.zero_grad()
        loss(call(module, take(inputs, rows, dtype)), take(targets, rows, dtype)).backward()
        optimizer.step()
    return state_of(module)


def distance(got, wanted, start):
    """The error of each tensor's change, over that change. Each may also err by its own rounding
    and a ten-thousandth of the largest change, since a gradient may be zero but for rounding.
    Running statistics change far more than weights, so they do not count as that largest."""
    changes = {name: (wanted[name].double() - start[name].double()).norm() for name in start}
    is_statistic = re.compile("running_|num_batches_tracked").search
    floor = 1e-4 * max(change for name, change in changes.items() if not is_statistic(name))
    errors = {
        name: (
            (got[name].double() - wanted[name].double()).norm()
            - 2e-7 * wanted[name].double().norm()
        )
        / (changes[name] + floor)
        for name in start
    }
    worst = max(errors, key=errors.get)
    return max(float(errors[worst]), 0), worst


def state_of(module):
    return {name: one.detach().cpu().clone() for name, one in module.state_dict().items()}


def judge(got, start, reference):
    """`reference` gives PyTorch's result in a type. Only a doubtful case needs float64."""
    rounded = reference(torch.float32)
    error, worst = distance(got, rounded, start)
    if error <= TOLERANCE:
        return {"steps": error, "worst": worst, "pytorch": 0}
    exact = reference(torch.float64)
    error, worst = distance(got, exact, start)
    return {"steps": error, "worst": worst, "pytorch": distance(rounded, exact, start)[0]}


def agrees(errors):
    """Rounding flips some ReLUs of a deep net, so even PyTorch's float32 may err by percents."""
    allowed = min(max(TOLERANCE, 4 * errors["pytorch"]), 0.1)
    return errors["steps"] <= allowed and errors.get("predictions", 0) < 1e-4


def first_gradients_norm(module, inputs, targets, loss):
    module, rows = copy.deepcopy(module), slice(len(targets) // STEPS)
    loss(call(module, take(inputs, rows)), targets[rows]).backward()
    return float(get_total_norm(one.grad for one in module.parameters() if one.grad is not None))


def gentle_rate(module, inputs, targets, loss):
    """Larger steps of a deep net with batch norms are chaotic, so that no two programs agree."""
    return min(0.1 / first_gradients_norm(module, inputs, targets, loss) ** 2, 0.1)


def compare_large_step(module, inputs, targets, device, loss=F.cross_entropy):
    """Gentle steps may be lost in the weights' rounding. One step alone cannot be chaotic."""
    rate, batch = 1 / first_gradients_norm(module, inputs, targets, loss), len(targets) // STEPS
    inputs, targets, trained = take(inputs, slice(batch)), targets[:batch], copy.deepcopy(module)
    settings = {"train.batch_size": batch, "train.shuffle": False, "optimizer.lr": rate}
    train(trained, inputs, targets, device, loss, **settings)
    reference = partial(pytorchs_steps, module, inputs, targets, loss, rate, steps=1)
    return judge(state_of(trained), state_of(module), reference)


def compare_steps(module, inputs, targets, device, loss=F.cross_entropy, rate=None):
    """Gives the errors of Tenon's steps and predictions, and that of PyTorch's float32 steps."""
    rate = rate or gentle_rate(module, inputs, targets, loss)
    first, batch = copy.deepcopy(module), len(targets) // STEPS
    settings = {"train.batch_size": batch, "train.shuffle": False, "optimizer.lr": rate}
    model = train(module, inputs, targets, device, loss, **settings)
    reference = partial(pytorchs_steps, first, inputs, targets, loss, rate)
    errors = judge(state_of(module), state_of(first), reference)

    with torch.no_grad():
        wanted = call(copy.deepcopy(module).eval(), take(inputs, slice(batch)))
    got = model.predict(take(inputs, slice(batch)))
    if got.ndim == 3 and got.shape != wanted.shape:
        got = got.transpose(1, 2)
    return errors | {
        "predictions": float((got.reshape(wanted.shape) - wanted).norm() / wanted.norm())
    }


def pytorchs_clipped_step(module, inputs, targets, loss, dtype, clip=None):
    """At the rate of `compare_clipped_sums`. Without `clip`, half the rows are clipped."""
    module = copy.deepcopy(module).to(dtype)
    trained = [one for one in module.parameters() if one.requires_grad]
    gradients = []
    for row in range(len(targets)):
        # Twice, since some modules cannot take a batch of one.
        outputs = call(module, take(inputs, [row, row], dtype))[:1]
        value = loss(outputs, take(targets, [row], dtype))
        gradients.append(torch.autograd.grad(value, trained, materialize_grads=True))
    norms = torch.stack([get_total_norm(each) for each in gradients])
    clip = clip or float(norms.median())
    with torch.no_grad():
        for each, norm in zip(gradients, norms, strict=True):
            for parameter, gradient in zip(trained, each, strict=True):
                parameter -= gradient * min(clip / norm, 1) * 100 / clip / len(targets)
    return state_of(module), clip


def compare_clipped_sums(module, inputs, targets, device, loss=F.cross_entropy):
    """One private step without noise, in micro-batches, beside one sample at a time."""
    first = copy.deepcopy(module)
    rounded, clip = pytorchs_clipped_step(first, inputs, targets, loss, torch.float32)

    def reference(dtype):
        if dtype == torch.float32:
            return rounded
        return pytorchs_clipped_step(first, inputs, targets, loss, dtype, clip)[0]

    privacy = {"noise_multiplier": 0, "sample_rate": 1, "rows": len(targets), "micro_batch": 4}
    settings = {"train.batch_size": len(targets), "optimizer.lr": 100 / clip}
    train(
        module, inputs, targets, device, loss, privacy=privacy | {"max_grad_norm": clip}, **settings
    )
    return judge(state_of(module), state_of(first), reference)
