"""Stopping a run, and going on from its checkpoint."""

import os
import signal
import struct

import numpy as np
import pytest
from runs import (
    CHECKPOINT,
    MODEL,
    RECIPE,
    contents,
    interrupt,
    metrics,
    saved_steps,
    send,
    summary,
    wait_until,
    without_times,
    write_stateful,
)
from safetensors.numpy import load_file

ENDLESS = ("--epochs", 10**6)


@pytest.fixture
def run(tenon):
    return tenon.folder / "run"


def stop_in_first_epoch(tenon, run, *job, device="cpu", number=signal.SIGTERM):
    """A signal that comes before the first step is answered after it."""
    words = ("train", *job, "--device", device, "--json", "--out", run)
    outcome = interrupt(tenon, words, send(number), (run / ".lock").exists)
    assert outcome.status == 75, outcome.err
    return outcome


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_saves_the_run_and_exits_with_75(tenon, recipe, run, number):
    outcome = stop_in_first_epoch(tenon, run, recipe, *ENDLESS, number=number)
    assert number.name in outcome.err and "--resume" in outcome.err
    assert outcome.json["status"] == summary(run)["status"] == "interrupted"
    assert outcome.json["steps_done"] == summary(run)["steps_done"] == saved_steps(run) > 0
    assert not (run / MODEL).exists()


def test_a_second_interrupt_ends_the_process_at_once(tenon, run):
    """The command waits for a recipe that never comes, so only a signal can end it."""
    os.mkfifo(tenon.folder / "slow.toml")
    with (
        tenon.start("train", "slow.toml", "--out", run) as process,
        open(tenon.folder / "slow.toml", "w"),
    ):
        try:
            process.send_signal(signal.SIGINT)
            wait_until(lambda: not catches(process, signal.SIGINT), process)
            assert process.poll() is None
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()


def catches(process, number):
    with open(f"/proc/{process.pid}/status") as status:
        mask = next(line.split()[1] for line in status if line.startswith("SigCgt"))
    return int(mask, 16) >> (number - 1) & 1


def test_resuming_a_finished_run_changes_nothing(tenon, recipe, run):
    first = tenon.train(recipe, "--out", run, "--resume").json
    before = contents(run)
    again = tenon.train(recipe, "--out", run, "--resume").json
    assert contents(run) == before
    assert again["epochs"] == first["epochs"] and again["resumed_from_step"] == 50


@pytest.mark.parametrize("name", [MODEL, RECIPE, "run.json", "metrics.jsonl"])
def test_resuming_writes_a_damaged_result_again(tenon, recipe, run, name):
    first = tenon.train(recipe, "--out", run).json
    kept = {file: (run / file).read_bytes() for file in (MODEL, RECIPE, "metrics.jsonl")}
    whole = (run / name).read_bytes()
    (run / name).write_bytes(whole[: len(whole) // 2])
    assert tenon.train(recipe, "--out", run, "--resume").json["epochs"] == first["epochs"]
    assert {file: (run / file).read_bytes() for file in kept} == kept
    assert tenon("eval", run, "--device", "cpu", "--json").json["test_samples"] == 50


def test_more_epochs_extend_a_run(tenon, recipe, run, device):
    whole = tenon.train(recipe, "--epochs", 8, "--out", "whole", device=device).json
    for epochs in (3, 8):
        report = tenon.train(
            recipe, "--epochs", epochs, "--out", run, "--resume", device=device
        ).json
    assert without_times(report["epochs"]) == without_times(whole["epochs"])
    assert len(metrics(run)) == 8
    for name in (MODEL, RECIPE):
        assert (run / name).read_bytes() == (tenon.folder / "whole" / name).read_bytes()
    tenon.train(recipe, "--out", run, "--resume", status=2).says("train.epochs is 5", "epoch 8")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("--set=model.layers.1.units=12", "model.layers.1.units was 10 and is now 12"),
        ("--set=model.layers.1.activation=relu", "model.layers.1.activation was absent"),
        ("--set=optimizer.type=sgd", 'optimizer.type was "adam" and is now "sgd"'),
        ("--batch-size=16", "train.batch_size was 32 and is now 16"),
        ("--seed=1", "train.seed was 0 and is now 1"),
        ("--set=data.mean=0.5", "data.mean"),
        ("--noise-multiplier=1", "privacy."),
    ],
)
def test_a_changed_recipe_is_refused_by_name(tenon, recipe, run, change, named):
    tenon.train(recipe, "--out", run)
    before = contents(run)
    tenon.train(recipe, change, "--out", run, "--resume", status=2).says("cannot resume", named)
    assert contents(run) == before


def test_data_may_move_but_not_change(tenon, recipe, digits, run):
    tenon.train(recipe, "--out", run)
    moved = digits.rename(tenon.folder / "moved")
    job = (recipe, "--data", moved, "--out", run, "--resume")
    tenon.train(*job, "--epochs", 6)
    for name in ("train-images-idx3-ubyte", "t10k-labels-idx1-ubyte"):
        content = (moved / name).read_bytes()
        (moved / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        tenon.train(*job, "--epochs", 7, status=2).says("the data has changed", moved)
        (moved / name).write_bytes(content)


def test_a_damaged_checkpoint_is_refused_and_kept(tenon, recipe, run):
    tenon.train(recipe, "--out", run)
    whole = (run / CHECKPOINT).read_bytes()
    for content, cause in [
        (b"", "too short"),
        (b"x" * 100, "not a Tenon checkpoint"),
        (whole[:-1], "truncated"),
        (whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:], "checksum"),
        (whole[:16] + struct.pack("<Q", 2**62) + whole[24:], "the limit is"),
        (whole[:24] + struct.pack("<Q", 2**64 - 1) + whole[32:], "claims"),
    ]:
        (run / CHECKPOINT).write_bytes(content)
        tenon.train(recipe, "--out", run, "--resume", status=2).says(CHECKPOINT, cause)
        assert (run / CHECKPOINT).read_bytes() == content


def test_a_diverged_run_keeps_its_last_good_checkpoint(tenon, recipe, run):
    job = (recipe, "--set=optimizer={ type = 'sgd', weight_decay = 1 }", "--out", run, "--resume")
    tenon.train(*job, "--epochs", 1)
    tenon.train(*job, "--lr", 1e30, "--checkpoint-every", 1e-9, status=1).says("not finite")
    assert summary(run)["status"] == "diverged" and saved_steps(run) == 11


def test_convolutions_resume_to_the_same_bits(tenon, run, device):
    job = (write_stateful(tenon.folder), "--epochs", 2)
    check_resumed_elsewhere(tenon, run, job, (device, ()), (device, ()))
    assert (run / MODEL).read_bytes() == (tenon.folder / "whole" / MODEL).read_bytes()


def test_the_flags_need_a_folder(tenon, recipe):
    tenon.train(recipe, "--resume", status=2).says("--resume needs --out")
    tenon.train(recipe, "--out", "run", "--checkpoint-every", 0, status=2).says("above 0")


def check_resumed_elsewhere(tenon, run, job, before, after):
    """`before` and `after` are (device, flags). The stop is within an epoch."""
    whole = tenon.train(*job, *before[1], "--out", "whole", device=before[0]).json
    words = ("train", *job, *before[1], "--device", before[0], "--out", run, "--resume")
    steps = whole["epochs"][0]["step"]
    while saved_steps(run) < 3 or saved_steps(run) % steps == 0:
        known = saved_steps(run)
        stopped = interrupt(
            tenon,
            (*words, "--checkpoint-every", 1e-9),
            send(signal.SIGTERM),
            lambda: saved_steps(run) > known + 2,  # noqa: B023
        )
        assert stopped.status == 75, stopped.err
    resumed = tenon.train(*job, *after[1], "--out", run, "--resume", device=after[0]).json
    assert resumed["resumed_from_step"] % steps != 0
    for ours, theirs in zip(resumed["epochs"], whole["epochs"], strict=True):
        for key in ("train_loss", "test_loss"):
            assert ours[key] == pytest.approx(theirs[key], rel=1e-4)
    expected = load_file(tenon.folder / "whole" / MODEL)
    for name, values in load_file(run / MODEL).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-4, err_msg=name)
    return whole, resumed


# Plain SGD and tanh keep rounding errors from growing.
SMOOTH = (
    "--set=optimizer={ type = 'sgd', lr = 0.02, momentum = 0.9 }",
    "--set=model.layers.1.activation=tanh",
    "--precision=fp32",
    "--epochs=2",
)


@pytest.mark.parametrize("order", [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_checkpoint_resumes_on_the_other_backend(tenon, run, gpu, order):
    job = (write_stateful(tenon.folder), *SMOOTH)
    check_resumed_elsewhere(tenon, run, job, *((name, ()) for name in order))
    assert [attempt["backend"] for attempt in summary(run)["attempts"]][-2:] == list(order)


def test_a_checkpoint_resumes_with_other_threads_and_micro_batches(tenon, run, device):
    job = (write_stateful(tenon.folder, "layer_norm"), *SMOOTH, "--noise-multiplier=0.5")
    job += ("--insecure-seed", "--set=data.augment=[]", "--set=model.layers.3.rate=0")
    before = (device, ("--threads=1", "--set=privacy.micro_batch=24"))
    after = (device, ("--threads=2", "--set=privacy.micro_batch=5"))
    whole, resumed = check_resumed_elsewhere(tenon, run, job, before, after)
    assert (whole["micro_batch"], resumed["micro_batch"]) == (24, 5)


def test_a_fine_tuned_run_resumes_without_its_initial_weights(tenon, recipe):
    tenon.train(recipe, "--out", "start", "--epochs", 1)
    tuning = (recipe, "--init-from", "start", "--resume", "--out")
    whole = tenon.train(*tuning, "whole", "--epochs", 2)
    tenon.train(*tuning, "parts", "--epochs", 1)
    (tenon.folder / "start").rename(tenon.folder / "moved")
    assert tenon.train(*tuning, "parts", "--epochs", 2).json["test_loss"] == whole.json["test_loss"]
    tenon.train(recipe, "--resume", "--out", "parts", status=2).says("model.init_from")


def test_a_mistyped_metric_loses_no_earlier_run(tenon, recipe):
    tenon.train(recipe, "--out", "run", "--epochs", 1)
    model = (tenon.folder / "run/model.safetensors").read_bytes()
    mistyped = ("--out", "run", "--overwrite", "--set", "early_stopping.metric=val_loss")
    tenon.train(recipe, *mistyped, status=2).says("no metric 'val_loss'", "test_loss")
    assert (tenon.folder / "run/model.safetensors").read_bytes() == model


def test_an_extension_that_fails_keeps_a_statement_and_warns_of_the_earlier_model(tenon):
    private = ("--noise-multiplier", 1, "--out", "run", "--resume")
    statement = tenon.folder / "run/privacy-statement.md"
    tenon.train(*private, "--epochs", 1)
    earlier = statement.read_text()
    tenon("export", "run")
    failed = tenon.train(*private, "--epochs", 3, "--lr", 1e38, status=1)
    assert "model.onnx keeps the earlier weights" in failed.err
    assert statement.read_text() != earlier
    assert "before the run was extended" in tenon("eval", "run", "--device", "cpu").err
