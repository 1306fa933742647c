"""Large buffers, reused while requests keep coming.

malloc gives them straight back to the kernel, which clears each page again for the next request.
That is a third of the time of a large binary one.
"""

import mmap
import sys
import threading
import time
from contextlib import suppress

LARGE_BYTES = 8 << 20
IDLE_SECONDS = 2


class Buffers:
    def __init__(self) -> None:
        self.most_bytes = 0  # how much may be kept; only a server has a reason to
        self._kept: list[mmap.mmap] = []
        self._lock, self._last_use = threading.Lock(), 0.0

    def take(self, size: int) -> mmap.mmap:
        """It may hold old data. Pages that are never written to cost nothing."""
        with self._lock:
            self._last_use = time.monotonic()
            buffer = self._unused(size) or _fresh(size)
            if size + sum(map(len, self._kept)) <= self.most_bytes:
                self._kept.append(buffer)
            return buffer

    def sweep(self) -> None:
        with self._lock:
            if time.monotonic() > self._last_use + IDLE_SECONDS:
                self._kept.clear()

    def _unused(self, size: int) -> mmap.mmap | None:
        for at in range(len(self._kept)):
            # Every view of a buffer refers to it. These two are the list's and the argument.
            if sys.getrefcount(self._kept[at]) == 2:
                buffer = self._kept.pop(at)
                with suppress(SystemError, OSError):  # only Linux can
                    buffer.resize(size)
                    return buffer
                break
        return None


def _fresh(size: int) -> mmap.mmap:
    buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # only some Linux kernels have them
        buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer


buffers = Buffers()
