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
from pcaserve.settings import MB, Settings

SHUTDOWN_SECONDS = 30
CORK_BYTES = 1 << 15
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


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
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


def start_worker() -> FastAPI:
    if platform.libc_ver()[0] == "glibc":
        # By default a request's buffers go back to the kernel, and the next faults them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 8 * MB)
        libc.mallopt(M_TRIM_THRESHOLD, 64 * MB)
    app = create_app()
    gc.freeze()  # the collector needn't walk the imported modules again
    return app


class CorkedProtocol(HttpToolsProtocol):
    """uvicorn writes a reply's head and body apart, which wakes the client twice."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport, self.loop))


class _Corked:
    """Holds small writes until the loop's next turn, and sends them as one."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._held.append(data)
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
