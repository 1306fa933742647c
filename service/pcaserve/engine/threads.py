"""The engine's threads, which start at their first use, and its hold on BLAS's."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from pcaserve.engine.machine import usable_cpus
from pcaserve.scheduling import tasks

MAX_QUEUED = 64


def map_each[T, U](work: Callable[[U], T], items: Sequence[U]) -> Iterator[T]:
    """`map`, in parallel."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with one_blas_thread():
        yield from map_ahead(work, items, MAX_QUEUED)


def map_ahead[T, U](work: Callable[[U], T], items: Iterable[U], ahead: int = 0) -> Iterator[T]:
    """`map` over items that come one by one, with the next few under way on other threads.

    `work` must not itself wait for these threads.
    """
    ahead = ahead or threads_for_one() + 1
    pending = deque[Future[T]]()
    try:
        for item in items:
            pending.append(_start(work, item))
            if len(pending) > ahead:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def threads_for_one() -> int:
    """How many threads one piece of work is spread over."""
    return min(usable_cpus(), tasks.MAX_THREADS)


def _start[T, U](work: Callable[[U], T], item: U) -> Future[T]:
    quiet = np.errstate(all="ignore")(work)
    if task := tasks.current():
        return task.helpers.submit(task.run, quiet, item)
    return _pool(os.getpid()).submit(quiet, item)


def _result[T](future: Future[T]) -> T:
    if not future.done():
        with tasks.waiting():
            future.exception()
    return future.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A child of `fork` has its parent's pool but none of its threads, so it gets its own."""
    return ThreadPoolExecutor(threads_for_one(), "engine")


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
