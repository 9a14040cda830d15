"""Texts run sorted by length and cut, which must change neither the results nor their order."""

import logging
import re

import numpy as np
import pytest
import tenon
import tiny
import transformers
from tiny import assert_close

LONGEST = 20


def ragged(rows, seed=0):
    random = np.random.default_rng(seed)
    tokens = random.integers(3, tiny.VOCABULARY, (rows, LONGEST))
    return np.where(np.arange(LONGEST) < random.integers(1, LONGEST + 1, (rows, 1)), tokens, -1)


@pytest.fixture
def programs(monkeypatch, caplog):
    """The listing of each program that is compiled."""
    monkeypatch.setenv("TENON_LIST_PROGRAMS", "1")
    caplog.set_level(logging.INFO, "tenon")
    return caplog


@pytest.mark.parametrize("name", ["roberta", "gpt2", "llama"])
def test_any_number_of_texts_agrees_with_transformers(name, device, tmp_path):
    case = tiny.make(name, tmp_path)
    model = tenon.load(tmp_path, device=device, precision="fp32")
    (length,) = model.description["input_shape"]
    for rows in (1, 2, 700, 5, 33, 1):
        tokens = ragged(rows, seed=rows)[:, :length]
        assert_close(model.predict(tiny.as_texts(tokens)), case.logits(tokens))
        assert_close(model.predict(tokens), case.logits(tokens))


def embeds_as_transformers(command, rows, *words):
    case = tiny.make("bert", command.folder / "base", auto=transformers.AutoModel)
    tokens = ragged(rows)
    (command.folder / "lines.txt").write_text("\n".join(tiny.as_texts(tokens)))
    command("embed", "base", "lines.txt", "--out", "found.npy", "--overwrite", *words)
    arguments = case.arguments(tokens)
    mask = arguments["attention_mask"][..., None]
    expected = (case.model(**arguments).last_hidden_state * mask).sum(1) / mask.sum(1)
    assert_close(np.load(command.folder / "found.npy"), expected)


@pytest.mark.parametrize("place", ["cpu", "far"])
def test_the_command_writes_many_rows_in_their_order(command, place):
    far = command.tree / "tests/api/libtenon_far.so"
    if place == "far" and not far.exists():
        pytest.skip("only a build tree has the stand-in for a device")
    plugin = ("--plugin", far) if place == "far" else ()
    embeds_as_transformers(command, 17_000, "--device", place, *plugin)


def test_chunks_shrink_to_fit_in_memory(command):
    embeds_as_transformers(command, 300, "--device", "cpu")
    words = ("--device", "cpu", "--max-memory")
    refusal = command("embed", "base", "lines.txt", *words, 1000, status=1)
    embeds_as_transformers(command, 300, *words, re.search(r"needs (\d+) bytes", refusal.err)[1])


def test_a_new_length_compiles_only_its_own_program(programs, tmp_path):
    tiny.make("bert", tmp_path)
    model = tenon.load(tmp_path, device="cpu")
    model.embed(["w3 " * LONGEST] * 8)
    for words, compiled in [(3, 1), (11, 1), (4, 0), (3, 0)]:
        programs.clear()
        model.embed(["w3 " * words])
        assert len(programs.records) == compiled
