"""Running the application on uvicorn, in a process tuned for it."""

import asyncio
import ctypes
import gc
import platform
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pcaserve.api.app import create_app
from pcaserve.api.telemetry import JsonFormatter
from pcaserve.settings import MB, Settings

SHUTDOWN_SECONDS = 30
CORK_BYTES = 1 << 15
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
        http=CorkedProtocol,
        ws="none",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        log_config=LOG_CONFIG,
        timeout_worker_healthcheck=60,  # a worker that is busy isn't dead
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


def start_worker() -> FastAPI:
    if platform.libc_ver()[0] == "glibc":
        # By default a request's buffers go back to the kernel, and the next faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 8 * MB)
        libc.mallopt(M_TRIM_THRESHOLD, 64 * MB)
    settings = Settings()
    CorkedProtocol.stall_seconds = settings.stall_seconds
    app = create_app(settings)
    gc.freeze()  # the collector needn't walk the imported modules again
    return app


class CorkedProtocol(HttpToolsProtocol):
    """uvicorn's protocol, with a reply's head and body in one write, and no stalled peers."""

    stall_seconds = 30.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport, self.loop))
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def _watch(self, before: object) -> None:
        """A head that never ends would hold a socket, and a reply that is never read its memory."""
        unsent = self.transport.get_write_buffer_size()
        waiting = unsent or self.cycle is None or self.cycle.response_complete
        now = (self.cycle, unsent, cast(_Corked, self.transport).writes) if waiting else None
        if waiting and now == before:
            self.transport.abort()
        else:
            self._watchdog = self.loop.call_later(self.stall_seconds, self._watch, now)


class _Corked:
    """Holds small writes until the loop's next turn. Each write apart would wake the client."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []
        self.writes = 0
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._held.append(data)
        self.writes += 1
        if len(data) > CORK_BYTES:
            self._flush()
        elif len(self._held) == 1:
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self._transport.is_closing():
            self._transport.writelines(held)
