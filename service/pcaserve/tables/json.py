"""JSON: a list of rows or of records, bare or as `data` beside `columns`, `index` and options."""

import json
import re
from collections import Counter
from typing import Any

import orjson

from pcaserve.errors import InvalidError, UnreadableError, quoted
from pcaserve.tables import json_cells, json_dense
from pcaserve.tables.formats import Body
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.table import Limits, Table

_BARE = re.compile(rb"[ \t\r\n]*\[")
_DATA = re.compile(rb'"data"[ \t\r\n]*:[ \t\r\n]*\[')
_SPACE = b" \t\r\n"
_EXAMPLE = 'Send a list of rows, [[1, 2], [3, 4]], bare or as {"data": …}.'


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    return _read_dense(body, limits) or _read_any(body, limits)


def _read_dense(body: Body, limits: Limits) -> Table | None:
    """Cut the matrix out of the document, so that its cells never become Python floats."""
    opening = _BARE.match(body) or _DATA.search(body)
    if not opening:
        return None
    start, end = opening.end(), len(body)
    # A matrix of numbers has no quote or brace in it, so it closes before the next one.
    for mark in (b'"', b"}"):
        if (found := body.find(mark, start, end)) >= 0:
            end = found
    if (end := body.rfind(b"]", start, end)) < 0:
        return None
    last = body.rfind(b"]", start, end)
    if last < 0:  # a flat list is one row
        dense = json_dense.read_rows(body, start - 1, end + 1, limits)
    elif body[last + 1 : end].strip(_SPACE):
        return None
    else:
        dense = json_dense.read_rows(body, start, last + 1, limits)
    if dense is None:
        return None
    try:
        rest = parse(body[:start] + body[end:])
    except UnreadableError:  # the position would be wrong without the matrix
        return None
    envelope = _envelope(rest)
    if envelope.pop("data") != []:  # what was cut out belonged to something else
        return None
    names = _names(envelope.pop("columns", None))
    return _finish(Table(dense[0], complete=dense[1]), names, envelope)


def _read_any(body: Body, limits: Limits) -> Table:
    envelope = _envelope(parse(body))
    names = _names(envelope.pop("columns", None))
    data = envelope.pop("data")
    if not isinstance(data, list):
        raise InvalidError("not_a_table", f"The data isn't a list. {_EXAMPLE}")
    return _finish(json_cells.tabulate(data, names, limits), names, envelope)


def parse(body: Body) -> Any:
    """Any JSON document. NaN and numbers out of range come through, to be refused by position."""
    body = body if isinstance(body, bytes | bytearray) else body[:]
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    else:
        # orjson lets a repeated key win silently; then there are more colons than keys.
        if body.count(b":") == _count_keys(document):
            return document
    try:
        return json.loads(body, object_pairs_hook=_without_repeats, parse_constant=_infinite)
    except json.JSONDecodeError as error:
        raise UnreadableError(
            "invalid_json",
            f"The body isn't valid JSON: {error.msg.lower()} at line {error.lineno},"
            f" character {error.colno}.",
            line=error.lineno,
        ) from None
    except (ValueError, RecursionError):
        raise UnreadableError(
            "invalid_json", "The body isn't UTF-8, nests too deeply or has an overlong number."
        ) from None


def _infinite(_: str) -> float:
    return float("inf")  # even for NaN, which would pass for a missing cell


def _count_keys(document: Any) -> int:
    if isinstance(document, dict):
        data = document.get("data")
        return len(document) + (_count_keys(data) if isinstance(data, list) else 0)
    if isinstance(document, list):
        return sum(len(row) for row in document if type(row) is dict)
    return 0


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        for key, value in pairs:
            if counts[key] > 1 and (value != merged[key] or key == "data"):
                raise InvalidError(
                    "duplicate_key", f"The key {quoted(key)} is given twice. Give it once."
                )
    return merged


def _envelope(document: Any) -> dict[str, Any]:
    if isinstance(document, list):
        return {"data": document}
    if isinstance(document, dict) and "data" in document:
        return document
    raise InvalidError("not_a_table", f"The body has no data. {_EXAMPLE}")


def _names(columns: Any) -> list[str] | None:
    if columns is None:
        return None
    # pandas numbers the columns of a frame that has no names.
    if not isinstance(columns, list) or not set(map(type, columns)) <= {str, int, float}:
        raise InvalidError("invalid_columns", "columns must be a list of names.")
    if set(map(type, columns)) != {str}:
        columns = list(map(str, columns))
    return json_cells.checked_text(columns)


def _finish(table: Table, names: list[str] | None, envelope: dict[str, Any]) -> Table:
    rows, width = table.values.shape
    if names is not None:
        if len(names) != width:
            raise InvalidError(
                "invalid_columns", f"columns has {len(names)} names for rows of {width} cells."
            )
        table.names = names
    if (index := envelope.pop("index", None)) is not None:
        if not isinstance(index, list) or not set(map(type, index)) <= {str, int, float}:
            raise InvalidError("invalid_index", "index must be a list of strings or numbers.")
        if len(index) != rows:
            raise InvalidError("invalid_index", f"index has {len(index)} labels for {rows} rows.")
        if float("inf") in index or float("-inf") in index:
            raise InvalidError("invalid_index", "index has a label that is NaN or infinite.")
        table.index = json_cells.checked_text(index)
    table.options = envelope
    return table
