"""Running the command as a user does, and making small data sets for it."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

BUILT = Path(__file__).parents[2] / "build/bin/tenon"
COMMAND = Path(os.environ.get("TENON_COMMAND", BUILT)).resolve()
REAL_DATA = Path(os.environ["TENON_DATA"]).resolve() if os.environ.get("TENON_DATA") else None
SAMPLE = ("mnist", "--data", "sample")


def without_sanitizers(reason):
    sanitized = COMMAND.exists() and b"__asan_init" in COMMAND.read_bytes()
    return pytest.mark.skipif(sanitized, reason=f"built with sanitizers: {reason}")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=not_json)

    def says(self, *parts):
        """Checks that the error is the last thing printed, and holds every part."""
        _, found, message = self.err.partition("error: ")
        assert found, self.err
        for part in parts:
            assert str(part) in message


def not_json(word):
    raise AssertionError(f"{word} is not JSON")


@dataclass
class Tenon:
    command: Path
    folder: Path
    env: dict

    @property
    def tree(self):
        return self.command.parent.parent

    def start(self, *words, env=None, **streams):
        return subprocess.Popen(
            [self.command, *map(str, words)],
            cwd=self.folder,
            env=self.env | {name: str(value) for name, value in (env or {}).items()},
            stdin=subprocess.DEVNULL,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )

    def __call__(self, *words, status=0, timeout=300, **options):
        with self.start(*words, **options) as process:
            try:
                printed = process.communicate(timeout=timeout)
            finally:
                process.kill()
        outcome = Outcome(process.returncode, *((text or b"").decode() for text in printed))
        assert outcome.status == status, outcome.err
        return outcome

    def train(self, *words, device="cpu", **options):
        """Trains the sample unless the words begin with a recipe."""
        recipe = () if words and not str(words[0]).startswith("-") else SAMPLE
        return self("train", *recipe, *words, "--device", device, "--json", **options)


def losses(outcome):
    return [epoch["train_loss"] for epoch in outcome.json["epochs"]]


def write_idx(path, values):
    header = struct.pack(f">2x2B{values.ndim}I", 8, values.ndim, *values.shape)
    path.write_bytes(header + values.astype(np.uint8).tobytes())


def write_digits(folder, **rows):
    """6 x 6 images of noise, where the pixel at the label's place is bright."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    for split, count in (rows or {"train": 300, "t10k": 50}).items():
        labels = np.arange(count) % 10
        images = random.integers(0, 64, (count, 36))
        images[np.arange(count), labels] = 255
        write_idx(folder / f"{split}-images-idx3-ubyte", images.reshape(-1, 6, 6))
        write_idx(folder / f"{split}-labels-idx1-ubyte", labels)
    return folder
