"""Protocols that stand in for a connection, and take a body from the socket without its parser."""

import asyncio
from typing import TYPE_CHECKING

from starlette.requests import ClientDisconnect

if TYPE_CHECKING:
    from pcaserve.api.connection import Connection

_NO_ROOM, _WASTE = memoryview(b""), memoryview(bytearray(1 << 16))


class Drain(asyncio.BufferedProtocol):
    """Throws away all that arrives."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get_buffer(self, sizehint: int) -> memoryview:
        return _WASTE

    def buffer_updated(self, nbytes: int) -> None:
        pass

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.connection_lost(exc)

    def pause_writing(self) -> None:
        self._connection.pause_writing()

    def resume_writing(self) -> None:
        self._connection.resume_writing()


class Tap(Drain):
    """Reads a body into the caller's memory. What comes after the reply is thrown away."""

    def __init__(self, connection: Connection, remaining: int) -> None:
        super().__init__(connection)
        self._remaining = remaining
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
            self._connection.end_tap()
        elif len(self._room) == nbytes and not self._connection.cycle.response_complete:
            self._connection.flow.pause_reading()
        self._room = self._room[nbytes:]
        self._moved.set()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._moved.set()
