"""uvicorn's HTTP connection, with fewer writes and copies, no stalled peers and no lost replies."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from pcaserve.api.body import PROGRESS_BYTES, TAP, ReadInto
from pcaserve.api.tap import Drain, Tap
from pcaserve.api.transport import CorkedTransport


class Connection(HttpToolsProtocol):
    stall_seconds = 30.0
    # The request being answered. uvicorn's `cycle` is the last one parsed, which may be queued.
    _running: RequestResponseCycle | None = None
    _is_garbled = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket = transport
        self._corked = CorkedTransport(transport, self.loop, self._hang_up)
        self.transport = cast(asyncio.Transport, self._corked)
        self.app_state = self.app_state | {TAP: self._tap}
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        self._tell_of_disconnect()
        super().connection_lost(exc)

    # Parsing.

    def data_received(self, data: bytes | memoryview) -> None:
        while data:
            try:
                return self.parser.feed_data(data)
            except HttpParserUpgrade as offer:
                if b"upgrade" not in dict(self.headers):  # so it is a CONNECT
                    return self._refuse("This server isn't a proxy.")
                # The parser took the body for another protocol, so it must read the request again.
                (head_end,) = offer.args
                data = self._head_without_upgrade() + data[head_end:]
                self._renew_parser()
            except HttpParserError:
                # curl sends ?label=Größe as it is typed, which the parser refuses.
                return self._refuse(
                    "Invalid HTTP request received. Send one Host header, and in a URL"
                    " percent-encode all that isn't ASCII."
                )
        return None

    def _should_upgrade(self) -> bool:
        """So that uvicorn starts no request that offers an upgrade, and leaves it to us."""
        return True

    def _head_without_upgrade(self) -> bytes:
        """A server may ignore the offer. Java's client makes it by default, for HTTP/2."""
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join(lines) + b"\r\n\r\n"

    def _renew_parser(self) -> None:
        self.parser = HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does

    def _refuse(self, reason: str) -> None:
        self.logger.warning(reason)
        self._is_garbled = True
        self._tell_of_disconnect()
        self.send_400_response(reason)

    # Answering.

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        if cycle.scope["http_version"] == "1.0":
            app = partial(_answer_without_chunks, cycle, app)
        elif cycle.waiting_for_100_continue:
            app = partial(_answer_expectant_client, cycle, app)
        HttpToolsProtocol._start_asgi_task(self, cycle, app)  # quicker than super()

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
        else:  # uvicorn would set a timer after every reply; the watchdog ends idle connections
            self.flow.resume_reading()

    def _tell_of_disconnect(self) -> None:
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()

    # Taking a large body.

    def _tap(self, remaining: int) -> ReadInto:
        """Take the rest of a body straight from the socket. The parser copies it five times."""
        tap = Tap(self, remaining)
        self._hand_to(tap)
        return tap.read_into

    def end_tap(self) -> None:
        self.cycle.more_body = False
        self._renew_parser()  # the old one is still waiting for the body
        self._hand_to(self)
        self.flow.resume_reading()

    def _hand_to(self, protocol: asyncio.BaseProtocol) -> None:
        self.flow.pause_reading()  # uvloop looks at a protocol's kind only when it starts to read
        self._socket.set_protocol(protocol)

    # Closing.

    def _hang_up(self) -> None:
        """Closing on a client that is still sending would reset it, and lose it the reply.

        So only our half is closed, and the rest is read until the client or the watchdog ends it.
        """
        running = self._running
        if running and running.response_started and not running.response_complete:
            self._corked.reset()
        elif self._is_garbled or (self.cycle and self.cycle.more_body):
            self._hand_to(Drain(self))
            self.flow.resume_reading()
            with suppress(OSError):  # the client may have gone
                self._socket.write_eof()
        else:
            self._socket.close()

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.is_closing():
            self._socket.close()  # without waiting for the end of a refused body

    def _watch(self, before: object) -> None:
        """Ends a connection that waits on its peer, and is as it was a stall time ago.

        A head that never ends would hold a socket, and a reply that is never read its memory.
        What arrives doesn't count as progress, which also limits the time spent on a refused body.
        """
        has_unsent = self._socket.get_write_buffer_size() > 0
        is_answering = self._running is not None and not self._running.response_complete
        now = None
        if has_unsent or not is_answering or self.transport.is_closing():
            now = (self._running, has_unsent, self._corked.delivered_bytes() // PROGRESS_BYTES)
        if now is None or now != before:
            self._watchdog = self.loop.call_later(self.stall_seconds, self._watch, now)
        elif has_unsent:
            self._corked.reset()
        else:
            self._socket.abort()


async def _answer_expectant_client(
    cycle: RequestResponseCycle, app: Any, scope: Any, receive: Any, send: Any
) -> None:
    """A client that gets a reply instead of 100 Continue may still send its body, or may not.

    Nothing tells that body from its next request, so the connection must end.
    """

    async def send_or_end(message: Any) -> None:
        if cycle.waiting_for_100_continue and cycle.more_body:
            cycle.keep_alive = False
            # Java 17 hangs on any reply that comes in place of this one, so it must upload in vain.
            if dict(scope["headers"]).get(b"user-agent", b"").startswith(b"Java-http-client/"):
                cycle.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        await send(message)

    await app(scope, receive, send_or_end)


async def _answer_without_chunks(
    cycle: RequestResponseCycle, app: Any, scope: Any, receive: Any, send: Any
) -> None:
    """HTTP/1.0 knows neither chunks nor 100 Continue. A reply ends when its connection does."""
    cycle.chunked_encoding = False
    cycle.waiting_for_100_continue = False

    async def send_as_it_is(message: Any) -> None:
        # uvicorn holds a reply without chunks to a declared length.
        cycle.expected_content_length = len(message.get("body", b""))
        await send(message)

    await app(scope, receive, send_as_it_is)
