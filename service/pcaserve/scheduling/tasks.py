"""One request's or job's share of the worker, and how the code that it runs takes part.

That code calls `checkpoint` between blocks and `reserve` before it allocates, and wraps its waits
in `waiting`. Outside a task, as on the event loop or in a user's program, these do nothing.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from pcaserve.scheduling.cpus import SLICE_SECONDS, Cpus, Turn
from pcaserve.scheduling.memory import MB, Memory, busy

POLL_SECONDS = 0.01
MAX_THREADS = 8  # for one task
# Tasks this small are bounded by their number; they mustn't wait for a large one to finish.
FREE_BYTES = MB


class StoppedError(Exception):
    """Nobody wants this work any more."""


class Task:
    """It waits `patience` seconds for memory, and keeps the most that it had until it ends."""

    def __init__(self, cpus: Cpus, memory: Memory, tenant: str, patience: float) -> None:
        self.cpus, self.memory, self.tenant = cpus, memory, tenant
        self.seconds = 0.0  # of CPU so far
        self.held_bytes = 0  # what outlasts each run, such as a body or its table
        self._patience = patience
        self._granted = FREE_BYTES
        self._runs: set[_Run] = set()
        self._lock = threading.Lock()
        self._stop: Exception | None = None
        self._is_closed = False
        self._helpers: ThreadPoolExecutor | None = None

    def run[T](self, work: Callable[..., T], *arguments: Any, is_light: bool = False) -> T:
        """On this thread, in turns. Light work has its first slice without waiting."""
        run = _Run(self)
        with self._lock:
            self.check()
            self._runs.add(run)
        outer, _current.run = _current.run, run
        try:
            if not is_light:
                run.take_turn()
            return work(*arguments)
        finally:
            _current.run = outer
            run.end_turn()
            with self._lock:
                self._runs.remove(run)
                self._free_if_over()

    @property
    def helpers(self) -> ThreadPoolExecutor:
        """Threads of its own, so that it never queues behind another task's blocks."""
        with self._lock:
            self.check()
            self._helpers = self._helpers or ThreadPoolExecutor(min(self.cpus.count, MAX_THREADS))
            return self._helpers

    def stop(self, reason: Exception) -> None:
        """Each of its threads raises `reason` at its next checkpoint."""
        self._stop = self._stop or reason

    def check(self) -> None:
        if self._stop:
            raise self._stop

    def close(self) -> None:
        """Its memory is free once its last thread has stopped."""
        with self._lock:
            self.stop(StoppedError())
            self._is_closed = True
            self._free_if_over()

    async def reserve_soon(self, size: int) -> None:
        """`size` bytes in all, waiting on the event loop."""
        for pause in self._attempts(size):
            await asyncio.sleep(pause)

    def reserve_for_runs(self) -> None:
        with self._lock:
            size = self.held_bytes + sum(run.bytes for run in self._runs)
        for pause in self._attempts(size):
            with waiting():
                time.sleep(pause)

    def _attempts(self, size: int) -> Iterator[float]:
        if size <= self._granted:
            return
        deadline = time.monotonic() + self._patience
        while not self.memory.grant(self, size):
            self.check()
            if time.monotonic() > deadline:
                raise busy()
            yield POLL_SECONDS
        self._granted = size

    def _free_if_over(self) -> None:
        if self._is_closed and not self._runs:
            self.memory.release(self)
            if self._helpers:
                self._helpers.shutdown(wait=False)


class _Run:
    """One thread's part in a task."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.turn: Turn | None = None
        self.slice_end = time.monotonic() + SLICE_SECONDS
        self.bytes = 0
        self.bytes_by_use: dict[str, int] = {}

    def take_turn(self) -> None:
        task = self.task
        self.turn = task.cpus.take(task.tenant, task.seconds, task.check)
        self.slice_end = self.turn.started + SLICE_SECONDS

    def end_turn(self) -> None:
        turn, self.turn = self.turn, None
        if turn:
            self.task.seconds += self.task.cpus.give_back(turn)


class _Current(threading.local):
    run: _Run | None = None


_current = _Current()


def current() -> Task | None:
    return _current.run.task if _current.run else None


def checkpoint() -> None:
    """Stop here if nobody wants the work, and let others go first if its slice is over."""
    if run := _current.run:
        run.task.check()
        if time.monotonic() > run.slice_end:
            run.end_turn()
            run.take_turn()


def reserve(size: float, use: str = "work") -> None:
    """Announce that this thread will have `size` bytes in all for one use. Uses add up."""
    if run := _current.run:
        checkpoint()
        if (more := int(size) - run.bytes_by_use.get(use, 0)) > 0:
            run.bytes_by_use[use] = int(size)
            run.bytes += more
            run.task.reserve_for_runs()


@contextmanager
def waiting() -> Iterator[None]:
    """Around a wait for the network or for other threads, during which the CPU is another's."""
    run = _current.run
    if run is None or run.turn is None:
        yield
        return
    run.end_turn()
    yield
    run.take_turn()
