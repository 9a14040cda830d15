"""Scores given outputs, through a model that passes its inputs on."""

import numpy as np
import tenon
from safetensors.numpy import save_file


def score(folder, outputs, targets, metrics, *, held_out=False, device="cpu", **tables):
    """Gives the report. With `held_out`, half of the rows are scored."""
    width = outputs.shape[-1]
    identity = {"0.weight": np.eye(width, dtype="f4"), "0.bias": np.zeros(width, "f4")}
    save_file(identity, folder / "identity.safetensors")
    recipe = {
        "model": {
            "layers": [{"type": "dense", "units": width}],
            "init_from": folder / "identity.safetensors",
        },
        "optimizer": {"type": "sgd", "lr": 0},
        "train": {"epochs": 1, "batch_size": 500, "precision": "fp32"},
        "test": {"metrics": metrics},
    }
    if held_out:
        given = {"inputs": outputs, "targets": targets}
        tables["data"] = {"test_fraction": 0.5}
    else:
        given = {"inputs": outputs[:20], "targets": targets[:20]}
        given |= {"test_inputs": outputs, "test_targets": targets}
    return tenon.train(
        recipe, **given, settings=tables, device=device, out=folder / "run", overwrite=True
    ).report


def logits(labels, classes, *, strength=1.5, step=None, seed=0):
    """Scores that favour the labels. With `step` they are multiples of it, so that many tie."""
    marks = labels[..., None] == np.arange(classes) if classes else labels
    values = np.random.default_rng(seed).normal(size=marks.shape) + strength * marks
    return (values if step is None else np.round(values / step) * step).astype("f4")
