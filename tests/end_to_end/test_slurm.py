"""The Slurm scripts and the record of a job. tests/slurm has the check under a real Slurm."""

import json
import os
import subprocess

import pytest

ARRAY = {"SLURM_ARRAY_JOB_ID": "40", "SLURM_ARRAY_TASK_ID": "0"}


def mock_slurm(folder, status):
    """Gives a job's environment, in which srun and scontrol only print their arguments."""
    for name, ending in {"srun": status, "scontrol": 0}.items():
        (folder / name).write_text(f'#!/bin/sh\nprintf "<%s>" {name} "$@"\nexit {ending}\n')
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.defpath}", "SLURM_JOB_ID": "41", "SLURM_CPUS_PER_TASK": "2"}


def test_each_attempt_records_its_job(tenon, tmp_path):
    job = {"SLURM_JOB_ID": 41, "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_JOB_PARTITION": "short"}
    for epochs, env in enumerate([{}, job, job | ARRAY | {"SLURM_RESTART_COUNT": 3}], 1):
        tenon.train("--epochs", epochs, "--out", "run", "--resume", env=env)
    attempts = json.loads((tmp_path / "run/run.json").read_text())["attempts"]
    first = {"job_id": 41, "nodes": "n[1-2]", "partition": "short", "restart_count": 0}
    second = first | {"array_job_id": 40, "array_task_id": 0, "restart_count": 3}
    assert [attempt.get("slurm") for attempt in attempts] == [None, first, second]


@pytest.mark.parametrize("script", ["cpu", "gpu", "gpus"])
@pytest.mark.parametrize(("array", "job"), [({}, "41"), (ARRAY, "40_0")])
@pytest.mark.parametrize("status", [0, 1, 75])
def test_a_script_requeues_only_a_saved_run(tenon, tmp_path, script, array, job, status):
    env = mock_slurm(tmp_path, status)
    words = ["bash", tenon.tree / f"share/tenon/slurm/{script}.sbatch", "my recipe.toml"]
    outcome = subprocess.run(words, env=env | array, capture_output=True, text=True)
    requeued = f"<scontrol><requeue><Incomplete><{job}>" if status == 75 else ""
    assert outcome.returncode == status
    assert "<tenon><train><my recipe.toml>" in outcome.stdout
    assert outcome.stdout.endswith(f"<--out><runs/{job}><--resume>{requeued}")


@pytest.mark.parametrize(
    ("task", "status", "flags"),
    [(1, 0, "<--lr><0.1>"), (2, 0, None), (3, 75, "<--set=a=[1,2]><$(id);*>"), (4, 2, None)],
)
def test_a_sweeps_task_trains_its_line(tenon, tmp_path, task, status, flags):
    (tmp_path / "sweep").write_text("--lr 0.1\r\n# a comment\n--set=a=[1,2] $(id);*")
    env = mock_slurm(tmp_path, status) | ARRAY | {"SLURM_ARRAY_TASK_ID": str(task)}
    words = ["bash", tenon.tree / "share/tenon/slurm/sweep.sbatch", tmp_path / "sweep", "my recipe"]
    outcome = subprocess.run(words, env=env, capture_output=True, text=True)
    assert outcome.returncode == status
    if flags is None:
        assert "<srun>" not in outcome.stdout
        return
    requeued = "<scontrol><requeue><Incomplete><40_3>" if status == 75 else ""
    ending = f"<train><my recipe>{flags}<--out><runs/40/{task}><--resume>{requeued}"
    assert outcome.stdout.endswith(ending)
