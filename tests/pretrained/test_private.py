"""Private fine-tuning of each family: clipping, slots, ranks and memory."""

import json
import math
import os
import re
import struct

import numpy as np
import peft
import pytest
import tiny
import torch
from ranks import Baseline, Ranks, private
from safetensors.numpy import load_file

LORA = {"lora": {"rank": 2, "alpha": 4}}
TOLERANCE = 1e-4
# For summing, and for rounding within a sample: see docs/privacy-analysis.md.
MARGINS = (1 + 2**-15) * (1 + 2**-16)


def private_tables(rows, clip, *, steps=1, slots=4, precision="fp32"):
    """Each step takes every row, and adds no noise."""
    privacy = {"noise_multiplier": 0, "sample_rate": 1, "max_grad_norm": clip, "micro_batch": slots}
    return {
        "privacy": privacy,
        "train": {"epochs": steps, "batch_size": rows, "precision": precision},
    }


def trained_weights(model):
    return {name: one for name, one in model.named_parameters() if one.requires_grad}


def sample_gradients(case, inputs, targets, model):
    """For each trained weight, [samples, its shape], from one sample at a time."""
    weights = trained_weights(model)
    rows = [
        torch.autograd.grad(
            case.losses(inputs[[row]], targets[[row]], model)[0],
            list(weights.values()),
            materialize_grads=True,
        )
        for row in range(len(inputs))
    ]
    return dict(zip(weights, map(torch.stack, zip(*rows, strict=True)), strict=True))


def norms_of(gradients):
    return torch.cat([each.flatten(1) for each in gradients.values()], 1).norm(dim=1)


def assert_clipped_step(before, after, gradients, clip):
    factors = (clip / MARGINS / norms_of(gradients)).clamp(max=1)
    assert (factors < 0.98).any()
    wanted = {name: torch.tensordot(factors, one, 1) / len(one) for name, one in gradients.items()}
    largest = max(each.abs().max() for each in wanted.values())
    for name, each in wanted.items():
        if name.endswith("mask_token"):  # only pretraining uses it
            continue
        moved = before.get_parameter(name) - after.get_parameter(name)
        assert (moved - each).abs().max() < TOLERANCE * largest, name


@pytest.mark.parametrize("method", ["auto", "formed"])
def test_clipped_sums_match_one_sample_at_a_time(case, method, device, tmp_path):
    inputs, targets = case.samples()
    gradients = sample_gradients(case, inputs, targets, case.model.double())
    clip = norms_of(gradients).median().item()
    tables = private_tables(len(inputs), clip)
    tables["privacy"]["gradients"] = method
    trained = case.train(inputs, targets, recipe=tables, device=device)
    assert_clipped_step(case.model, case.exported(trained, tmp_path / "after"), gradients, clip)


@pytest.mark.parametrize("name", ["bert", "llama-language", "gpt2-language"])
def test_a_units_texts_are_averaged_before_the_clip(name, device, tmp_path):
    case = tiny.make(name, tmp_path / "base")
    authors = torch.tensor([0, 1, 0, 2, 3, 0, 1, 4, 3])
    inputs, targets = case.samples(len(authors))
    gradients = {
        weight: torch.stack([each[authors == one].mean(0) for one in range(5)])
        for weight, each in sample_gradients(case, inputs, targets, case.model.double()).items()
    }
    clip = norms_of(gradients).median().item()
    tables = private_tables(5, clip)
    tables["privacy"]["rows_per_unit"] = 3
    trained = case.train(inputs, targets, recipe=tables, units=authors, device=device)
    assert_clipped_step(case.model, case.exported(trained, tmp_path / "after"), gradients, clip)


@pytest.mark.parametrize("name", ["bert", "gpt2-language"])
def test_an_author_moves_the_sum_by_at_most_the_clip_in_bf16(name, device, tmp_path):
    case, clip = tiny.make(name, tmp_path / "base"), 0.1
    inputs, targets = case.samples(40)
    authors = np.array([0, 1, 1, 2, 2, 2, 3, 0, *[9] * 32])

    def weights(rows):
        tables = private_tables(1, clip, precision="bf16")
        options = {"units": authors[:rows], "out": tmp_path / f"run{rows}", "device": device}
        case.train(inputs[:rows], targets[:rows], recipe=tables, **options)
        tensors = load_file(options["out"] / "model.safetensors")
        return np.concatenate([tensors[key].ravel() for key in sorted(tensors)]).astype(float)

    assert 0.7 * clip < np.linalg.norm(weights(40) - weights(8)) <= clip


def test_clipped_sums_of_adapters_match_one_sample_at_a_time(case, device, tmp_path):
    """In the second step, since one factor starts at zero and the other then has no gradient."""
    inputs, targets = case.samples()
    clip = 0.3
    models = []
    for steps in (1, 2):
        tables = private_tables(len(inputs), clip, steps=steps)
        trained = case.train(inputs, targets, model=LORA, recipe=tables, device=device)
        trained.export(tmp_path / f"step{steps}", format="peft")
        base = type(case.model).from_pretrained(case.folder)
        adapted = peft.PeftModel.from_pretrained(base, tmp_path / f"step{steps}", is_trainable=True)
        models.append(adapted.double().eval())
    case.model.double()
    gradients = sample_gradients(case, inputs, targets, models[0])
    assert (
        sum(each[0].numel() for each in gradients.values()) == trained.report["trained_parameters"]
    )
    assert all(each.any() for name, each in gradients.items() if "lora_A" in name)
    assert_clipped_step(*models, gradients, clip)


def test_held_out_rows_are_proved_to_be_scored_apart(case):
    inputs, targets = case.samples()
    tables = private_tables(len(inputs), 1)
    tables["privacy"] |= {"noise_multiplier": 1, "rows": 100}
    trained = case.train(inputs, targets, recipe=tables, test_inputs=None, test_targets=None)
    assert trained.report["privacy"]["held_out"]


def weights_after(case, inputs, targets, folder, precision, device, slots=7):
    """Of a step in which every row is clipped."""
    tables = private_tables(len(inputs), 0.01, slots=slots, precision=precision)
    tables["optimizer"] = {"type": "sgd", "lr": 1e4}  # so that no weight rounds its update away
    case.train(inputs, targets, recipe=tables, out=folder, overwrite=True, device=device)
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_two_rows_keep_their_bits_in_each_others_slots(case, precision, device, tmp_path):
    """A vector's gradients are formed for each row, and a sum of two is the same either way."""
    inputs, targets = case.samples(2)
    first, second = (
        weights_after(case, inputs[order], targets[order], tmp_path / "run", precision, device)
        for order in ([0, 1], [1, 0])
    )
    vectors = [name for name, tensor in first.items() if tensor.ndim == 1]
    assert len(vectors) >= 5
    for name in vectors:
        assert first[name].tobytes() == second[name].tobytes(), name


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", ["bert", "llama-language", "gpt2-language"])
def test_a_row_keeps_its_bits_in_any_slot_among_any_rows(name, precision, device, tmp_path):
    """It alone has the last token, and the longest text, so only it moves their embeddings."""
    case = tiny.make(name, tmp_path / "base")
    own_token, own_position = tiny.VOCABULARY - 1, tiny.LENGTH - 2
    own_inputs, own_targets = case.samples(1)
    own_inputs[0, 1] = own_token
    found = []
    for slot in (0, 3, 6):
        inputs, targets = case.samples(7, seed=slot + 1)
        inputs = inputs.clip(max=own_token - 1)
        inputs[:, own_position:] = -1
        if case.task == "language":
            targets[:, own_position:] = -1
        inputs[slot], targets[slot] = own_inputs[0], own_targets[0]
        weights = weights_after(case, inputs, targets, tmp_path / "run", precision, device)
        # All rows move a tied table.
        table, row = ("positions", own_position) if "gpt2" in name else ("tokens", own_token)
        found.append(weights[f"embeddings.{table}.weight"][row].tobytes())
    start = case.model.transformer.wpe if "gpt2" in name else case.model.get_input_embeddings()
    assert found[0] != start.weight[row].detach().numpy().tobytes()
    assert len(set(found)) == 1


def write_job(folder, inputs, targets, task, model="", rest=""):
    """For the model in `folder / "base"`."""
    splits = {"x_train": inputs, "y_train": targets, "x_test": inputs[:2], "y_test": targets[:2]}
    np.savez(folder / "rows.npz", **splits)
    is_language = task == "language"
    (folder / "job.toml").write_text(f"""
[data]
source = "arrays"
path = "rows.npz"
task = "classification"
{'classes_per = "position"' if is_language else f"classes = {list(map(str, range(tiny.CLASSES)))}"}
{'layout = "channels_first"' if inputs.ndim == 4 else ""}

[model]
pretrained = "base"
task = "{task}"
{"" if is_language else f"outputs = {tiny.CLASSES}"}
{model}

[optimizer]
type = "sgd"
lr = 0.5

[train]
epochs = 1
batch_size = 8
{rest}
""")
    return folder / "job.toml"


@pytest.mark.parametrize(
    ("name", "model"),
    [("bert", ""), ("dinov2", ""), ("gpt2-language", ""), ("llama-tied", "lora = { rank = 2 }")],
)
def test_two_ranks_give_one_ranks_update(name, model, command, tmp_path):
    """With the models' own dropout."""
    case = tiny.make(name, tmp_path / "base")
    job = write_job(tmp_path, *case.samples(24), case.task, model)
    ranks = Ranks.of(command)
    flags = (*private(), "--set=privacy.micro_batch=3", "--set=privacy.rows=24")
    Baseline(ranks, job, *flags).check(ranks, 2)


def test_a_tied_table_has_no_gradient_for_each_sample(command, device, tmp_path):
    case = tiny.make("gpt2-language", tmp_path / "base")
    job = write_job(tmp_path, *case.samples(24), case.task)
    slots = 7
    flags = (*private(), f"--set=privacy.micro_batch={slots}", "--set=privacy.rows=24", "--dry-run")

    def forms_it(method):
        words = (job, *flags, f"--set=privacy.gradients={method}")
        listing = command.train(*words, device=device, env={"TENON_LIST_PROGRAMS": 1}).err
        return re.search(rf"\[{slots}, {tiny.VOCABULARY}, 16\]", listing) is not None

    assert forms_it("formed")
    assert not forms_it("auto")


def write_llama(folder, width, units, vocabulary, blocks, random=None):
    """In bf16. Without `random` the weights are zeros, in a file that takes no room."""
    sizes = {"hidden_size": width, "intermediate_size": units, "vocab_size": vocabulary}
    sizes |= {"num_hidden_layers": blocks, "num_attention_heads": max(2, width // 128)}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"} | sizes))
    block = {f"self_attn.{part}_proj": [width, width] for part in "qkvo"}
    block |= {"mlp.gate_proj": [units, width], "mlp.up_proj": [units, width]}
    block |= {"mlp.down_proj": [width, units]}
    block |= {"input_layernorm": [width], "post_attention_layernorm": [width]}
    shapes = {"model.embed_tokens": [vocabulary, width], "lm_head": [vocabulary, width]}
    shapes |= {f"model.layers.{i}.{name}": block[name] for i in range(blocks) for name in block}
    header, end = {}, 0
    for name, shape in (shapes | {"model.norm": [width]}).items():
        offsets = [end, end := end + 2 * math.prod(shape)]
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    with (folder / "model.safetensors").open("wb") as file:
        encoded = json.dumps(header).encode()
        file.write(struct.pack("<Q", len(encoded)) + encoded)
        if random is None:
            file.truncate(file.tell() + end)
        else:
            values = random.normal(0, 0.3, end // 2).astype("<f4")
            file.write(values.view("<u2")[1::2].tobytes())


def write_language_job(folder, vocabulary, length, model):
    tokens = np.random.default_rng(0).integers(0, vocabulary, (16, length))
    return write_job(folder, tokens, np.roll(tokens, -1, axis=1), "language", model)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 2**-6)])
def test_adapters_get_the_same_update_from_recomputed_activations(
    precision, tolerance, command, device, tmp_path
):
    write_llama(tmp_path / "base", 32, 88, 50, 8, np.random.default_rng(0))
    job = write_language_job(tmp_path, 50, 128, "lora = { rank = 2 }\ndropout = 0.1")
    words = (job, *private(), "--set=privacy.micro_batch=2", "--set=privacy.rows=16")
    words += ("--precision", precision)
    memory = command.train(*words, "--dry-run", device=device).json["memory"]
    limit = memory["total_bytes"] - memory["temporary_bytes"] // 2

    def update(*flags):
        report = command.train(*words, *flags, "--out", "run", "--overwrite", device=device).json
        weights = load_file(tmp_path / "run/model.safetensors")
        # These start at zero.
        moved = [weights[name].ravel() for name in sorted(weights) if name.endswith("lora_b")]
        return report.get("recomputed", False), np.concatenate(moved)

    (kept, wanted), (recomputed, got) = update(), update("--max-memory", limit)
    assert (kept, recomputed) == (False, True)
    assert np.linalg.norm(got - wanted) < tolerance * np.linalg.norm(wanted)


@pytest.mark.skipif(os.environ.get("TENON_LARGE_MODELS") != "1", reason="reads 13 GB of zeros")
def test_seven_billion_weights_plan_private_steps_on_an_a100(command, device, tmp_path):
    write_llama(tmp_path / "base", 4096, 11008, 32000, 32)
    job = write_language_job(tmp_path, 32000, 1024, "lora = { rank = 16 }")
    flags = ("--noise-multiplier", 1, "--set=privacy.rows=16", "--set=optimizer.type=adam")
    flags += ("--precision", "bf16", "--max-memory", "38GiB", "--dry-run")
    plan = command.train(job, *flags, device=device).json
    assert plan["parameters"] > 6.7e9
    assert plan["memory"]["fits"]
    assert plan["memory"]["total_bytes"] <= 38 << 30
