"""The event file, as TensorBoard reads it, and the page."""

import base64
import io
import json
import signal

import numpy as np
import pytest
from harness import write_digits
from page import Page
from PIL import Image
from runs import EVENTS, METRICS, MODEL, PAGE, interrupt, metrics, saved_steps, send, summary
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TAGS = {
    "loss/train": "train_loss",
    "accuracy/train": "train_accuracy",
    "loss/test": "test_loss",
    "accuracy/test": "test_accuracy",
}
PRIVATE = (
    "--noise-multiplier",
    1,
    "--max-grad-norm",
    1,
    "--delta",
    1e-5,
    "--set=privacy.rows=1000",
)


def weights(folder):
    stored = (folder / MODEL).read_bytes()
    start = 8 + int.from_bytes(stored[:8], "little")
    return {
        name: np.frombuffer(stored[start:][slice(*entry["data_offsets"])], np.float32)
        for name, entry in json.loads(stored[8:start]).items()
        if name != "__metadata__"
    }


def events(folder):
    # Without purging, a doubled point would show.
    return EventAccumulator(str(folder), purge_orphaned_data=False).Reload()


def check_events(reader, lines, tags=TAGS):
    assert set(reader.Tags()["scalars"]) == set(tags)
    for tag, key in tags.items():
        found = [(point.step, point.value) for point in reader.Scalars(tag)]
        assert found == [(line["epoch"], np.float32(line[key])) for line in lines]


def test_a_finished_run_has_its_events_and_a_page_that_needs_nothing_else(tenon, recipe):
    folder = tenon.folder / "run"
    report = tenon.train(recipe, "--out", folder).json
    check_events(events(folder), report["epochs"])
    page = Page(folder)
    assert "Finished after 5 epochs" in page.texts("p")
    assert f"{report['test_accuracy']:.2%}" in page.texts("dd")
    assert page.texts("h2") == ["Curves", "Confusion matrix", "Time per phase", "The run"]
    assert [len(points.split()) for points in page.values("points")] == [5] * 4
    assert not page.texts("script") + page.values("src") + page.values("href")
    assert "url(" not in page.source


@pytest.mark.parametrize("memory", [(), ("--max-memory", "150K")], ids=["whole", "streamed"])
def test_the_confusion_matrix_is_that_of_the_saved_model(tenon, recipe, device, memory):
    rows = 10007
    data = write_digits(tenon.folder / "more", train=300, t10k=rows)
    folder = tenon.folder / "run"
    tenon.train(
        *(recipe, "--data", data, "--epochs", 1, "--lr", 0.02, "--precision", "fp32", *memory),
        *("--out", folder),
        device=device,
    )
    model = weights(folder)
    pixels = np.fromfile(data / "t10k-images-idx3-ubyte", np.uint8, offset=16).reshape(rows, 36)
    answers = (pixels / 255 @ model["1.weight"].reshape(10, 36).T + model["1.bias"]).argmax(1)
    expected = np.bincount(np.arange(rows) % 10 * 10 + answers, minlength=100)
    assert np.count_nonzero(expected) > 20
    assert Page(folder).matrix().tolist() == expected.tolist()


def test_counts_are_exact_in_bf16(tenon, recipe, device):
    data = write_digits(tenon.folder / "more", train=300, t10k=10010)
    words = (recipe, "--data", data, "--precision", "bf16", "--out", "run")
    report = tenon.train(*words, device=device).json
    matrix = Page(tenon.folder / "run").matrix().reshape(10, 10)
    assert matrix.sum(1).tolist() == [1001] * 10
    assert matrix.trace() == round(report["test_accuracy"] * 10010)


@pytest.mark.parametrize("damage", ["none", "cut", "ahead", "lost"])
def test_a_resumed_run_has_each_point_once(tenon, recipe, damage):
    folder = tenon.folder / "run"
    tenon.train(recipe, "--out", folder, "--epochs", 3)
    follower = events(folder)
    before = (folder / EVENTS).read_bytes()
    left = {"none": before, "cut": before[:-7], "ahead": before + before[-150:], "lost": b""}
    (folder / EVENTS).write_bytes(left[damage])
    tenon.train(recipe, "--out", folder, "--epochs", 6, "--resume")
    assert len(metrics(folder)) == 6
    check_events(events(folder), metrics(folder))
    check_events(follower.Reload(), metrics(folder))
    assert (folder / EVENTS).read_bytes().startswith(before) == (damage in ("none", "ahead"))
    assert Page(folder).matrix().sum() == 50


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_has_a_page_and_resumes_with_the_right_events(tenon, recipe, stop):
    folder = tenon.folder / "run"
    words = (recipe, "--out", folder, "--resume", "--checkpoint-every", 0.01)
    endless = ("train", *words, "--device", "cpu", "--epochs", 10**6, "--batch-size", 1)

    def has_page():
        return (folder / PAGE).exists() and (folder / METRICS).stat().st_size > 0

    interrupt(tenon, endless, send(stop), has_page, delay=0.015)
    assert ("Interrupted" if stop == signal.SIGTERM else "Unfinished") in Page(folder).texts("p")[0]
    assert "Confusion matrix" not in Page(folder).texts("h2")
    epochs = saved_steps(folder) // 300 + 2
    tenon.train(*words, "--epochs", epochs, "--batch-size", 1)
    assert len(metrics(folder)) == epochs
    check_events(events(folder), metrics(folder))


def test_overwriting_leaves_no_earlier_point(tenon, recipe):
    tenon.train(recipe, "--out", "run")
    report = tenon.train(recipe, "--out", "run", "--overwrite", "--epochs", 2, "--seed", 9).json
    check_events(events(tenon.folder / "run"), report["epochs"])


@pytest.mark.parametrize("public", [False, True])
def test_a_private_run_shows_epsilon_its_noisy_curve_and_only_a_public_test_set(
    tenon, recipe, public
):
    folder = tenon.folder / "run"
    setting = f"privacy.public_test={str(public).lower()}"
    # Enough rows that the noise hides no epoch's metrics.
    data = write_digits(tenon.folder / "many", train=1000, t10k=50)
    report = tenon.train(recipe, *PRIVATE, "--data", data, "--set", setting, "--out", folder).json
    assert all(epoch["train_loss_deviation"] > 0 for epoch in report["epochs"])
    shown = {tag: key for tag, key in TAGS.items() if public or key.startswith("train")}
    check_events(events(folder), report["epochs"], shown | {"epsilon": "epsilon"})
    page = Page(folder)
    assert page.texts("b")[0].startswith("epsilon ")
    assert page.texts("b")[-3:] == ["loss", "accuracy", "epsilon"]
    assert len(page.values("points")) == len(shown) + 1
    assert page.matrix().sum() == 50 * public
    assert not {"training rows", "test rows", "peak host memory"} & set(page.texts("dt"))
    facts = dict(zip(page.texts("dt"), page.texts("dd"), strict=True))
    assert 0 <= float(facts["epsilon"]) - summary(folder)["epsilon"] < 1e-3


def test_names_stay_text(tenon, recipe):
    hostile = "<img src=x onerror=\"alert('&amp;')\">"
    folder = tenon.folder / hostile
    folder.mkdir()
    (folder / "data_batch_1.bin").write_bytes(bytes(3073 * 20))
    (folder / "batches.meta.txt").write_text("".join(f"{hostile}{i}\n" for i in range(10)))
    renamed = tenon.folder / f"{hostile}.toml"
    renamed.write_text(recipe.read_text().replace('"digits"', '"cifar"'))
    tenon.train(renamed, "--data", folder, "--epochs", 1, "--out", "run")
    page = Page(tenon.folder / "run")
    assert not page.texts("img")
    assert hostile in page.texts("h1")[0]
    assert f"{hostile}3" in page.texts("span")
    assert "<img src=x" in page.texts("pre")[0]


def test_clusters_show_their_own_rows_also_after_resuming(tenon, recipe, digits, device):
    layers = '{ type = "dense", units = 16 },\n  { type = "dense", units = 10 },'
    content = recipe.read_text().replace('{ type = "dense", units = 10 },', layers)
    recipe.write_text(content + "\n[embeddings]\n")
    folder = tenon.folder / "run"
    tenon.train(recipe, "--out", folder, device=device)
    page = Page(folder)
    pixels = np.fromfile(digits / "t10k-images-idx3-ubyte", np.uint8, offset=16).reshape(50, 6, 6)
    thumbnails = [given for tag, given, _ in page.elements if tag == "img"]
    assert len(thumbnails) >= 40
    for given in thumbnails:
        image = Image.open(io.BytesIO(base64.b64decode(given["src"].partition(",")[2])))
        assert np.array_equal(image.convert("L"), pixels[int(given["title"])])
    assert sum(path.count("h0") for path in page.values("d")) == 50
    assert len(events(folder).Tags()["scalars"]) > len(TAGS)

    # As if it was killed after its last checkpoint.
    (folder / MODEL).unlink()
    tenon.train(recipe, "--out", folder, "--resume", device=device)
    for attribute in ("src", "d"):
        assert Page(folder).values(attribute) == page.values(attribute)
    assert np.array_equal(Page(folder).matrix(), page.matrix())
