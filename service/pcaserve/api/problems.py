"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus

import orjson

from pcaserve import errors
from pcaserve.api.replies import Reply

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {
    errors.UnreadableError: 400,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.StalledError: 408,
    errors.ConflictError: 409,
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


def problem(error: errors.PcaserveError, status: int | None = None, route: str = "") -> Reply:
    status = status or next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    inference = route.startswith("/v2")  # that protocol wants plain JSON with an `error`
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        **error.described(),
    }
    body = orjson.dumps(document | {"error": error.detail} if inference else document)
    media_type = "application/json" if inference else MEDIA_TYPE
    return Reply([body], status, media_type, dict(HEADERS.get(status, {})))


def no_route(status: int, method: str) -> Reply:
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        detail = f"This path doesn't take {method}. The Allow header says what it takes."
        return problem(errors.PcaserveError("method_not_allowed", detail), status)
    return problem(errors.PcaserveError("no_such_path", "No such path. See /docs."), status)


def internal(route: str) -> Reply:
    detail = "The server failed; this is a bug. Its log has the cause, under this X-Request-Id."
    return problem(errors.PcaserveError("internal_error", detail), 500, route)
