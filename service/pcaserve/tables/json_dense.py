"""A JSON matrix of numbers and nulls, straight from bytes into an array.

This is the only module that uses simdjson. It accepts or declines, and explains nothing: whatever
it declines goes to the general reader, which finds the fault.
"""

import re
import threading
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.errors import TooLargeError
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body, count_byte
from pcaserve.tables.stack import Stack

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
_SHORT_ROW_BYTES, _LONG_BYTES = 64, 1 << 20
_BYTES_PER_PARSED_BYTE = 16
_MARGIN = 1.05  # later rows may be shorter
_ROW = re.compile(rb"[ \t\r\n]*\[")
_local = threading.local()


class Matrix:
    """The rows `[…], […]` from `start` on. Call `advance`, then `finish`."""

    def __init__(self, start: int) -> None:
        self.start = self.at = start
        self._stack: Stack | None = None
        self._complete, self._declined = True, False

    def advance(self, body: Body, limits: Limits) -> None:
        """Take all slices but the last, which only the caller can find the end of."""
        if not self._stack and (cut := self._next_cut(body, len(body))):
            self._step(body, cut, limits)
        if self._stack:
            self._announce(body, self._stack, limits)
        while cut := self._next_cut(body, len(body)):
            self._step(body, cut, limits)

    def finish(self, body: Body, end: int, limits: Limits) -> tuple[Floats, bool] | None:
        """The rows, of which the last ends at `end`, and whether they are free of gaps."""
        stopped_early = body.find(b"]", self.at + SLICE_BYTES, end - 1) >= 0
        if stopped_early or not self._take(body, end, limits) or not self._stack:
            return None
        return self._stack.values, self._complete

    def _announce(self, body: Body, stack: Stack, limits: Limits) -> None:
        """Requests that reserved their memory slice by slice could each hold half, and wait."""
        try:
            limits.check(self._likely_rows(body, stack.rows, self.at), stack.width)
        except TooLargeError:
            quote = body.find(b'"', self.at)
            more = count_byte(body, b"[", self.at, len(body) if quote < 0 else quote)
            limits.check(stack.rows + more, stack.width)

    def _likely_rows(self, body: Body, rows: int, read_to: int) -> int:
        return int(_MARGIN * rows * (len(body) - self.start) / (read_to - self.start))

    def _next_cut(self, body: Body, end: int) -> int:
        """The end of a slice that more rows follow, or 0."""
        if self._declined or not _ROW.match(body, self.at, end):
            return 0
        cut = body.find(b"]", self.at + SLICE_BYTES, end) + 1
        return cut if cut and _BETWEEN_ROWS.match(body, cut, end) else 0

    def _step(self, body: Body, cut: int, limits: Limits) -> None:
        self._declined = body.find(b'"', self.at, cut) >= 0 or not self._take(body, cut, limits)
        if not self._declined:
            self.at = body.find(b",", cut) + 1

    def _take(self, body: Body, cut: int, limits: Limits) -> bool:
        if not AVAILABLE:
            return False
        if cut - self.at > _LONG_BYTES:
            limits.reserve(_BYTES_PER_PARSED_BYTE * (cut - self.at))
        text = b"".join((b"[", memoryview(body)[self.at : cut], b"]"))
        gaps = text.find(b"n") >= 0
        part = _parse_with_gaps(text) if gaps else _parse(text)
        stack = self._stack
        if part is None or (stack and part.shape[1] != stack.width):
            return False
        limits.check(len(part) + (stack.rows if stack else 0), part.shape[1])
        if stack:
            stack.add(part, self._likely_rows(body, stack.rows + len(part), cut))
        else:
            self._stack = Stack(part)
        self._complete &= not gaps
        return True


def read_rows(text: Body, limits: Limits) -> tuple[Floats, bool] | None:
    """A text that is nothing but rows."""
    matrix = Matrix(0)
    matrix.advance(text, limits)
    return matrix.finish(text, len(text), limits)


def read_flat(body: Body, start: int, end: int, limits: Limits) -> tuple[Floats, bool] | None:
    """The cells `1, 2, …` in `body[start:end]`, as one row."""
    parts, complete = [], True
    while start <= end:
        cut = body.find(b",", start + SLICE_BYTES, end)
        cut = end if cut < 0 else cut
        text = b"".join((b"[", memoryview(body)[start:cut], b"]"))
        if not (part := read_rows(text, Limits())):
            return None
        parts.append(part[0])
        complete, start = complete and part[1], cut + 1
        limits.reserve(16 * part[0].size * len(parts))
    limits.check(1, sum(part.size for part in parts))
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
        part = _parse(b"[[%b]]" % text[start:cut].replace(b"\n", b"],["), may_nest=False)
        if part is None or part.shape[1] != width:
            return None
        values[filled : filled + len(part)] = part
        filled, start = filled + len(part), cut + 1
    return values


def _parse(text: bytes, *, may_nest: bool = True) -> Floats | None:
    if not hasattr(_local, "parser"):
        _local.parser = Parser()
    # A parser keeps the memory of its largest document, so a very long row gets its own.
    parser = _local.parser if len(text) <= _LONG_BYTES else Parser()
    try:
        rows: Any = parser.parse(text)
        cells = np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), -1)
        count, width = cells.shape
        if len(text) > _SHORT_ROW_BYTES * count:
            # `as_buffer` flattens any nesting, so a list in a cell shows only as an extra bracket.
            nests = may_nest and count_byte(text, b"[") != count + 1
            is_regular = not nests and set(map(len, rows)) == {width}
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
