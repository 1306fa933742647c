"""The one path of every request: check the caller, read the body, run the route, send the reply.

It is plain ASGI because FastAPI's routing and dependency solving would be half the cost of a small
request. What matches no operation, such as the docs, goes on to FastAPI.
"""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from pcaserve.api import problems
from pcaserve.api.admission import BYTES_PER_BODY_BYTE
from pcaserve.api.call import Call, NeedsThread
from pcaserve.api.head_start import HeadStart
from pcaserve.api.intake import Intake, Pipe, too_large
from pcaserve.api.operation import Operation
from pcaserve.api.replies import Reply, send_at_once, send_reply
from pcaserve.api.services import Services
from pcaserve.errors import PcaserveError
from pcaserve.settings import MB

LOOP_BODY_BYTES = 1 << 16
LIGHT_BODY_BYTES = MB
HEAD_START_BYTES = 4 * MB
STREAM_BYTES = 128 * MB
CLIENT_GONE = 499

logger = logging.getLogger("pcaserve")


@dataclass(frozen=True)
class Match:
    route: str
    operations: dict[str, Operation]
    path: dict[str, str]


class Gateway:
    def __init__(self, app: ASGIApp, operations: Iterable[Operation], services: Services) -> None:
        self.app, self.services = app, services
        by_route: dict[str, dict[str, Operation]] = {}
        for operation in sorted(operations, key=lambda each: each.path.count("{")):
            by_route.setdefault(operation.path, {})[operation.method] = operation
        self._routes = [(compile_path(route)[0], route, each) for route, each in by_route.items()]
        self._match = lru_cache(maxsize=1024)(self._search)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, services, headers = perf_counter(), self.services, dict(scope["headers"])
        request_id = services.telemetry.request_id(headers)
        match = self._match(scope["path"], scope.get("root_path", ""))
        call = Call(services, match.path if match else {}, scope["query_string"], headers)
        route, code = match.route if match else "other", None
        try:
            try:
                if match is None:
                    services.guard.check_source(headers)
                    return await self.app(scope, receive, send)
                reply = await self._answer(match, scope, call, receive)
            except ClientDisconnect:
                reply = Reply(status=CLIENT_GONE)
            except PcaserveError as error:
                reply, code = problems.problem(error, route=route), error.code
            except Exception:
                logger.exception("Request %s to %s failed", request_id, route)
                reply = problems.internal(route)
            reply.headers["x-request-id"] = request_id
            reply.headers["server-timing"] = f"total;dur={(perf_counter() - started) * 1e3:.2f}"
            if reply.status != CLIENT_GONE and not send_at_once(reply, scope):
                await send_reply(reply, send)
        finally:
            call.close()
        seconds = perf_counter() - started
        return services.telemetry.record(
            request_id, scope["method"], route, reply.status, seconds, call.tenant, code
        )

    def _search(self, path: str, root: str) -> Match | None:
        for pattern, route, operations in self._routes:
            if found := pattern.fullmatch(path.removeprefix(root)):
                return Match(route, operations, found.groupdict())
        return None

    async def _answer(self, match: Match, scope: Scope, call: Call, receive: Receive) -> Reply:
        method = scope["method"]
        operation = match.operations.get("GET" if method == "HEAD" else method)
        if operation is None:
            reply = problems.no_route(405, method)
            reply.headers["allow"] = ", ".join(match.operations)
            return reply
        # All of this comes before the first read, so that a refused client never uploads.
        if operation.access != "probe":
            self.services.guard.check_source(call.headers)
        if operation.access == "tenant":
            call.tenant = self.services.guard.tenant(call.headers)
        streamed = call.options(operation.options).__dict__.get("stream", False)
        length = int(call.headers.get(b"content-length", 0))
        intake = Intake(scope, receive, length, self.services.stalls)
        await (_connect(call, intake) if streamed else _upload(call, intake, operation))

        try:
            if streamed or len(call.body) > LOOP_BODY_BYTES:
                raise NeedsThread
            reply = _run(operation, call)
        except NeedsThread:
            call.move_to_thread()
            loop = asyncio.get_running_loop()
            reply = await loop.run_in_executor(
                self.services.threads, _run_on_thread, operation, call
            )
        if reply.commit:
            await reply.commit()
        return reply


async def _upload(call: Call, intake: Intake, operation: Operation) -> None:
    limit = call.limits.max_bytes
    if intake.length > limit:
        raise too_large(limit)
    if intake.length > LOOP_BODY_BYTES:
        await call.ticket.reserve_before_upload(intake.length * BYTES_PER_BODY_BYTE)
    if intake.length > HEAD_START_BYTES and operation.body is None and call.is_bare:
        head_start = HeadStart(call.services)
        try:
            call.body, more = await intake.read(intake.length, head_start.notice)
        finally:
            call.begun = await head_start.result()
    else:
        call.body, more = await intake.read(intake.length or LOOP_BODY_BYTES)
    if more:  # chunked, so memory is reserved as it is needed
        body = call.body = bytearray(call.body)
        while more and len(body) <= limit:
            await call.ticket.reserve_before_upload((len(body) + MB) * BYTES_PER_BODY_BYTE)
            piece, more = await intake.read(MB)
            body += piece
    if len(call.body) > limit:
        raise too_large(limit)


async def _connect(call: Call, intake: Intake) -> None:
    limit = int(call.services.settings.max_stream_mb * MB)
    if intake.length > limit:
        raise too_large(limit, "--max-stream-mb")
    await call.ticket.reserve_before_upload(min(STREAM_BYTES, call.services.admission.budget))
    call.pipe = Pipe(intake, limit)


def _run_on_thread(operation: Operation, call: Call) -> Reply:
    try:
        if len(call.body) > LIGHT_BODY_BYTES:
            call.ticket.take_cpu()
        return _run(operation, call)
    finally:
        call.ticket.leave_cpu()


def _run(operation: Operation, call: Call) -> Reply:
    try:
        reply = operation.handler(call)
    except PcaserveError as error:
        raise (call.selection.place(error) if call.selection else error) from None
    if call.model_id:
        reply.headers.setdefault("model-id", call.model_id)
    return reply
