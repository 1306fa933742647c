"""Answers each workbook that comes on standard input, within caps on memory and time."""

import mmap
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from pcaserve.errors import PcaserveError
from pcaserve.tables.limits import Limits
from pcaserve.tables.sheets import reading
from pcaserve.tables.sheets.messages import PackedSheet, Request, too_large, unreadable

# calamine holds a sheet's cells twice: in a list that grows by doubling, and in their rectangle.
MEMORY_PER_BYTE = 4
SPARE_BYTES = 32 << 20
BYTES_PER_SECOND = 4 << 20  # about a tenth of calamine's speed
SPARE_SECONDS = 10


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    parent = Connection(sys.stdin.fileno())
    with suppress(EOFError):  # the parent has ended
        while True:
            request = parent.recv()
            parent.send(_answer(request, parent.recv_bytes()))


def _answer(request: Request, body: bytes) -> PackedSheet | PcaserveError:
    memory = SPARE_BYTES + len(body) + MEMORY_PER_BYTE * request.max_bytes
    seconds = SPARE_SECONDS + request.max_bytes / BYTES_PER_SECOND
    try:
        with _memory_capped(memory), _time_capped(seconds):
            return reading.read(body, request.sheet, Limits(request.max_bytes))
    except PcaserveError as error:
        return error
    except MemoryError:
        return too_large()
    except BaseException as error:  # a panic in Rust is no Exception
        # calamine stops at 100 million cells itself, and says so only in words.
        return too_large() if "limit exceeded" in str(error) else unreadable()


@contextmanager
def _memory_capped(more_bytes: int) -> Iterator[None]:
    if sys.platform != "linux":  # macOS doesn't enforce the cap
        yield
        return
    pages_in_use = int(Path("/proc/self/statm").read_text().split()[0])
    cap = pages_in_use * mmap.PAGESIZE + more_bytes
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    ceiling = sys.maxsize if soft == resource.RLIM_INFINITY else soft
    resource.setrlimit(resource.RLIMIT_AS, (min(cap, ceiling), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


@contextmanager
def _time_capped(cpu_seconds: float) -> Iterator[None]:
    """SIGPROF has no handler, so it ends the process even in the middle of a call to Rust."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main()
