"""The Python package of this checkout, on the tree that TENON_COMMAND is in."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).parents[2]
TREE = Path(os.environ.get("TENON_COMMAND", CHECKOUT / "build/bin/tenon")).resolve().parents[1]
FAR = TREE / "tests/api/libtenon_far.so"
SOURCES = str(CHECKOUT / "apps/python")

sys.path.insert(0, SOURCES)
os.environ |= {"TENON_ROOT": str(TREE), "TENON_OFFLINE": "1"}
os.environ["TENON_PLUGIN_PATH"] = str(FAR) if FAR.exists() else ""

import tenon  # noqa: E402
from places import PLACES  # noqa: E402


@pytest.fixture(scope="session")
def tree():
    return TREE


@pytest.fixture(scope="session")
def gpu():
    if not any(found["backend"] == "cuda" for found in tenon.devices()):
        (pytest.fail if os.environ.get("TENON_REQUIRE_GPU") == "1" else pytest.skip)("no GPU")


@pytest.fixture(params=["cpu", "far", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    if request.param == "far" and not FAR.exists():
        pytest.skip("only a build tree has the stand-in for a device")
    return request.param


@pytest.fixture
def place(device):
    return PLACES[device]


@pytest.fixture
def blobs():
    def make(rows=900, columns=16, classes=5, spread=1.0, seed=0):
        random = np.random.default_rng(seed)
        labels = random.integers(classes, size=rows)
        centers = random.normal(0, 5, (classes, columns))
        points = centers[labels] + random.normal(0, spread, (rows, columns))
        return points.astype(np.float32), labels

    return make


@pytest.fixture
def python():
    """Runs a script in a process of its own, and gives what it prints."""

    def run(script, **variables):
        env = os.environ | {"PYTHONPATH": SOURCES} | variables
        words = [sys.executable, "-B", "-c", script]
        outcome = subprocess.run(words, env=env, capture_output=True, text=True, timeout=120)
        assert (outcome.returncode, outcome.stderr) == (0, "")
        return outcome.stdout

    return run


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def seeded_torch():
    pytest.importorskip("torch").manual_seed(0)
