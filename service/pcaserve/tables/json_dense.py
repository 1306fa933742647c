"""The bulk reader: JSON rows or records of numbers and nulls, straight from bytes into an array.

This is the only module that uses simdjson. It accepts or declines, and explains nothing: whatever
it declines goes to `json_cells`, which finds the fault.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from simdjson import Parser

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import count_byte
from pcaserve.tables.table import Table

MIN_RECORD_BYTES = 1 << 14  # fewer records are quicker as Python objects
# simdjson can't put null in a buffer, so this stands in. It is counted, in case a caller sent it.
GAP = b"7e77"
QUOTE, _BRACKET, _N = b'"[n'  # as integers, which are found sooner than bytes

_SHORT_ROW_BYTES, _LONG_BYTES = 64, 1 << 21
_BYTES_PER_PARSED_BYTE = 16
_FLOAT = np.dtype(np.float64)
_NULL = np.frombuffer(b"null", np.uint8)
_SEPARATES = np.isin(np.arange(256), list(b"[], \t\r\n"))
_ALL_BUT_PUNCTUATION = bytes(set(range(256)) - set(b"[],"))
# A key with the punctuation around it, and then the start of a number or of null.
_KEY = re.compile(rb'[{,][ \t\r\n]*"[^"]*"[ \t\r\n]*:(?=[ \t\r\n]*[-\dn])')


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.parser = Parser()


_thread = _PerThread()


def read(text: bytes, limits: Limits) -> Table | None:
    """A list of rows or of records, from its opening bracket to its closing one."""
    return _read_records(text, limits) if QUOTE in text else read_rows(text, limits)


def read_rows(text: bytes | bytearray, limits: Limits) -> Table | None:
    """`[[…], […]]`, which must start with its bracket."""
    has_gaps = _N in text
    values = _parse_with_gaps(text, limits) if has_gaps else _parse(text, limits)
    if values is None:
        return None
    table = Table(values)
    table.complete = not has_gaps
    return table


def read_lists(lists: Sequence[bytes | memoryview], limits: Limits) -> Table | None:
    """A row from each list, brackets included. They are long, so they are copied only once."""
    pieces: list[bytes | memoryview] = [b","] * (2 * len(lists) + 1)
    pieces[0], pieces[1::2], pieces[-1] = b"[", lists, b"]"
    table = read_rows(b"".join(pieces), limits)
    return table if table and len(table.values) == len(lists) else None


def _parse(text: bytes | bytearray, limits: Limits) -> Floats | None:
    if len(text) > _LONG_BYTES:
        limits.reserve(_BYTES_PER_PARSED_BYTE * len(text))
        parser = Parser()  # a parser keeps the memory of its largest document
    else:
        parser = _thread.parser
    try:
        rows: Any = parser.parse(text)
        count = len(rows)
        cells = rows.as_buffer(of_type="d")
        width = cells.size // (8 * count)
        is_one_row = count == 1 and text.rfind(_BRACKET) == 1
        is_regular = is_one_row or _is_regular(text, rows, width)
    except ValueError, TypeError, RuntimeError, ZeroDivisionError:
        return None
    return np.ndarray((count, width), _FLOAT, cells) if is_regular and width else None


def _is_regular(text: bytes | bytearray, rows: Any, width: int) -> bool:
    """`as_buffer` flattens any nesting, so it takes ragged rows, and lists in cells."""
    count = len(rows)
    if len(text) > _SHORT_ROW_BYTES * count:
        return count_byte(text, b"[") == count + 1 and set(map(len, rows)) == {width}
    # The punctuation tells as much, without an object for each short row.
    row = b"[%b]" % (b"," * (width - 1))
    return text.translate(None, _ALL_BUT_PUNCTUATION)[1:-1] == (row + b",") * (count - 1) + row


def _parse_with_gaps(text: bytes | bytearray, limits: Limits) -> Floats | None:
    filled = bytearray(text)
    codes = np.frombuffer(filled, np.uint8)
    places = np.flatnonzero(codes == _N)[:, None] + np.arange(-1, 5)  # null, and a byte each side
    words = codes.take(places, mode="clip")
    if (words[:, 1:5] != _NULL).any() or not _SEPARATES[words[:, ::5]].all():
        return None
    codes[places[:, 1:5]] = list(GAP)
    values = _parse(filled, limits)
    if values is None:
        return None
    gaps = values == float(GAP)
    return np.where(gaps, np.nan, values) if np.count_nonzero(gaps) == len(places) else None


def _read_records(text: bytes, limits: Limits) -> Table | None:
    """Records that are all spelled like the first become rows, once their keys are blanked."""
    if len(text) < MIN_RECORD_BYTES:
        return None
    first_end = text.find(b"}") + 1
    first = text[1:first_end]
    keys = _KEY.findall(first)
    try:
        names = list(orjson.loads(first))
    except orjson.JSONDecodeError:
        return None
    if not names or not len(names) == len(keys) == first.count(b":"):
        return None

    rows = bytearray(text)
    codes = np.frombuffer(rows, np.uint8)
    colons = np.flatnonzero(codes == ord(":"))
    if len(colons) % len(keys):
        return None
    starts = colons.reshape(-1, len(keys)) - np.array([len(key) - 1 for key in keys])
    between_records = text.find(b"{", first_end) - first_end
    ends = np.append(starts[1:, 0] - between_records - 1, len(text) - 2)
    if not _blank(rows, starts, keys):
        return None
    if (ends < starts[:, -1]).any() or (codes[ends] != ord("}")).any():
        return None
    codes[starts[:, 0]] = ord("[")
    codes[ends] = ord("]")
    table = read_rows(rows, limits)
    if table is None or table.values.shape != starts.shape:
        return None
    table.names = names
    return table


def _blank(text: bytearray, starts: Positions, keys: list[bytes]) -> bool:
    """Leave a comma in place of each key. False if one isn't where it should be."""
    by_length = defaultdict(list)
    for column, key in enumerate(keys):
        by_length[len(key)].append(column)
    for length, columns in by_length.items():
        pieces = np.ndarray(len(text) - length + 1, f"V{length}", text, strides=(1,))
        places = starts[:, columns].ravel()
        expected = b"".join([keys[column] for column in columns]) * len(starts)
        if places[-1] >= len(pieces) or pieces[places].tobytes() != expected:
            return False
        pieces[places] = b",".ljust(length)
    return True
