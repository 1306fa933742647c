"""How much memory a worker's requests and jobs may reserve."""

import resource

from pcaserve.engine.machine import usable_memory
from pcaserve.settings import MB, Settings

# The rest is for the interpreter, the libraries, the cache and the allocator's slack.
USABLE_SHARE = 0.6
# Address space that holds no data: libraries, the stacks of threads, and BLAS's buffers.
MAPPED_BYTES = 1024 * MB


def memory_budget(settings: Settings) -> int:
    memory = usable_memory() if settings.memory_mb is None else settings.memory_mb * MB
    share = memory / settings.workers
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)  # ulimit -v, for each process
    if address_space != resource.RLIM_INFINITY:
        share = min(share, max(address_space - MAPPED_BYTES, address_space / 8))
    return int(share * USABLE_SHARE)
