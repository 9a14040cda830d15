"""The progress bar of training, for a terminal or a notebook."""

import datetime
import shutil
import sys
import time
from collections.abc import Mapping
from typing import TextIO

_CELLS = 16
_SECONDS_BETWEEN_DRAWINGS = 0.2


def _is_in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


def _scores(metrics: Mapping[str, float]) -> list[str]:
    parts = []
    if "epsilon" in metrics:
        # Rounded up, so that it is still a bound.
        epsilon = metrics["epsilon"]
        parts.append(
            f"epsilon {-(-epsilon // 0.001) / 1000:.3f}" if epsilon < 1e9 else "NOT PRIVATE"
        )
    if "test_accuracy" in metrics:
        parts.append(f"test accuracy {metrics['test_accuracy']:.2%}")
        if "test_accuracy_deviation" in metrics:
            parts[-1] += f" +- {metrics['test_accuracy_deviation']:.2%}"
        if "test_majority_share" in metrics:
            parts[-1] += f" (majority {metrics['test_majority_share']:.2%})"
    if "train_loss" in metrics:
        parts.append(f"loss {metrics['train_loss']:.4f}")
    return parts


class Bar:
    """One line, which is drawn over and over."""

    def __init__(self, stream: TextIO, columns: int) -> None:
        self._stream = stream
        self._columns = columns
        self._start: tuple[float, int] | None = None  # the time and the steps done
        self._drawn_at = -_SECONDS_BETWEEN_DRAWINGS
        self._length = 0
        self._steps = 0
        self._epoch = self._cells = ""
        self._scores: list[str] = []

    @classmethod
    def open(cls, wanted: bool | None) -> "Bar | None":
        """By default there is one only where somebody watches."""
        # A notebook shows the error stream in red.
        is_in_notebook = _is_in_notebook()
        stream = sys.stdout if is_in_notebook else sys.stderr
        is_terminal = stream is not None and stream.isatty()
        if stream is None or not (is_in_notebook or is_terminal if wanted is None else wanted):
            return None
        return cls(stream, shutil.get_terminal_size().columns - 1 if is_terminal else 200)

    def is_due(self) -> bool:
        return time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS

    def update(
        self, epoch: int, epochs: int, steps: int, total: int, metrics: Mapping[str, float] | None
    ) -> None:
        """Without `metrics`, the last epoch's stay."""
        if metrics is not None:
            self._scores = _scores(metrics)
        # A private run reports its epochs late.
        if steps < self._steps:
            return
        now = time.monotonic()
        since, first = self._start = self._start or (now, steps)
        self._steps, self._epoch = steps, f"epoch {epoch}/{epochs}"
        self._cells = f" [{'#' * (_CELLS * steps // max(total, 1)):-<{_CELLS}}]"
        if steps > first:
            left = round((now - since) * (total - steps) / (steps - first))
            self._cells += f" {datetime.timedelta(seconds=left)} left"

    def draw(self) -> None:
        # A line that wraps cannot be drawn over, and a number that is cut would mislead.
        parts = [(self._epoch + self._cells)[: self._columns], *self._scores]
        while len(line := "  ".join(parts)) > self._columns:
            parts.pop()
        self._write(line, "")

    def close(self) -> None:
        if self._epoch:
            self._write("  ".join([self._epoch, *self._scores]), "\n")

    def _write(self, line: str, end: str) -> None:
        print(f"\r{line:<{self._length}}", end=end, file=self._stream, flush=True)
        self._length, self._drawn_at = len(line), time.monotonic()
