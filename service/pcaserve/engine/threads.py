"""The engine's threads, which start at their first use, and its hold on BLAS's."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")


@cache
def usable_cpus(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The CPUs that this process may use, within its affinity and its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, quota_file.read_text().split())
        return min(cpus, math.ceil(quota / period))
    return cpus


def map_each(work: Callable[[U], T], items: Sequence[U]) -> Iterator[T]:
    """`map`, in parallel. `work` must not itself wait for these threads."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with one_blas_thread():
        yield from thread_pool("engine", usable_cpus()).map(work, items)


def map_ahead(work: Callable[[U], T], items: Iterable[U]) -> Iterator[T]:
    """`map` over items that come one by one, with the next few under way on other threads."""
    pool, pending = thread_pool("ahead", usable_cpus()), deque[Future[T]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > min(usable_cpus(), 8) + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def thread_pool(name: str, size: int) -> ThreadPoolExecutor:
    """A child of `fork` has its parent's pool but none of its threads, so it gets its own."""
    return _pool(name, size, os.getpid())


@cache
def _pool(name: str, size: int, process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, name, initializer=lambda: np.seterr(all="ignore"))


class _BlasHold:
    """Holds BLAS to one thread until the last of any overlapping holders leaves."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._limiter = self._libraries.limit(limits=1)
                OpenBLASController.clear_controlling_thread()  # another thread may leave last

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


def one_blas_thread() -> _BlasHold:
    """For a `with` around the engine's work, after which the process is as it was.

    BLAS's own pool ignores container quotas and slows small products, and concurrent calls into
    multithreaded OpenBLAS can corrupt each other.
    """
    return _hold(os.getpid())


@cache
def _hold(process: int) -> _BlasHold:
    return _BlasHold()
