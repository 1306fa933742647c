"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import orjson
from fastapi import Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from pcaserve import errors
from pcaserve.api.responses import Reply
from pcaserve.api.schemas import Problem
from pcaserve.errors import PcaserveError

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {
    errors.UnreadableError: 400,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.StalledError: 408,
    errors.ConflictError: 409,
    errors.StaleError: 412,
    errors.TooLargeError: 413,
    errors.UnsupportedError: 415,
    errors.InvalidError: 422,
    errors.BusyError: 429,
    errors.DamagedError: 500,
    errors.UnavailableError: 503,
    errors.StoreFullError: 507,
    errors.PcaserveError: 500,
}
HEADERS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    429: {"retry-after": "2"},
    503: {"retry-after": "2"},
}


def media_type(route: str) -> str:
    """The inference protocol wants plain JSON, with an `error`."""
    return "application/json" if route.startswith("/v2") else MEDIA_TYPE


def problem(error: PcaserveError, status: int | None = None, route: str = "") -> Reply[Problem]:
    status = status or next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    document: Problem = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        **error.described(),  # type: ignore[typeddict-item]
    }
    if media_type(route) != MEDIA_TYPE:
        document["error"] = error.detail
    reply: Reply[Problem] = Reply([orjson.dumps(document)], media_type(route), status)
    return reply.with_headers(HEADERS.get(status, {}))


def wrong_method(method: str, allowed: list[str]) -> Reply[Problem]:
    detail = f"This path doesn't take {method}. The Allow header says what it takes."
    reply = problem(PcaserveError("method_not_allowed", detail), 405)
    return reply.with_headers({"allow": ", ".join(allowed)})


def internal(route: str) -> Reply[Problem]:
    detail = "The server failed; this is a bug. Its log has the cause, under this X-Request-Id."
    return problem(PcaserveError("internal_error", detail), 500, route)


async def no_such_path(request: Request, error: Any) -> Response:
    """FastAPI's handler of a 404. A route that the application's owner added keeps its own."""
    if isinstance(route := request.scope.get("route"), APIRoute) and route in request.app.routes:
        return await http_exception_handler(request, error)
    if request.scope["path"] == request.scope.get("root_path"):
        return RedirectResponse(quote(request.scope["path"]) + "/")
    reply = problem(PcaserveError("no_such_path", "No such path. See /docs."), 404)
    return Response(b"".join(reply.chunks), 404, media_type=MEDIA_TYPE)
