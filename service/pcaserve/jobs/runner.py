"""Jobs in the background. Their state is in the store, so that any replica can answer for them."""

import logging
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, TypedDict, cast

import orjson

from pcaserve.errors import (
    BusyError,
    ForbiddenError,
    NotFoundError,
    PcaserveError,
    UnavailableError,
    quoted,
)
from pcaserve.fields import Fault, Notice, doc
from pcaserve.jobs import clusters, files
from pcaserve.jobs.plan import fit_files
from pcaserve.models import model_file
from pcaserve.models.ids import new_id
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions
from pcaserve.scheduling.scheduler import Scheduler
from pcaserve.scheduling.tasks import StoppedError
from pcaserve.settings import Settings
from pcaserve.store import expiry
from pcaserve.store.base import Store
from pcaserve.store.models import Models
from pcaserve.tables.limits import Limits
from pcaserve.tables.report import Input

JOB_PREFIX = "job_"
JOB_ID = re.compile(JOB_PREFIX + "[0-9a-f]{46}")
HEARTBEAT_SECONDS = 0.5
SILENT_SECONDS = 20.0
MEMORY_WAIT_SECONDS = 120
KEPT_SECONDS = 30 * 24 * 3600
MAX_RUNNING = 2  # on each worker; one job already uses every CPU

State = dict[str, Any]  # a Job as it is stored, with its heartbeat
logger = logging.getLogger("pcaserve")


class Job(TypedDict):
    id: str
    status: Literal["running", "succeeded", "failed", "cancelled"]
    progress: Annotated[float, doc("From 0 to 1.")]
    model: Annotated[str | None, doc("The model's id, once the job has succeeded.")]
    error: Fault | None
    input: Input | None
    warnings: list[Notice]


class Jobs:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        models: Mapping[str, Models],
        limits: Limits,
        scheduler: Scheduler,
    ) -> None:
        self._settings, self._store, self._models, self._limits = settings, store, models, limits
        self._scheduler = scheduler
        self._slots = threading.Semaphore(MAX_RUNNING)

    def find(self, tenant: str, source: str) -> list[files.File]:
        if (root := self._settings.data_root) is None:
            raise ForbiddenError(
                "jobs_disabled", "Jobs are off. Start the server with --data-root."
            )
        try:
            return files.find(
                f"{root.rstrip('/')}/{tenant}" if self._settings.api_keys else root, source
            )
        except OSError, RuntimeError:
            raise UnavailableError("data_unavailable", "The data root can't be listed.") from None

    def start(
        self,
        tenant: str,
        job_id: str,
        found: list[files.File],
        options: FileFitOptions,
        ttl: float | None,
    ) -> Job:
        """Start the job, unless one with its id exists."""
        key = _key(tenant, job_id)
        if self._store.has(key):
            return self.state(tenant, job_id)
        self._reference(tenant, options)  # so that a wrong name is refused at once
        if not self._slots.acquire(blocking=False):
            raise BusyError("busy", f"This worker is running {MAX_RUNNING} jobs. Try again later.")
        state: Job = {
            "id": job_id,
            "status": "running",
            "progress": 0.0,
            "model": None,
            "error": None,
            "input": None,
            "warnings": [],
        }
        started = False
        try:
            expiry.schedule(self._store, key, time.time() + KEPT_SECONDS)
            if started := self._store.add(key, _encoded(state)):
                arguments = (tenant, job_id, found, options, ttl)
                threading.Thread(target=self._run, args=arguments, daemon=True).start()
        finally:
            if not started:
                self._slots.release()
        return state

    def state(self, tenant: str, job_id: str) -> Job:
        state = self._read(_key(tenant, job_id))
        if state["status"] == "running" and time.time() - state["heartbeat"] > SILENT_SECONDS:
            state = self._change(tenant, job_id, _failure(_abandoned()))
        del state["heartbeat"]
        return cast(Job, state)

    def cancel(self, tenant: str, job_id: str) -> Job:
        self._change(tenant, job_id, {"status": "cancelled", "warnings": []})
        return self.state(tenant, job_id)

    def close(self) -> None:
        """Let running jobs record that they failed."""
        self._scheduler.stop_long_work()
        for _ in range(MAX_RUNNING):
            self._slots.acquire(timeout=2)

    def _run(
        self,
        tenant: str,
        job_id: str,
        found: list[files.File],
        options: FileFitOptions,
        ttl: float | None,
    ) -> None:
        progress, over = 0.0, threading.Event()
        warnings: list[Notice] = []
        task = self._scheduler.task(tenant, MEMORY_WAIT_SECONDS)
        self._scheduler.note_as_long(task, _abandoned())

        def warn(current: list[Notice]) -> None:
            nonlocal warnings
            warnings = current

        def watch(share: float) -> None:
            nonlocal progress
            task.check()
            progress = max(progress, min(share, 0.99))

        def beat() -> None:
            while not over.wait(HEARTBEAT_SECONDS):
                with suppress(PcaserveError):  # the store may come back in time
                    news = {"progress": progress, "warnings": warnings}
                    if self._change(tenant, job_id, news)["status"] != "running":
                        task.stop(StoppedError())

        threading.Thread(target=beat, daemon=True).start()
        try:
            try:
                reference = self._reference(tenant, options)
                with clusters.connect(self._settings.dask, warn) as cluster:
                    fitted = task.run(
                        fit_files, found, options, self._limits, cluster, watch, reference
                    )
                self._succeed(tenant, job_id, fitted, ttl)
            except PcaserveError as error:
                self._change(tenant, job_id, _failure(error))
            except StoppedError:
                pass
            except Exception:
                logger.exception("Job %s failed", job_id)
                bug = PcaserveError(
                    "internal_error", "The job failed. The server's log has the cause."
                )
                self._change(tenant, job_id, _failure(bug))
        except PcaserveError:
            logger.warning("Job %s couldn't record its end, and will be reported as failed", job_id)
        finally:
            over.set()
            task.close()
            self._slots.release()

    def _reference(self, tenant: str, options: FileFitOptions) -> Model | None:
        return self._models[tenant].load(options.align_to) if options.align_to else None

    def _succeed(self, tenant: str, job_id: str, fitted: Model, ttl: float | None) -> None:
        model_id = new_id()
        model = fitted.named(model_id, time.time(), ttl)
        self._models[tenant].add(model, model_file.encode(model))
        done = {
            "status": "succeeded",
            "progress": 1.0,
            "model": model_id,
            "input": model.training["input"],
            "warnings": model.training["warnings"],
        }
        if self._change(tenant, job_id, done)["model"] is None:  # cancelled just now
            self._models[tenant].delete(model_id)

    def _change(self, tenant: str, job_id: str, changes: State) -> State:
        """Only a running job changes: whichever end comes first stands."""
        key = _key(tenant, job_id)
        with self._store.lock(f"{tenant}/jobs-lock"):
            state = self._read(key)
            if state["status"] == "running":
                state |= changes
                self._store.put(key, _encoded(state))
        return state

    def _read(self, key: str) -> State:
        if (data := self._store.get(key)) is None:
            raise _not_found(key.rpartition("/")[2])
        return dict(orjson.loads(data))


def _abandoned() -> PcaserveError:
    return PcaserveError("job_abandoned", "The server that ran this job stopped. Start it again.")


def _failure(error: PcaserveError) -> State:
    return {"status": "failed", "error": error.described(), "warnings": []}


def _encoded(state: Mapping[str, Any]) -> bytes:
    return orjson.dumps({**state, "heartbeat": time.time()})


def _key(tenant: str, job_id: str) -> str:
    if not JOB_ID.fullmatch(job_id):
        raise _not_found(job_id)
    return f"{tenant}/jobs/{job_id}"


def _not_found(job_id: str) -> NotFoundError:
    return NotFoundError("job_not_found", f"There is no job {quoted(job_id, 60)}.")
