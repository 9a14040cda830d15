"""A fine-tuned model in transformers, PEFT and ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import peft
import pytest
import safetensors.torch
import tenon
import tiny
import torch
import transformers
from tiny import assert_close

ADAM = {
    "optimizer": {"type": "adam", "lr": 0.02},
    "train": {"epochs": 3, "batch_size": 3, "precision": "fp32"},
}


@pytest.mark.filterwarnings("ignore:.*unexpected adapter keys")
def test_adapters_give_the_same_answers_everywhere(case, device, tmp_path):
    inputs, targets = case.samples()
    lora = {"lora": {"rank": 2, "alpha": 6}}
    trained = case.train(inputs, targets, model=lora, recipe=ADAM, device=device)
    real = inputs >= 0 if case.task == "language" else slice(None)
    own = trained.predict(inputs)[real]
    assert np.abs(own - case.logits(inputs)[real].detach().numpy()).max() > 0.1

    assert_close(own, case.logits(inputs, case.exported(trained, tmp_path / "merged"))[real])

    trained.export(tmp_path / "adapter", format="peft")
    adapted = peft.PeftModel.from_pretrained(case.model, tmp_path / "adapter")
    assert_close(own, case.logits(inputs, adapted)[real])

    trained.export(tmp_path / "model.onnx")
    given = (inputs / 255).astype(np.float32) if case.takes_images else inputs
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert_close(own, session.run(None, {"input": given})[0][real])


def test_a_sentence_models_head_becomes_a_dense_module(tmp_path):
    case = tiny.make("bert", tmp_path / "base", auto=transformers.AutoModel)
    tiny.add_sentence_modules(case.folder)
    tokens, labels = case.samples()
    trained = case.train(tokens, labels, recipe=ADAM)
    out = tmp_path / "out"
    trained.export(out, format="transformers")

    paths = [module["path"] for module in json.loads((out / "modules.json").read_text())]
    assert paths == ["", "1_Pooling", "2_Dense"]
    encoder = transformers.AutoModel.from_pretrained(out)
    real = torch.from_numpy(tokens >= 0)[..., None]
    means = (encoder(**case.arguments(tokens)).last_hidden_state * real).sum(1) / real.sum(1)
    head = safetensors.torch.load_file(out / "2_Dense/model.safetensors")
    assert_close(trained.embed(tokens), means)
    assert_close(trained.predict(tokens), means @ head["linear.weight"].T + head["linear.bias"])


def test_an_export_of_a_plain_run_is_no_start_for_a_private_one(tmp_path):
    case = tiny.make("bert", tmp_path / "base")
    inputs, targets = case.samples()
    case.train(inputs, targets).export(tmp_path / "tuned", format="transformers")
    privacy = {"privacy": {"noise_multiplier": 1.0, "max_grad_norm": 1.0, "rows": 6}}
    with pytest.raises(tenon.InputError, match="without a privacy guarantee"):
        case.train(inputs, targets, model={"pretrained": str(tmp_path / "tuned")}, recipe=privacy)


def test_an_export_says_what_the_run_lacks(tmp_path):
    case = tiny.make("bert", tmp_path / "base")
    with pytest.raises(tenon.InputError, match="no adapter"):
        case.train(*case.samples()).export(tmp_path / "out", format="peft")
    own = {"model": {"layers": [{"type": "dense", "units": 2}]}, "optimizer": {"type": "sgd"}}
    plain = tenon.train(own, np.eye(8, dtype=np.float32), np.arange(8) % 2, device="cpu")
    with pytest.raises(tenon.InputError, match="has 'pretrained'"):
        plain.export(tmp_path / "out", format="transformers")
    assert not (tmp_path / "out").exists()
