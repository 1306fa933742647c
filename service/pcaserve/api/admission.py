"""Letting large requests in only as far as this worker's memory and CPUs go.

Small ones, which run on the event loop, never come here.
"""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pcaserve.engine.threads import usable_cpus
from pcaserve.errors import BusyError, TooLargeError
from pcaserve.settings import MB, Settings
from pcaserve.tables.limits import Limits

QUEUE_SECONDS = 5.0
POLL_SECONDS = 0.01
MAX_REQUESTS = 48
# The rest is for the interpreter, the libraries, the cache and the allocator's slack.
USABLE_SHARE = 0.6
# Requests this small are bounded by their number; they mustn't wait for a large one to finish.
FREE_BYTES = MB
BYTES_PER_BODY_BYTE = 3
BYTES_PER_CELL = 24
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_memory(limit_files: tuple[str, ...] = CGROUP_LIMITS) -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in limit_files:
        with suppress(OSError, ValueError):  # no such cgroup, or a limit of "max"
            limits.append(int(Path(file).read_text()))
    return min(limits)


class Admission:
    def __init__(self, settings: Settings) -> None:
        memory = usable_memory() if settings.memory_mb is None else settings.memory_mb * MB
        self.budget = int(memory * USABLE_SHARE / settings.workers)
        self.cpus = threading.Semaphore(usable_cpus())
        self._held: dict[Ticket, int] = {}
        self._lock = threading.Lock()

    def grant(self, ticket: "Ticket", size: int) -> bool:
        """Raise the ticket's reservation to `size` bytes, if there is room."""
        if size > self.budget:
            raise TooLargeError(
                "too_much_memory",
                f"This needs about {size // MB:,} MiB, and a worker has {self.budget // MB:,}."
                " Send less at once, fit with stream=true, or give each worker more memory.",
            )
        with self._lock:
            if ticket.is_released:  # its request was cancelled, though its thread goes on
                raise _busy()
            if ticket not in self._held and len(self._held) >= MAX_REQUESTS:
                raise _busy()
            if sum(self._held.values()) - self._held.get(ticket, 0) + size > self.budget:
                return False
            self._held[ticket] = size
            return True

    def release(self, ticket: "Ticket") -> None:
        with self._lock:
            ticket.is_released = True
            self._held.pop(ticket, None)


class Ticket:
    """One request's share of the worker."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._size = 0
        self._had_cpu = False
        self.is_released = False

    async def reserve_before_upload(self, size: int) -> None:
        for pause in self._attempts(size):
            await asyncio.sleep(pause)

    def reserve(self, size: int) -> None:
        for pause in self._attempts(size):
            time.sleep(pause)

    def _attempts(self, size: int) -> Iterator[float]:
        if size <= max(self._size, FREE_BYTES):
            return
        deadline = time.monotonic() + QUEUE_SECONDS
        while not self._admission.grant(self, size):
            if time.monotonic() > deadline:
                raise _busy()
            yield POLL_SECONDS
        self._size = size

    @contextmanager
    def working(self, needs_cpu: bool) -> Iterator[None]:
        """A request that has had a CPU, to read its table, is too far along to be refused."""
        if not needs_cpu:
            yield
            return
        self.reserve(FREE_BYTES + 1)  # bounds how many threads can be waiting here
        if not self._admission.cpus.acquire(timeout=None if self._had_cpu else QUEUE_SECONDS):
            raise _busy()
        self._had_cpu = True
        try:
            yield
        finally:
            self._admission.cpus.release()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A CPU for one step of a stream, which is too far along to be refused."""
        with self._admission.cpus:
            yield

    def release(self) -> None:
        self._admission.release(self)


@dataclass(frozen=True, kw_only=True)
class Allowance(Limits):
    """Limits whose checks also reserve the memory that they let through."""

    ticket: Ticket
    body_bytes: int

    def reserve(self, size: int) -> None:
        self.ticket.reserve(self.body_bytes + size)

    def check(self, rows: int, columns: int, what: str = "table") -> None:
        super().check(rows, columns, what)
        self.reserve(rows * columns * BYTES_PER_CELL)


def _busy() -> BusyError:
    return BusyError("busy", "The server has too much large work at the moment. Try again shortly.")
