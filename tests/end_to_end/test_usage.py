"""Help, and mistakes on the command line."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import SAMPLE

COMMANDS = ["train", "devices", "plugins", "data fetch", "privacy", "bench"]
COMMANDS += ["cluster", "neighbors", "pairwise", "eval", "predict", "embed", "export", "check"]
DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_help_lists_the_commands_and_exit_statuses(tenon, word):
    outcome = tenon(word)
    assert outcome.err == ""
    for part in [*(f"\n  {command} " for command in COMMANDS), "Exit status"]:
        assert part in outcome.out


def test_no_arguments_is_a_usage_error(tenon):
    outcome = tenon(status=2)
    assert (outcome.out, outcome.err) == ("", tenon("--help").out)


def test_version(tenon):
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+ \(plugin ABI \d+\.\d+\)\n", tenon("--version").out)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(tenon, command):
    shown = tenon(*command.split(), "--help").out
    assert shown.startswith(f"Usage: tenon {command} ")
    assert shown == tenon("help", *command.split()).out
    assert max(map(len, shown.splitlines())) <= 100
    flags = set(re.findall(r"--[a-z-]+", shown.partition("Options:")[2]))
    assert {"--json", "--plugin"} <= flags


def generate(tenon, docs, *words):
    command = [sys.executable, docs / "generate.py", "--tenon", tenon.command, *words]
    return subprocess.run(command, env=tenon.env, capture_output=True, text=True)


def test_the_generated_tables_of_the_manual_are_current(tenon):
    outcome = generate(tenon, DOCS, "--check")
    assert outcome.returncode == 0, outcome.stderr


@pytest.mark.parametrize(
    ("page", "word"), [("command.md", "| `--epochs N`"), ("components.md", "**`dense`**")]
)
def test_a_stale_table_is_found_and_mended(tenon, tmp_path, page, word):
    docs = shutil.copytree(DOCS, tmp_path / "docs")
    generate(tenon, docs).check_returncode()
    current = (docs / page).read_text()
    (docs / page).write_text(current.replace(word, "old"))
    stale = generate(tenon, docs, "--check")
    assert stale.returncode == 1
    assert f"{page} is stale; run: python3 docs/generate.py" in stale.stderr
    generate(tenon, docs).check_returncode()
    assert (docs / page).read_text() == current


def test_a_command_needs_a_place_in_the_manual(tenon, tmp_path):
    docs = shutil.copytree(DOCS, tmp_path / "docs")
    page = docs / "command.md"
    page.write_text(page.read_text().replace("<!-- generated: export -->", ""))
    assert "add the part from <!-- generated: export -->" in generate(tenon, docs).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian mnist", "Did you mean 'train'?"),
        ("fetch mnist", "Did you mean 'data fetch'?"),
        ("data", "Did you mean 'data fetch'?"),
        ("--json devices", "the command comes first"),
        ("train", "RECIPE is missing"),
        ("bench", "WORKLOAD is missing"),
        ("data fetch", "NAME is missing"),
        ("train mnist cifar10", "unexpected argument 'cifar10'"),
        ("devices --epochs 1", "unknown option '--epochs'"),
        ("train minst", "the nearest is 'mnist'"),
        ("train absent.toml", "absent.toml"),
        ("train mnist --data absent", "absent does not exist"),
        ("train cifar10 --data sample", "no bundled sample of 'cifar10'"),
        ("data fetch imagenet", "cifar10, imdb, mnist, names"),
    ],
)
def test_a_wrong_command_or_name(tenon, words, message):
    outcome = tenon(*words.split(), status=2)
    outcome.says(message)
    assert outcome.out == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--epoch 1", "Did you mean '--epochs'?"),
        ("--batch_size=8", "Did you mean '--batch-size'?"),
        ("--epochs", "--epochs"),
        ("--out --overwrite", "--out"),
        ("--epochs 1 --epochs 2", "--epochs is given twice"),
        ("--epochs 0", "--epochs takes a whole number of at least 1, not '0'"),
        ("--epochs 1.5", "not '1.5'"),
        ("--epochs 99999999999999999999", "--epochs takes a whole number"),
        ("--batch-size -4", "--batch-size takes a whole number"),
        ("--seed x", "--seed takes a whole number"),
        ("--threads 0", "--threads takes a whole number from 1 to 4096"),
        ("--lr 0,1", "--lr takes a number"),
        ("--lr nan", "--lr takes a number"),
        ("--lr -1", "'lr' must be at least"),
        ("--precision fp16", "fp32, tf32, bf16"),
        ("--max-memory lots", "--max-memory takes a size"),
        ("--max-memory 3X", "--max-memory takes a size"),
        ("--device cuda:first", "'cuda:first' is not a device"),
        ("--set epochs", "--set takes TABLE.KEY=VALUE"),
        ("--set train.epoch=1", "the nearest is 'epochs'"),
        ("--set model.layers.9.units=1", "has no entry '9'"),
        ("--init-from absent.safetensors", "absent.safetensors"),
        ("--plugin absent.so", "absent.so"),
    ],
)
def test_a_wrong_flag(tenon, words, message):
    outcome = tenon("train", *SAMPLE, "--json", *words.split(), status=2)
    outcome.says(message)
    assert outcome.out == ""


def test_an_unset_shell_variable_is_not_taken_for_the_default(tenon):
    tenon.train("--out", "", status=2).says("--out needs a value")
