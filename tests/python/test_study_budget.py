"""tenon.train in a study."""

import json

import numpy as np
import pytest
import tenon

RECIPE = {
    "model": {"layers": [{"type": "dense", "units": 1}]},
    "loss": {"type": "mse"},
    "optimizer": {"type": "sgd", "lr": 0.05},
    "train": {"epochs": 2, "batch_size": 50},
}


def test_calls_share_a_budget(tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    ledger = tmp_path / "study.ledger"
    privacy = {"rows": 200, "noise_multiplier": 1.1, "ledger": ledger, "budget": 8}

    def train(**options):
        return tenon.train(RECIPE, rows, rows[:, :1], settings={"privacy": privacy}, **options)

    first = train()
    share = first.report["privacy"]["study"]["share"]
    for _ in range(int(1 / share) - 1):
        train()
    with pytest.raises(tenon.InputError, match="budget would be exceeded"):
        train()
    entries = [json.loads(line).get("entry") for line in ledger.read_text().splitlines()]
    assert entries.count("run") == int(1 / share)
