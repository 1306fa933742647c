"""uvicorn's HTTP connection, with fewer writes, fewer copies and no stalled peers."""

import asyncio
from typing import Any, cast

from httptools import HttpRequestParser
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pcaserve.api.transfer import READ_INTO

CORK_BYTES = 1 << 15


class Connection(HttpToolsProtocol):
    stall_seconds = 30.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport, self.loop))
        self.app_state = self.app_state | {READ_INTO: self._read_into}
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

    async def _read_into(self, rest: memoryview) -> int:
        """Some more of a body, straight from the socket. `rest` is room for just what is to come.

        The parser would copy each byte five times. Having missed some, it is of no more use, so
        the connection goes on only if the body is read to its end.
        """
        tap = _Tap(self, rest)
        self._listen(tap)
        try:
            await tap.moved.wait()
        except BaseException:
            self.cycle.keep_alive = False
            raise
        finally:
            self.flow.pause_reading()
        if self.cycle.disconnected:
            raise ClientDisconnect
        if not tap.room:
            self.parser = HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            self._listen(self)
        return len(rest) - len(tap.room)

    def _listen(self, protocol: asyncio.BaseProtocol) -> None:
        if self.transport.is_closing():
            raise ClientDisconnect
        self.flow.pause_reading()  # uvloop looks at a protocol's kind only when it starts to read
        self.transport.set_protocol(protocol)
        self.flow.resume_reading()


class _Tap(asyncio.BufferedProtocol):
    """Stands in for a connection while the kernel fills `room`."""

    def __init__(self, connection: Connection, room: memoryview) -> None:
        self._connection, self.room, self.moved = connection, room, asyncio.Event()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.room

    def buffer_updated(self, nbytes: int) -> None:
        self.room = self.room[nbytes:]
        if not self.room:
            self._connection.flow.pause_reading()
        self.moved.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.connection_lost(exc)
        self.moved.set()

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
