"""Running the application on uvicorn, in processes tuned for it."""

import asyncio
import ctypes
import faulthandler
import gc
import logging
import multiprocessing
import os
import platform
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE

from pcaserve.api.app import create_app
from pcaserve.api.connection import Connection
from pcaserve.api.telemetry import JsonFormatter
from pcaserve.engine.threads import one_blas_thread
from pcaserve.settings import MB, Settings

LAST_REQUEST_SECONDS = 1  # for an open connection to send one more, once the port has closed
SHUTDOWN_SECONDS = 30  # for the requests in flight
KILL_SECONDS = 37  # both of those, and time for a worker to close its jobs and its writer
OTHER_WORKERS_SECONDS = 0.2  # to close the port too, before clients are told to reconnect
FROZEN_SECONDS = 60
WATCH_SECONDS = 0.1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}

logger = logging.getLogger("pcaserve")


def run(settings: Settings) -> None:
    config = uvicorn.Config(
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
        timeout_lame_duck=LAST_REQUEST_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    if settings.workers == 1:
        _serve(config)
    else:
        _supervise(config)


def _supervise(config: uvicorn.Config) -> None:
    """Keep the workers running until a signal comes, and then stop them in bounded time.

    uvicorn's own supervisor heeds no signal while it waits for a dead worker's answer. It also
    keeps the port open until the last worker has ended, so new clients connect to nobody.
    """
    signals: list[int] = []
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: signals.append(number))
    workers: list[BaseProcess] = []
    try:
        with config.bind_socket() as listener:
            while not signals:
                if len(workers) < config.workers:
                    workers.append(_spawn(config, listener))
                    continue
                for dead in [worker for worker in workers if not worker.is_alive()]:
                    if dead.exitcode == STARTUP_FAILURE:  # and so would the next
                        sys.exit(STARTUP_FAILURE)
                    logger.warning("A worker ended with status %s", dead.exitcode)
                    workers.remove(dead)
                time.sleep(WATCH_SECONDS)
    finally:
        _stop(workers)


def _spawn(config: uvicorn.Config, listener: socket.socket) -> BaseProcess:
    worker = multiprocessing.get_context("spawn").Process(target=_work, args=(config, listener))
    worker.start()
    return worker


def _stop(workers: list[BaseProcess]) -> None:
    deadline = time.monotonic() + KILL_SECONDS
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        worker.kill()
        worker.join()


def _work(config: uvicorn.Config, listener: socket.socket) -> None:
    config.configure_logging()
    threading.Thread(target=_end_if_orphaned_or_frozen, daemon=True).start()
    _serve(config, [listener])


def _end_if_orphaned_or_frozen() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor is not None
    while supervisor.is_alive():
        # This timer needs no GIL, so it runs out only if this thread can't get that to renew it.
        faulthandler.dump_traceback_later(FROZEN_SECONDS, exit=True)
        supervisor.join(FROZEN_SECONDS / 10)
    os.kill(os.getpid(), signal.SIGTERM)


def _serve(config: uvicorn.Config, sockets: list[socket.socket] | None = None) -> None:
    server = _Server(config)
    with suppress(KeyboardInterrupt):  # uvicorn raises it again once it has stopped
        server.run(sockets)
    if not server.started:
        sys.exit(STARTUP_FAILURE)


class _Server(uvicorn.Server):
    """Stops without dropping a request that is on its way, which a proxy can't safely repeat.

    The port closes first. Then, in uvicorn's "lame duck" time, each reply ends its connection.
    """

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.loaded_app.services.scheduler.stop_long_work()
        listeners = [each.fileno() for server in self.servers for each in server.sockets]
        deadline = time.monotonic() + LAST_REQUEST_SECONDS
        # Closing a port resets the connections that are waiting to be accepted.
        while select.select(listeners, [], [], 0)[0] and time.monotonic() < deadline:
            await asyncio.sleep(0)
        for server in self.servers:
            server.close()
        for listener in sockets or []:
            listener.close()
        await asyncio.sleep(OTHER_WORKERS_SECONDS)
        await super().shutdown(sockets)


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
