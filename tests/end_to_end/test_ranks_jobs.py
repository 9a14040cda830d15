"""How a job of several ranks starts, stops and fails."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import write_digits
from ranks import DROPOUT, FLATTEN, SYNC_NORM, dense, write_recipe
from safetensors.numpy import load_file

pytestmark = pytest.mark.usefixtures("digits")


def rank_processes(launcher):
    """Its children's ids, by rank."""
    found = {}
    for children in Path(f"/proc/{launcher.pid}/task").glob("*/children"):
        for child in children.read_text().split():
            env = Path(f"/proc/{child}/environ").read_bytes()
            found[int(env.split(b"OMPI_COMM_WORLD_RANK=")[1].split(b"\0")[0])] = int(child)
    return found


@contextmanager
def training(ranks, count, *words):
    """Gives the launcher once the first epoch has ended."""
    with ranks.start(count, "train", *words, "--json") as launcher:
        try:
            next(line for line in launcher.stderr if line.startswith(b"epoch"))
            yield launcher
        finally:
            launcher.terminate()


@pytest.mark.parametrize(
    ("stop", "rank", "then"),
    [(signal.SIGUSR1, 2, 2), (signal.SIGTERM, 1, 0), (signal.SIGINT, 0, 4)],
)
def test_a_signal_to_any_rank_saves_for_any_number_of_ranks(
    ranks, tenon, tmp_path, stop, rank, then
):
    write_digits(tmp_path / "many", train=3000, t10k=50)
    recipe = write_recipe(tmp_path, FLATTEN, SYNC_NORM, DROPOUT, dense(10))
    words = (recipe, "--data", "many", "--batch-size", 20, "--lr", 0.002, "--out", "stopped")
    with training(ranks, 3, *words, "--epochs", 10**6) as launcher:
        os.kill(rank_processes(launcher)[rank], stop)
        out, err = launcher.communicate(timeout=60)
    assert launcher.returncode == 75 and err.count(b"The checkpoint is saved") == 1
    stopped = json.loads(out)
    assert stopped["status"] == "interrupted"

    words += ("--epochs", len(stopped["epochs"]) + 2)
    more = ("train", *words, "--resume", "--json")
    resumed = (ranks(then, *more) if then else tenon(*more, "--device=cpu")).json
    assert resumed["resumed_from_step"] == stopped["steps_done"]
    unbroken, expected = ranks.train(
        0, *(word for word in words if word not in ("--out", "stopped"))
    )
    for name, values in load_file(tmp_path / "stopped/model.safetensors").items():
        np.testing.assert_allclose(values, expected[name], atol=2e-5)
    for epoch, alone in zip(resumed["epochs"], unbroken["epochs"], strict=True):
        assert epoch["train_loss"] == pytest.approx(alone["train_loss"], rel=1e-4)


def test_a_private_run_keeps_one_ledger_across_numbers_of_ranks(ranks, tenon, recipe):
    words = ("train", recipe, "--noise-multiplier", 1, "--set=privacy.accountant=rdp", "--json")
    words += ("--set=privacy.rows=300",)
    ranks(2, *words, "--out", "run", "--epochs", 2)
    resumed = ranks(3, *words, "--out", "run", "--resume").json
    assert resumed["resumed_from_step"] == 18
    assert resumed["epsilon"] == tenon(*words, "--device=cpu").json["epsilon"]


def test_a_rank_that_dies_ends_the_job(ranks, recipe):
    with training(ranks, 3, recipe, "--epochs", 10**6) as launcher:
        processes = rank_processes(launcher)
        os.kill(processes[1], signal.SIGKILL)
        _, err = launcher.communicate(timeout=30)
    assert launcher.returncode not in (0, 75) and b"rank 1" in err and b"signal 9" in err


def test_a_rank_that_fails_ends_the_job_with_the_cause(ranks, recipe):
    start = time.monotonic()
    outcome = ranks(["cpu", ("--data", "nowhere")], "train", recipe, status=2)
    assert "error on rank 1: " in outcome.err and "nowhere" in outcome.err
    assert time.monotonic() - start < 30


def test_an_error_of_all_ranks_is_shown_once(ranks, recipe):
    outcome = ranks(3, "train", recipe, "--set=train.epohcs=2", status=2)
    outcome.says("epohcs")
    assert outcome.err.count("error: ") == 1 and "on rank" not in outcome.err


@pytest.mark.parametrize(
    ("flags", "shares", "message"),
    [
        (("--lr", 0.5), "", "optimizer.lr is 0.05 on rank 0 and 0.5 on rank 1"),
        (("--data", "other"), "", "the data's hash is "),
        ((), "1,-1", "TENON_SHARES is '1,-1', but it takes 2 numbers"),
    ],
)
def test_the_ranks_must_have_one_job(ranks, recipe, tmp_path, flags, shares, message):
    write_digits(tmp_path / "other", train=300, t10k=60)
    ranks(["cpu", ("--device=cpu", *flags)], "train", recipe, shares=shares, status=2).says(message)


def test_the_ranks_divide_the_cores(ranks, inventory, recipe):
    cores = next(found["threads"] for found in inventory["devices"] if found["id"] == "cpu")
    words = ("train", recipe, "--dry-run", "--json")
    assert [rank["threads"] for rank in ranks(2, *words).json["ranks"]] == [max(1, cores // 2)] * 2
    report = ranks(2, *words, env={"SLURM_CPUS_PER_TASK": 1}).json
    assert [rank["threads"] for rank in report["ranks"]] == [1, 1]


def test_other_commands_run_on_the_first_rank_alone(ranks):
    words = ("privacy", "--sample-rate=0.1", "--steps=5", "--delta=1e-5", "--noise-multiplier=1")
    outcome = ranks([(), ()], *words, "--json")
    assert outcome.json["epsilon"] > 0
    assert outcome.err.count("TENON_COLLECTIVES=none") == 1


def test_ranks_with_other_points_are_refused(ranks, tenon):
    for seed in (0, 1):
        np.save(tenon.folder / f"{seed}.npy", np.random.default_rng(seed).normal(size=(40, 3)))
    outcome = ranks([("0.npy",), ("1.npy",)], "cluster", "-k", 3, "--device", "cpu", status=2)
    outcome.says("the points' hash")


def test_what_mpi_prints_stays_out_of_the_json(ranks, recipe):
    env = {"OMPI_MCA_mca_base_verbose": "stdout", "OMPI_MCA_btl_base_verbose": 10}
    assert len(ranks(2, "train", recipe, "--epochs", 1, "--json", env=env).json["ranks"]) == 2


SHELLS_STEP = {
    "SLURM_PTY_PORT": 1,
    "SLURM_STEP_NUM_TASKS": 2,
    "SLURM_STEP_TASKS_PER_NODE": 2,
    "SLURM_GTIDS": "0,1",
    "PMI_SIZE": 2,
}


def test_only_a_terminal_makes_an_interactive_step_one_process(copied, recipe):
    """Without MPI, several ranks are refused."""
    (copied.tree / "lib/tenon/collectives/libtenon_mpi.so").unlink(missing_ok=True)
    options = {"env": SHELLS_STEP | {"PMI_SIZE": 1}, "start_new_session": True}
    copied.train(recipe, "--dry-run", **options, status=3).says("need MPI")
    ends = os.openpty()
    try:
        terminal = os.ttyname(ends[1])
        copied.train(
            recipe, "--dry-run", **options, preexec_fn=lambda: os.open(terminal, os.O_RDWR)
        )
    finally:
        for end in ends:
            os.close(end)


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"OMPI_COMM_WORLD_SIZE": 1, "SLURM_STEP_NUM_TASKS": 4},
        {"SLURM_NTASKS": 4, "SLURM_PROCID": 0},
        # A batch script that was submitted from an interactive shell.
        SHELLS_STEP | {"SLURM_GTIDS": 0},
        {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 3, "TENON_COLLECTIVES": "none"},
    ],
)
def test_one_rank_loads_neither_library(tenon, recipe, device, env):
    outcome = tenon.train(recipe, "--epochs", 1, device=device, env=env | {"LD_DEBUG": "files"})
    assert "libtenon_layers" in outcome.err and "ranks" not in outcome.json
    assert not any(name in outcome.err for name in ("libmpi", "libnccl", "/collectives/"))


def test_tasks_that_mpi_does_not_join_are_refused(ranks, recipe):
    env = {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 0}
    outcome = ranks.launcher(
        *ranks.prefix[:-1], ranks.tenon.command, "train", recipe, env=env, status=3
    )
    outcome.says("4 ranks were launched (SLURM_STEP_NUM_TASKS), but mpi joins 1", "--mpi=pmix")


def test_several_ranks_without_mpi(copied, recipe):
    (copied.tree / "lib/tenon/collectives/libtenon_mpi.so").unlink(missing_ok=True)
    copied("train", recipe, env={"SLURM_STEP_NUM_TASKS": 2}, status=3).says("need MPI", "module")
