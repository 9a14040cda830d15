"""Real models by name, against transformers, and the guide in docs/pretrained.md.

TENON_MODELS may name more of them, with spaces between.
"""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tenon
import torch
import transformers
from PIL import Image
from tiny import assert_close

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MODELS = [MINILM, "facebook/dinov2-small", *os.environ.get("TENON_MODELS", "").split()]
TEXTS = ["A fine film.", "Das Café in 東京 was 🙂, but\tthe 12,000 reviews weren't. " * 3, "no"]
GUIDE = Path(__file__).parents[2] / "docs/pretrained.md"


def fetch(command, name):
    with command.start("data", "fetch", name, "--json", env={"TENON_OFFLINE": 0}) as process:
        printed, error = process.communicate(timeout=900)
    if process.returncode != 0:
        pytest.skip(f"{name} cannot be downloaded: {error.decode()}")
    return Path(re.search(r'"(/[^"]+)"', printed.decode())[1])


def photos():
    random = np.random.default_rng(0)
    small = [random.integers(0, 256, (9, 7, 3), dtype=np.uint8) for _ in range(2)]
    return [
        Image.fromarray(one).resize(size)
        for one, size in zip(small, [(300, 410), (200, 150)], strict=True)
    ]


def reference(folder):
    """The samples, and the embeddings that transformers gives them."""
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    if model.main_input_name == "pixel_values":
        processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
        return photos(), model(**processor(photos(), return_tensors="pt")).last_hidden_state[:, 0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in TEXTS]
    is_decoder = model.config.model_type in ("gpt2", "llama")
    pooled = torch.stack([one[-1] if is_decoder else one.mean(0) for one in states])
    normalizes = (folder / "modules.json").exists()
    return TEXTS, torch.nn.functional.normalize(pooled) if normalizes else pooled


@pytest.mark.parametrize("name", MODELS)
def test_embeddings_are_those_of_transformers(name, command, device):
    samples, wanted = reference(fetch(command, name))
    given = tenon.load(name, device=device, precision="fp32").embed(samples)
    assert_close(given, wanted)


def test_the_guide_can_be_followed(command, tmp_path, monkeypatch, capsys):
    fetch(command, MINILM)
    rows = [
        f"{'rest' if row % 2 else 'pain'} on day {row},{'routine' if row % 2 else 'urgent'}"
        for row in range(40)
    ]
    (tmp_path / "notes.csv").write_text("\n".join(["text,label", *rows]))
    monkeypatch.chdir(tmp_path)
    smaller = [
        "--epochs",
        1,
        "--set",
        "privacy.rows=40",
        "--set",
        "train.batch_size=16",
        "--set",
        "data.length=16",
    ]
    for language, block in re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(), re.DOTALL):
        if language == "toml":
            (tmp_path / "notes.toml").write_text(block)
        elif language == "python":
            exec(block, {})
        else:
            for words in map(shlex.split, block.splitlines()):
                command(*words[1:], *(smaller if words[1] == "train" else []))
    score = float(re.search(r"'score': ([\d.]+)", capsys.readouterr().out)[1])
    own = tenon.load("runs/notes", device="cpu").predict(
        ["Chest pain since this morning."], softmax=True
    )
    assert score == pytest.approx(own.max(), abs=1e-4)
    assert np.load(tmp_path / "notes.npy").shape == (40, 384)
