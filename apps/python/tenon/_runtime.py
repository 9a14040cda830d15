"""The process's context and devices, and the way in which every call reaches them.

One call is in Tenon at a time. It works on a lasting worker thread, so that the caller's thread
still gets KeyboardInterrupt, and keeps its current CUDA device. Short work on the host needs
neither, and runs on the caller's thread.
"""

import logging
import math
import operator
import os
import queue
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from ctypes import c_void_p
from typing import Any, TypeVar

from . import _abi
from ._errors import InputError

T = TypeVar("T")

OPERATIONS_PER_SECOND = 1e10
"""The multiply-adds that one core does at the least."""
_SHORT_OPERATIONS = 0.05 * OPERATIONS_PER_SECOND  # Ctrl-C can wait so long
_CORES = os.cpu_count() or 1


class _Process:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.depth = 0
        self.context: c_void_p | None = None
        self.devices: dict[tuple[str, int], Device] = {}
        self.messages: list[tuple[int, str]] = []
        self.garbage: list[Callable[[], None]] = []
        self.idle_workers: list[_Worker] = []


_process = _Process()
# A child has none of the parent's threads, so it opens devices of its own.
os.register_at_fork(after_in_child=lambda: _Process.__init__(_process))


def _keep_message(_user: int, level: int, message: bytes) -> None:
    _process.messages.append((level, message.decode(errors="replace")))


_on_message = _abi.OnMessage(_keep_message)


@contextmanager
def turn() -> Iterator[None]:
    """Keeps other threads out of Tenon. At its end, the core's messages are passed on."""
    with _process.lock:
        _process.depth += 1
        try:
            yield
        finally:
            try:
                while _process.garbage:
                    Call().run(_process.garbage.pop())
            finally:
                _process.depth -= 1
            messages, _process.messages = _process.messages, []
            for level, message in messages:
                if level == _abi.LOG_WARNING:
                    warnings.warn(message, RuntimeWarning, stacklevel=4)
                else:
                    logging.getLogger("tenon").info(message)


def _discard(destroy: Callable[[], None], owner: int) -> None:
    """For finalizers, which may run in the middle of a call. `owner` is the handle's process."""
    if owner != os.getpid():
        return
    _process.garbage.append(destroy)
    if _process.lock.acquire(blocking=False):
        try:
            if _process.depth == 0:
                with turn():
                    pass
        finally:
            _process.lock.release()


class _Worker(threading.Thread):
    """There is a second only if a call comes from within another, as from a progress callback."""

    def __init__(self) -> None:
        super().__init__(name="tenon", daemon=True)
        self.tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            self.tasks.get()()


class Call:
    """Work in Tenon. If the caller's thread gets an exception meanwhile, the work is stopped.

    `operations` is a rough count of its multiply-adds. Few of them, on a device that works on the
    host, run to their end on the caller's thread.
    """

    def __init__(self, interrupts: "Device | None" = None, *, operations: float = math.inf) -> None:
        self.stopping = False
        self._interrupts = interrupts
        is_on_host = interrupts is not None and interrupts.stream is None
        self._is_direct = is_on_host and operations <= _SHORT_OPERATIONS

    def on_callers_thread(self, request: Callable[[], None]) -> None:
        """From the work: returns once `request` has run there, or the work is to stop."""
        if self._is_direct:
            return request()
        self._answered.clear()
        if not self.stopping:
            self._requests.put(request)
            self._answered.wait()

    def run(self, work: Callable[[], T]) -> T:
        # A finalizer may get here on a worker, or once the interpreter has halted the workers.
        self._is_direct = (
            self._is_direct
            or isinstance(threading.current_thread(), _Worker)
            or sys.is_finalizing()
        )
        return work() if self._is_direct else self._run_on_worker(work)

    def _run_on_worker(self, work: Callable[[], T]) -> T:
        self._requests: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._answered = threading.Event()
        outcome: Future[T] = Future()
        idle = _process.idle_workers
        worker = idle.pop() if idle else _Worker()

        def complete() -> None:
            try:
                if outcome.set_running_or_notify_cancel():
                    outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
            self._requests.put(None)

        try:
            worker.tasks.put(complete)
            while request := self._requests.get():
                request()
                self._answered.set()
        except BaseException:
            self._stop(outcome)
            raise
        finally:
            idle.append(worker)
        return outcome.result()

    def _stop(self, outcome: Future[T]) -> None:
        # The work reads the caller's arrays, so not even a second Ctrl-C may leave it behind.
        while not outcome.cancel() and not outcome.done():
            with suppress(KeyboardInterrupt):
                self.stopping = True
                self._answered.set()
                self._interrupt(1)
                outcome.exception()
        self._interrupt(0)

    def _interrupt(self, interrupted: int) -> None:
        if self._interrupts:
            _abi.library().tenon_device_interrupt(self._interrupts.handle, interrupted)


def context() -> c_void_p:
    """Within a turn."""
    if _process.context is None:
        _abi.library().tenon_set_logger(_on_message, None)
        _process.context = _abi.create("context_create")
    return _process.context


class Device:
    """It stays open for the life of the process."""

    def __init__(self, name: str, threads: int) -> None:
        arguments = (context(), _abi.encode(name), threads)
        self.handle = Call().run(lambda: _abi.create("device_open", *arguments))
        self.stream: int | None = _abi.library().tenon_device_stream(self.handle)

    @staticmethod
    def named(name: str, threads: int | None = None) -> "Device":
        """Within a turn. Without `threads`, it has all that the process is allowed."""
        if threads is not None and operator.index(threads) < 1:
            raise InputError(f"threads must be at least 1, or None for all, not {threads}")
        key = name, min(operator.index(threads or 0), _CORES)
        if key not in _process.devices:
            _process.devices[key] = Device(*key)
        return _process.devices[key]

    def traffic(self) -> int:
        """The bytes that have crossed between it and the host, either way."""
        counts = _abi.Traffic()
        _abi.call("device_get_traffic", self.handle, counts)
        return int(counts.uploaded_bytes + counts.downloaded_bytes)


def lasting(kind: str, *arguments: Any, by: str = "create", needs: object = None) -> c_void_p:
    """A handle from `tenon_KIND_BY`, which is destroyed with its last reference.

    What it `needs` lives until then.
    """
    handle = _abi.create(f"{kind}_{by}", *arguments)
    twin, function = c_void_p(handle.value), _abi.function(f"{kind}_destroy")

    def destroy(_needs: object = needs) -> None:
        function(twin)

    finalizer: Any = weakref.finalize(handle, _discard, destroy, os.getpid())
    finalizer.atexit = False
    return handle


class owned:
    """A handle from `tenon_KIND_BY`, for the length of a `with` block."""

    def __init__(self, kind: str, *arguments: Any, by: str = "create") -> None:
        self._maker, self._arguments = f"{kind}_{by}", arguments
        self._destroy = _abi.function(f"{kind}_destroy")

    def __enter__(self) -> c_void_p:
        self._handle = _abi.create(self._maker, *self._arguments)
        return self._handle

    def __exit__(self, *_: object) -> None:
        self._destroy(self._handle)
