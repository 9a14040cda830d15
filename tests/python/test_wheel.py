"""A wheel of the build tree, installed with pip. TENON_PACKAGE names an archive to use instead."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]

# With the system's C++ library, which may be older than the build's, already in the process.
SCRIPT = """
import ctypes, importlib.metadata, pathlib
for folder in ("/usr/lib64", "/usr/lib/x86_64-linux-gnu"):
    if (system := pathlib.Path(folder, "libstdc++.so.6")).exists(): ctypes.CDLL(system)
import tenon
print(importlib.metadata.version("tenon"), pathlib.Path(*tenon.__path__, "py.typed").exists())
print(tenon.train("mnist", data="sample", device="cpu").report["test_accuracy"] > 0.8)
tenon.devices()
print([line for line in open("/proc/self/maps") if "libtenon" in line and "/native/" not in line])
"""


def run(*words, **variables):
    outcome = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout.strip()


def test_it_installs_and_needs_nothing_else(python, tree, tmp_path):
    pytest.importorskip("wheel")
    cache = tree / "CMakeCache.txt"
    if not cache.exists() or "x86_64-conda" not in cache.read_text():
        pytest.skip("a wheel needs a build tree of the conda toolchain")
    if "-fsanitize" in cache.read_text():
        pytest.skip("built with sanitizers: a wheel must load with no runtime preloaded")
    archive = os.environ.get("TENON_PACKAGE") or run(
        CHECKOUT / "cmake/package/pack.sh", tree, tmp_path, XZ_OPT="-0"
    )
    pip, offline = (sys.executable, "-B", "-m", "pip"), ("--no-deps", "--no-index")
    building = ("wheel", *offline, "--no-build-isolation", "-w", tmp_path, CHECKOUT)
    run(*pip, *building, TENON_PACKAGE=archive, PYTHONDONTWRITEBYTECODE="1")
    (wheel,) = tmp_path.glob("tenon-*-py3-none-linux_x86_64.whl")
    run(*pip, "install", *offline, "--target", tmp_path / "site", wheel)

    printed = python(SCRIPT, PYTHONPATH=str(tmp_path / "site"), TENON_ROOT="", TENON_PLUGIN_PATH="")
    version = run(tree / "bin/tenon", "--version").split()[1]
    assert printed == f"{version} True\nTrue\n[]\n"
