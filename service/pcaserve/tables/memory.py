"""Room for a large body or table."""

import mmap
from contextlib import suppress

# malloc can reuse a smaller block. A larger one comes fresh from the kernel anyway.
LARGE_BYTES = 8 << 20


def allocate(size: int) -> bytearray | mmap.mmap:
    """Of a large one, the pages that are never written to cost nothing."""
    if size <= LARGE_BYTES:
        return bytearray(size)
    buffer = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # only some Linux kernels have them
        buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer
