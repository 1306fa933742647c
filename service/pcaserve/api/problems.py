"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus

import orjson

from pcaserve import errors
from pcaserve.api.replies import Reply

MEDIA_TYPE = "application/problem+json"
STATUSES = {
    errors.UnreadableError: 400,
    errors.NotFoundError: 404,
    errors.TooLargeError: 413,
    errors.UnsupportedError: 415,
    errors.InvalidError: 422,
    errors.DamagedError: 500,
    errors.UnavailableError: 503,
    errors.StoreFullError: 507,
}


def problem(error: errors.PcaserveError, status: int | None = None) -> Reply:
    status = status or STATUSES[type(error)]
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": error.code,
        "detail": error.detail,
        "row": error.row,
        "column": error.column,
        "column_name": error.column_name,
        "line": error.line,
    }
    body = orjson.dumps({name: value for name, value in document.items() if value is not None})
    return Reply([body], status, MEDIA_TYPE, {"retry-after": "1"} if status in (429, 503) else {})


def no_route(status: int, method: str) -> Reply:
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        detail = f"This path doesn't take {method}. The Allow header says what it takes."
        return problem(errors.PcaserveError("method_not_allowed", detail), status)
    return problem(errors.PcaserveError("no_such_path", "No such path. See /docs."), status)


def internal() -> Reply:
    detail = "The server failed; this is a bug. Its log has the cause."
    return problem(errors.PcaserveError("internal_error", detail), 500)
