"""Large buffers, reused while requests keep coming.

malloc gives them straight back to the kernel, which clears each page again for the next request.
That is a fifth to a half of the time of a large one.
"""

import mmap
import threading
import time
import weakref
from contextlib import suppress

LARGE_BYTES = 2 << 20
IDLE_SECONDS = 5


class Buffers:
    def __init__(self) -> None:
        self.most_bytes = 0  # how much may be kept; only a server has a reason to
        self._kept: list[mmap.mmap] = []
        self._lock, self._busy_until = threading.Lock(), 0.0

    def take(self, size: int) -> memoryview:
        """The buffer is the caller's for as long as this view, or any other of it, is alive.

        It may hold old data. Pages that are never written to cost nothing.
        """
        with self._lock:
            buffer = self._unused(size) or self._fresh(size)
            # A lone request frees its body as soon as that is read, which lowers its peak.
            is_busy = time.monotonic() < self._busy_until
            if is_busy and size + sum(map(len, self._kept)) <= self.most_bytes:
                self._kept.append(buffer)
                self._note_use()
            return memoryview(buffer)

    def sweep(self) -> None:
        with self._lock:
            if time.monotonic() > self._busy_until:
                self._kept.clear()

    def _note_use(self) -> None:
        self._busy_until = time.monotonic() + IDLE_SECONDS

    def _fresh(self, size: int) -> mmap.mmap:
        buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # only some Linux kernels have them
            buffer.madvise(mmap.MADV_HUGEPAGE)
        weakref.finalize(buffer, self._note_use)
        return buffer

    def _unused(self, size: int) -> mmap.mmap | None:
        for buffer in self._kept:
            try:
                buffer.resize(size)
            except BufferError:  # there is a view of it
                continue
            except SystemError, OSError:  # only Linux can resize it
                self._kept.clear()
                return None
            self._kept.remove(buffer)
            return buffer
        return None


buffers = Buffers()
