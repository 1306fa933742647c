"""How much memory a worker's requests and jobs may reserve."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from pcaserve.settings import MB, Settings

# The rest is for the interpreter, the libraries, the cache and the allocator's slack.
USABLE_SHARE = 0.6
# Address space that holds no data: libraries, the stacks of threads, and BLAS's buffers.
MAPPED_BYTES = 1024 * MB
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_memory(limit_files: tuple[str, ...] = CGROUP_LIMITS) -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in limit_files:
        with suppress(OSError, ValueError):  # no such cgroup, or a limit of "max"
            limits.append(int(Path(file).read_text()))
    return min(limits)


def memory_budget(settings: Settings) -> int:
    memory = usable_memory() if settings.memory_mb is None else settings.memory_mb * MB
    share = memory / settings.workers
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)  # ulimit -v, for each process
    if address_space != resource.RLIM_INFINITY:
        share = min(share, max(address_space - MAPPED_BYTES, address_space / 8))
    return int(share * USABLE_SHARE)
