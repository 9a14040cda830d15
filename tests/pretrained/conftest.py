"""Tiny random models, for the Python package and for the command that TENON_COMMAND names."""

import os
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
sys.path += [str(CHECKOUT / "apps/python"), str(CHECKOUT / "tests/end_to_end")]

from harness import COMMAND, Tenon  # noqa: E402

os.environ |= {"TENON_ROOT": str(COMMAND.parents[1]), "TENON_OFFLINE": "1"}
# Otherwise transformers wants to download kernels for each model that it loads.
os.environ["USE_HUB_KERNELS"] = "0"

import tenon  # noqa: E402
import tiny  # noqa: E402


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and all(one["backend"] != "cuda" for one in tenon.devices()):
        (pytest.fail if os.environ.get("TENON_REQUIRE_GPU") == "1" else pytest.skip)("no GPU")
    return request.param


@pytest.fixture
def command(tmp_path):
    return Tenon(COMMAND, tmp_path, dict(os.environ))


@pytest.fixture(params=list(tiny.CASES))
def case(request, tmp_path):
    """Each family with each of its heads."""
    return tiny.make(request.param, tmp_path / "base")
