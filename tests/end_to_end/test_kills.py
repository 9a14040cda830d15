"""Runs that are killed again and again, and resumed with one command line."""

import random
import re
import signal
from collections import Counter

from runs import (
    BEST,
    CHECKPOINT,
    LEDGER,
    METRICS,
    MODEL,
    PLAIN_FILES,
    PRIVATE_FILES,
    STATEMENT,
    SUMMARY,
    fill_disk,
    interrupt,
    ledger,
    ledger_steps,
    metrics,
    names,
    saved_steps,
    send,
    summary,
    without_times,
    write_stateful,
)

KILLS = 50
KINDS = ["SIGKILL"] * 5 + ["SIGTERM", "SIGUSR1", "SIGINT"] + ["full disk"] * 2
EPOCHS, STEPS_PER_EPOCH = 12, 188


def stateful_job(tenon, device, norm):
    """On a GPU a dense layer replaces the convolution, so that no process has to load cuDNN."""
    job = (write_stateful(tenon.folder, norm), "--epochs", EPOCHS)
    if device == "cpu":
        return job
    layers = ("'flatten'", "'dense', units = 32", f"'{norm}', activation = 'relu'")
    return (*job, *(f"--set=model.layers.{i}={{ type = {it} }}" for i, it in enumerate(layers)))


def stamp(path):
    return path.stat().st_mtime_ns if path.exists() else None


def kill_and_resume(tenon, job, device, kills, check):
    """Gives each folder that reached the end, with its last report. Saving all the time puts most
    kills within a write."""
    draw = random.Random(5)
    kinds = draw.sample(KINDS * (kills // len(KINDS)), kills)
    finished, places, struck = [], set(), Counter()
    for _ in range(4 * kills):
        run = tenon.folder / f"run-{len(finished)}"
        words = ("train", *job, "--device", device, "--json", "--out", run, "--resume")
        if not kinds:
            finished.append((run, tenon(*words).json))
            break
        kind = kinds[-1]
        strike = (
            fill_disk(draw.randrange(4000)) if kind == "full disk" else send(signal.Signals[kind])
        )
        # From the attempt's first write, or from a random step on.
        known, goal = stamp(run / SUMMARY), saved_steps(run) + draw.randrange(1, 150)
        early = draw.random() < 0.25
        outcome = interrupt(
            tenon,
            (*words, "--checkpoint-every", 0.001),
            strike,
            lambda: stamp(run / SUMMARY) != known if early else saved_steps(run) >= goal,  # noqa: B023
            delay=draw.random() * 0.005,
        )
        check(run, outcome)
        if outcome.status == 0:
            finished.append((run, outcome.json))
            continue
        assert outcome.status == {"SIGKILL": -9, "full disk": 1}.get(kind, 75), outcome.err
        if kind == "full disk":
            outcome.says("cannot write", "File too large")
        struck[kinds.pop()] += 1
        places.add(saved_steps(run))
    assert struck.total() == kills
    assert sum(place % STEPS_PER_EPOCH != 0 for place in places) >= kills // 4
    return finished


def test_a_killed_run_resumes_to_the_bits_of_an_unbroken_one(tenon, device):
    job = stateful_job(tenon, device, "batch_norm")
    whole = tenon.folder / "whole"
    expected = without_times(tenon.train(*job, "--out", whole, device=device).json["epochs"])
    assert expected[0]["step"] == STEPS_PER_EPOCH

    def check(run, _):
        assert summary(run)["steps_done"] <= saved_steps(run)
        if (run / METRICS).exists():
            lines = without_times(metrics(run))
            assert lines == without_times(metrics(whole))[: len(lines)]

    for run, report in kill_and_resume(tenon, job, device, KILLS, check):
        assert names(run) == PLAIN_FILES
        assert without_times(report["epochs"]) == expected
        assert without_times(metrics(run)) == without_times(metrics(whole))
        for name in (MODEL, BEST):
            assert (run / name).read_bytes() == (whole / name).read_bytes()


def check_ledger_covers(run, outcome):
    """All that was printed or written, and it counts as released unless it is a checkpoint."""
    outputs = [int(epoch) for epoch in re.findall(r"epoch +(\d+)/\d+  train", outcome.err)]
    if (run / METRICS).exists():
        outputs += [line["epoch"] for line in metrics(run)]
    if (run / MODEL).exists() or (run / STATEMENT).exists():
        outputs.append(EPOCHS)
    outputs.append(summary(run).get("best", {"epoch": 0})["epoch"])
    if not (run / LEDGER).exists():
        assert max(outputs) == 0 and not list(run.glob("*.safetensors*"))
        assert not list(run.glob(f"{CHECKPOINT}*"))
        return
    released = ledger_steps(run) - ledger(run).get("unreleased_steps", 0)
    assert released >= max(outputs) * STEPS_PER_EPOCH
    assert ledger_steps(run) >= saved_steps(run)
    assert released > 0 or not list(run.glob("*.safetensors*"))


def private_job(tenon, device, *flags):
    """A process takes half a second to start on a GPU."""
    job = (*stateful_job(tenon, device, "layer_norm"), *flags)
    return (*job, "--set=privacy.public_test=true"), KILLS if device == "cpu" else 10


def test_a_killed_private_run_ends_with_the_same_epsilon(tenon, device):
    job, kills = private_job(tenon, device, "--target-epsilon=4", "--set=privacy.accountant=rdp")
    job += ("--set=privacy.rows=3000",)  # each folder would draw a count of its own
    whole = tenon.folder / "whole"
    expected = tenon.train(*job, "--out", whole, device=device).json
    for run, report in kill_and_resume(tenon, job, device, kills, check_ledger_covers):
        assert names(run) == PRIVATE_FILES | {BEST}
        assert report["epsilon"] == expected["epsilon"] <= 4
        for ours, theirs in zip(metrics(run), expected["epochs"], strict=True):
            assert ours["epsilon"] == theirs["epsilon"]
        for name in (LEDGER, STATEMENT):
            assert (run / name).read_bytes() == (whole / name).read_bytes()


def test_with_seeded_noise_it_also_ends_with_the_same_bits(tenon, device):
    job, _ = private_job(tenon, device, "--noise-multiplier=1", "--insecure-seed")
    expected = tenon.train(*job, "--out", "whole", device=device).json
    for run, report in kill_and_resume(tenon, job, device, 10, check_ledger_covers):
        assert without_times(report["epochs"]) == without_times(expected["epochs"])
        assert (run / MODEL).read_bytes() == (tenon.folder / "whole" / MODEL).read_bytes()
