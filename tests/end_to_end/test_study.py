"""A study's ledger: what each way of running takes of its budget."""

import fcntl
import json
import shutil
import signal
import time

import dp_accounting as dp
import numpy as np
import pytest
from page import Page
from runs import CHECKPOINT, STATEMENT, contents, ledger_steps, saved_steps, summary, wait_until
from scipy.special import logsumexp

STUDY = "study.ledger"
RATE, STEPS = 32 / 300, 9  # of an epoch
ROWS = "--set=privacy.rows=300"


def joining(budget=8, ledger=STUDY):
    flags = (f"--set=privacy.ledger={ledger}", "--set=privacy.accountant=rdp", "--threads=1")
    return (*flags, f"--set=privacy.budget={budget}") if budget else flags


@pytest.fixture
def train(tenon, recipe):
    def run(*flags, noise=2, epochs=2, budget=8, ledger=STUDY, **options):
        job = (recipe, ROWS, "--noise-multiplier", noise, "--epochs", epochs)
        return tenon.train(*job, *joining(budget, ledger), *flags, **options)

    return run


@pytest.fixture
def file(tmp_path):
    return tmp_path / STUDY


def account(tenon):
    (study,) = tenon("compare", STUDY, "--json").json["studies"]
    return study


def reserved(tenon):
    return [entry["steps"] for entry in account(tenon)["entries"]]


def steps(count, noise=2, rate=RATE):
    step = dp.PoissonSampledDpEvent(rate, dp.GaussianDpEvent(float(noise)))
    return dp.SelfComposedDpEvent(step, count)


def google(orders, events):
    return dp.rdp.RdpAccountant(orders).compose(dp.ComposedDpEvent(events)).get_epsilon(1e-5)


def count_event(scale, order):
    """Google's Renyi accountant has no discrete Laplace noise, so this sums over its outputs."""
    outputs = np.arange(-200 * scale, 200 * scale)
    log_p, log_q = (-np.abs(outputs - shift) / scale for shift in (0, 1))
    log_moment = logsumexp(order * log_p + (1 - order) * log_q) - logsumexp(log_p)
    return dp.ZCDpEvent(rho=0.0, xi=log_moment / (order - 1))


@pytest.mark.parametrize(("budget", "order"), [(8, 4), (1, 18), (40, 2)])
def test_totals_agree_with_googles_accountant(tenon, train, budget, order):
    random = np.random.default_rng(budget)
    events = []
    for rate in (1.0, *random.uniform(0.02, 0.5, 2)):
        noise = float(random.uniform(12, 30) / budget**0.75)
        report = train(f"--set=privacy.sample_rate={rate}", noise=noise, budget=budget).json
        events.append(steps(report["total_steps"], noise, rate))
        study = report["privacy"]["study"]
        assert study["reserved_epsilon"] == pytest.approx(google([order], events), rel=1e-6)
    assert (study["order"], study["runs"], study["unit"]) == (order, 3, "row")
    assert account(tenon)["reserved_epsilon"] == pytest.approx(study["reserved_epsilon"])


def test_the_count_the_held_out_scores_and_a_full_curve_are_covered(tenon, recipe, digits):
    for path in digits.glob("t10k*"):
        path.unlink()
    job = (
        recipe,
        *joining(),
        "--target-epsilon=4",
        "--epochs=2",
        "--set=data.classes=[0,1,2,3,4,5,6,7,8,9]",
    )
    job += ("--set=privacy.sample_rate=0.125", "--set=train.train_metrics=full")
    privacy = tenon.train(*job, "--out=run").json["privacy"]
    assert privacy["held_out"]
    noise, scale = privacy["noise_multiplier"], round(1 / privacy["count_epsilon"])
    scores = noise / (0.125 * np.sqrt(16))
    trained = [steps(16, noise, 0.125), dp.GaussianDpEvent(8 * scores)]
    sides = (trained, [dp.GaussianDpEvent(scores)])
    expected = max(google([4], [*side, count_event(scale, 4)]) for side in sides)
    assert account(tenon)["reserved_epsilon"] == pytest.approx(expected, rel=1e-6)

    # A dry run shows a count, and so pays for it. A resumed run keeps its own.
    tenon.train(*job, "--dry-run")
    tenon.train(*job, "--out=run", "--resume")
    assert (account(tenon)["counts"], reserved(tenon)) == (2, [16])


def test_eight_jobs_at_once_some_killed_stay_within_the_budget(tenon, recipe, file):
    epochs, noise = 400, 9.5
    one = steps(epochs * STEPS, noise)
    assert google([4], [one] * 5) < 8 < google([4], [one] * 6)
    job = ("train", recipe, ROWS, *joining(), "--noise-multiplier", noise, "--epochs", epochs)
    job += ("--device=cpu", "--checkpoint-every=0.05", "--resume")
    folders = [tenon.folder / f"run{number}" for number in range(8)]
    with file.open("w") as held:
        # They all meet at the lock, with no ledger made yet.
        fcntl.flock(held, fcntl.LOCK_EX)
        jobs = [tenon.start(*job, "--out", folder) for folder in folders]
        time.sleep(0.5)
    try:
        # One as it reserves, and two once they have released steps.
        wait_until(lambda: file.stat().st_size > 0, jobs[0])
        jobs[0].kill()
        killed = 0
        for process, folder in zip(jobs[1:], folders[1:], strict=True):
            wait_until(lambda folder=folder: saved_steps(folder) > 0, process)
            if killed < 2 and process.poll() is None:
                process.kill()
                killed += 1
        errors = [process.communicate(timeout=120)[1].decode() for process in jobs]
    finally:
        for process in jobs:
            process.kill()
    statuses = [process.returncode for process in jobs]
    assert -signal.SIGKILL in statuses[1:]
    for status, error in zip(statuses, errors, strict=True):
        assert status in (0, -signal.SIGKILL) or "budget would be exceeded" in error
    assert reserved(tenon) == [epochs * STEPS] * 5

    # The killed jobs end on what they had reserved, though the budget has no more room.
    begun = [folder for folder in folders if (folder / CHECKPOINT).exists()]
    for folder in begun:
        tenon(*job, "--out", folder)
        assert ledger_steps(folder) == epochs * STEPS
    tenon(*job, "--out=late", status=2).says("budget would be exceeded")
    study = account(tenon)
    assert {str(folder) + "/" for folder in begun} <= {run["folder"] for run in study["entries"]}
    assert study["reserved_epsilon"] == pytest.approx(google([4], [one] * 5), rel=1e-6)


def test_every_way_of_running_counts(tenon, recipe, train):
    train()
    train("--out=run")
    train("--out=run", "--overwrite", budget=None)
    train("--dry-run")
    assert reserved(tenon) == [18] * 3
    train("--out=run", "--resume")
    train("--out=run", "--resume", epochs=3, noise=3)
    assert reserved(tenon) == [18, 18, 27]
    flags = (ROWS, *joining(), "--noise-multiplier=2", "--epochs=1", "--device=cpu")
    tenon("bench", recipe, *flags, "--repeats=2")
    assert reserved(tenon) == [18, 18, 27, 9, 9, 9]
    expected = google([4], [steps(3 * 18 + 3 * 9), steps(9, 3)])
    assert account(tenon)["reserved_epsilon"] == pytest.approx(expected, rel=1e-6)


def test_ranks_reserve_once_and_are_refused_together(tenon, recipe, ranks):
    job = ("train", recipe, ROWS, *joining(), "--epochs=2", "--out=run", "--overwrite")
    ranks(2, *job, "--noise-multiplier=2")
    ranks(2, *job, "--noise-multiplier=0.3", status=2).says("budget would be exceeded")
    assert [run["released_steps"] for run in account(tenon)["entries"]] == [18]


def test_a_refused_run_loses_nothing_and_is_told_what_fits(tenon, train, file):
    train(noise=0.3, status=2).says("budget would be exceeded")
    train("--out=run")
    before = contents(tenon.folder / "run"), file.read_bytes()
    assert "does NOT FIT" in train("--dry-run", noise=0.3).err
    train("--out=run", "--resume", epochs=2000, status=2).says("budget would be exceeded")
    refusal = train("--out=run", "--overwrite", noise=0.3, status=2)
    assert (contents(tenon.folder / "run"), file.read_bytes()) == before
    assert "epoch" not in refusal.err
    train(noise=refusal.err.split()[-1])
    assert 0.9 < account(tenon)["reserved_share"] <= 1


def test_an_older_copy_of_a_folder_is_a_run_of_its_own(tenon, train):
    train("--out=run")
    shutil.copytree(tenon.folder / "run", tenon.folder / "copy")
    train("--out=run", "--resume", epochs=3)
    assert "another copy" in train("--out=copy", "--resume", epochs=4).err
    train("--out=run", "--resume", epochs=5)
    train("--out=copy", "--resume", epochs=6)
    assert reserved(tenon) == [45, 54]


def test_a_run_releases_nothing_once_its_ledger_is_gone(tenon, recipe, file):
    job = ("train", recipe, ROWS, *joining(), "--noise-multiplier=500", "--epochs=1000000")
    with tenon.start(*job, "--device=cpu", "--out=run", "--checkpoint-every=60") as process:
        try:
            wait_until(lambda: (tenon.folder / "run/metrics.jsonl").exists(), process)
            with file.open("r+") as held:
                fcntl.flock(held, fcntl.LOCK_EX)
                lines = [json.loads(line) for line in held]
                held.truncate(0)
            error = process.communicate(timeout=60)[1].decode()
        finally:
            process.kill()
    assert process.returncode == 1
    assert "lost its reservation" in error
    shown = (tenon.folder / "run/metrics.jsonl").read_text().count("\n")
    assert summary(tenon.folder / "run")["epochs_done"] == shown
    assert shown * STEPS <= lines[-1].get("steps", 0)


def test_a_run_cannot_leave_its_study(tenon, recipe, train, file):
    train()
    older = file.read_bytes()
    train("--out=run")
    again = ("--out=run", "--resume")
    alone = tenon.train(recipe, ROWS, "--noise-multiplier=2", *again, status=2)
    alone.says("privacy.ledger", "absent")
    train(ledger="other")
    train(*again, ledger="other", status=2).says("another study's ledger")
    file.rename(tenon.folder / "moved")
    train(*again, status=2).says(STUDY, "is missing")
    file.write_bytes(older)
    train(*again, status=2).says("older copy")
    file.unlink()
    file.symlink_to("moved")
    train(*again, epochs=3)
    assert file.is_symlink()
    assert reserved(tenon) == [18, 27]


def test_a_run_must_agree_with_the_studys_terms(tenon, recipe, train, file):
    train(budget=None, status=2).says("there is no ledger", "'budget'")
    train(noise=0, status=2).says("no noise")
    train("--insecure-seed", status=2).says("insecure_seed")
    train(budget=51, status=2).says("budget", 50)
    train(ledger="nowhere/study", status=2).says("cannot write", "nowhere/study")
    tenon.train("--noise-multiplier=2", "--set=privacy.budget=8", status=2).says("needs 'ledger'")
    assert not file.exists()
    train()
    train(budget=9, status=2).says("budget of 8, not 9")
    assert "has delta 1e-05" in train("--delta=1e-6").err
    file.write_text(file.read_text().replace('"row"', '"patient"'))
    train(status=2).says("each 'patient'", "each 'row'")


def test_a_ledger_is_found_from_its_recipe(tenon, recipe, file):
    keys = f"rows = 300\nnoise_multiplier = 2\nledger = '{STUDY}'\nbudget = 8"
    recipe.write_text(f"{recipe.read_text()}\n[privacy]\n{keys}\n")
    tenon.train(recipe, "--epochs=1", "--out=runs/a")
    tenon.train("runs/a/recipe.toml")
    assert list(tenon.folder.rglob(STUDY)) == [file]
    assert reserved(tenon) == [9, 9]
    file.rename(tenon.folder / "moved")
    tenon.train("runs/a/recipe.toml", status=2).says("there is no ledger")


def test_a_count_that_lowers_the_default_delta_leaves_the_study_usable(tenon):
    (tenon.folder / "rows.csv").write_text("x,label\n" + "0,0\n1,1\n" * 60_000)
    (tenon.folder / "job.toml").write_text(
        'data = { source = "rows.csv", classes = [0, 1], standardize = false }\n'
        'model.layers = [{ type = "dense", units = 2 }]\noptimizer.type = "sgd"\n'
    )
    flags = (*joining(), "--noise-multiplier=2", "--epochs=1", "--batch-size=10000")
    privacy = tenon.train("job.toml", *flags).json["privacy"]
    assert (privacy["delta"], privacy["study"]["delta"]) == (1e-6, 1e-5)


def test_held_out_rows_that_are_public_join_no_study_and_no_total(tenon, recipe, digits, train):
    public = "--set=privacy.public_test=true"
    train(public)
    for path in digits.glob("t10k*"):
        path.unlink()
    flags = (public, "--set=data.classes=[0,1,2,3,4,5,6,7,8,9]")
    train(*flags, status=2).says("'public_test'", "no study's budget")
    assert reserved(tenon) == [18]

    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        job = (recipe, ROWS, *flags, "--noise-multiplier=2", "--epochs=1")
        tenon.train(*job, "--seed", seed, "--out", name)
    assert tenon("compare", "a", "b", "--json").json["total"]["epsilon"] > 0
    assert "declare public" in tenon("compare", "a", "c", "--json").json["total"]["reason"]


def test_a_damaged_ledger_is_refused_and_left_alone(tenon, train, file):
    train("--out=run")
    terms, run, release = file.read_text().splitlines(keepends=True)
    for content, *message in [
        ("my notes", "not a study's ledger"),
        (terms.replace('"version":1', '"version":2'), "newer Tenon"),
        (terms.replace('"order":4', '"order":1'), f"{STUDY}:1", "out of range"),
        (terms + run[:50] + "\n" + release, f"{STUDY}:2", "not valid"),
        (terms + release, f"{STUDY}:2", "missing"),
        (terms + run.replace(":2.0", ":0.0"), f"{STUDY}:2", "no noise"),
    ]:
        file.write_text(content)
        train(status=2).says(*message)
        assert file.read_text() == content
    with file.open("w") as huge:
        huge.truncate(65 << 20)
    train(status=2).says("64 MiB")


def test_half_a_line_is_dropped_and_an_editors_changes_are_not(tenon, train, file):
    train()
    terms, run = file.read_text().splitlines()
    for content in (f"{terms}\n{run}\n{run[:90]}", f"\ufeff{terms}\r\n\r\n{run}"):
        file.write_text(content)
        train(epochs=1)
        assert reserved(tenon) == [18, 9]


def test_the_page_tells_a_board_what_the_guarantee_means(tenon, train):
    privacy = train("--out=run").json["privacy"]
    page = Page(tenon.folder / "run")
    assert set(privacy["assumptions"] + privacy["not_covered"]) == set(page.texts("li"))
    assert privacy["mechanism"] in page.texts("p")
    claim, unit, study = (text.split() for text in page.texts("b")[:3])
    assert 0 <= float(claim[1]) - privacy["epsilon"] < 1e-3
    assert (claim[4].rstrip(","), unit[0], study[1]) == ("1e-05", "row.", "8")
    assert "This run was not audited." in page.texts("p")
    assert "epsilon = 8" in (tenon.folder / "run" / STATEMENT).read_text()

    cells = [float(cell[:-1]) / 100 for cell in page.texts("td")[:18]]
    false, with_run, with_study = np.reshape(cells, (6, 3)).T

    def is_possible(true, epsilon):
        """The definition, for the attacker's yes and for its no."""
        factor = np.exp(epsilon)
        return (true <= factor * false + 1e-5) & (1 - false <= factor * (1 - true) + 1e-5)

    assert is_possible(with_run * 0.998, privacy["epsilon"]).all()
    assert not is_possible(with_run + 1e-12, privacy["epsilon"]).any()
    moment = with_study**4 / false**3 + (1 - with_study) ** 4 / (1 - false) ** 3
    excess = np.log(moment) / 3 - privacy["study"]["capacity"]
    assert ((excess >= 0) | ~is_possible(with_study + 1e-12, 8)).all()
    assert (excess[:2] < 0.01).all()


def test_an_audit_pays_and_is_on_the_page(tenon, recipe):
    job = (recipe, ROWS, *joining(), "--noise-multiplier=2", "--epochs=2", "--device=cpu")
    audit = tenon("audit", *job, "--out=run", "--json").json["audit"]
    assert reserved(tenon) == [18]
    (verdict,) = (text for text in Page(tenon.folder / "run").texts("b") if "canaries" in text)
    assert verdict.startswith(f"Passed. {audit['canaries']:,} canaries")
    shown = float(verdict.partition("at least ")[2].partition(",")[0])
    assert 0 <= audit["epsilon_lower_bound"] - shown < 1e-3
    assert "95% confidence" in verdict
