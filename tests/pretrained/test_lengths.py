"""Texts run sorted by length and cut, which must change neither the results nor their order."""

import logging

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


def test_the_command_writes_many_rows_in_their_order(command, tmp_path):
    case = tiny.make("bert", tmp_path / "base", auto=transformers.AutoModel)
    tokens = ragged(17_000)
    (tmp_path / "lines.txt").write_text("\n".join(tiny.as_texts(tokens)))
    command("embed", "base", "lines.txt", "--device", "cpu", "--out", "found.npy")
    arguments = case.arguments(tokens)
    mask = arguments["attention_mask"][..., None]
    expected = (case.model(**arguments).last_hidden_state * mask).sum(1) / mask.sum(1)
    assert_close(np.load(tmp_path / "found.npy"), expected)


def test_a_new_length_compiles_only_its_own_program(programs, tmp_path):
    tiny.make("bert", tmp_path)
    model = tenon.load(tmp_path, device="cpu")
    model.embed(["w3 " * LONGEST] * 8)
    for words, compiled in [(3, 1), (11, 1), (4, 0), (3, 0)]:
        programs.clear()
        model.embed(["w3 " * words])
        assert len(programs.records) == compiled
