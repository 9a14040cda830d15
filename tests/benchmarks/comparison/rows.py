"""A workload's results on one machine, and their ratio."""

from dataclasses import dataclass

from .results import Machine, Result, seconds
from .workloads import NOT_RIVALS, WORKLOADS, Workload


@dataclass
class Row:
    workload: Workload
    results: dict[str, Result]

    @property
    def times(self) -> dict[str, float]:
        return {name: time for name, result in self.results.items() if (time := seconds(result))}

    @property
    def fastest(self) -> str | None:
        rivals = [name for name in self.times if name not in ("tenon", *NOT_RIVALS)]
        return min(rivals, key=self.times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        times = self.times
        return times[self.fastest] / times["tenon"] if self.fastest and "tenon" in times else None

    @property
    def apart(self) -> bool:
        """Whether the two sides of the ratio come from different runs."""
        sides = [self.results.get(name) for name in ("tenon", self.fastest) if name]
        return self.ratio is not None and len({side["run"] for side in sides if side}) > 1

    @property
    def lacks_leader(self) -> bool:
        """Whether the ratio may be too high, as a peer that is known to be fastest has no time."""
        return self.ratio is not None and not self.times.keys() >= set(self.workload.leading)


def rows_of(machine: Machine) -> list[Row]:
    """Only the workloads that have a result."""
    return [
        Row(workload, machine.workloads[name])
        for (device, name), workload in WORKLOADS.items()
        if device == machine.device and name in machine.workloads
    ]
