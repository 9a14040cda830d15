"""Two data sets that differ in one row, and attempts to tell them apart by what a run puts out."""

import math
import re

import numpy as np
import pytest
from runs import (
    CHECKPOINT,
    EVENTS,
    METRICS,
    MODEL,
    PAGE,
    contents,
    ledger,
    ledger_steps,
    metrics,
    summary,
)
from safetensors.numpy import load_file, save_file

RECIPE = """\
data = {{ source = "rows.npz", task = "regression" }}
model.layers = [{{ type = "dense", units = {units}, bias = false }}]
loss.type = "mse"
optimizer = {{ type = "sgd", lr = 2 }}
train = {{ epochs = 1, batch_size = 2 }}
"""
EVERY_ROW = "--set=privacy.sample_rate=1"
# Noise that is the same in both runs, and so faint that the weights show the sum itself.
FAINT = (EVERY_ROW, "--noise-multiplier", 0.001, "--insecure-seed")
PLACES = ["cpu", "cuda", "ranks"]
UNLIKE = [("--device", "cpu", "--threads", threads) for threads in (1, 2)]


def public_size(rows):
    return f"--set=privacy.rows={rows}"


class Study:
    """A linear model, whose first step takes the sum of clipped gradients from its weights."""

    def __init__(self, tenon, device="cpu", ranks=None):
        self.tenon, self.device, self.ranks = tenon, device, ranks
        self.run = tenon.folder / "run"

    def save(self, x, y, hold_out=False, start=0):
        x, y = np.float32(x), np.float32(y).reshape(len(x), -1)
        test = {"x_test": np.zeros_like(x[:2]), "y_test": np.zeros_like(y[:2])}
        folder = self.tenon.folder
        np.savez(folder / "rows.npz", x_train=x, y_train=y, **({} if hold_out else test))
        (folder / "job.toml").write_text(RECIPE.format(units=y.shape[1]))
        self.start = np.full((y.shape[1], x.shape[1]), start, np.float32)
        save_file({"0.weight": self.start}, folder / "start.safetensors")
        return self

    def train(self, *flags, status=0):
        words = ("job.toml", "--init-from", "start.safetensors", "--out", "run", *flags)
        words += () if "--resume" in flags else ("--overwrite",)
        if self.ranks:
            return self.ranks(UNLIKE, "train", *words, "--json", shares="1,2", status=status)
        return self.tenon.train(*words, device=self.device, status=status)

    def update(self, *flags):
        self.train(*flags)
        return self.start.astype(np.float64) - load_file(self.run / MODEL)["0.weight"]


@pytest.fixture
def study(tenon, device):
    return Study(tenon, device)


def placed(study, request, tenon):
    """On a device, or on two unlike ranks."""
    if request.param == "ranks":
        return study(tenon, ranks=request.getfixturevalue("ranks"))
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return study(tenon, request.param)


@pytest.fixture(params=PLACES)
def anywhere(request, tenon):
    return placed(Study, request, tenon)


def ordinary(rows):
    x = np.random.default_rng(0).normal(size=(rows, 4))
    return x, x.sum(axis=1) / 4


def numbers_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers_in(item)]
    return [value] if isinstance(value, int | float) else []


def test_one_more_row_moves_no_other_across_the_held_out_split(anywhere):
    """Each row has a weight of its own, which moves only if the row is trained on."""
    x = np.eye(501)
    trained = []
    for rows in (x[1:], x):
        anywhere.save(rows, np.ones(len(rows)), hold_out=True)
        trained.append(anywhere.update(*FAINT)[0, 1:] < -0.5)
    assert 350 < trained[0].sum() < 480
    assert np.sum(trained[0] != trained[1]) == 0


def test_identical_rows_are_held_out_one_by_one(tenon):
    x = np.eye(4)[np.arange(401) % 4]
    first, second = (
        -Study(tenon).save(rows, np.ones(len(rows)), hold_out=True).update(*FAINT)[0]
        for rows in (x[1:], x)
    )
    assert np.all((first > 60) & (first < 97))
    assert np.linalg.norm(first - second) <= 1


@pytest.mark.parametrize("size", [(public_size(1600),), ()], ids=["public", "counted"])
def test_the_weights_do_not_show_the_number_of_rows_by_the_number_of_steps(anywhere, size):
    """Rows of zeros leave only noise in the weights, and its variance counts the steps."""
    flags = (*size, "--noise-multiplier", 0.5, "--insecure-seed", "--batch-size", 64, "--lr", 128)
    steps, rates = [], []
    for rows in (1631, 1632):
        anywhere.save(np.zeros((rows, 512)), np.zeros((rows, 256)))
        steps.append(round(anywhere.update(*flags).var()))
        assert steps[-1] == ledger_steps(anywhere.run)
        rates.append(ledger(anywhere.run)["phases"][0]["sample_rate"])
    assert steps[0] == steps[1]
    assert rates[0] == rates[1]


def cancelling(rows, density):
    """Each row adds up to zero but for rounding, which so gives its gradient's sign."""
    random = np.random.default_rng(0)
    x = np.zeros((rows, 1024), np.float32)
    for row in x:
        half = 1e6 * random.uniform(1, 2, int(density * 512))
        row[random.permutation(1024)[: 2 * len(half)]] = np.concatenate([half, -half])
    return x


def moved_by_zeros(study, x, *flags):
    first, second = (
        study.save(rows, np.zeros((len(rows), 32)), start=1).update(
            *FAINT, public_size(len(x) + 1), "--precision", "fp32", *flags
        )
        for rows in (x, np.vstack([np.zeros(1024), x]))
    )
    assert np.linalg.norm(first) > 3
    return np.linalg.norm(first - second)


def test_a_row_of_zeros_does_not_choose_the_slots(study):
    """Slots for 27 rows would be just enough for a sparse product, which rounds differently."""
    assert moved_by_zeros(study, cancelling(26, 0.1), "--threads", 1) <= 1


def test_a_row_of_zeros_does_not_choose_the_product(anywhere):
    """Near this density, a sparse product begins to pay."""
    rows, threads = (95, ()) if anywhere.ranks else (31, ("--threads", 1))
    slots = f"--set=privacy.micro_batch={rows + 1}"
    assert moved_by_zeros(anywhere, cancelling(rows, 0.48), slots, *threads) <= 1


def test_an_outlier_moves_the_sum_by_at_most_the_clip(anywhere):
    """It comes first, so that every other row changes its slot."""
    x, y = ordinary(60_001)
    x += 10
    x[0], y[0] = 1e6, 1e6
    flags = (*FAINT, public_size(60_000), "--set=privacy.micro_batch=64")
    first, second = (anywhere.save(x[skip:], y[skip:] + 9).update(*flags) for skip in (1, 0))
    assert 0.9 < np.linalg.norm(first - second) <= 1


def test_pairs_of_weights_lie_on_no_rays_that_a_row_would_move_them_off(study):
    """Box and Muller's method, from 24 bits, gives pairs whose angles have only 2^24 values."""
    x = np.zeros((101, 512))
    x[0] = np.random.default_rng(0).normal(size=512)
    scores = []
    for rows in (x[1:], x):
        study.save(rows, np.ones((len(rows), 128)))
        pairs = study.update(EVERY_ROW, "--target-epsilon", 0.1).reshape(-1, 2)
        phases = 2**24 * np.arctan2(pairs[:, 1], pairs[:, 0])
        scores.append(abs(np.cos(phases).mean()) * math.sqrt(2 * len(pairs)))
    assert max(scores) < 6, scores


def test_the_training_curve_is_useful_but_does_not_show_one_target(study):
    """Nothing can be learned from zeros, so the others' loss stays 1."""
    flags = ("--noise-multiplier", 1, "--insecure-seed", "--batch-size", 64, "--epochs", 6)
    y = np.append(np.ones(5000), 1234.5)
    for rows in (5000, 5001):
        outcome = study.save(np.zeros((rows, 1)), y[:rows]).train(*flags)
        epochs = outcome.json["epochs"]
        printed = re.findall(r"train loss ([\d.]+)", outcome.err)
        losses = [epoch["train_loss"] for epoch in epochs]
        assert losses + [float(loss) for loss in printed] == pytest.approx([1] * 12, abs=0.5)
    assert losses == [line["train_loss"] for line in metrics(study.run)]
    assert all(0 < epoch["train_loss_deviation"] < 0.5 for epoch in epochs)


def test_the_held_out_score_is_useful_but_not_exact(anywhere):
    """With nothing learned, an exact score would be the same in every run."""
    anywhere.save(np.zeros((5000, 1)), np.ones(5000), hold_out=True)
    flags = ("--noise-multiplier", 1, "--insecure-seed", "--batch-size", 500, public_size(5000))
    first, second = (anywhere.train(*flags, "--seed", seed).json for seed in (1, 2))
    assert first["test_loss"] != second["test_loss"]
    assert 0 < first["test_loss_deviation"] < 0.1
    assert first["test_loss"] == pytest.approx(1, abs=0.3)


def test_no_output_holds_a_count_of_rows(anywhere):
    flags = ("--noise-multiplier", 1, "--insecure-seed", "--batch-size", 64, "--lr", 0.1)
    anywhere.save(*ordinary(4321), hold_out=True)
    for more in (("--dry-run",), ()):
        outcome = anywhere.train(*flags, *more)
        assert outcome.json["train_samples"] is outcome.json["test_samples"] is None
        assert not re.search(r"(?<![\d.])4,?321\b", outcome.err)
        assert 4321 not in numbers_in(outcome.json)
    assert 4321 not in numbers_in([summary(anywhere.run), ledger(anywhere.run)])


def test_no_held_out_row_can_end_the_run(study):
    """Nine rows in ten are held out, so that the outlier soon is."""
    x, y = ordinary(2001)
    flags = ("--noise-multiplier", 1, "--insecure-seed", "--batch-size", 50, "--lr", 0.1)
    flags += (public_size(2000), "--set=data.test_fraction=0.9")
    for row in range(3):
        targets = np.where(np.arange(2001) == row, 1e20, y)
        assert study.save(x, targets, hold_out=True).train(*flags).json["test_loss"] < 10


@pytest.mark.parametrize("memory", [(), ("--max-memory", "2M")], ids=["resident", "streamed"])
def test_a_row_without_a_gradient_changes_no_plan(study, memory):
    def plan(rows):
        study.save(np.zeros((rows, 256)), np.zeros(rows), hold_out=True)
        flags = ("--noise-multiplier", 1, public_size(4000), "--batch-size", 64, *memory)
        report = study.train(*flags, "--dry-run").json
        del report["seconds"], report["memory"]["available_bytes"]
        return report

    first = plan(4000)
    assert bool(first["streamed"]) == bool(memory)
    assert plan(4001) == first


def test_only_the_noisy_curve_and_the_checkpoint_tell_the_folders_apart(study):
    """Both runs have the same noise, and the one more row has no gradient."""
    folders = []
    for rows in (4000, 4001):
        study.save(np.zeros((rows, 4)), np.zeros(rows))
        study.train("--noise-multiplier", 30, "--insecure-seed", EVERY_ROW, public_size(4000))
        folders.append(contents(study.run))
    curves = {METRICS, EVENTS, PAGE}
    differing = {name for name, content in folders[0].items() if content != folders[1][name]}
    assert differing - curves == {CHECKPOINT}


def test_the_count_has_noise_and_is_drawn_only_once(anywhere):
    """More epochs would give a new count another scale, and so another value."""

    def size(*flags):
        report = anywhere.train("--noise-multiplier", 1, "--insecure-seed", *flags).json
        return round(300 / report["privacy"]["sample_rate"]), ledger(anywhere.run).get("count")

    anywhere.save(*ordinary(3000))
    job = ("--batch-size", 300, "--lr", 0.1)
    sizes = [size(*job, "--seed", seed) for seed in (1, 2, 3)]
    assert len({rows for rows, _ in sizes}) > 1
    assert size(*job, "--seed", 3, "--resume", "--epochs", 20) == sizes[-1]


def test_the_count_is_paid_for_within_the_target(tenon):
    study = Study(tenon).save(*ordinary(20_000))
    report = study.train("--target-epsilon", 1, "--batch-size", 1000, "--lr", 0.1).json
    plan = report["privacy"]
    keys = ("sample_rate", "noise_multiplier", "steps", "delta")
    words = (f"--{key.replace('_', '-')}={plan[key]}" for key in keys)
    of_steps = tenon("privacy", *words, "--json").json["epsilon"]
    assert of_steps < report["epsilon"] <= 1
    scale = ledger(study.run)["count"]["laplace_scale"]
    assert report["epsilon"] == pytest.approx(of_steps + 1 / scale)
    assert report["epsilon"] <= 1.03 * of_steps


def test_too_few_rows_to_count_are_refused_alike(tenon):
    flags = ("--target-epsilon", 0.1, "--batch-size", 8, "--seed", 1, "--insecure-seed")
    study = Study(tenon)
    first, second = (study.save(*ordinary(rows)).train(*flags, status=2) for rows in (26, 27))
    first.says("'rows' under [privacy]")
    assert first.err == second.err
    assert study.train(*flags, public_size(1000)).json["privacy"]["sample_rate"] == 0.008


def test_no_training_label_chooses_the_number_of_clusters(tenon):
    x = np.float32(ordinary(201)[0])
    y = np.append(np.arange(200) % 2, 4)
    (tenon.folder / "job.toml").write_text(
        'data.source = "rows.npz"\nembeddings = {}\noptimizer.type = "sgd"\n'
        'model.layers = [{ type = "dense", units = 8 }, { type = "dense", units = 5 }]\n'
    )
    for rows in (200, 201):
        split = {"x_train": x[:rows], "y_train": y[:rows], "x_test": x[:50], "y_test": y[:50]}
        np.savez(tenon.folder / "rows.npz", **split)
        report = tenon.train("job.toml", "--target-epsilon", 1, public_size(200)).json
        assert report["embeddings"]["clusters"] == 2
