"""The rows of a JSON document, cut into slices, whether it is all in memory or still arriving.

Slices stay in the cache, bound a parser's memory, and let other threads have the GIL. A cut is a
guess, tested by parsing: one inside a string or past the end of `data` doesn't parse.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pcaserve.errors import TooLargeError, UnreadableError
from pcaserve.tables import json_dense, json_vectors
from pcaserve.tables.json_cells import Slice
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body, Source, count_byte, read_fully
from pcaserve.tables.stack import Stack
from pcaserve.tables.table import Table

SLICE_BYTES = 1 << 18
MAX_SLICE_BYTES = 1 << 26
BYTES_PER_PARSED_BYTE = 20  # as Python objects
_GUESSES = 3  # before a longer slice is tried
_LOOKS = 100  # at brackets that may end a row, for those guesses
_MARGIN = 1.05  # later rows may be shorter than the first
_LIST = rb"[ \t\r\n]*\[(?=[ \t\r\n]*([^ \t\r\n]))"
_BARE = re.compile(rb"(?:\xef\xbb\xbf)?" + _LIST)
_DATA = re.compile(rb'"data"[ \t\r\n]*:' + _LIST)
_NEXT_ROW = re.compile(rb'[ \t\r\n]*,(?![ \t\r\n]*")')  # and not the next key within a row
_NEXT_NUMBERS = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*[-\dn\[]")  # and not the key after `data`
_ROW_ENDS = {b"[": b"]", b"{": b"}"}


class Slices:
    """The first `data` list, or the bare list, in `text` and then in `file`."""

    def __init__(self, text: Body, limits: Limits, file: Source | None = None) -> None:
        self.text = text
        self.vector_key: str | None = None  # of lists within records that are best read in bulk
        self._limits = limits
        self._file = file
        self._at = 0  # where the next slice starts in `text`
        self._size = SLICE_BYTES  # how far on its end is looked for
        self._rows_read = 0
        self._document: Any = None
        while not (opening := _BARE.match(self.text) or _DATA.search(self.text)):
            if len(self.text) > MAX_SLICE_BYTES or not self._read_more():
                break
        self._at = opening.end() if opening else 0
        self._head = bytes(self.text[: self._at])
        self._row_end = _ROW_ENDS.get(bytes(opening[1])) if opening else None  # None if flat

    def before(self) -> dict[str, Any] | None:
        """The keys that precede the rows. None if there is no list of rows or records."""
        if self._row_end is None:
            return None
        if b"{" not in self._head:
            return {}
        try:
            keys: dict[str, Any] = self._parse(self._head + b"]}")
        except UnreadableError:  # this `data` lies within something else
            return None
        return keys if keys.get("data") == [] else None

    def __iter__(self) -> Iterator[Slice]:
        while self._has_more():
            rows = self._next_rows()
            if rows is None:
                self._size *= 2
                continue
            self._size = SLICE_BYTES
            self._rows_read += len(rows.values if isinstance(rows, Table) else rows)
            yield Slice(rows)
        last = []
        if len(self.text) - self._at <= self._size:
            with suppress(UnreadableError):
                self._document = self._parse(self._head + self.text[self._at :])
                last = self._document["data"] if b"{" in self._head else self._document
        if not last:
            detail = f"The body isn't valid JSON, in or soon after row {self._rows_read:,}."
            raise UnreadableError("invalid_json", detail)
        yield Slice(last)

    def document(self) -> Any:
        """The document without most of its rows. Any that are unread are passed over."""
        if self._document is None:
            for _ in self:
                pass
        return self._document

    def cut_out_numbers(self) -> tuple[Table, bytes] | None:
        """A whole body's list, if it is all numbers, and the document with that list emptied."""
        if not self._head or self._row_end == b"}":
            return None
        is_flat = self._row_end is None
        stack, complete, is_last = None, True, False
        while not is_last:
            end, is_last = self._end_of_numbers()
            part = json_dense.read_rows(self._as_list(end), self._limits) if end > 0 else None
            if part is None or (is_flat and len(part.values) > 1):
                return None
            values = part.values.T if is_flat else part.values  # a flat list stacks as a column
            self._at = end if is_last else self.text.find(b",", end) + 1
            if stack is None:
                stack = Stack(values)
                expected_rows = 0 if is_last else self._announce(stack)
            elif values.shape[1] == stack.width:
                self._limits.check(stack.rows + len(values), stack.width)
                stack.add(values, expected_rows)
            else:
                return None
            complete &= part.complete
        assert stack is not None
        table = Table(stack.values.reshape(1, -1) if is_flat else stack.values, complete=complete)
        self._limits.check(*table.values.shape)
        return table, self._head + self.text[self._at :]

    def _end_of_numbers(self) -> tuple[int, bool]:
        """Where the next slice ends, and whether the list does too. Numbers hold no quote."""
        while True:
            stop = self._at + self._size
            quote = self.text.find(b'"', self._at, stop)
            if quote >= 0 or stop >= len(self.text):
                stop = stop if quote < 0 else quote
                brace = self.text.find(b"}", self._at, stop)
                return self.text.rfind(b"]", self._at, stop if brace < 0 else brace), True
            for end in self._cuts():
                if _NEXT_NUMBERS.match(self.text, end):
                    return end, False
            self._size *= 2

    def _announce(self, first: Stack) -> int:
        """Reserve for all rows at once: requests that each held half could wait for ever."""
        start = len(self._head)
        likely = int(_MARGIN * first.rows * (len(self.text) - start) / (self._at - start))
        try:
            self._limits.check(likely, first.width)
        except TooLargeError:  # an estimate is no ground for a refusal
            quote = self.text.find(b'"', start)
            mark = b"[" if self._row_end else b","
            likely = count_byte(self.text, mark, start, len(self.text) if quote < 0 else quote)
            self._limits.check(likely, first.width)
        return likely

    def _next_rows(self) -> Table | list[Any] | None:
        for end in self._cuts():
            text = self._as_list(end)
            with suppress(UnreadableError):
                rows = self._rows_in(text)
                self._at = self.text.find(b",", end) + 1
                return rows
        return None

    def _rows_in(self, text: bytes) -> Table | list[Any]:
        has_vectors = self.vector_key and self._row_end == b"}"
        numbers = None if has_vectors else json_dense.read(text, self._limits)
        return numbers or self._parse(text)

    def _cuts(self) -> Iterator[int]:
        """A few places within reach where a row seems to end and a comma follows, last first."""
        return islice(self._row_ends(), _GUESSES)

    def _row_ends(self) -> Iterator[int]:
        end = self._at + self._size
        for _ in range(_LOOKS):
            end = self.text.rfind(self._row_end or b",", self._at, end)
            if end < 0:
                return
            if self._row_end is None:
                yield end
            elif _NEXT_ROW.match(self.text, end + 1):
                yield end + 1

    def _as_list(self, end: int) -> bytes:
        opening, closing = (b"[", b"]") if self._row_end else (b"[[", b"]]")
        return b"".join((opening, memoryview(self.text)[self._at : end], closing))

    def _has_more(self) -> bool:
        """Whether the document goes on past the longest slice that is now being tried."""
        while len(self.text) - self._at <= self._size:
            if not self._read_more():
                return False
        return self._size < MAX_SLICE_BYTES

    def _read_more(self) -> bool:
        unread = len(self.text) - self._at
        more = read_fully(self._file, max(self._size + 1, unread)) if self._file else b""
        if more:
            self._limits.reserve(2 * (unread + len(more)))
            self.text = self.text[self._at :] + more
            self._at = 0
        return bool(more)

    def _parse(self, text: bytes) -> Any:
        self._limits.reserve(BYTES_PER_PARSED_BYTE * len(text))
        return json_vectors.parse_in_bulk(text, self.vector_key, self._limits) or parse(text)
