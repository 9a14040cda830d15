"""The order of the timings, and their limits."""

import argparse
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from .processes import Hosts, RunError, Tenon
from .results import Result
from .workloads import Workload


class Job(NamedTuple):
    workload: Workload
    peer: str

    @property
    def host(self) -> str:
        """JAX breaks PyTorch's graph capture. On the CPU, no script inherits another's settings."""
        if self.peer in ("tenon", "jax"):
            return self.peer
        return str(self.workload.script) if self.workload.device == "cpu" else "torch"


def plan(workloads: list[Workload], peers: list[str]) -> list[Job]:
    """Each row with its leading peers, and then the others: a cut costs the least there."""
    first, later = [], []
    for workload in workloads:
        chosen = [peer for peer in workload.peers if peer in peers and workload.script]
        leading = [peer for peer in chosen if peer in workload.leading] or chosen[:1]
        first += [Job(workload, peer) for peer in ("tenon", *leading)]
        later += [Job(workload, peer) for peer in chosen if peer not in leading]
    # Starts come before any other process holds the GPU, which might hasten them.
    return sorted(first, key=lambda job: job.workload.unit != "start") + later


def peer_command(job: Job, given: argparse.Namespace) -> list[object]:
    data = ["--data", given.data] if job.workload.group == "digits" else []
    choice = ["--workload", job.workload.name, "--peer", job.peer]
    return [
        job.workload.script,
        *choice,
        "--device",
        given.device,
        "--repeats",
        given.repeats,
        *data,
    ]


def measure(jobs: list[Job], given: argparse.Namespace) -> Iterator[Result]:
    deadline = time.monotonic() + given.budget
    tenon = Tenon(given.tenon, given.device, given.repeats, given.python)
    hosts = Hosts(given.python, tenon.package())
    conditions = {
        "run": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "machine": tenon.machine(),
        "device": given.device,
    }

    def attempt(job: Job) -> Result | None:
        """None if the budget is spent."""
        limit = min(given.timeout, deadline - time.monotonic())
        if limit <= 0:
            return None
        try:
            if job.peer == "tenon" and job.workload.unit != "call":
                return tenon.time(job.workload, limit)
            return hosts.run(job.host, peer_command(job, given), limit)
        except RunError as error:
            return {"failed": str(error)}
        except TimeoutError:
            return {"stopped_s": limit} if limit == given.timeout else None

    try:
        for done, job in enumerate(jobs):
            hosts.keep_only({left.host for left in jobs[done:]})
            start = time.monotonic()
            if (result := attempt(job)) is None:
                left = ", ".join(f"{left.workload.name} by {left.peer}" for left in jobs[done:])
                print(f"The budget is spent. Not timed: {left}", file=sys.stderr)
                return
            names = {"workload": job.workload.name, "peer": job.peer}
            spent = {"spent_s": round(time.monotonic() - start, 1)}
            yield {"repeats": given.repeats} | result | names | conditions | spent
    finally:
        hosts.keep_only(set())
