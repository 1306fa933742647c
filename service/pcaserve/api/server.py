"""Running the application on uvicorn, in a process tuned for it."""

import ctypes
import gc
import os
import platform

import uvicorn
from starlette.types import ASGIApp

from pcaserve.api.app import create_app
from pcaserve.api.connection import Connection
from pcaserve.api.telemetry import JsonFormatter
from pcaserve.engine.threads import one_blas_thread
from pcaserve.settings import MB, Settings

SHUTDOWN_SECONDS = 30
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}


def run(settings: Settings) -> None:
    uvicorn.run(
        f"{__name__}:start_worker",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=Connection,
        ws="none",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        log_config=LOG_CONFIG,
        timeout_worker_healthcheck=60,  # a worker that is busy isn't dead
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


def start_worker() -> ASGIApp:
    if platform.libc_ver()[0] == "glibc":
        # By default a request's buffers go back to the kernel, and the next faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 8 * MB)
        libc.mallopt(M_TRIM_THRESHOLD, 64 * MB)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # pyarrow's buffers too
    one_blas_thread().__enter__()  # for good, which spares each request the switch
    settings = Settings()
    Connection.stall_seconds = settings.stall_seconds
    app = create_app(settings)
    gc.freeze()  # the collector needn't walk the imported modules again
    return app
