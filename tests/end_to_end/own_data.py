"""Training on a user's files, and seeing how they were read."""

import json
import tomllib

import numpy as np

PRIVATE = ("--noise-multiplier", 1, "--batch-size", 2, "--set=privacy.rows=20")


class Reading:
    """One epoch of a linear model, whose embeddings are its inputs in PyTorch's order."""

    def __init__(self, tenon, source, *words, outputs=2, loss="cross_entropy", status=0, **data):
        self.tenon = tenon
        self.run = tenon.folder / f"run{len(list(tenon.folder.glob('run*.toml')))}"
        keys = (f"{key} = {json.dumps(value)}" for key, value in {"source": source, **data}.items())
        self.run.with_suffix(".toml").write_text(
            f'model.layers = [{{ type = "flatten" }}, {{ type = "dense", units = {outputs} }}]\n'
            f'loss.type = "{loss}"\noptimizer.type = "adam"\ntrain.epochs = 1\n[data]\n'
            + "\n".join(keys)
        )
        self.outcome = tenon.train(f"{self.run}.toml", "--out", self.run, *words, status=status)
        if status == 0:
            self.settled = tomllib.loads((self.run / "recipe.toml").read_text())["data"]
            self.facts = json.loads((self.run / "run.json").read_text())["data"]

    def use(self, command, *words, **options):
        return self.tenon(command, self.run, *words, "--device", "cpu", "--json", **options)

    def inputs(self, path):
        self.use("embed", path, "--out", "inputs.npy", "--overwrite")
        return np.load(self.tenon.folder / "inputs.npy")


def refusal(tenon, source, *words, **options):
    return Reading(tenon, source, *words, status=2, **options).outcome
