"""Each family's outputs and gradients against transformers', and what is refused."""

import json

import numpy as np
import pytest
import safetensors.torch
import tenon
import tiny
import torch
import transformers
from PIL import Image
from tiny import assert_close


def padded(tokens, model):
    (length,) = model.description["input_shape"]
    return np.pad(tokens, ((0, 0), (0, length - tokens.shape[1])), constant_values=-1)


def test_a_step_follows_the_gradient_of_transformers(case, device, tmp_path):
    inputs, targets = case.samples()
    trained = case.train(inputs, targets, device=device)
    # As in transformers, every labelled token counts alike.
    labels = torch.from_numpy((targets >= 0).reshape(len(targets), -1).sum(1))
    loss = (case.losses(inputs, targets) * labels).sum() / labels.sum()
    loss.backward()
    assert trained.report["epochs"][0]["train_loss"] == pytest.approx(loss.item(), abs=1e-4)

    exported = case.exported(trained, tmp_path / "exported")
    for name, after in exported.named_parameters():
        before = case.model.get_parameter(name)
        assert_close(before - after, before.grad)
    real = inputs >= 0 if case.task == "language" else slice(None)
    assert_close(trained.predict(inputs)[real], case.logits(inputs, exported)[real])


@pytest.mark.parametrize("name", [name for name, one in tiny.CASES.items() if one[1] == "classify"])
def test_a_checkpoint_classifies_as_it_is(name, device, tmp_path):
    case = tiny.make(name, tmp_path)
    inputs, _ = case.samples()
    model = tenon.load(tmp_path, device=device, precision="fp32")
    assert model.description["classes"] == ["LABEL_0", "LABEL_1", "LABEL_2"]
    given = inputs if case.takes_images else padded(inputs, model)
    assert_close(model.predict(given), case.logits(inputs))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_may_be_narrow_and_sharded(dtype, tmp_path):
    case = tiny.make("gpt2", tmp_path, dtype=dtype, shard="4KB")
    assert not (tmp_path / "model.safetensors").exists()
    inputs, _ = case.samples()
    model = tenon.load(tmp_path, device="cpu")
    assert_close(model.predict(padded(inputs, model)), case.logits(inputs))


def test_the_first_berts_names_for_norms_are_known(tmp_path):
    case = tiny.make("bert", tmp_path)
    older = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in case.model.state_dict().items()
    }
    safetensors.torch.save_file(older, tmp_path / "model.safetensors")
    inputs, _ = case.samples()
    model = tenon.load(tmp_path, device="cpu")
    assert_close(model.predict(padded(inputs, model)), case.logits(inputs))


POOLING = {
    "mean_tokens": lambda steps: steps.mean(0),
    "cls_token": lambda steps: steps[0],
    "max_tokens": lambda steps: steps.max(0).values,
    "lasttoken": lambda steps: steps[-1],
}


@pytest.mark.parametrize("mode", POOLING)
def test_a_sentence_model_pools_as_its_modules_say(mode, command, device, tmp_path):
    case = tiny.make("bert", tmp_path / "base", auto=transformers.AutoModel)
    normalizes = mode != "max_tokens"
    tiny.add_sentence_modules(case.folder, mode, normalizes)
    tokens, _ = case.samples()
    (tmp_path / "texts.txt").write_text("\n".join(tiny.as_texts(tokens)))
    command(
        "embed", "base", "texts.txt", "--out", "e.npy", "--device", device, "--precision", "fp32"
    )
    states = case.model(**case.arguments(tokens)).last_hidden_state
    wanted = torch.stack(
        [POOLING[mode](one[row >= 0]) for one, row in zip(states, tokens, strict=True)]
    )
    assert_close(
        np.load(tmp_path / "e.npy"),
        wanted / wanted.norm(dim=1, keepdim=True) if normalizes else wanted,
    )


@pytest.mark.parametrize("resample", [Image.BILINEAR, Image.BICUBIC])
@pytest.mark.parametrize("size", [(5, 7), (31, 20)])
def test_arrays_of_another_size_are_scaled_as_pillow_does(
    resample, size, command, device, tmp_path
):
    case = tiny.make("vit", tmp_path / "base")
    tiny.edit(case.folder / "preprocessor_config.json", resample=int(resample))
    grey = np.random.default_rng(0).integers(0, 256, (3, 1, *size), dtype=np.uint8)
    still = {"optimizer": {"type": "sgd", "lr": 1e-20}}
    trained = case.train(grey, np.arange(3), recipe=still, device=device)
    scaled = [
        Image.fromarray(one[0].astype(np.float32)).resize((tiny.SIDE,) * 2, resample)
        for one in grey
    ]
    wanted = case.logits(np.stack(scaled)[:, None])
    assert_close(trained.predict(grey), wanted)

    as_it_is = tenon.load(case.folder, device=device, precision="fp32")
    assert_close(as_it_is.predict(grey), wanted)
    np.save(tmp_path / "colour.npy", grey.transpose(0, 2, 3, 1).repeat(3, 3))
    words = ("predict", "base", "colour.npy", "--logits", "--json", "--precision", "fp32")
    rows = command(*words, "--device", device).json["predictions"]
    assert_close([row["scores"] for row in rows], wanted)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("bert", {"model_type": "t5"}, "'model_type' is \"t5\".*bert, roberta"),
        ("bert", {"position_embedding_type": "relative_key"}, "'position_embedding_type' is"),
        ("bert", {"auto_map": {"AutoModel": "mine.Model"}}, "'auto_map' is"),
        ("bert", {"hidden_act": "mish"}, "'hidden_act' is \"mish\""),
        ("bert", {"hidden_size": "wide"}, "'hidden_size' must be a whole number"),
        ("bert", {"num_hidden_layers": 10**6}, "at most 256 blocks"),
        ("bert", {"num_hidden_layers": 3}, "missing from the file: bert.encoder.layer.2"),
        (
            "bert",
            {"intermediate_size": 8},
            r"intermediate.dense.weight is \[24, 16\] but must be \[8, 16\]",
        ),
        ("llama", {"quantization_config": {"bits": 4}}, "'quantization_config' is"),
        ("llama", {"rope_parameters": {"rope_type": "yarn"}}, "'rope_type' is \"yarn\""),
        ("dinov2", {"use_swiglu_ffn": True}, "'use_swiglu_ffn' is true"),
        ("gpt2", {"deep": json.loads("[" * 100 + "]" * 100)}, "nest at most 64"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(name, changes, message, tmp_path):
    tiny.make(name, tmp_path)
    tiny.edit(tmp_path / "config.json", **changes)
    with pytest.raises(tenon.InputError, match=message):
        tenon.load(tmp_path, device="cpu")


def test_a_pickle_is_never_opened(tmp_path):
    tiny.make("bert", tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(tenon.InputError, match=r"pytorch_model\.bin holds the weights as a pickle"):
        tenon.load(tmp_path, device="cpu")


def test_a_module_that_would_change_the_embeddings_is_refused(tmp_path):
    tiny.make("bert", tmp_path, auto=transformers.AutoModel)
    tiny.add_sentence_modules(tmp_path)
    modules = tmp_path / "modules.json"
    modules.write_text(modules.read_text().replace("Normalize", "Dense"))
    with pytest.raises(tenon.InputError, match=r"module 2: 'type' is \S+Dense"):
        tenon.load(tmp_path, device="cpu")


def test_a_new_head_can_start_at_zero(tmp_path):
    case = tiny.make("dinov2", tmp_path, auto=tiny.transformers.AutoModel)
    trained = case.train(*case.samples(), model={"zero_head": True})
    assert trained.report["epochs"][0]["train_loss"] == pytest.approx(np.log(tiny.CLASSES))
