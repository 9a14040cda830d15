"""Words by Unicode's rules, and the words that runs of Tenon 1.0 keep."""

import re
import unicodedata

import numpy as np
import pytest
from safetensors.numpy import load_file

VOCABULARY = 4099
RECIPE = f"""\
data = {{ source = "texts.csv", length = 12, vocabulary = {VOCABULARY} }}
optimizer.type = "adam"
train.epochs = 1
[model]
layers = [
  {{ type = "embedding", dim = 8 }}, {{ type = "mean_tokens" }}, {{ type = "dense", units = 2 }}
]
"""
WORDS = {
    "It's 3.5 o\u2019clock, isn't it?": "it's 3.5 o'clock isn't it",
    "'quoted' well-known e.g.": "quoted well known e.g",
    "किताब कुतुब कातिब": "किताब कुतुब कातिब",
    "தமிழ் மொழி": "தமிழ் மொழி",
    "我喜欢这部电影。Good!": "我 喜 欢 这 部 电 影 good",
    "ภาษาไทยง่าย": "ภาษา ไทย ง่าย",
    "CAFÉ Straße ΟΔΟΣ": "café strasse οδοσ",
    unicodedata.normalize("NFD", "Café Việt 한국어"): "café việt 한국어",
    "ﬁne \uff46ull soft\u00adly\u00a0now": "fine full softly now",
}


def token(word):
    value = 2166136261
    for letter in word:
        value = (value ^ ord(letter)) * 16777619 % 2**32
    return value % VOCABULARY


@pytest.fixture
def trained(tenon):
    rows = (f'"{text}",{i % 2}' for i, text in enumerate(WORDS))
    (tenon.folder / "texts.csv").write_text("\n".join(["text,label", *rows]))
    (tenon.folder / "words.toml").write_text(RECIPE)
    return lambda *words: tenon.train("words.toml", "--out", "run", *words)


def check_words(tenon, expected):
    tenon("embed", "run", "texts.csv", "--device", "cpu", "--out", "means.npy", "--overwrite")
    table = load_file(tenon.folder / "run/model.safetensors")["0.weight"]
    for mean, words in zip(np.load(tenon.folder / "means.npy"), expected, strict=True):
        if words is not None:
            assert mean == pytest.approx(table[list(map(token, words))].mean(0), abs=1e-5), words


def test_words_follow_unicode(tenon, trained):
    trained()
    check_words(tenon, [words.split() for words in WORDS.values()])


def test_a_run_without_a_reading_keeps_the_first(tenon, trained):
    trained("--set", "data.reading=1")
    stored = tenon.folder / "run/recipe.toml"
    stored.write_text(stored.read_text().replace("reading = 1\n", ""))
    first = [
        re.findall("[a-z0-9']+", text.lower().replace("\u2019", "'")) for text in list(WORDS)[:2]
    ]
    expected = first + [None] * (len(WORDS) - 2)
    check_words(tenon, expected)
    assert "resumed_from_step" in trained("--resume", "--epochs", 2).json
    assert "reading = 1\n" in stored.read_text()
    check_words(tenon, expected)
