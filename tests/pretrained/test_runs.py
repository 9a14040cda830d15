"""Fine-tuning from a CSV by the command: the run's folder, resuming, and a base that changes."""

import json
import shutil
import time
import tomllib

import numpy as np
import pytest
import safetensors.numpy
import tenon
import tiny
import transformers
from PIL import Image
from tiny import assert_close

RECIPE = """\
[data]
source = "notes.csv"

[model]
pretrained = "base"
lora = { rank = 2 }

[optimizer]
type = "adam"
lr = 0.01

[train]
epochs = 4
batch_size = 8
"""


@pytest.fixture
def base(tmp_path):
    case = tiny.make("distilbert", tmp_path / "base", auto=transformers.AutoModel)
    tokens, _ = case.samples(80)
    rows = [
        f"{text},{'high' if row[0] > 20 else 'low'},{row[0] / 20}"
        for text, row in zip(tiny.as_texts(tokens), tokens, strict=True)
    ]
    (tmp_path / "notes.csv").write_text("\n".join(["text,label,score", *rows]))
    (tmp_path / "own.toml").write_text(RECIPE)
    return case


def weights(run):
    return safetensors.numpy.load_file(run / "model.safetensors")


def test_a_short_recipe_gives_a_model_for_a_pipeline(base, command, tmp_path):
    command.train("own.toml", "--out", "run")
    names = set(weights(tmp_path / "run"))
    assert all(name.startswith("head.") or ".lora_" in name for name in names)
    assert "blocks.1.feed_forward.mlp.down.lora_b" in names
    assert not (tmp_path / "run/frozen.safetensors").exists()
    model = tomllib.loads((tmp_path / "run/recipe.toml").read_text())["model"]
    assert model == {
        "pretrained": str(base.folder),
        "task": "classify",
        "zero_head": False,
        "modules": True,
        "outputs": 2,
        "lora": {"rank": 2},
    }

    command("export", "run", "--format", "transformers", "--out", "tuned")
    (tmp_path / "new.txt").write_text("w30 w4 w5\nw7\n")
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path / "tuned")
    classify = transformers.pipeline(
        "text-classification", str(tmp_path / "tuned"), tokenizer=tokenizer, device="cpu"
    )
    wanted = [answer["label"] for answer in classify(["w30 w4 w5", "w7"])]
    for model in ("run", "tuned"):
        lines = command("predict", model, "new.txt", "--device", "cpu").out.splitlines()
        assert [line.split(",")[1] for line in lines[1:]] == wanted


def test_regression_needs_only_its_task(base, command, tmp_path):
    report = command.train(
        "own.toml",
        "--out",
        "run",
        "--set",
        "model.task=regress",
        "--set",
        "data.label=score",
        "--epochs",
        20,
    ).json
    assert report["epochs"][-1]["train_loss"] < 0.5 * report["epochs"][0]["train_loss"]
    command("export", "run", "--format", "transformers")
    config = json.loads((tmp_path / "run/model-transformers/config.json").read_text())
    assert (config["problem_type"], len(config["id2label"])) == ("regression", 1)


def test_a_stored_head_keeps_the_order_of_its_classes(base, command, tmp_path):
    case = tiny.make("bert", tmp_path / "stored")
    tiny.edit(case.folder / "config.json", id2label={0: "low", 1: "low", 2: "high"})
    words = ["--set", "model.pretrained=stored", "--set", "model.task=stored"]
    command.train("own.toml", "--out", "run", *words, "--lr", 1e-9)
    before, after = (
        command("eval", model, "--test", "notes.csv", "--json", "--device", "cpu").json
        for model in ("stored", "run")
    )
    assert after["test_loss"] == pytest.approx(before["test_loss"], abs=1e-5)


def test_a_language_models_loss_on_a_completion_is_that_of_transformers(command, tmp_path):
    case = tiny.make("llama-tied", tmp_path / "base")
    (tmp_path / "notes.csv").write_text("text,answer\n" + "w5 w6 w7,w8 w9\n" * 10)
    (tmp_path / "own.toml").write_text(RECIPE)
    report = command.train(
        "own.toml", "--set", "model.task=language", "--set", "data.completion=answer", "--epochs", 1
    ).json
    loss = case.losses(np.array([[5, 6, 7, 8, 9]]), np.array([[-1, -1, 8, 9, 2]]))
    assert_close(report["epochs"][0]["train_loss"], loss[0])


def test_frozen_embeddings_stay_in_the_base(base, command, tmp_path):
    (tmp_path / "own.toml").write_text(
        RECIPE.replace("lora = { rank = 2 }", 'frozen = "embeddings"')
    )
    report = command.train("own.toml", "--out", "run").json
    assert {name.split(".")[0] for name in weights(tmp_path / "run")} == {"blocks", "head"}
    scores = command("eval", "run", "--json", "--device", "cpu").json
    assert scores["test_loss"] == pytest.approx(report["epochs"][-1]["test_loss"], abs=1e-5)


def test_a_killed_run_resumes_to_the_same_weights(base, command, tmp_path):
    words = ["own.toml", "--epochs", 800, "--set", "train.deterministic=true", "--threads", 1]
    command.train(*words, "--out", "whole")
    with command.start(
        "train", *words, "--device", "cpu", "--out", "cut", "--checkpoint-every", "0.01s"
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("cut/checkpoint*")):
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "cut/model.safetensors").exists()
    command.train(*words, "--out", "cut", "--resume")
    whole, cut = weights(tmp_path / "whole"), weights(tmp_path / "cut")
    assert all(np.array_equal(whole[name], cut[name]) for name in whole)


def change_a_weight(folder):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    tensors["embeddings.LayerNorm.bias"][0] += 1
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "is missing"),
        (lambda folder: (folder / "tokenizer_config.json").write_text("{}"), "has changed"),
        (change_a_weight, "has changed"),
        (lambda folder: tiny.edit(folder / "config.json", activation="relu"), "has changed"),
        (
            lambda folder: tiny.edit(folder / "tokenizer.json", normalizer={"type": "NFC"}),
            "has changed",
        ),
    ],
)
def test_a_run_says_that_its_base_is_missing_or_changed(base, damage, message, command):
    command.train("own.toml", "--out", "run")
    damage(base.folder)
    command("predict", "run", "notes.csv", status=2).says("pretrained model", message, base.folder)
    resumed = command.train("run/recipe.toml", "--out", "run", "--resume", "--epochs", 5, status=2)
    resumed.says("pretrained model", message, base.folder)


def test_a_base_may_move(base, command, tmp_path):
    command.train("own.toml", "--out", "run")
    base.folder.rename(tmp_path / "moved")
    command.train(
        "own.toml", "--out", "run", "--resume", "--epochs", 5, "--set", "model.pretrained=moved"
    )
    command("eval", "run")


def test_a_run_does_not_replace_its_base(base, command):
    before = (base.folder / "model.safetensors").read_bytes()
    command.train("own.toml", "--out", "base", "--overwrite", status=2)
    assert (base.folder / "model.safetensors").read_bytes() == before


def test_an_export_does_not_replace_the_base(base, command):
    before = (base.folder / "model.safetensors").read_bytes()
    command.train("own.toml", "--out", "run")
    words = ["--format", "transformers", "--out", "base/", "--overwrite"]
    command("export", "run", *words, status=2).says("holds the pretrained model")
    assert (base.folder / "model.safetensors").read_bytes() == before


def test_a_run_or_an_adapter_is_no_pretrained_model(base, command):
    command.train("own.toml", "--out", "run")
    command("export", "run", "--format", "peft", "--out", "adapter")
    for folder, message in ("run", "is a run's folder"), ("adapter", "only a PEFT adapter"):
        command.train("own.toml", "--set", f"model.pretrained={folder}", status=2).says(message)


def test_a_model_says_whether_it_takes_texts_or_images(base, command, tmp_path):
    tiny.make("vit", tmp_path / "vit")
    for name in "ab":
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(4):
            Image.new("RGB", (8, 8), number).save(tmp_path / f"photos/{name}/{number}.png")
    (tmp_path / "new.txt").write_text("w30 w4 w5\n")
    command("embed", "vit", "new.txt", status=2).says("takes images")
    command("embed", "base", "photos", status=2).says("but texts")
    command.train("own.toml", "--set", "model.pretrained=vit", status=2).says("takes images")
    command.train("own.toml", "--set", "data.source=photos", status=2).says("takes texts")
    recipe = tomllib.loads(RECIPE) | {"data": {}, "model": {"pretrained": str(tmp_path / "vit")}}
    with pytest.raises(tenon.InputError, match="takes images"):
        tenon.train(recipe, ["w4", "w5"] * 9, [0, 1] * 9)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.length=30", "lower 'length'"),
        ("model.task=language", "needs gpt2 or llama"),
        ("model.lora={ alpha = 2 }", "needs a 'rank'"),
        ("model.task=embed", "has no head"),
        ("model.task=stored", "has no head"),
        ("model.lora.rnk=2", "lora.rank"),
        ("model.layers=[]", "not both"),
        ("blocks.attention={ layers = [] }", "give the block another name"),
        ("model.revision=v2", "is a folder"),
    ],
)
def test_a_wrong_setting_is_named(base, command, setting, message):
    command.train("own.toml", "--set", setting, status=2).says(message)
