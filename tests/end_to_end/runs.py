"""Reading a run's folder, and interrupting the runs that write it."""

import json
import resource
import struct
import subprocess
import time

from harness import Outcome, write_digits

RECIPE, MODEL, BEST = "recipe.toml", "model.safetensors", "best.safetensors"
CHECKPOINT, METRICS, SUMMARY = "checkpoint.tenon", "metrics.jsonl", "run.json"
LEDGER, STATEMENT = "privacy-ledger.json", "privacy-statement.md"
EVENTS, PAGE = "events.out.tfevents.tenon", "report.html"
PLAIN_FILES = {".lock", RECIPE, MODEL, BEST, CHECKPOINT, METRICS, SUMMARY, EVENTS, PAGE}
PRIVATE_FILES = PLAIN_FILES - {BEST} | {LEDGER, STATEMENT}

# Everything that a resumed run could get wrong: random draws, running statistics, moments, a
# schedule, and a short last batch.
STATEFUL = """\
[data]
source = "rows"
augment = [{ type = "crop", padding = 1 }, { type = "flip" }]

[model]
layers = [
  { type = "conv2d", channels = 8, kernel = 3 },
  { type = "NORM", activation = "relu" },
  { type = "flatten" },
  { type = "dropout", rate = 0.2 },
  { type = "dense", units = 10 },
]

[optimizer]
type = "adam"
lr = 0.003

[schedule]
type = "cosine"

[train]
batch_size = 16
seed = 7
"""
NOISY_CURVE = {"train_loss", "train_accuracy", "train_loss_deviation", "train_accuracy_deviation"}


def write_stateful(folder, norm="batch_norm", rows=3001):
    write_digits(folder / "rows", train=rows, t10k=100)
    path = folder / "stateful.toml"
    path.write_text(STATEFUL.replace("NORM", norm))
    return path


def names(folder):
    return {path.name for path in folder.iterdir()}


def contents(folder):
    return {name: (folder / name).read_bytes() for name in names(folder)}


def summary(folder):
    return json.loads((folder / SUMMARY).read_text())


def metrics(folder):
    return [json.loads(line) for line in (folder / METRICS).read_text().splitlines()]


def without_times(epochs):
    return [{key: value for key, value in epoch.items() if key != "seconds"} for epoch in epochs]


def ledger(folder):
    return json.loads((folder / LEDGER).read_text())


def ledger_steps(folder):
    return sum(phase["steps"] for phase in ledger(folder)["phases"])


def checkpoint_header(folder):
    content = (folder / CHECKPOINT).read_bytes()
    (length,) = struct.unpack_from("<Q", content, 16)
    return json.loads(content[32 : 32 + length])


def saved_steps(folder):
    exists = (folder / CHECKPOINT).exists()
    return checkpoint_header(folder)["history"]["steps_done"] if exists else 0


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def send(signal):
    return lambda process: process.send_signal(signal)


def fill_disk(size):
    """From then on, no file of the process can grow beyond `size`."""

    def strike(process):
        try:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        except ProcessLookupError:
            assert process.poll() is not None

    return strike


def interrupt(tenon, words, strike, when, delay=0.0):
    """Strikes `delay` seconds after `when()` holds, unless the command has ended by then."""
    with tenon.start(*words) as process:
        try:
            wait_until(when, process)
            time.sleep(delay)
            if process.poll() is None:
                strike(process)
            out, err = process.communicate(timeout=120)
        except (subprocess.TimeoutExpired, AssertionError):
            process.kill()
            raise
    return Outcome(process.returncode, out.decode(), err.decode())
