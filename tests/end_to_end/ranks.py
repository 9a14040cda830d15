"""Running the command on several ranks, and comparing the result with one process's."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from harness import Tenon
from launcher import FLAGS, NEEDS, find_launcher
from points import Job, blobs
from safetensors.numpy import load_file


@dataclass
class Ranks:
    """Each rank is a tuple of its own flags, or a device's name."""

    tenon: Tenon
    launcher: Tenon
    prefix: tuple  # the launcher's first arguments, which end with mpirun
    flags: tuple = ()
    tolerance: float = 1e-5

    @classmethod
    def of(cls, tenon, give_up=pytest.skip):
        (command, *prefix), settings = find_launcher(tenon.tree) or give_up(NEEDS)
        return cls(tenon, replace(tenon, command=command, env=tenon.env | settings), prefix)

    def with_mock_gpus(self, count):
        folder = self.tenon.tree / "tests/ranks"
        if not (folder / "libtenon_mock_gpu.so").exists():
            pytest.skip("the mock GPU was not built; it needs the headers of CUDA and NCCL")
        path = f"{folder}:{self.launcher.env.get('LD_LIBRARY_PATH', '')}".rstrip(":")
        env = self.launcher.env | {"MOCK_GPUS": str(count), "LD_LIBRARY_PATH": path}
        flags = ("--plugin", folder / "libtenon_mock_gpu.so")
        return replace(self, launcher=replace(self.launcher, env=env), flags=flags)

    def words(self, ranks, words):
        line = [*self.prefix, *FLAGS]
        for rank in ["cpu"] * ranks if isinstance(ranks, int) else ranks:
            own = ("--device", rank) if isinstance(rank, str) else rank
            line += ["-n", 1, self.tenon.command, *words, *self.flags, *own, ":"]
        return line[:-1]

    def start(self, ranks, *words, **options):
        return self.launcher.start(*self.words(ranks, words), **options)

    def __call__(self, ranks, *words, shares="", env=None, **options):
        env = {"TENON_SHARES": shares} | (env or {})
        return self.launcher(*self.words(ranks, words), env=env, **options)

    def train(self, ranks, *words, **options):
        """Gives the report and the weights. With no ranks, there is no launcher either."""
        words = ("train", *words, "--out", "run", "--overwrite", "--json")
        outcome = self(ranks, *words, **options) if ranks else self.tenon(*words, "--device=cpu")
        assert outcome.out.startswith("{"), outcome.out + outcome.err
        report = outcome.json | {"log": outcome.err}
        if ranks:
            assert len({rank["model_hash"] for rank in report["ranks"]}) == 1
        return report, load_file(self.tenon.folder / report["model_file"])


class Baseline:
    """What one process on the CPU makes of a job."""

    def __init__(self, ranks, *words):
        self.words = (*words, "--precision", "fp32")
        self.start = ranks.train(0, *self.words, "--lr", 1e-30)[1]
        self.report, self.weights = ranks.train(0, *self.words)

    def check(self, ranks, devices, *more, **options):
        """The whole run's update must agree to a share of its size, and every metric as closely."""
        report, weights = ranks.train(devices, *self.words, *more, **options)
        assert weights.keys() == self.weights.keys()
        update = max(np.abs(self.weights[name] - self.start[name]).max() for name in weights)
        assert update > 0.01
        for name, expected in self.weights.items():
            np.testing.assert_allclose(
                weights[name], expected, rtol=0, atol=ranks.tolerance * update, err_msg=name
            )
        for epoch, expected in zip(report["epochs"], self.report["epochs"], strict=True):
            for key in expected.keys() - {"seconds"}:
                assert epoch[key] == pytest.approx(expected[key], rel=ranks.tolerance), key
        return report


def write_recipe(folder, *layers, data="", rest=""):
    """On the digits. Of their 300 rows, batches of 149 leave 2."""
    path = folder / "job.toml"
    path.write_text(f"""
[data]
source = "digits"
{data}
[model]
layers = [{", ".join(layers)}]
[optimizer]
type = "sgd"
lr = 0.3
momentum = 0.5
[train]
epochs = 2
batch_size = 149
{rest}
""")
    return path


CONVOLUTION = '{ type = "conv2d", channels = 4, kernel = 3, activation = "tanh" }'
FLATTEN = '{ type = "flatten" }'
DROPOUT = '{ type = "dropout", rate = 0.2 }'
SYNC_NORM = '{ type = "batch_norm", sync = true }'
SHIFTS = 'augment = [{ type = "crop", padding = 1 }]'


def dense(units, activation=None):
    then = f', activation = "{activation}"' if activation else ""
    return f'{{ type = "dense", units = {units}{then} }}'


def private(gradients="auto", noise=0):
    flags = ("--noise-multiplier", noise, "--insecure-seed", "--max-grad-norm", 1.5)
    return (*flags, f"--set=privacy.gradients={gradients}")


def check_clustering(ranks, devices, *flags, **options):
    """Against one process on the CPU."""
    points, classes = blobs(1501, 20, 9, spread=0.9)
    job = Job(ranks.tenon)
    words = (job.save("points.npy", points), "--labels", job.save("classes.npy", classes))
    words += ("-k", 7, "--restarts", 1 if "--init" in flags else 3, "--precision", "fp32", *flags)
    expected, labels, centroids = job("cluster", *words)
    outcome = ranks(devices, "cluster", *words, "--json", **options)
    report = outcome.json | {"log": outcome.err}
    found = [np.load(ranks.tenon.folder / file) for file in report["files"][:2]]
    np.testing.assert_array_equal(found[0], labels)
    np.testing.assert_allclose(found[1], centroids, atol=1e-5)
    for key in ("iterations", "inertia", "accuracy", "nmi", "empty_clusters"):
        assert report[key] == pytest.approx(expected[key], rel=1e-5), key
    return report
