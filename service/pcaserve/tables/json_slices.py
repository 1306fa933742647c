"""A long JSON document, cut between rows as it is read.

A cut is a guess, tested by parsing: one inside a string or past the end of `data` doesn't parse.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pcaserve.errors import UnreadableError
from pcaserve.tables import json_dense
from pcaserve.tables.json_batches import Part, Rows, as_numbers, length
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Source

MAX_UNCUT_BYTES = 1 << 26
BYTES_PER_PARSED_BYTE = 20
_OPENING = re.compile(rb'(\A(?:\xef\xbb\xbf)?|"data"[ \t\r\n]*:)[ \t\r\n]*\[(?=[ \t\r\n]*([\[{]))')
_COMMA = re.compile(rb"[ \t\r\n]*,")


class Slices:
    """`before` has the keys that precede `data`; `envelope`, once all rows are read, every key."""

    def __init__(self, file: Source, limits: Limits) -> None:
        self._file, self._limits = file, limits
        self._head, self._rest, self._closer = b"", b"", b""
        self.before: dict[str, Any] = {}
        self.envelope: Any = None
        while not (opening := _OPENING.search(self._rest)) and self._read_more():
            pass
        if opening:
            head, bare = self._rest[: opening.end()], b"data" not in opening[1]
            with suppress(UnreadableError):  # this `data` lies within something else
                self.before = {} if bare else parse(head + b"]}")
                self._head, self._rest = head, self._rest[len(head) :]
                self._closer = b"]" if opening[2] == b"[" else b"}"

    @property
    def has_rows(self) -> bool:
        return bool(self._head)

    def __iter__(self) -> Iterator[Part]:
        count = 0
        while self._read_more():
            if (rows := self._cut()) is not None:
                count += length(rows)
                yield rows, None
        try:
            self.envelope = parse(self._head + self._rest)
            last = self.envelope if isinstance(self.envelope, list) else self.envelope["data"]
        except UnreadableError:
            last = []
        if not last:
            raise UnreadableError(
                "invalid_json", f"The body isn't valid JSON, in or soon after row {count:,}."
            )
        yield last, None

    def _read_more(self) -> bool:
        if len(self._rest) > MAX_UNCUT_BYTES:
            return False
        more = self._file.read(max(json_dense.SLICE_BYTES, len(self._rest)))
        self._limits.reserve(BYTES_PER_PARSED_BYTE * len(self._rest))
        self._rest += more
        return bool(more)

    def _cut(self) -> Rows | None:
        end = len(self._rest)
        for _ in range(3):
            if (end := self._rest.rfind(self._closer, 0, end)) < 0:
                return None
            if not (comma := _COMMA.match(self._rest, end + 1)):
                continue
            with suppress(UnreadableError):
                text = self._rest[: end + 1]
                rows = as_numbers(text, self._limits)
                rows = parse(b"[" + text + b"]") if rows is None else rows
                self._rest = self._rest[comma.end() :]
                return rows
        return None
