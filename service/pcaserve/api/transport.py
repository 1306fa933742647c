"""A connection's outgoing side: it joins small writes, and knows how much the peer has taken."""

import asyncio
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

CORK_BYTES = 1 << 15
_NO_LINGER = struct.pack("ii", 1, 0)


class CorkedTransport:
    """Holds small writes until the loop's next turn. Each write apart would wake the client.

    `close` leaves the socket to `hang_up`, since only the connection knows whether to close it yet.
    """

    def __init__(
        self,
        transport: asyncio.Transport,
        loop: asyncio.AbstractEventLoop,
        hang_up: Callable[[], None],
    ) -> None:
        self._transport, self._loop, self._hang_up = transport, loop, hang_up
        self._held: list[bytes] = []
        self._written = 0
        self._is_closed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._held.append(data)
        self._written += len(data)
        if len(data) > CORK_BYTES:
            self._flush()
        elif len(self._held) == 1:
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        if not self.is_closing():
            self._flush()
            self._is_closed = True
            self._hang_up()

    def reset(self) -> None:
        """For a reply that is cut short. Over HTTP/1.0, a plain close would pass for its end."""
        with suppress(OSError):
            connected = self._transport.get_extra_info("socket")
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
        self._transport.abort()

    def is_closing(self) -> bool:
        return self._is_closed or self._transport.is_closing()

    def delivered_bytes(self) -> int:
        """The kernel's queue counts too: it holds megabytes, which would hide a slow reader."""
        if not self._written:
            return 0
        return self._written - self._transport.get_write_buffer_size() - self._bytes_in_kernel()

    def _bytes_in_kernel(self) -> int:
        """Those that the peer has yet to acknowledge, or 0 where the system doesn't tell."""
        if sys.platform == "linux":
            import fcntl
            import termios

            with suppress(OSError, ValueError):  # the socket may just have been closed
                descriptor = self._transport.get_extra_info("socket").fileno()
                count = fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))
                return int.from_bytes(count, sys.byteorder)
        return 0

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not (self._is_closed or self._transport.is_closing()):
            self._transport.writelines(held)
