"""Follows docs/walkthroughs.md: saves the files that it shows, and runs its commands."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

PAGE = Path(__file__).parents[2] / "docs/walkthroughs.md"


def follow(tenon, title):
    """Gives what the commands print."""
    section = PAGE.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    path = f"{tenon.command.parent}:{Path(sys.executable).parent}:{tenon.env['PATH']}"
    printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
        if language != "sh":
            (tenon.folder / re.match(r"# (\S+)\n", block)[1]).write_text(block)
            continue
        done = subprocess.run(
            ["bash", "-ec", block],
            cwd=tenon.folder,
            env=tenon.env | {"PATH": path, "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, block + done.stderr
        printed += done.stdout
    return printed


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_training_on_a_table(tenon, tmp_path):
    follow(tenon, "Training on a table")
    answers = [row["class"] for row in rows(tmp_path / "species.csv")]
    truths = [row["species"] for row in rows(tmp_path / "found.csv")]
    assert sum(answer == truth for answer, truth in zip(answers, truths, strict=True)) >= 18


def test_an_image_folder(tenon, tmp_path):
    follow(tenon, "An image folder")
    assert json.loads((tmp_path / "runs/shapes/run.json").read_text())["epochs_done"] == 12
    answers = rows(tmp_path / "answers.csv")
    assert len(answers) == 30
    assert sum(f"/{row['class']}-" in row["row"] for row in answers) >= 27
    session = onnxruntime.InferenceSession(tmp_path / "runs/shapes/model.onnx")
    assert session.get_inputs()[0].shape[1:] == [3, 32, 32]


def test_a_table_with_privacy(tenon, tmp_path):
    printed = follow(tenon, "A table with privacy")
    summary = json.loads((tmp_path / "runs/visits/run.json").read_text())
    assert summary["private"]
    assert summary["epsilon"] == pytest.approx(2, abs=0.05)
    assert "taken to be 5,000 rows" in printed
    assert re.search(r"result  test accuracy [\d.]+% \+- ", printed)
    pairs = zip(rows(tmp_path / "risks.csv"), rows(tmp_path / "later.csv"), strict=True)
    assert np.mean([answer["class"] == truth["outcome"] for answer, truth in pairs]) > 0.85


def test_the_private_tables_loss_is_as_rough_as_it_says(tenon):
    """Of 20 errors, the mean is within 4.5 standard errors, and none is over 5 deviations."""
    follow(tenon, "A table with privacy")
    errors = []
    for _ in range(20):
        noisy = tenon.train("visits.toml", "--out", "run", "--overwrite").json
        exact = tenon("eval", "run", "--device", "cpu", "--json").json
        assert noisy["test_loss_deviation"] < 0.1
        errors.append((noisy["test_loss"] - exact["test_loss"]) / noisy["test_loss_deviation"])
    assert abs(np.mean(errors)) < 1 and np.abs(errors).max() < 5
    assert 0.3 < np.std(errors) < 2


def test_clustering_your_own_embeddings(tenon, tmp_path):
    follow(tenon, "Clustering your own embeddings")
    topics, clusters = np.load(tmp_path / "topics.npy"), np.load(tmp_path / "clusters/labels.npy")
    assert len(set(zip(topics, clusters, strict=True))) == len(set(clusters)) == 8
    assert (topics[np.load(tmp_path / "similar/indices.npy")] == topics[:, None]).all()
