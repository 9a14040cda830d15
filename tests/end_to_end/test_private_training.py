"""Private runs through `train`: their flags, their epsilon and their noise."""

import re

import numpy as np
import pytest
from harness import write_digits
from safetensors.numpy import load_file

ROWS = "--set=privacy.rows=300"
NOISE = ("--noise-multiplier", 1.1, ROWS)
TABLE = "\n[privacy]\nnoise_multiplier = 2\nmax_grad_norm = 0.5\ndelta = 1e-4\nrows = 300\n"


def planned_epsilon(tenon, privacy, steps):
    keys = ("sample_rate", "noise_multiplier", "delta", "accountant")
    flags = [f"--{key.replace('_', '-')}={privacy[key]}" for key in keys]
    return tenon("privacy", *flags, "--steps", steps, "--json").json["epsilon"]


def weights(tenon, *words, **options):
    report = tenon.train(*words, "--out", "run", "--overwrite", **options).json
    tensors = load_file(tenon.folder / report["model_file"])
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


@pytest.mark.parametrize("accountant", ["prv", "rdp"])
def test_each_epoch_reports_the_epsilon_of_the_steps_taken(tenon, recipe, device, accountant):
    outcome = tenon.train(recipe, *NOISE, f"--set=privacy.accountant={accountant}", device=device)
    report, privacy = outcome.json, outcome.json["privacy"]
    assert privacy["private"] and privacy["accountant"] == accountant
    assert (privacy["sample_rate"], privacy["divisor"]) == (32 / 300, 32)
    assert report["total_steps"] == privacy["steps"] == 45
    spent = [epoch["epsilon"] for epoch in report["epochs"]]
    assert spent == [planned_epsilon(tenon, privacy, 9 * epoch) for epoch in range(1, 6)]
    assert report["epsilon"] == privacy["epsilon"] == spent[-1]

    printed = np.array(re.findall(r"^epoch .* epsilon ([\d.]+)", outcome.err, re.M), float)
    assert np.all(printed >= spent) and printed == pytest.approx(spent, rel=1e-3)
    assert "sample rate 0.106667, 45 steps" in outcome.err
    assert "warning" not in outcome.err
    assert report["test_accuracy"] > 0.5


def test_a_long_run_never_reports_less_than_it_has_spent(tenon, recipe):
    report = tenon.train(recipe, *NOISE, "--epochs", 150, "--set=privacy.accountant=rdp").json
    spent = [epoch["epsilon"] for epoch in report["epochs"]]
    assert spent == sorted(spent)
    for epoch in (100, 101, 123, 149):
        least, most = (
            planned_epsilon(tenon, report["privacy"], int(9 * epoch * ahead)) for ahead in (1, 1.05)
        )
        assert least <= spent[epoch - 1] <= most
    assert spent[-1] == planned_epsilon(tenon, report["privacy"], 9 * 150)


def test_a_target_epsilon_is_met_and_nearly_spent(tenon, recipe):
    report = tenon.train(recipe, "--target-epsilon", 2, ROWS).json
    assert 1.99 < report["epsilon"] <= 2 == report["privacy"]["target_epsilon"]
    assert report["epsilon"] == planned_epsilon(tenon, report["privacy"], report["total_steps"])


def test_a_target_epsilon_includes_the_noisy_count(tenon, recipe):
    data = write_digits(tenon.folder / "many", train=2000, t10k=10)
    report = tenon.train(recipe, "--data", data, "--target-epsilon", 2).json
    privacy = report["privacy"]
    assert (privacy["rows_from"], privacy["count_epsilon"]) == ("noisy_count", 0.05)
    assert 1.99 < report["epsilon"] <= 2
    assert report["epsilon"] == planned_epsilon(tenon, privacy, report["total_steps"]) + 0.05


def test_flags_replace_the_tables_keys(tenon, recipe):
    def settings(*flags):
        privacy = tenon.train(recipe, "--epochs", 1, *flags).json["privacy"]
        return [privacy[key] for key in ("noise_multiplier", "max_grad_norm", "delta")]

    assert settings(*NOISE) == [1.1, 1, 1e-5]
    recipe.write_text(recipe.read_text() + TABLE)
    assert settings() == [2, 0.5, 1e-4]
    assert settings(*NOISE, "--max-grad-norm", 3, "--delta", 1e-6) == [1.1, 3, 1e-6]
    assert settings("--target-epsilon", 0.1)[0] > 2


def test_no_privacy_gives_the_plain_run_and_no_epsilon(tenon, recipe):
    plain = weights(tenon, recipe)
    recipe.write_text(recipe.read_text() + TABLE)
    assert np.array_equal(weights(tenon, recipe, "--no-privacy"), plain)
    outcome = tenon.train(recipe, "--no-privacy")
    assert not {"epsilon", "privacy", "micro_batch"} & set(outcome.json)
    assert "epsilon" not in outcome.json["epochs"][0] and "epsilon" not in outcome.err


def test_the_report_has_the_micro_batch_and_the_memory_that_it_takes(tenon, recipe):
    small, large = (
        tenon.train(recipe, *NOISE, "--epochs", 1, f"--set=privacy.micro_batch={slots}").json
        for slots in (4, 256)
    )
    assert (small["micro_batch"], large["micro_batch"]) == (4, 256)
    # A weight, two moments and a sum of clipped gradients.
    assert 16 * small["parameters"] < small["step_bytes"] < large["step_bytes"]
    assert small["epsilon"] == large["epsilon"]


def test_the_micro_batch_has_a_limit_and_a_memory_error_names_it(tenon, recipe):
    job = (recipe, *NOISE, "--epochs", 1)
    assert tenon.train(*job, f"--set=privacy.micro_batch={10**9}").json["micro_batch"] == 16384
    outcome = tenon.train(*job, "--max-memory", "1K", status=1)
    outcome.says("with a micro-batch of 2", "no micro-batch fits")
    assert "batch size" not in outcome.err


def test_a_rate_set_outright_gives_the_expected_size_and_the_slots(tenon, recipe):
    job = (recipe, *NOISE, "--epochs", 1)
    derived = tenon.train(*job, "--batch-size", 150).json
    for divisor in (1, 5000):
        outcome = tenon.train(*job, "--batch-size", divisor, "--set=privacy.sample_rate=0.5")
        assert "batches of 150 on average" in outcome.err and f"divisor {divisor:,}" in outcome.err
        assert outcome.json["expected_batch_size"] == 150
        assert outcome.json["micro_batch"] == derived["micro_batch"]


def test_an_epoch_that_draws_no_rows_has_no_train_loss(tenon, recipe):
    data = write_digits(tenon.folder / "one", train=1, t10k=10)
    job = (recipe, *NOISE, "--insecure-seed", "--data", data, "--set=privacy.sample_rate=0.1")
    outcome = tenon.train(*job, "--epochs", 30)
    empty = sum(epoch["train_loss"] is None for epoch in outcome.json["epochs"])
    assert outcome.err.count("train loss n/a") == empty > 0
    assert "nan" not in outcome.err.partition("epoch")[2]


def test_empty_steps_are_counted_and_add_the_noise_that_is_reported(tenon, recipe, device):
    data = write_digits(tenon.folder / "few", train=100, t10k=10)
    job = (recipe, "--data", data, "--epochs", 1, "--set=optimizer.type=sgd")
    job += ("--set=model.layers.1.units=200", "--set=privacy.sample_rate=0.001")
    job += ("--noise-multiplier", 5, "--max-grad-norm", 2, "--set=privacy.rows=100")
    report = tenon.train(*job, device=device).json
    assert report["total_steps"] == 1000
    assert report["epsilon"] == planned_epsilon(tenon, report["privacy"], 1000) > 0

    start, end = (weights(tenon, *job, "--lr", rate, device=device) for rate in (0, 1))
    # The gradients of about 100 rows add under 1% to this, and the bound is six standard errors.
    deviation = 5 * 2 * np.sqrt(1000) / 32
    assert np.std(end - start) == pytest.approx(deviation, rel=6 / np.sqrt(2 * start.size))


def test_with_a_public_size_a_removed_row_changes_no_setting(tenon, recipe):
    def privacy(rows, *flags):
        data = write_digits(tenon.folder / f"{rows}-{len(flags)}", train=rows, t10k=10)
        return tenon.train(recipe, "--data", data, "--target-epsilon", 3, *flags).json["privacy"]

    outright = [privacy(rows, ROWS, "--set=privacy.sample_rate=0.1") for rows in (304, 303)]
    assert outright[0] == outright[1]
    assert [outright[0][key] for key in ("sample_rate", "divisor", "steps")] == [0.1, 32, 50]
    # By the true counts, these would take 50 steps and 45.
    derived = [privacy(rows, ROWS) for rows in (304, 303)]
    assert derived[0] == derived[1]
    assert [derived[0][key] for key in ("sample_rate", "divisor", "steps")] == [32 / 300, 32, 45]
    assert "size of 300 rows is taken as public" in str(derived[0]["assumptions"])


def test_the_seed_does_not_fix_a_private_run(tenon, recipe, device):
    for noise in (1, 0):  # without noise, only the sampling is left to differ
        job = (recipe, "--noise-multiplier", noise, ROWS, "--seed", 7)
        assert not np.allclose(*(weights(tenon, *job, device=device) for _ in range(2)))


def test_the_insecure_seed_does(tenon, recipe, device):
    first, again, other = (
        weights(tenon, recipe, *NOISE, "--insecure-seed", "--seed", seed, device=device)
        for seed in (7, 7, 8)
    )
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_a_delta_above_one_over_the_rows_warns(tenon, recipe):
    def printed(delta):
        return tenon.train(recipe, *NOISE, "--epochs", 1, "--delta", delta).err

    assert "warning: delta 0.004 is above 1/N for 300 rows" in printed(0.004)
    assert "warning" not in printed(0.003)


def test_batch_norm_is_refused_by_name_with_what_to_use(tenon, recipe):
    layers = '{ type = "flatten" },\n  { type = "batch_norm" },'
    recipe.write_text(recipe.read_text().replace('{ type = "flatten" },', layers))
    tenon.train(recipe, "--epochs", 1)
    outcome = tenon.train(recipe, *NOISE, "--out", "run", status=2)
    outcome.says("own.toml:7", "layer 1 (batch_norm)", "privately", "group_norm", "layer_norm")
    assert not list(tenon.folder.glob("run/[!.]*"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--noise-multiplier -1", "'noise_multiplier' must be"),
        ("--target-epsilon 0", "'target_epsilon' must be above 0"),
        (f"--target-epsilon 0.01 --set privacy.accountant=rdp {ROWS}", "out of reach"),
        ("--noise-multiplier 1 --target-epsilon 3", "not both"),
        ("--noise-multiplier 1 --delta 1", "'delta' must be above 0 and below 1"),
        ("--noise-multiplier 1 --delta -1e-5", "'delta' must be above 0 and below 1"),
        ("--noise-multiplier 1 --max-grad-norm 0", "'max_grad_norm' must be"),
        (f"--noise-multiplier 1 --batch-size 301 {ROWS}", "a sample rate above 1"),
        ("--noise-multiplier 2", "Set 'rows' under [privacy]"),
        ("--noise-multiplier 1 --set privacy.sample_rate=2", "'sample_rate' must be"),
        ("--noise-multiplier 1 --set train.shuffle=false", "always draws Poisson batches"),
        ("--noise-multiplier 1 --no-privacy", "--no-privacy contradicts --noise-multiplier"),
        ("--max-grad-norm 1", "--noise-multiplier and --target-epsilon"),
        ("--delta 1e-6", "--noise-multiplier and --target-epsilon"),
        ("--insecure-seed", "--noise-multiplier and --target-epsilon"),
    ],
)
def test_a_senseless_setting_is_refused_with_its_cause(tenon, recipe, words, message):
    outcome = tenon.train(recipe, *words.split(), status=2)
    outcome.says(message)
    assert outcome.out == ""


def test_a_recurrent_layers_gates_count_toward_the_micro_batch(tenon):
    def slots(units):
        data = "{ source = 'random', kind = 'tokens', shape = [64], rows = 400, test_rows = 2 }"
        layers = "[{ type = 'embedding', dim = 2 }, { type = 'lstm', units = %d }]"
        flags = ("--set", f"data={data}", "--set", f"model.layers={layers % units}")
        return tenon.train("dp-names", *flags, "--epochs", 1).json["micro_batch"]

    assert slots(128) < slots(10)
