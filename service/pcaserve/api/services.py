"""What a worker's requests share."""

from concurrent.futures import ThreadPoolExecutor

from pcaserve.api.admission import MAX_REQUESTS, Admission
from pcaserve.api.guard import Guard
from pcaserve.api.intake import Stalls
from pcaserve.api.saving import Saver
from pcaserve.api.telemetry import Telemetry
from pcaserve.jobs.runner import Jobs
from pcaserve.settings import MB, Settings
from pcaserve.store import open_store
from pcaserve.store.cache import Cache
from pcaserve.store.models import Models
from pcaserve.tables.limits import Limits
from pcaserve.tables.memory import buffers


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.limits = Limits(max_bytes=int(settings.max_body_mb * MB))
        self.guard = Guard(settings)
        self.admission = Admission(settings)
        buffers.most_bytes = min(self.admission.budget // 8, 512 * MB)
        self.stalls = Stalls(settings.stall_seconds)
        self.telemetry = Telemetry(settings.access_log)
        self.store = open_store(settings.store)
        # More than admission lets in, so that light work always finds a thread.
        self.threads = ThreadPoolExecutor(MAX_REQUESTS + 16, thread_name_prefix="request")
        self.saver = Saver(self.store, self.threads)
        cache = Cache(int(settings.cache_mb * MB))
        quota = None if settings.quota_mb is None else int(settings.quota_mb * MB)
        self.models = {name: Models(self.store, name, cache, quota) for name in self.guard.tenants}
        self.jobs = Jobs(settings, self.store, self.models, self.limits)
