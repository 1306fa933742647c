"""A request's body from the ASGI server: whole, or as a file while it arrives."""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from mmap import mmap
from typing import Any, cast

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from pcaserve.errors import StalledError, TooLargeError, UnreadableError
from pcaserve.scheduling import tasks
from pcaserve.settings import MB
from pcaserve.tables.memory import LARGE_BYTES, buffers
from pcaserve.tables.sources import Body

TAP_BYTES = MB // 2
PREFETCH_BYTES = 4 * MB
# Less than this within the stall time is a trickle, which would hold memory for days.
PROGRESS_BYTES = 1 << 14

# Our own server has this in a scope's state. Given the bytes still to come, it returns a ReadInto.
TAP = "pcaserve.tap"
ReadInto = Callable[[memoryview], Awaitable[int]]


class Stalls:
    """Ends the uploads that stand still. One sweep costs less than a timer for each."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.deadlines: dict[Any, float] = {}

    def sweep(self) -> None:
        now = time.monotonic()
        for task in [task for task, deadline in self.deadlines.items() if deadline < now]:
            del self.deadlines[task]
            task.cancel()


class BodyReader:
    """`length` is what the request declares, or 0."""

    _read_into: ReadInto | None = None
    lease: memoryview | None = None  # while this is kept, no other request gets the body's memory

    def __init__(self, scope: Scope, receive: Receive, length: int, stalls: Stalls) -> None:
        self.length = self._remaining = length
        self._receive = receive
        self._stalls = stalls
        self._tap = scope.get("state", {}).get(TAP) if length > TAP_BYTES else None

    async def read(self, enough: int) -> tuple[Body, bool]:
        """The rest of the body, or about `enough` bytes of it; and whether more follows."""
        task: Any = asyncio.current_task()
        deadlines = self._stalls.deadlines
        body = self._room_for(enough) if self._tap else bytearray()
        size = renew_at = 0
        try:
            while True:
                if size >= renew_at:
                    deadlines[task] = time.monotonic() + self._stalls.seconds
                    renew_at = size + PROGRESS_BYTES
                if self._read_into:
                    count = await self._read_into(memoryview(body)[size:])
                    more = count < self._remaining
                else:
                    message = await self._receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    chunk = message.get("body", b"")
                    more = message.get("more_body", False)
                    if not (more or size):
                        if self._remaining and not chunk:
                            raise _lost_body()
                        return chunk, False
                    count = len(chunk)
                    body[size : size + count] = chunk  # joining a list needs the memory twice
                    if self._tap:
                        self._read_into = self._tap(self._remaining - count)
                size += count
                self._remaining -= count
                if not more or size >= enough:
                    return body, more
        except asyncio.CancelledError:
            if task in deadlines:
                raise
            task.uncancel()
            raise StalledError(
                "upload_stalled", f"The upload stood still for {self._stalls.seconds:g} seconds."
            ) from None
        finally:
            deadlines.pop(task, None)

    def _room_for(self, enough: int) -> bytearray | mmap:
        if enough < self.length or self.length <= LARGE_BYTES:
            return bytearray(min(enough, self._remaining))
        self.lease = buffers.take(self.length)
        return cast(mmap, self.lease.obj)


class Pipe(io.RawIOBase):
    """An upload as a file for a thread to read, while the loop fetches the next piece."""

    def __init__(self, reader: BodyReader, limit: int) -> None:
        loop = asyncio.get_running_loop()
        self._fetch: Callable[[], Future[tuple[Body, bool]]] = lambda: (
            asyncio.run_coroutine_threadsafe(reader.read(PREFETCH_BYTES), loop)
        )
        self._limit, self._size = limit, 0
        self._piece, self._more = memoryview(b""), True
        self._next: Future[tuple[Body, bool]] | None = None
        self.observer: Callable[[Body], object] | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._more and not self._piece:
            with tasks.waiting():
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


def too_large(limit: int, flag: str = "--max-body-mb") -> TooLargeError:
    return TooLargeError(
        "body_too_large",
        f"The body is over the limit of {limit / MB:g} MiB. Send fewer rows or a binary format,"
        f" fit with stream=true, or raise {flag}.",
    )


def _lost_body() -> UnreadableError:
    return UnreadableError(
        "empty_body",
        "The request has a body, but the ASGI server dropped it. uvicorn with httptools does so if"
        " a request has an Upgrade header. Use HTTP/1.1 in the client, or run `pcaserve serve` or"
        " uvicorn --http h11.",
    )
