"""A JSON matrix of numbers and nulls, straight from bytes into an array.

This is the only module that uses simdjson. It accepts or declines, and explains nothing: whatever
it declines goes to the general reader, which finds the fault.
"""

import re
import threading
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body, count_byte

try:
    from simdjson import Parser
except ImportError:  # it has no wheels for Python 3.14
    AVAILABLE = False
else:
    AVAILABLE = True

# Slices stay in the cache, bound the parser's memory, and let other threads have the GIL.
SLICE_BYTES = 1 << 18
# simdjson can't put null in a buffer, so this stands in. It is counted, in case a caller sent it.
GAP = b"7e77"
_NULL = np.frombuffer(b"null", np.uint8)
_SEPARATES = np.isin(np.arange(256), list(b"[], \t\r\n"))
_BETWEEN_ROWS = re.compile(rb"[ \t\r\n]*,")
_FILLING = bytes(set(range(256)) - set(b"[],"))
_SHORT_ROW_BYTES = 64
_local = threading.local()


def read_rows(body: Body, start: int, end: int, limits: Limits) -> tuple[Floats, bool] | None:
    """The rows `[…], […]` in `body[start:end]`, and whether they are free of gaps."""
    if not AVAILABLE:
        return None
    view = memoryview(body)
    # `as_buffer` flattens any nesting, so a cell that is a list shows only as an extra bracket.
    rows = count_byte(body, b"[", start, end)
    values, filled, complete = None, 0, True
    while True:
        cut = body.find(b"]", start + SLICE_BYTES, end) + 1 or end
        text = b"".join((b"[", view[start:cut], b"]"))
        gaps = text.find(b"n") >= 0
        part = _parse_with_gaps(text) if gaps else _parse(text)
        if part is None or rows * part.shape[1] > len(body):
            return None
        complete = complete and not gaps
        if values is None:
            limits.check(rows, part.shape[1])
            values = part if cut == end else np.empty((rows, part.shape[1]))
        if part.shape[1] != values.shape[1]:
            return None
        if part is not values:
            values[filled : filled + len(part)] = part
        filled += len(part)
        if cut == end:
            return (values, complete) if filled == rows else None
        if not (comma := _BETWEEN_ROWS.match(body, cut)):
            return None
        start = comma.end()


def read_flat(body: Body, start: int, end: int, limits: Limits) -> tuple[Floats, bool] | None:
    """The cells `1, 2, …` in `body[start:end]`, as one row."""
    parts, complete = [], True
    while start <= end:
        cut = body.find(b",", start + SLICE_BYTES, end)
        cut = end if cut < 0 else cut
        text = b"".join((b"[", memoryview(body)[start:cut], b"]"))
        if not (part := read_rows(text, 0, len(text), Limits())):
            return None
        parts.append(part[0])
        complete, start = complete and part[1], cut + 1
        limits.reserve(16 * part[0].size * len(parts))
    return np.hstack(parts) if parts[1:] else parts[0], complete


def read_lines(text: bytes, rows: int, width: int) -> Floats | None:
    """That many lines of `1,2,…`, without gaps."""
    if not AVAILABLE or b"[" in text:
        return None
    values, filled, start = np.empty((rows, width)), 0, 0
    end = len(text) - text.endswith(b"\n")
    while start <= end:
        cut = text.find(b"\n", start + SLICE_BYTES, end)
        cut = end if cut < 0 else cut
        part = _parse(b"[[%b]]" % text[start:cut].replace(b"\n", b"],["))
        if part is None or part.shape[1] != width:
            return None
        values[filled : filled + len(part)] = part
        filled, start = filled + len(part), cut + 1
    return values


def _parse(text: bytes) -> Floats | None:
    if not hasattr(_local, "parser"):
        _local.parser = Parser()
    # A parser keeps the memory of its largest document, so a very long row gets its own.
    parser = _local.parser if len(text) < 4 * SLICE_BYTES else Parser()
    try:
        rows: Any = parser.parse(text)
        cells = np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), -1)
        count, width = cells.shape
        if len(text) > _SHORT_ROW_BYTES * count:
            is_regular = set(map(len, rows)) == {width}
        else:  # the punctuation tells as much, without an object for each row
            row = b"[%b]" % (b"," * (width - 1))
            is_regular = text.translate(None, _FILLING)[1:-1] == (row + b",") * (count - 1) + row
    except (ValueError, TypeError, RuntimeError):
        return None
    return cells if is_regular and width else None


def _parse_with_gaps(text: bytes) -> Floats | None:
    codes = np.frombuffer(text, np.uint8).copy()
    places = np.flatnonzero(codes == _NULL[0])[:, None] + np.arange(-1, 5)
    words = codes.take(places, mode="clip")
    if (words[:, 1:5] != _NULL).any() or not _SEPARATES[words[:, ::5]].all():
        return None
    codes[places[:, 1:5]] = list(GAP)
    values = _parse(codes.tobytes())
    if values is None or np.count_nonzero(gaps := values == float(GAP)) != len(places):
        return None
    return np.where(gaps, np.nan, values)
