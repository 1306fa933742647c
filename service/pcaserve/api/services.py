"""What a worker's requests share."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context

from pcaserve.api.access import Access
from pcaserve.api.body import Stalls
from pcaserve.api.budget import memory_budget
from pcaserve.api.saving import Saver
from pcaserve.api.telemetry import Telemetry
from pcaserve.engine.machine import usable_cpus
from pcaserve.errors import PcaserveError
from pcaserve.jobs.runner import Jobs
from pcaserve.scheduling.scheduler import Scheduler
from pcaserve.settings import MB, Settings
from pcaserve.store import expiry, open_store
from pcaserve.store.cache import Cache
from pcaserve.store.models import Models
from pcaserve.tables.limits import Limits
from pcaserve.tables.memory import buffers

EXPIRY_SECONDS = 10
STORE_THREADS = 32


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.limits = Limits(max_bytes=int(settings.max_body_mb * MB))
        self.access = Access(settings)
        self.scheduler = Scheduler(usable_cpus(), memory_budget(settings))
        buffers.most_bytes = min(self.scheduler.memory.budget // 8, 512 * MB)
        self.stalls = Stalls(settings.stall_seconds)
        self.telemetry = Telemetry(settings.access_log)
        self.store = open_store(settings.store)
        # Only for waits on the store, so that one that stalls holds up no other work.
        self.store_threads = ThreadPoolExecutor(STORE_THREADS, thread_name_prefix="store")
        self.saver = Saver(self.store, self.store_threads)
        cache = Cache(int(settings.cache_mb * MB))
        quota = None if settings.quota_mb is None else int(settings.quota_mb * MB)
        self.models = {name: Models(self.store, name, cache, quota) for name in self.access.tenants}
        self.jobs = Jobs(settings, self.store, self.models, self.limits, self.scheduler)
        self._chores: asyncio.Task[None] | None = None

    def keep_chores_running(self) -> None:
        """Every request calls this, since a mounted application is never told of its start."""
        if self._chores is None or self._chores.done():
            self._chores = asyncio.create_task(self._do_chores(), context=Context())

    async def close(self) -> None:
        if self._chores:
            self._chores.cancel()
        await asyncio.to_thread(self.jobs.close)
        await self.saver.close()

    async def _do_chores(self) -> None:
        try:
            async with asyncio.TaskGroup() as chores:
                chores.create_task(self._free_what_stands_still())
                chores.create_task(self._free_what_expired())
        finally:
            self.telemetry.flush()

    async def _free_what_stands_still(self) -> None:
        while True:
            await asyncio.sleep(min(1, self.settings.stall_seconds / 4))
            self.stalls.sweep()
            buffers.sweep()

    async def _free_what_expired(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            with suppress(PcaserveError):  # the store is down, and /readyz says so
                await loop.run_in_executor(self.store_threads, expiry.sweep, self.store)
            await asyncio.sleep(EXPIRY_SECONDS)
