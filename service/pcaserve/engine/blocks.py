"""Work on a matrix in blocks of rows: small enough for the cache, spread over our own threads.

BLAS is held to one thread. Its pool ignores container quotas and slows small products, and
concurrent calls into multithreaded OpenBLAS can corrupt each other. The cuts depend on the shape
alone, so the number of CPUs never changes a result.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from operator import iadd
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from pcaserve.engine.arrays import Floats

T = TypeVar("T")
U = TypeVar("U")

BLOCK_CELLS = 1 << 17
SPAN_CELLS = 1 << 19
MAX_SPANS = 8


def usable_cpus(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The CPUs that this process may use, within its affinity and its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, quota_file.read_text().split())
        return min(cpus, math.ceil(quota / period))
    return cpus


def _start_thread(places: Iterator[int]) -> None:
    np.seterr(all="ignore")
    if (cpu := next(places, None)) is not None:
        with suppress(OSError):
            os.sched_setaffinity(0, {cpu})


def _places(threads: int) -> Iterator[int]:
    """A CPU for each thread, if a job will use every CPU that there is to choose from.

    In a virtual machine, Linux tends to wake the threads on one CPU and takes some 10 ms to spread
    them, which is as long as most jobs last.
    """
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return iter(allowed if len(allowed) == threads <= MAX_SPANS else [])


threadpool_limits(1, user_api="blas")
_cpus = usable_cpus()
_threads = ThreadPoolExecutor(_cpus, "engine", _start_thread, (_places(_cpus),))


def map_each(work: Callable[[U], T], items: Sequence[U]) -> Iterator[T]:
    """`map`, in parallel. `work` must not itself wait for these threads."""
    return _threads.map(work, items) if len(items) > 1 else map(work, items)


def map_spans(work: Callable[[slice], T], rows: int, width: int, min_rows: int = 1) -> Iterator[T]:
    """Run `work` on a few consecutive spans of rows, in parallel."""
    most = min(MAX_SPANS, rows * width // SPAN_CELLS, rows // min_rows)
    if most < 2:
        return iter((work(slice(0, rows)),))
    count = 1 << (most.bit_length() - 1)  # shares out evenly over 2, 4 or 8 CPUs
    return map_each(
        lambda at: work(slice(rows * at // count, rows * (at + 1) // count)), range(count)
    )


def blocks(span: slice, width: int, min_rows: int = 1) -> Iterator[slice]:
    step = max(min_rows, BLOCK_CELLS // width)
    if step > 64:
        step -= step % 64  # so that `by_column` can fold the block
    return (slice(at, min(at + step, span.stop)) for at in range(span.start, span.stop, step))


def map_rows(
    work: Callable[[Floats], Floats], rows: Floats, width: int, min_rows: int = 1
) -> Floats:
    """`work(rows)`, of `width` columns, where each row of the result needs only its own row."""
    widest = max(width, rows.shape[1])
    if len(rows) * widest <= BLOCK_CELLS:
        return work(rows)
    result = np.empty((len(rows), width))

    def fill(span: slice) -> None:
        for block in blocks(span, widest, min_rows):
            result[block] = work(rows[block])

    list(map_spans(fill, len(rows), widest))
    return result


def sum_blocks(work: Callable[[slice], Floats], rows: int, width: int, min_rows: int) -> Floats:
    """The sum of `work` over blocks of rows. It must return a new array."""

    def sum_span(span: slice) -> Floats:
        return reduce(iadd, map(work, blocks(span, width, min_rows)))

    return reduce(iadd, map_spans(sum_span, rows, width, min_rows))


def sum_rows(work: Callable[[Floats], Floats], rows: Floats, min_rows: int) -> Floats:
    return sum_blocks(lambda block: work(rows[block]), len(rows), rows.shape[1], min_rows)


def by_column(operation: np.ufunc, block: Floats) -> Floats:
    """`operation.reduce` down the columns. numpy is slow on short rows, so 64 are laid as one."""
    rows, width = block.shape
    if width < 128 and rows > 256 and rows % 64 == 0 and block.flags.c_contiguous:
        block = operation.reduce(block.reshape(-1, 64 * width)).reshape(64, width)
    reduced: Floats = operation.reduce(block)
    return reduced
