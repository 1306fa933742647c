"""The one path of every API request: match, read the body, run the route, send the reply.

It is plain ASGI because FastAPI's routing and dependency solving would be half the cost of a small
request. What matches no operation, such as the docs, goes on to FastAPI.
"""

import asyncio
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from starlette.requests import ClientDisconnect
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from pcaserve.api import problems
from pcaserve.api.call import Call, NeedsThread
from pcaserve.api.operation import Operation
from pcaserve.api.replies import Reply
from pcaserve.api.services import Services
from pcaserve.api.transfer import read_body, send_reply
from pcaserve.engine.blocks import usable_cpus
from pcaserve.errors import PcaserveError

LOOP_BODY_BYTES = 1 << 16

logger = logging.getLogger("pcaserve")


class Gateway:
    def __init__(self, app: ASGIApp, operations: Iterable[Operation], services: Services) -> None:
        self.app, self.services = app, services
        by_path: dict[str, dict[str, Operation]] = {}
        for operation in operations:
            by_path.setdefault(operation.path, {})[operation.method] = operation
        self._routes = [(compile_path(path)[0], methods) for path, methods in by_path.items()]
        self._match = lru_cache(maxsize=1024)(self._search)
        self._threads = ThreadPoolExecutor(usable_cpus(), thread_name_prefix="request")
        self._writers = ThreadPoolExecutor(8, thread_name_prefix="commit")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = scope["type"] == "http" and self._match(scope["path"], scope.get("root_path", ""))
        if not found:
            return await self.app(scope, receive, send)
        methods, path = found
        operation = methods.get("GET" if scope["method"] == "HEAD" else scope["method"])
        if operation is None:
            reply = problems.no_route(405, scope["method"])
            reply.headers["allow"] = ", ".join(methods)
            return await send_reply(reply, send)
        try:
            reply = await self._answer(operation, path, scope, receive)
        except ClientDisconnect:
            return None
        except PcaserveError as error:
            reply = problems.problem(error)
        except Exception:
            logger.exception("%s %s failed", operation.method, operation.path)
            reply = problems.internal()
        return await send_reply(reply, send)

    def _search(self, path: str, root: str) -> tuple[dict[str, Operation], dict[str, str]] | None:
        for pattern, methods in self._routes:
            if match := pattern.fullmatch(path.removeprefix(root)):
                return methods, match.groupdict()
        return None

    async def _answer(
        self, operation: Operation, path: dict[str, str], scope: Scope, receive: Receive
    ) -> Reply:
        headers = dict(scope["headers"])
        call = Call(self.services, path, scope["query_string"], headers, b"", True, [])
        call.options(operation.options)  # a mistake in the query is refused before the upload
        call.body = await read_body(headers, receive, self.services.limits.max_bytes)
        try:
            if len(call.body) > LOOP_BODY_BYTES:
                raise NeedsThread
            reply = _run(operation, call)
        except NeedsThread:
            call.on_loop, call.warnings = False, []
            reply = await asyncio.get_running_loop().run_in_executor(
                self._threads, _run, operation, call
            )
        if reply.commit:
            await asyncio.get_running_loop().run_in_executor(self._writers, reply.commit)
        return reply


def _run(operation: Operation, call: Call) -> Reply:
    try:
        reply = operation.handler(call)
    except PcaserveError as error:
        raise (call.selection.place(error) if call.selection else error) from None
    if call.model_id:
        reply.headers["model-id"] = call.model_id
    return reply
