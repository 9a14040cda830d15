"""Private runs on text, from the file to the weights."""

import numpy as np
import pytest
from safetensors.numpy import load_file

CLIP = 0.01
# One step without noise over every row, so that the weights move by the sum of clipped gradients.
RECIPE = f"""\
[data]
source = "texts"
vocabulary = 500
length = 256
classes = "neg, pos"

[model]
layers = [
  {{ type = "embedding", dim = 8 }},
  {{ type = "mean_tokens" }},
  {{ type = "dense", units = 2 }},
]

[optimizer]
type = "sgd"
lr = 100

[train]
epochs = 1
batch_size = 1
precision = "fp32"

[privacy]
sample_rate = 1
noise_multiplier = 0
max_grad_norm = {CLIP}
"""
ROWS = ["a fine film,pos", "a dull film,neg", "fine acting and a fine plot,pos", "dull,neg"]


@pytest.fixture
def train(tenon, device):
    """Gives the weights after training on some rows, over the learning rate."""
    folder = tenon.folder / "texts"
    folder.mkdir()
    (tenon.folder / "texts.toml").write_text(RECIPE)

    def weights(rows, *flags):
        for split, lines in (("train", rows), ("test", ROWS)):
            (folder / f"{split}.csv").write_text("\n".join(["text,label", *lines, ""]))
        tenon.train("texts.toml", *flags, "--out", "run", "--overwrite", device=device)
        tensors = load_file(tenon.folder / "run/model.safetensors")
        return {name: tensors[name].astype(float) / 100 for name in tensors}

    return weights


@pytest.mark.parametrize(
    "row",
    ["aardvarks abound,neg", "fine " * 256 + ",neg", "...,pos"],
    ids=["new words", "one word repeated", "only padding"],
)
def test_one_more_row_moves_the_sum_by_the_clip_and_no_further(train, row):
    """A vocabulary counted from the rows would move the other rows' gradients too."""
    without, with_row = train(ROWS), train([row, *ROWS])
    moved = np.concatenate([(with_row[name] - without[name]).ravel() for name in without])
    # The weights are saved in fp32.
    assert np.linalg.norm(moved) == pytest.approx(CLIP, rel=1e-4)


def test_noise_reaches_the_embeddings_of_words_that_no_row_has(train):
    start, quiet, noisy = (
        train(ROWS, *flags)["0.weight"] for flags in (["--lr", 0], [], ["--noise-multiplier", 3])
    )
    unused = (quiet == start).all(axis=1)
    assert 490 < unused.sum() < 500
    noise = (noisy - start)[unused]
    assert noise.any(axis=1).all()
    assert noise.std() == pytest.approx(3 * CLIP, rel=6 / np.sqrt(2 * noise.size))


def test_classes_are_never_numbered_from_private_rows(tenon):
    def run(source, *flags, **options):
        job = ("unlisted.toml", "--set", f"data.source={source}", *flags)
        return tenon.train(*job, env={"TENON_DATA": tenon.folder}, **options)

    (tenon.folder / "unlisted.toml").write_text(RECIPE.replace('classes = "neg, pos"', ""))
    named = "\n".join(["text,label", *ROWS])
    files = {"numbered.csv": named.replace("neg", "0").replace("pos", "1")}
    files |= dict.fromkeys(("named.csv", "imdb/train.csv", "imdb/test.csv"), named)
    files |= {"lines/neg.txt": "dull\nslow", "lines/pos.txt": "fine\nquick"}
    for name, content in files.items():
        (tenon.folder / name).parent.mkdir(exist_ok=True)
        (tenon.folder / name).write_text(content)

    for refused in (["named.csv"], ["imdb", "--data", "named.csv"]):
        run(*refused, status=2).says("unlisted.toml:1", "named.csv", "[data]", "needs 'classes'")
    run("named.csv", "--set", "data.classes=neg,pos")
    run("named.csv", "--no-privacy")
    run("lines", status=2).says("unlisted.toml:1", "lines", "[data]", "needs 'classes'")
    run("lines", "--set", "data.classes=neg,pos")
    for fixed in ("numbered.csv", "imdb"):
        run(fixed)


def test_a_language_file_without_a_target_trains_on_noise_alone(tenon):
    (tenon.folder / "test.txt").write_text("some words\n")
    (tenon.folder / "language.toml").write_text("""
        model.layers = [{ type = "embedding", dim = 4 }, { type = "dense", units = 9 }]
        optimizer.type = "sgd"
        train = { epochs = 1, batch_size = 4 }
        privacy = { noise_multiplier = 0, rows = 8 }
        [data]
        source = "lines.txt"
        task = "language"
        vocabulary = 9
        length = 4""")

    def weights(lines, *words):
        (tenon.folder / "lines.txt").write_text(lines)
        tenon.train(
            "language.toml", "--out", "run", "--overwrite", "--set=data.test=test.txt", *words
        )
        return (tenon.folder / "run/model.safetensors").read_bytes()

    untrained = weights("a b\n" * 30, "--lr", 0)
    assert weights("") == weights("one\n" * 30) == untrained != weights("a b\n" * 30)
    (tenon.folder / "lines.txt").write_text("one\n")
    assert tenon.train("language.toml", "--noise-multiplier", 1).json["epsilon"] > 0
