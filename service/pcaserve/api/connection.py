"""uvicorn's HTTP connection, with fewer writes, fewer copies and no stalled peers."""

import asyncio
from typing import Any, cast

from httptools import HttpRequestParser
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pcaserve.api.body import TAP, ReadInto

CORK_BYTES = 1 << 15
_NO_ROOM, _WASTE = memoryview(b""), memoryview(bytearray(1 << 16))


class Connection(HttpToolsProtocol):
    stall_seconds = 30.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport, self.loop))
        self.app_state = self.app_state | {TAP: self._tap}
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        # curl sends ?label=Größe as it is typed, which the parser refuses.
        super().send_400_response(f"{msg} In a URL, percent-encode all that isn't ASCII.")

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
        else:  # uvicorn would set a timer after every reply; the watchdog ends idle connections
            self.flow.resume_reading()

    def _watch(self, before: object) -> None:
        """A head that never ends would hold a socket, and a reply that is never read its memory."""
        unsent = self.transport.get_write_buffer_size()
        waiting = unsent or self.cycle is None or self.cycle.response_complete
        now = (self.cycle, unsent, cast(_Corked, self.transport).writes) if waiting else None
        if waiting and now == before:
            self.transport.abort()
        else:
            self._watchdog = self.loop.call_later(self.stall_seconds, self._watch, now)

    def _tap(self, remaining: int) -> ReadInto:
        """Take the rest of a body straight from the socket. The parser copies it five times."""
        tap = _Tap(self, remaining)
        self.hand_to(tap)
        return tap.read_into

    def hand_to(self, protocol: asyncio.BaseProtocol) -> None:
        self.flow.pause_reading()  # uvloop looks at a protocol's kind only when it starts to read
        self.transport.set_protocol(protocol)

    def start_over(self) -> None:
        """After a tap: the old parser is still waiting for the body."""
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        self.hand_to(self)
        self.flow.resume_reading()


class _Tap(asyncio.BufferedProtocol):
    """Stands in for a connection until a body ends. What comes after the reply is thrown away."""

    def __init__(self, connection: Connection, remaining: int) -> None:
        self._connection, self._remaining = connection, remaining
        self._room, self._moved = _NO_ROOM, asyncio.Event()

    async def read_into(self, room: memoryview) -> int:
        connection, before = self._connection, self._remaining
        if connection.cycle.disconnected or connection.transport.is_closing():
            raise ClientDisconnect
        self._room = room
        self._moved.clear()
        connection.flow.resume_reading()
        try:
            await self._moved.wait()
        finally:
            self._room = _NO_ROOM
            if self._remaining and not connection.cycle.response_complete:
                connection.flow.pause_reading()
        return before - self._remaining

    def get_buffer(self, sizehint: int) -> memoryview:
        return (self._room or _WASTE)[: self._remaining]

    def buffer_updated(self, nbytes: int) -> None:
        self._remaining -= nbytes
        if not self._remaining:
            self._connection.start_over()
        elif len(self._room) == nbytes and not self._connection.cycle.response_complete:
            self._connection.flow.pause_reading()
        self._room = self._room[nbytes:]
        self._moved.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.connection_lost(exc)
        self._moved.set()

    def pause_writing(self) -> None:
        self._connection.pause_writing()

    def resume_writing(self) -> None:
        self._connection.resume_writing()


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
