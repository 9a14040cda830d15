"""A stranger's reporters and exporters."""

import json

import numpy as np
import pytest
from harness import write_digits
from page import Page
from runs import EVENTS, MODEL, PAGE, PLAIN_FILES, RECIPE, metrics, names, summary
from safetensors.numpy import load_file

SEEN, CONFUSION = "seen.jsonl", "confusion.csv"
PRIVATE = (
    "--noise-multiplier",
    1,
    "--max-grad-norm",
    1,
    "--delta",
    1e-5,
    "--set=privacy.rows=1000",
)
JOINED = """\
data = { source = "test.columns" }
model = { layers = [{ type = "test.join" }, { type = "dense", units = 10 }] }
optimizer = { type = "sgd", lr = 0.01 }
train = { epochs = 1, batch_size = 8 }
"""


def plugin(tenon, name):
    path = tenon.tree / f"tests/plugins/libtenon_test_{name}.so"
    if not path.exists():
        pytest.skip("needs the tests' plugins, built or installed")
    return "--plugin", path


@pytest.fixture
def witness(tenon):
    return plugin(tenon, "witness")


@pytest.fixture
def example(tenon):
    return plugin(tenon, "text_files")


@pytest.fixture
def run(tenon):
    return tenon.folder / "run"


def seen(run):
    return [json.loads(line) for line in (run / SEEN).read_text().splitlines()]


def test_all_reporters_run(tenon, recipe, run, witness, example):
    tenon.train(recipe, "--out", run, *witness, *example)
    assert names(run) == PLAIN_FILES | {SEEN, CONFUSION}
    assert np.array_equal(np.loadtxt(run / CONFUSION, delimiter=",").ravel(), Page(run).matrix())
    last = seen(run)[-1]
    assert (last["summary"], last["epochs"]) == (summary(run), metrics(run))
    assert last["recipe"] == (run / RECIPE).read_text()


@pytest.mark.parametrize("public", [False, True])
def test_a_private_run_gives_only_what_its_folder_holds(tenon, recipe, run, witness, public):
    data = write_digits(tenon.folder / "many", train=1000, t10k=50)
    setting = f"privacy.public_test={str(public).lower()}"
    tenon.train(recipe, *PRIVATE, "--set", setting, "--data", data, "--out", run, *witness)
    calls = seen(run)
    assert (calls[-1]["summary"], calls[-1]["confusion"]) == (summary(run), public)
    for call in calls:
        assert (call["time"], call["recipe"]) == (0, (run / RECIPE).read_text())
        assert call["epochs"] == metrics(run)[: len(call["epochs"])]
        assert public or not (call["confusion"] or call["embeddings"])


def test_a_reporters_files_are_the_runs(tenon, recipe, run, witness):
    run.mkdir()
    (run / SEEN).write_text("mine\n")
    (run / f"{SEEN}.7.partial").touch()
    tenon.train(recipe, "--out", run, *witness, status=2).says(SEEN, "--overwrite")
    assert (run / SEEN).read_text() == "mine\n"
    tenon.train(recipe, "--out", run, *witness, "--overwrite")
    assert names(run) == PLAIN_FILES | {SEEN}
    assert seen(run)[0]["epochs"] == []


@pytest.mark.parametrize(("fault", "cause"), [("throw", "planted"), ("stray", "none of the files")])
def test_a_reporter_that_fails_costs_one_warning(tenon, recipe, run, witness, fault, cause):
    outcome = tenon.train(recipe, "--out", run, *witness, env={"WITNESS_FAULT": fault})
    assert outcome.err.count("warning: the reporter 'test.witness'") == 1
    assert cause in outcome.err
    assert (names(run), summary(run)["status"]) == (PLAIN_FILES, "finished")
    assert load_file(run / MODEL)


def test_after_a_failure_a_reporter_starts_again(tenon, recipe, run, witness):
    tenon.train(recipe, "--out", run, "--epochs", 4, *witness, env={"WITNESS_FAULT": "once"})
    logs = [(call["logged"], len(call["epochs"])) for call in seen(run) if "summary" not in call]
    assert logs == [(0, 0), (0, 1), (0, 3), (3, 4)]


def test_the_last_loaded_reporter_that_works_draws_a_clustering(tenon, run, witness):
    np.save(tenon.folder / "points.npy", np.random.default_rng(0).normal(size=(30, 4)))
    words = ("cluster", "points.npy", "-k", 3, "--device", "cpu", "--out", run, *witness)
    tenon(*words)
    assert (run / PAGE).read_text() == "<p>30 rows in 3 clusters"
    outcome = tenon(*words, "--overwrite", env={"WITNESS_FAULT": "throw"})
    assert "warning: the reporter 'test.witness' failed: planted" in outcome.err
    assert "Cluster sizes" in Page(run).texts("h2")


def test_a_run_needs_neither_plugin(copied, recipe, run):
    for name in ("reports", "onnx"):
        (copied.tree / f"lib/tenon/plugins/libtenon_{name}.so").unlink()
    copied.train(recipe, "--out", run)
    assert names(run) == PLAIN_FILES - {PAGE, EVENTS}
    copied("export", run, status=2).says("no loaded plugin exports the format 'onnx'")


def test_an_exporter_gets_the_weights_as_the_file_has_them(tenon, recipe, run, example):
    first = '{ type = "conv2d", channels = 2, kernel = 3 }, { type = "conv2d", channels = 3, '
    first += 'kernel = 2 }, { type = "flatten" }'
    recipe.write_text(recipe.read_text().replace('{ type = "flatten" }', first))
    tenon.train(recipe, "--out", run)
    tenon("export", run, "--format", "text", *example, status=2).says("example.text, onnx")
    report = tenon("export", run, "--format", "example.text", "--json", *example).json
    assert report["files"] == [f"{run}/model-text/"]
    weights = load_file(run / MODEL)
    assert weights["1.weight"].shape == (3, 2, 2, 2)
    assert names(run / "model-text") == {"model.json"} | {f"{name}.csv" for name in weights}
    for name, values in weights.items():
        written = np.loadtxt(run / f"model-text/{name}.csv", np.float32, delimiter=",")
        assert np.array_equal(written.reshape(values.shape), values)

    (run / "best-text.7.partial/part").mkdir(parents=True)
    tenon.train(recipe, "--out", run, "--overwrite", *example)
    assert names(run) == PLAIN_FILES | {CONFUSION}


def test_a_folder_is_written_whole_and_replaces_only_its_like(tenon, recipe, run, witness):
    tenon.train(recipe, "--out", run)
    out = tenon.folder / "exports/pair"
    words = ("export", run, "--format", "test.pair", "--out", out, *witness)
    for fault, cause in (("throw", "planted"), ("stray", "no file within")):
        tenon(*words, env={"WITNESS_FAULT": fault}, status=2).says(cause)
        assert names(out.parent) == set()
    tenon(*words)
    (out / "part/second").write_text("earlier")
    tenon(*words, status=2).says("--overwrite")
    tenon(*words, "--overwrite", env={"WITNESS_FAULT": "throw"}, status=2)
    (out / "part/notes").write_text("mine")
    tenon(*words, "--overwrite", status=2).says("part/notes", "no part of this export")
    assert (out / "part/second").read_text() == "earlier"
    (out / "part/notes").unlink()
    tenon(*words, "--overwrite")
    assert ((out / "part/second").read_text(), names(out.parent)) == ("2", {"pair"})


def test_onnx_has_an_input_for_each_column_that_the_model_reads(tenon, run):
    runtime, columns = pytest.importorskip("onnxruntime"), plugin(tenon, "columns")
    (tenon.folder / "joined.toml").write_text(JOINED)
    tenon.train("joined.toml", "--out", run, *columns)
    tenon("export", run, *columns)
    session = runtime.InferenceSession(run / "model.onnx")
    shapes = {port.name: port.shape[1:] for port in session.get_inputs()}
    assert shapes == {"input": [2], "more": [2], "image": [3, 2, 4]}
    draw, weights = np.random.default_rng(0), load_file(run / MODEL)
    given = {name: np.float32(draw.integers(256, size=(5, *shapes[name])) / 255) for name in shapes}
    pixels = given["image"].transpose(0, 2, 3, 1).reshape(5, 24)
    joined = np.hstack([given["input"], given["more"], pixels])
    expected = joined @ weights["1.weight"].T + weights["1.bias"]
    assert session.run(None, given)[0] == pytest.approx(expected, abs=1e-5)
