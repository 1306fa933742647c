"""Bodies from and to the ASGI server."""

import asyncio
import io
import mmap
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from pcaserve.api.replies import Reply
from pcaserve.errors import StalledError, TooLargeError
from pcaserve.settings import MB
from pcaserve.tables.sources import Body

SEND_BYTES = MB
DIRECT_BYTES = MB // 2
MAP_BYTES = 8 * MB
PREFETCH_BYTES = 2 * MB
# Less than this within the stall time is a trickle, which would hold memory for days.
PROGRESS_BYTES = 1 << 14

# What our own server offers in a scope's state, beside ASGI's `receive`.
READ_INTO = "pcaserve.read_into"
ReadInto = Callable[[memoryview], Awaitable[int]]


class Uploads:
    """Reads bodies, and ends those that stall. One sweep costs less than a timer for each."""

    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._deadlines: dict[Any, float] = {}

    def end_stalled(self) -> None:
        now = time.monotonic()
        for task in [task for task, deadline in self._deadlines.items() if deadline < now]:
            del self._deadlines[task]
            task.cancel()

    async def read(
        self, receive: Receive, most: int, length: int = 0, read_into: ReadInto | None = None
    ) -> tuple[Body, bool]:
        """The body, or as much as has come once it is over `most`; and whether more follows.

        `length` is the whole body's, if that is known and wanted.
        """
        task: Any = asyncio.current_task()
        body = _room_for(length) if length > DIRECT_BYTES else bytearray()
        size = renew_at = 0
        try:
            while True:
                if size >= renew_at:
                    self._deadlines[task] = time.monotonic() + self._stall_seconds
                    renew_at = size + PROGRESS_BYTES
                if size and read_into and length > DIRECT_BYTES:
                    size += await read_into(memoryview(body)[size:])
                    more = size < length
                else:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    chunk, more = message.get("body", b""), message.get("more_body", False)
                    if not (more or size):
                        return chunk, False
                    body[size : size + len(chunk)] = chunk  # joining a list needs the memory twice
                    size += len(chunk)
                if not more or size > most:
                    return body, more
        except asyncio.CancelledError:
            if task in self._deadlines:
                raise
            task.uncancel()
            raise StalledError(
                "upload_stalled", f"The upload stood still for {self._stall_seconds:g} seconds."
            ) from None
        finally:
            self._deadlines.pop(task, None)


class Pipe(io.RawIOBase):
    """An upload as a file for a thread to read, while the loop fetches the next piece."""

    def __init__(self, uploads: Uploads, receive: Receive, limit: int) -> None:
        loop = asyncio.get_running_loop()
        self._fetch: Callable[[], Future[tuple[Body, bool]]] = lambda: (
            asyncio.run_coroutine_threadsafe(uploads.read(receive, PREFETCH_BYTES), loop)
        )
        self._limit, self._size = limit, 0
        self._piece, self._more = memoryview(b""), True
        self._next: Future[tuple[Body, bool]] | None = None
        self.observer: Callable[[Body], object] | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._more and not self._piece:
            piece, self._more = (self._next or self._fetch()).result()
            self._next = self._fetch() if self._more else None
            self._piece, self._size = memoryview(piece), self._size + len(piece)
            if self._size > self._limit:
                raise too_large(self._limit, "--max-stream-mb")
            if self.observer:
                self.observer(piece)
        count = min(len(buffer), len(self._piece))
        buffer[:count], self._piece = self._piece[:count], self._piece[count:]
        return count

    def close(self) -> None:
        if self._next:
            self._next.cancel()
        super().close()


def _room_for(size: int) -> bytearray | mmap.mmap:
    if size <= MAP_BYTES:
        return bytearray(size)
    # This costs nothing until it is written, and then faults in as huge pages.
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # only some Linux kernels have them
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


async def send_reply(reply: Reply, send: Send) -> None:
    headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
    chunks = reply.chunks
    if reply.media_type:
        headers.append((b"content-type", reply.media_type.encode()))
    length = sum(map(len, chunks)) if isinstance(chunks, (list, tuple)) else None
    if length:
        headers.append((b"content-length", b"%d" % length))
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    if length is not None and length <= SEND_BYTES:
        return await send({"type": "http.response.body", "body": b"".join(chunks)})
    for chunk in chunks:
        for at in range(0, len(chunk), SEND_BYTES):  # the server copies what it can't write at once
            piece = bytes(chunk[at : at + SEND_BYTES])
            await send({"type": "http.response.body", "body": piece, "more_body": True})
            await asyncio.sleep(0)  # a quick reader would otherwise keep the loop to itself
    return await send({"type": "http.response.body"})


def too_large(limit: int, flag: str = "--max-body-mb") -> TooLargeError:
    return TooLargeError(
        "body_too_large",
        f"The body is over the limit of {limit / MB:g} MiB. Send fewer rows or a binary format,"
        f" fit with stream=true, or raise {flag}.",
    )
