"""The route class, and with it the one path of every request: check, read, run, reply."""

import inspect
import logging
from collections.abc import Callable
from functools import lru_cache
from time import perf_counter, time
from typing import Any, ClassVar, get_args, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from pcaserve.api import problems, retries
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.errors import PcaserveError
from pcaserve.options import Options
from pcaserve.scheduling.memory import busy

CLIENT_GONE = 499

logger = logging.getLogger("pcaserve")


class ApiRoute(APIRoute):
    """An endpoint takes `request`, its path's parameters, `options` from the query and `body`.

    FastAPI publishes that signature, and the fields in its `Reply[…]` as the response model. The
    arguments are filled in here: FastAPI's dependency solver would be a third of a small request,
    and its body parser can neither refuse an upload early nor take curl's default content type.
    """

    methods: set[str]
    needs_key: ClassVar[bool] = True
    refuses_foreign_pages: ClassVar[bool] = True
    reads_query: ClassVar[bool] = True

    def __init__(self, path: str, endpoint: Callable[..., Any], **details: Any) -> None:
        hints = get_type_hints(endpoint)
        self.options: type[Options] = hints.get("options", Options)
        self.body: type[Options] | None = hints.get("body")
        (fields,) = get_args(hints["return"])
        details["response_model"] = None if fields in (bytes, type(None)) else fields
        text = " ".join((inspect.getdoc(endpoint) or "").split())
        summary, _, description = text.partition(". ")
        details["summary"] = summary.removesuffix(".")
        details["operation_id"] = details.get("operation_id") or endpoint.__name__
        super().__init__(path, endpoint, **details)
        self.description = description
        self._path_names = [name for name in self.param_convertors if name in hints]
        self._ending = path.rpartition("}")[2]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Every route before the right one is asked, and FastAPI takes microseconds to say no."""
        return super().matches(scope) if scope["path"].endswith(self._ending) else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()
        request = ApiRequest(scope, receive)
        telemetry = request.services.telemetry
        request_id = telemetry.request_id(request.raw_headers)
        code = None
        try:
            try:
                reply = await self._reply_to(request)
            except ClientDisconnect:
                reply = Reply(status=CLIENT_GONE)
            except PcaserveError as error:
                reply, code = problems.problem(error, route=self.path), error.code
            except MemoryError:  # the system had less to give than the budget
                reply, code = problems.problem(busy(), route=self.path), "busy"
            except Exception:
                logger.exception("Request %s to %s failed", request_id.decode(), self.path)
                reply = problems.internal(self.path)
            reply.headers += (
                (b"x-request-id", request_id),
                (b"server-timing", b"total;dur=%.2f" % ((perf_counter() - started) * 1e3)),
            )
            await reply.send(send)
        finally:
            request.release()
        seconds = perf_counter() - started
        method, tenant = scope["method"], request.tenant
        telemetry.record(
            (time(), request_id, tenant, method, self.path, reply.status, code, seconds)
        )

    async def _reply_to(self, request: ApiRequest) -> Reply[Any]:
        scope, access = request.scope, request.services.access
        if scope["method"] not in self.methods and not self._takes_head(scope):
            return problems.wrong_method(scope["method"], self._allowed(scope))
        # All of this comes before the first read, so that a refused client never uploads.
        if self.refuses_foreign_pages:
            access.check_source(request.raw_headers)
        if self.needs_key:
            request.tenant = access.tenant(request.raw_headers)
        query = scope["query_string"] if self.reads_query else b""
        options, is_streamed = _from_query(self.options, query)
        await (request.open_stream() if is_streamed else request.receive_body())
        key = request.idempotency_key if self.status_code == 201 else None
        if key is not None and (earlier := await retries.earlier_reply(request, key)):
            return earlier

        arguments = {name: scope["path_params"][name] for name in self._path_names}
        if self.body:
            arguments["body"] = await request.read_options(self.body, options)
        if self.options is not Options:
            arguments["options"] = options
        reply: Reply[Any] = await self.endpoint(request, **arguments)
        if request.model_id and reply.status != 201:
            reply.headers.append((b"model-id", request.model_id.encode()))
        return reply

    def _takes_head(self, scope: Scope) -> bool:
        return scope["method"] == "HEAD" and "GET" in self.methods

    def _allowed(self, scope: Scope) -> list[str]:
        routes = (route for route in scope["app"].routes if isinstance(route, ApiRoute))
        return [method for route in routes if route.path == self.path for method in route.methods]


class PageRoute(ApiRoute):
    needs_key = False
    reads_query = False  # links gather parameters on their way, such as utm_source


class ProbeRoute(PageRoute):
    refuses_foreign_pages = False
    reads_query = True


def api_router(tag: str, route_class: type[ApiRoute] = ApiRoute) -> APIRouter:
    return APIRouter(tags=[tag], route_class=route_class)


@lru_cache(maxsize=256)
def _from_query(kind: type[Options], query: bytes) -> tuple[Options, bool]:
    """The options, and whether they ask for the body to be streamed."""
    options = kind.from_text(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))
    return options, options.if_present("stream", False)
