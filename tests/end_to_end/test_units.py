"""Rows that belong to one person: sampled, clipped, held out and scored together."""

import json
import math
import tomllib

import numpy as np
import pytest
from PIL import Image
from runs import MODEL, STATEMENT
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_private_neighbours import EVERY_ROW, FAINT, PLACES, Study, placed, public_size
from test_resume import stop_in_first_epoch

# A linear model. With lr = 2 and a batch size of 2, its first step is the sum of clipped gradients.
RECIPE = """\
data = { source = "visits.csv", task = "regression", standardize = false }
model.layers = [{ type = "dense", units = 1, bias = false }]
loss.type = "mse"
optimizer = { type = "sgd", lr = 2 }
train = { epochs = 1, batch_size = 2, precision = "fp32" }
"""
BY_PATIENT = "--set=privacy.unit=patient"
EXACT = (EVERY_ROW, "--noise-multiplier", 0)
APART = "--set=data.test=test.csv"


def cap(rows):
    return f"--set=privacy.rows_per_unit={rows}"


class Clinic(Study):
    def save(self, patients, x, y):
        folder = self.tenon.folder
        names = [f"x{i}" for i in range(x.shape[1])]
        rows = [
            ",".join([str(patient), *(f"{value:.9g}" for value in (*inputs, label))])
            for patient, inputs, label in zip(patients, x, y, strict=True)
        ]
        (folder / "visits.csv").write_text(
            "\n".join([",".join(["patient", *names, "label"]), *rows])
        )
        (folder / "test.csv").write_text(",".join([*names, "label\n"]) + "0," * len(names) + "0\n")
        (folder / "job.toml").write_text(RECIPE)
        save_file({"0.weight": np.zeros((1, len(names)), np.float32)}, folder / "start.safetensors")
        return self

    def train(self, *flags, unit=BY_PATIENT, status=0):
        return super().train(unit, *flags, status=status)

    def weights(self, *flags, **options):
        self.report = self.train(*flags, **options).json
        return load_file(self.run / MODEL)["0.weight"][0].astype(np.float64)


@pytest.fixture
def clinic(tenon, device):
    return Clinic(tenon, device)


@pytest.fixture(params=PLACES)
def anywhere(request, tenon):
    return placed(Clinic, request, tenon)


def visits(units, most, columns=6, seed=0):
    """Each patient has from one to `most` rows, in no order."""
    random = np.random.default_rng(seed)
    patients = random.permutation(np.repeat(np.arange(units), random.integers(1, most + 1, units)))
    x = random.normal(size=(len(patients), columns))
    return patients, x, random.normal(size=len(patients))


def test_a_step_is_the_sum_of_each_units_clipped_mean(anywhere):
    patients, x, y = visits(37, 5)
    means = np.array([(2 * y[:, None] * x)[patients == one].mean(0) for one in range(37)])
    norms = np.linalg.norm(means, axis=1)
    clip = np.median(norms)
    flags = (APART, cap(5), "--max-grad-norm", clip, "--set=privacy.micro_batch=8")
    for copies in (1, 3):
        weights = anywhere.save(patients, x, y).weights(
            *EXACT, *flags, f"--set=privacy.multiplicity={copies}"
        )
        limit = clip / (1 + anywhere.report["privacy"]["summing_margin"])
        assert weights == pytest.approx(np.minimum(1, limit / norms) @ means, abs=3e-4)
    mean_loss = np.mean([np.mean(y[patients == one] ** 2) for one in range(37)])
    assert anywhere.report["epochs"][0]["train_loss"] == pytest.approx(mean_loss, rel=1e-5)


@pytest.mark.parametrize("rows", [7, 300])
def test_removing_a_person_with_many_rows_moves_the_sum_by_at_most_the_clip(anywhere, rows):
    patients, x, y = visits(60, 8)
    flags = (*FAINT, APART, public_size(60), "--set=privacy.micro_batch=16")
    without = anywhere.save(patients, x, y).weights(*flags)
    places = np.random.default_rng(1).integers(len(y), size=rows)
    own = 1 + np.random.default_rng(2).random((rows, 6))
    anywhere.save(*(np.insert(a, places, b, 0) for a, b in ((patients, -1), (x, own), (y, 1e3))))
    assert 0.97 < np.linalg.norm(anywhere.weights(*flags) - without) <= 1


def test_a_large_unit_gives_other_rows_each_time(clinic):
    """Each row has a weight of its own, which counts how often it was taken."""
    rows, most, steps, rate = 10, 4, 400, 1e-6
    clinic.save(["a"] * rows, np.eye(rows), np.ones(rows))
    flags = (*EXACT, APART, cap(most), "--lr", rate, "--insecure-seed", "--max-grad-norm", 9)
    once = clinic.weights(*flags) * most / rate
    assert sorted(once) == pytest.approx([0] * (rows - most) + [1] * most, abs=1e-4)
    counts = clinic.weights(*flags, "--epochs", steps, "--set=test.every=0") * most / rate
    chance = most / rows
    assert np.abs(counts - steps * chance).max() < 4 * math.sqrt(steps * chance * (1 - chance))


def test_the_rate_and_the_count_are_of_units(clinic):
    clinic.save(*visits(3000, 7, columns=1))
    flags = (APART, "--batch-size", 300, "--lr", 0.1, "--noise-multiplier", 0.5, "--insecure-seed")
    privacy = clinic.train(*flags).json["privacy"]
    assert privacy["rows_from"] == "noisy_count"
    assert abs(privacy["rows"] - 3000) < 5 * privacy["rows_deviation"] + 50 < 1000
    assert privacy["sample_rate"] == 300 / privacy["rows"]

    # Every drawn unit adds the same, and an epoch draws each about once.
    patients, x, y = visits(3000, 7, columns=1)
    clinic.save(patients, np.ones_like(x), np.full_like(y, 1e9))
    drawn = clinic.weights(APART, "--batch-size", 300, "--lr", 300, "--noise-multiplier", 0)
    assert abs(drawn[0] - 3000) < 6 * math.sqrt(3000)


def test_the_outputs_name_the_unit(tenon):
    clinic = Clinic(tenon).save(*visits(200, 3))
    flags = ("--target-epsilon", 3, public_size(200), "--batch-size", 20, "--lr", 0.1)
    report = clinic.train(*flags).json
    privacy = report["privacy"]
    assert (privacy["unit"], privacy["rows_per_unit"], privacy["rows"]) == ("patient", 8, 200)
    assert privacy["sample_rate"] == 20 / 160
    assert [column["name"] for column in report["understood"]["columns"]] == [
        f"x{i}" for i in range(6)
    ]
    statement = (clinic.run / STATEMENT).read_text()
    for words in ("same 'patient'", "one unit, with all its rows", "200 units", "up to 8 of its"):
        assert words in statement
    with safe_open(clinic.run / MODEL, "np") as weights:
        assert weights.metadata()["unit"] == "patient"
    for with_and_without_the_unit in ("visits.csv", "test.csv"):
        tenon("predict", "run", with_and_without_the_unit)

    longer = clinic.train(*flags[2:], "--noise-multiplier", 2, "--resume", "--epochs", 2).json
    assert longer["resumed_from_step"] == 8 and longer["privacy"]["unit"] == "patient"
    patients, x, y = visits(200, 3)
    clinic.save(patients // 2, x, y)
    clinic.train(*flags, "--resume", "--epochs", 3, status=2).says("data")


def test_a_study_has_one_unit(tenon):
    clinic = Clinic(tenon).save(*visits(200, 3))
    flags = ("--noise-multiplier", 3, public_size(200), "--batch-size", 20, "--lr", 0.1)
    flags += ("--set=privacy.ledger=study.ledger", "--set=privacy.budget=8")
    clinic.train(*flags)
    refusal = clinic.train(*flags, unit="--set=data.ignore=patient", status=2)
    refusal.says("each 'patient'", "each 'row'")


def one_weight_each(units):
    """Three rows for each patient, whose weights move only if they are trained on."""
    return np.tile(np.arange(units), 3), np.eye(3 * units), np.ones(3 * units)


def test_one_more_unit_moves_no_other_across_the_held_out_split(anywhere):
    patients, x, y = one_weight_each(80)
    trained = []
    for kept in (patients > 0, patients >= 0):
        weights = anywhere.save(patients[kept], x[kept], y[kept]).weights(*FAINT, public_size(80))
        trained.append(weights.reshape(3, 80)[:, 1:] > 0.2)
    assert (trained[0] == trained[0][0]).all() and 50 < trained[0][0].sum() < 75
    assert (trained[0] == trained[1]).all()


@pytest.mark.parametrize("unit", ["--set=data.unit=patient", BY_PATIENT])
def test_a_plain_run_holds_out_whole_units(tenon, unit):
    patients, x, y = one_weight_each(20)
    clinic = Clinic(tenon).save(patients, x, y)
    flags = ("--no-privacy", "--batch-size", 60)
    trained = clinic.weights(*flags, unit=unit).reshape(3, 20) > 0
    assert (trained == trained[0]).all() and trained[0].sum() == 16
    scored = tenon("eval", "run", "--json").json
    assert (scored["test_samples"], scored["test_loss"]) == (12, 1)

    # The statistics come from those same rows.
    clinic.train(*flags, "--set=data.standardize=true", "--lr", 0.01, unit=unit)
    means = tomllib.loads((clinic.run / "recipe.toml").read_text())["data"]["mean"]
    assert (np.reshape(means, (3, 20)) > 0).tolist() == trained.tolist()


@pytest.mark.parametrize("train_metrics", ["running", "full"])
def test_each_unit_counts_once_in_the_scores(anywhere, train_metrics):
    """Half the patients have one row with a loss of 1, and half have nine with a loss of 4."""
    patients = np.repeat(np.arange(400), [1, 9] * 200)
    y = 1 + patients % 2
    anywhere.save(patients, np.zeros((len(y), 1)), y)
    flags = (*FAINT, public_size(400), "--set=data.test_fraction=0.5")
    flags += (f"--set=train.train_metrics={train_metrics}",)
    epoch = anywhere.train(*flags).json["epochs"][0]
    assert epoch["train_loss"] == pytest.approx(2.5, abs=0.3)
    assert epoch["test_loss"] == pytest.approx(2.5, abs=0.3)


def test_a_units_scores_have_the_noise_of_a_rows(clinic):
    """With one row each, units and rows differ only in who is held out."""
    labels = np.arange(4000) % 4 // 3
    clinic.save(np.arange(4000), np.zeros((4000, 1)), labels)
    flags = ("--noise-multiplier", 2, EVERY_ROW, public_size(4000), "--insecure-seed")
    flags += ("--set=data.task=classification", "--set=loss.type=binary_cross_entropy")
    flags += ('--set=test.metrics=["recall"]', "--lr", 1e-9)
    by_row = clinic.train(*flags, unit="--set=data.ignore=patient").json
    by_unit = clinic.train(*flags).json
    deviations = [key for key in by_row if key.endswith("_deviation")]
    assert len(deviations) >= 4
    for key in deviations:
        assert by_unit[key] == pytest.approx(by_row[key], rel=0.35), key

    # One person's thousand rows of the rare class count as one row would.
    patients = np.concatenate([np.arange(400), np.repeat(np.arange(400, 420), 1000)])
    clinic.save(patients, np.zeros((len(patients), 1)), patients >= 400)
    report = clinic.train(*flags[2:], "--noise-multiplier", 0.01).json
    for key in ("test_accuracy", "test_majority_share"):
        assert 0.85 < report[key] < 0.999, key


@pytest.mark.parametrize("memory", [(), ("--max-memory", "1M")], ids=["resident", "streamed"])
def test_the_sizes_of_units_change_no_plan(clinic, memory):
    def plan(most):
        patients = visits(500, most, columns=1)[0]
        clinic.save(patients, np.zeros((len(patients), 64)), np.zeros(len(patients)))
        flags = ("--noise-multiplier", 1, public_size(500), "--batch-size", 16, *memory)
        report = clinic.train(*flags, "--dry-run").json
        del report["seconds"], report["memory"]["available_bytes"]
        return report

    first = plan(1)
    assert bool(first["streamed"]) == bool(memory)
    assert plan(20) == first


def test_streamed_units_give_the_same_bits(clinic):
    clinic.save(*visits(500, 9, columns=128))
    flags = ("--noise-multiplier", 1, public_size(500), "--batch-size", 16, "--insecure-seed")
    flags += (cap(5), "--set=privacy.multiplicity=2", "--set=privacy.micro_batch=12", "--lr", 0.1)
    resident, scores = clinic.weights(*flags), clinic.report["epochs"][0]
    assert (clinic.weights(*flags, "--max-memory", "900K") == resident).all()
    assert "train" in clinic.report["streamed"]
    assert clinic.report["epochs"][0]["train_loss"] == scores["train_loss"]


def test_a_step_takes_as_few_units_at_once_as_fit(clinic):
    clinic.save(*visits(9, 5, columns=2000))
    flags = (*EXACT, APART, cap(64), "--set=privacy.multiplicity=4")
    flags += ("--set=privacy.micro_batch=9",)
    whole = clinic.weights(*flags)
    assert clinic.weights(*flags, "--max-memory", "6M") == pytest.approx(whole, abs=1e-5)
    assert clinic.report["micro_batch"] == 2


def test_a_run_resumes_within_an_epoch(clinic):
    """Every drawn unit adds the same to one weight, and its three rows cancel in the other."""
    patients = np.tile(np.arange(2000), 3)
    x = np.stack([np.ones(6000), np.repeat([-3, 1, 2], 2000)], 1)
    clinic.save(patients, x, np.full(6000, 1e9))
    flags = (
        APART,
        "--batch-size",
        200,
        "--lr",
        200,
        "--noise-multiplier",
        0,
        "--epochs",
        2,
        cap(4),
    )
    job = ("job.toml", "--init-from", "start.safetensors", BY_PATIENT, *flags)
    stopped = stop_in_first_epoch(clinic.tenon, clinic.run, *job, device=clinic.device).json
    assert 0 < stopped["steps_done"] < 10
    drawn, rest = clinic.weights(*flags, "--resume")
    assert abs(drawn - 4000) < 6 * math.sqrt(4000) and abs(rest) < 0.05


def test_an_id_is_the_same_however_it_is_spelt(tenon):
    spellings = ["7", "7.0", "007", " 7", "p1", "P1", "9007199254740993", "9007199254740992"]
    clinic = Clinic(tenon).save(spellings, np.eye(8), np.ones(8))
    weights = clinic.weights(*EXACT, APART, "--max-grad-norm", 9)
    assert weights == pytest.approx([0.5] * 4 + [1] * 2 + [2] * 2, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--set=privacy.unit=person",), ("visits.csv", "'person'")),
        (("--set=privacy.unit=label",), ("unit's column", "the label")),
        (("--set=privacy.unit=row",), ('cannot be "row"',)),
        (('--set=data.columns=["x0", "patient"]',), ("unit's column", "'columns'")),
        (("--set=data.unit=x0",), ("give only one",)),
        ((cap(1024), "--set=privacy.multiplicity=5"), ("at most 4096",)),
    ],
)
def test_a_wrong_unit_is_refused(tenon, flags, words):
    Clinic(tenon).save(*visits(20, 2)).train(*EXACT, *flags, status=2).says(*words)


def test_an_id_that_a_spreadsheet_has_rounded_is_refused(tenon):
    clinic = Clinic(tenon).save(["1e+05", "12E3", "1.23457E+11"], np.eye(3), np.ones(3))
    clinic.train(*EXACT, status=2).says("visits.csv:4", "patient", "rounded")


def test_every_row_needs_a_unit(tenon):
    for missing in ("", "NA"):
        clinic = Clinic(tenon).save(["a", "b", missing], np.eye(3), np.ones(3))
        clinic.train(*EXACT, status=2).says("visits.csv:4", "patient", "the unit is missing")
    clinic.train(*EXACT, unit=cap(3), status=2).says("'rows_per_unit' needs 'unit'")
    tenon.train(*EXACT, BY_PATIENT, status=2).says("cannot say whose each row is")


def test_a_language_model_takes_units(tenon, device):
    """Texts of one word predict nothing, and are left out along with their ids."""
    (tenon.folder / "job.toml").write_text(
        'data = { source = "notes.jsonl", test = "test.jsonl", task = "language", length = 6, '
        "vocabulary = 32 }\n"
        'model.layers = [{ type = "embedding", dim = 4 }, { type = "dense", units = 32 }]\n'
        'optimizer = { type = "sgd", lr = 1 }\n'
        'train = { epochs = 1, batch_size = 1, precision = "fp32" }\n'
    )
    (tenon.folder / "test.jsonl").write_text('{"text": "a b"}\n')

    def weights(notes):
        lines = (json.dumps({"patient": patient, "text": text}) for patient, text in notes)
        (tenon.folder / "notes.jsonl").write_text("\n".join(lines))
        flags = (*EXACT, BY_PATIENT, "--max-grad-norm", 0.01, "--out", "run", "--overwrite")
        tenon.train("job.toml", *flags, device=device)
        tensors = load_file(tenon.folder / "run" / MODEL)
        return np.concatenate([tensors[name].ravel() for name in sorted(tensors)]).astype(float)

    others = [(1, "alone"), (2, "a dry cough"), (3, "no cough"), (2, "a cough at night")]
    own = [(4, "word"), *[(4, "a rare rash on the arm")] * 40]
    moved = np.linalg.norm(weights(own[:20] + others + own[20:]) - weights(others))
    assert moved == pytest.approx(0.01, rel=2e-3)


class TestImages:
    """Each image has one bright pixel, and so a weight of its own."""

    PATIENTS = ("p0", "p1", "p0", "p2", "p1", "p0")

    @pytest.fixture
    def train(self, tenon):
        self.names = [f"{'ab'[i // 3]}/{one}/{i}.png" for i, one in enumerate(self.PATIENTS)]
        for name, pixels in zip(self.names, 255 * np.eye(6, dtype=np.uint8), strict=True):
            for folder in ("scans", "other"):
                (tenon.folder / folder / name).parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels.reshape(2, 3)).save(tenon.folder / folder / name)
        self.table = tenon.folder / "scans/ids.csv"
        (tenon.folder / "job.toml").write_text(
            'data = { source = "scans", test = "other", classes = ["a", "b"], size = [2, 3], '
            "channels = 1 }\n"
            'model.layers = [{ type = "flatten" }, { type = "dense", units = 2, bias = false }]\n'
            'optimizer = { type = "sgd", lr = 2 }\ntrain = { epochs = 1, batch_size = 1 }\n'
        )
        save_file({"1.weight": np.zeros((2, 6), np.float32)}, tenon.folder / "start.safetensors")

        def sizes(*flags, status=0):
            flags += (*EXACT, "--init-from", "start.safetensors", "--out", "run", "--overwrite")
            outcome = tenon.train("job.toml", *flags, status=status)
            if status:
                return outcome
            return np.rint(1 / abs(load_file(tenon.folder / "run" / MODEL)["1.weight"][0])).tolist()

        return sizes

    def test_by_their_folders_in_every_class(self, train, tenon):
        assert train("--set=privacy.unit=folder") == [3, 2, 3, 1, 2, 3]
        train(BY_PATIENT, status=2).says('"folder"', "unit_table")
        (tenon.folder / "scans" / self.names[0]).rename(tenon.folder / "scans/a/secret.png")
        refusal = train("--set=privacy.unit=folder", status=2)
        refusal.says("scans/a: image", "its unit's folder")
        assert "secret" not in refusal.err

    def test_by_a_table(self, train):
        def listed(*names, status=0):
            lines = (f"{name},{unit}\n" for name, unit in zip(names, "xxxxyzq", strict=False))
            self.table.write_text("file,patient\n" + "".join(lines))
            return train(BY_PATIENT, "--set=data.unit_table=ids.csv", status=status)

        names = ("a/p0/0.png", "1.png", "2", "b\\p2\\3.png", "./b/p1/4.png", "scans/b/p0/5.png")
        assert listed(*names) == [4, 4, 4, 4, 1, 1]
        self.table.write_text(self.table.read_text().replace(",x", ",é"), "windows-1252")
        flags = (BY_PATIENT, "--set=data.unit_table=ids.csv")
        train(*flags, status=2).says("--encoding")
        assert train(*flags, "--encoding=windows-1252") == [4, 4, 4, 4, 1, 1]
        listed(*names[:5], status=2).says("ids.csv", "does not have it")
        listed(*names, "2", status=2).says("ids.csv:8", "line 4", "another unit")
