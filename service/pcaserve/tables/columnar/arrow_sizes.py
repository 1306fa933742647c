"""What an Arrow message declares.

pyarrow expands a message without offering a look at it first, and has no cap on memory.
The header is a FlatBuffer; the slots below are those of Arrow's Message.fbs.
"""

import struct
from typing import Any, NamedTuple

import numpy as np

_HEADER = 2  # in Message
_DATA = 1  # in DictionaryBatch
_LENGTH, _NODES, _BUFFERS, _COMPRESSION = range(4)  # in RecordBatch


class Size(NamedTuple):
    rows: int
    bytes: int  # once decompressed, and at least one for each cell


def size(message: Any) -> Size:
    """Raises ValueError for a header that makes no sense."""
    if message.type not in ("record batch", "dictionary"):
        return Size(0, 0)
    try:
        return _size(message.metadata.to_pybytes(), message.body or b"", message.type)
    except struct.error as error:
        raise ValueError from error


def _size(header: bytes, body: Any, kind: str) -> Size:
    message = _follow(header, 0)
    if b"ARROW:experimental_compression" in header:  # a draft that keeps its sizes elsewhere
        raise ValueError
    batch = _follow(header, _field(header, message, _HEADER))
    if kind == "dictionary":
        batch = _follow(header, _field(header, batch, _DATA))
    rows = 0
    if kind != "dictionary" and (length := _field(header, batch, _LENGTH)):
        (rows,) = struct.unpack_from("<Q", header, length)
    cells = sum(count for count, _ in _pairs(header, _field(header, batch, _NODES)))
    expanded = len(body)
    if _field(header, batch, _COMPRESSION):
        buffers = _pairs(header, _field(header, batch, _BUFFERS))
        expanded = sum(_full_length(body, start, stored) for start, stored in buffers if stored)
    return Size(rows, max(expanded, cells))


def _full_length(body: Any, start: int, stored: int) -> int:
    """A compressed buffer starts with its full length, or with -1 if it was left as it is."""
    return int(max(struct.unpack_from("<q", body, start)[0], stored))


def _follow(header: bytes, at: int) -> int:
    return at + int(struct.unpack_from("<I", header, at)[0])


def _field(header: bytes, table: int, slot: int) -> int:
    """Where a table's field is, or 0 if it is absent."""
    slots = table - struct.unpack_from("<i", header, table)[0]
    if 4 + 2 * slot >= struct.unpack_from("<H", header, slots)[0]:
        return 0
    offset = struct.unpack_from("<H", header, slots + 4 + 2 * slot)[0]
    return int(offset and table + offset)


def _pairs(header: bytes, field: int) -> list[list[int]]:
    if not field:
        return []
    vector = _follow(header, field)
    count = struct.unpack_from("<I", header, vector)[0]
    return list(np.frombuffer(header, "<u8", 2 * count, vector + 4).reshape(-1, 2).tolist())
