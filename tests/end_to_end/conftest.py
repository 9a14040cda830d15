"""TENON_COMMAND is the command under test, in a build tree or an installed one."""

import os
import shutil
import socket
from dataclasses import replace

import pytest

pytest.register_assert_rewrite("harness", "ranks")

from harness import COMMAND, Tenon, write_digits  # noqa: E402
from points import Job  # noqa: E402
from ranks import Ranks  # noqa: E402

RECIPE = """\
[data]
source = "digits"

[model]
layers = [
  { type = "flatten" },
  { type = "dense", units = 10 },
]

[optimizer]
type = "adam"
lr = 0.05

[train]
epochs = 5
batch_size = 32
"""


@pytest.fixture(scope="session")
def dead_mirror():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def installed(tmp_path_factory, dead_mirror):
    """Sees none of the user's data, plugins or proxies, and no host but loopback."""
    folder = tmp_path_factory.mktemp("session")
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("TENON_", "SLURM_")) and not name.lower().endswith("_proxy")
    }
    env |= {"XDG_CACHE_HOME": str(folder), "TENON_OFFLINE": "1", "TENON_MIRROR": dead_mirror}
    if "TENON_CUDA_ARCHITECTURE" in os.environ:
        env["TENON_CUDA_ARCHITECTURE"] = os.environ["TENON_CUDA_ARCHITECTURE"]
    return Tenon(COMMAND, folder, env)


@pytest.fixture
def tenon(installed, tmp_path):
    return replace(installed, folder=tmp_path)


@pytest.fixture
def copied(tenon, tmp_path):
    """The product in another place, where a test may damage it."""
    tree = tmp_path / "a copy"
    for part in ("bin", "lib", "share"):
        shutil.copytree(tenon.tree / part, tree / part, ignore=lambda *_: ["dependencies"])
    (tree / "lib/tenon/dependencies").symlink_to(tenon.tree / "lib/tenon/dependencies")
    return replace(tenon, command=tree / "bin/tenon")


@pytest.fixture(scope="session")
def inventory(installed):
    return installed("devices", "--json").json


@pytest.fixture(scope="session")
def gpu(inventory):
    for found in inventory["devices"]:
        if found["backend"] == "cuda":
            return found
    give_up = pytest.fail if os.environ.get("TENON_REQUIRE_GPU") == "1" else pytest.skip
    give_up(f"no GPU: {[entry['reason'] for entry in inventory['unavailable']]}")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def job(tenon):
    return Job(tenon)


@pytest.fixture
def digits(tmp_path):
    return write_digits(tmp_path / "digits")


@pytest.fixture
def recipe(tmp_path, digits):
    path = tmp_path / "own.toml"
    path.write_text(RECIPE)
    return path


@pytest.fixture
def ranks(tenon):
    return Ranks.of(
        tenon, pytest.fail if os.environ.get("TENON_REQUIRE_GPU") == "1" else pytest.skip
    )
