"""What a plugin's author has: an installed Tenon, a compiler and CMake."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TREE = Path(os.environ.get("TENON_COMMAND", ROOT / "build/bin/tenon")).resolve().parents[1]
INSTALLED_EXAMPLES = TREE / "share/tenon/example"
EXAMPLES = INSTALLED_EXAMPLES if INSTALLED_EXAMPLES.exists() else ROOT / "plugins/example"
# The file that each folder builds.
PLUGINS = {
    "layer": "libswiglu.so",
    "optimizer": "libadagrad.so",
    "clusterer": "libfuzzy.so",
    "op": "libmish.so",
    "backend": "libplain.so",
    "pair": "libpair.so",
}
WARNINGS = "-Wall -Wextra -Wpedantic -Wno-missing-field-initializers -Werror"


def run(*words, **options):
    outcome = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def ask(tree, *words, **options):
    return json.loads(run(tree / "bin/tenon", *words, "--json", **options))


def build_setting(name):
    cache = TREE / "CMakeCache.txt"
    if not cache.exists():
        pytest.skip("this needs a build tree")
    found = re.search(rf"^{name}:\w+=(.*)$", cache.read_text(), re.M)
    return found[1] if found else ""


def find_clang(gcc):
    """The one that ./test installs beside the toolchain, else the system's."""
    toolchain = gcc.parents[1]
    for clang in toolchain.parent.glob("clang.env/bin/clang++-[0-9]*"):
        triple = run(gcc, "-dumpmachine").strip()
        where = f"--gcc-toolchain={toolchain} --sysroot={toolchain / triple / 'sysroot'}"
        return clang, f"--target={triple} {where} -Qunused-arguments"
    if not shutil.which("clang++"):
        pytest.skip("Clang is not installed")
    return Path(shutil.which("clang++")), ""


def compiler_environment(family):
    """It names a compiler and the build tools, but none of the libraries that Tenon is built on."""
    cc, cxx = (Path(build_setting(f"CMAKE_{name}_COMPILER")) for name in ("C", "CXX"))
    env = {
        "CUDAHOSTCXX": str(cxx),
        "CUDAARCHS": "90",
        "CMAKE_GENERATOR": "Ninja",
        "TENON_OFFLINE": "1",
    }
    flags = ""
    if family == "clang":
        cxx, flags = find_clang(cxx)
        cc = cxx.with_name(cxx.name.replace("clang++", "clang"))
    tools = [str(Path(build_setting(name)).parent) for name in ("CMAKE_COMMAND", "CMAKE_LINKER")]
    return env | {
        "PATH": os.pathsep.join([*tools, os.environ["PATH"]]),
        "CC": f"{cc} {flags}".strip(),
        "CXX": f"{cxx} {flags}".strip(),
        "CFLAGS": WARNINGS,
        "CXXFLAGS": WARNINGS,
    }


def program_environment():
    """A program must link the sanitizers' runtimes if the core has them."""
    sanitizers = re.findall(r"-fsanitize=\S+", build_setting("CMAKE_C_FLAGS"))
    return compiler_environment("gcc") | {"CFLAGS": " ".join([WARNINGS, *sanitizers])}


def build_project(source, tree, env):
    build = source / "build"
    run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={tree}", env=env)
    run("cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0)), env=env)
    return build


def exported(file):
    listing = run(build_setting("CMAKE_NM"), "--dynamic", "--defined-only", "--format=posix", file)
    return {line.split()[0] for line in listing.splitlines()}
