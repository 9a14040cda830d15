"""Models that are wide enough for a GPU to skip their padding and empty slots."""

import numpy as np
import pytest
import tiny
import torch
from test_private import private_tables, trained_weights, weights_after

ROWS, SLOTS, TOKENS, WIDTH, VOCABULARY = 30, 40, 128, 256, 4099
WIDE = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "max_position_embeddings": TOKENS}
SIZES = {
    "bert": WIDE,
    "vit": {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "patch_size": 1},
    "gpt2-language": {"n_embd": WIDTH, "n_positions": TOKENS, "vocab_size": VOCABULARY},
    "llama-language": WIDE,
}


pytestmark = pytest.mark.parametrize("device", ["cuda"], indirect=True)


def make(name, folder):
    return tiny.make(name, folder / "base", sizes=SIZES[name], spread=0.02)


def samples(case, seed=0):
    if case.takes_images:
        return case.samples(ROWS, seed)
    random = np.random.default_rng(seed)
    tokens = random.integers(3, case.model.config.vocab_size - 1, (ROWS, TOKENS))
    for row, length in enumerate([TOKENS, 2, 16, 17, *random.integers(2, TOKENS, ROWS - 4)]):
        tokens[row, length:] = -1
    following = np.pad(tokens[:, 1:], ((0, 0), (0, 1)), constant_values=-1)
    return tokens, following if case.task == "language" else np.arange(ROWS) % tiny.CLASSES


def mean_gradients(case, inputs, targets, clip):
    weights = trained_weights(case.model.double())
    totals = dict.fromkeys(weights, 0)
    # Without privacy every labelled token counts alike, and with it every row.
    labels = (targets >= 0).reshape(ROWS, -1).sum(1) if clip == np.inf else np.ones(ROWS)
    for row in range(ROWS):
        loss = case.losses(inputs[[row]], targets[[row]])[0]
        parts = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        factor = min(1, clip / torch.cat([part.flatten() for part in parts]).norm())
        for name, part in zip(weights, parts, strict=True):
            totals[name] = totals[name] + part * factor * labels[row] / labels.sum()
    return totals


@pytest.mark.parametrize("clip", [0.5, np.inf])
@pytest.mark.parametrize("name", SIZES)
def test_a_bf16_step_follows_transformers(name, clip, device, tmp_path):
    case = make(name, tmp_path)
    inputs, targets = samples(case)
    tables = private_tables(ROWS, clip, slots=SLOTS, precision="bf16")
    if clip == np.inf:
        del tables["privacy"]
    trained = case.train(inputs, targets, recipe=tables, device=device)
    after = case.exported(trained, tmp_path / "after")
    wanted = mean_gradients(case, inputs, targets, clip)
    moved = {key: case.model.get_parameter(key) - after.get_parameter(key) for key in wanted}
    whole = sum(each.square().sum() for each in wanted.values())
    # The margins for rounding under bf16 shorten a clipped gradient by up to a tenth.
    scale = sum((moved[key] * wanted[key]).sum() for key in wanted) / whole
    assert 0.9 < scale < 1.02
    for key, each in wanted.items():
        assert (moved[key] / scale - each).norm() < 0.05 * each.norm() + 2e-3 * whole.sqrt(), key


def test_a_row_keeps_its_bits_beside_any_padding(device, tmp_path):
    """It alone has the last token, so only it moves that embedding."""
    case = make("bert", tmp_path)
    own_token = tiny.VOCABULARY - 1
    own = samples(case)[0][3]
    own[1] = own_token
    found = set()
    for slot in (0, 13, ROWS - 1):
        inputs, targets = samples(case, seed=slot)
        inputs[slot], targets[slot] = own, 0
        weights = weights_after(case, inputs, targets, tmp_path / "run", "bf16", device, SLOTS)
        found.add(weights["embeddings.tokens.weight"][own_token].tobytes())
    assert len(found) == 1
    assert found != {case.model.get_input_embeddings().weight[own_token].detach().numpy().tobytes()}


@pytest.mark.parametrize("name", ["bert", "gpt2-language"])
def test_one_more_text_moves_the_sum_by_at_most_the_clip(name, device, tmp_path):
    """It comes first, so every other text moves to another slot and another group of rows."""
    case, clip, rate = make(name, tmp_path), 0.01, 100
    inputs, targets = map(
        np.concatenate, zip(*(samples(case, seed) for seed in range(8)), strict=True)
    )
    slots = len(inputs) + 8
    tables = private_tables(slots, clip, slots=slots, precision="bf16")
    tables["privacy"]["rows"] = slots
    tables["optimizer"] = {"type": "sgd", "lr": rate * slots}
    after = []
    for first in (0, 1):
        trained = case.train(inputs[first:], targets[first:], recipe=tables, device=device)
        model = case.exported(trained, tmp_path / f"after{first}")
        after.append(torch.nn.utils.parameters_to_vector(model.parameters()).double())
    moved = (after[0] - after[1]).norm().item() / rate
    assert 0.8 * clip < moved <= clip
