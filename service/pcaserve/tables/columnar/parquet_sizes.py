"""The sizes that a Parquet file declares.

pyarrow's `RowGroupMetaData.column` has them too, but ends the process if a column's statistics are
damaged. They are in Thrift's compact protocol; the field numbers are those of parquet.thrift.
"""

import io
from collections.abc import Iterator
from dataclasses import make_dataclass
from typing import Any, NamedTuple

from thrift.protocol.TBase import TFrozenBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TMemoryBuffer

from pcaserve.tables.sources import Body

_DELTA_ENCODINGS = {6, 7}
_DATA_PAGE, _DATA_PAGE_V2 = 0, 3
_MAX_PAGES = 500_000
_MAX_BYTES = 64 << 20  # parsed, it takes many times as much
_USUAL_HEADER_BYTES = 1024


def _struct(*optional: str, **fields: tuple[int, tuple[int, Any]]) -> tuple[int, Any]:
    """Thrift's description of a struct. Other fields are skipped; a missing one is a TypeError."""
    spec: list[Any] = [None] * (max(number for number, _ in fields.values()) + 1)
    for name, (number, (kind, details)) in fields.items():
        spec[number] = (number, kind, name, details, None)
    members: list[Any] = [(name, Any, None) if name in optional else name for name in fields]
    return TType.STRUCT, [make_dataclass("Struct", members, bases=(TFrozenBase,)), tuple(spec)]


def _list(item: tuple[int, Any]) -> tuple[int, Any]:
    return TType.LIST, (*item, False)


_I32, _I64 = (TType.I32, None), (TType.I64, None)
_CHUNK = _struct(
    "dictionary_start",
    encodings=(2, _list(_I32)),
    values=(5, _I64),
    bytes=(6, _I64),
    data_start=(9, _I64),
    dictionary_start=(11, _I64),
)
_GROUP = _struct(columns=(1, _list(_struct(chunk=(3, _CHUNK)))), rows=(3, _I64))
_FOOTER = _struct(groups=(4, _list(_GROUP)))
_DATA = _struct(values=(1, _I32))
_PAGE = _struct(
    "v1", "v2", kind=(1, _I32), bytes=(2, _I32), stored=(3, _I32), v1=(5, _DATA), v2=(8, _DATA)
)


class Chunk(NamedTuple):
    """One column of one row group."""

    values: int
    bytes: int  # once decompressed
    is_delta: bool


def row_groups(file: Any, body: Body | None) -> list[tuple[int, list[Chunk]]]:
    """Each row group's rows and chunks. Raises ValueError for a file that makes no sense.

    With the file's `body`, the sizes are those of the pages, which are what pyarrow goes by.
    """
    end = file.seek(-8, io.SEEK_END)
    length = int.from_bytes(file.read(4), "little")
    if length > min(end, _MAX_BYTES):
        raise ValueError
    file.seek(end - length)
    pages = iter(range(_MAX_PAGES))

    def chunk(said: Any) -> Chunk:
        values, size = (said.values, said.bytes) if body is None else _in_pages(body, said, pages)
        return Chunk(abs(values), abs(size), not _DELTA_ENCODINGS.isdisjoint(said.encodings))

    try:
        groups = _decode(file.read(length), _FOOTER)[0].groups
        return [(abs(each.rows), [chunk(part.chunk) for part in each.columns]) for each in groups]
    except (TException, TypeError, AttributeError, RecursionError) as error:
        raise ValueError from error


def _in_pages(body: Body, chunk: Any, allowance: Iterator[int]) -> tuple[int, int]:
    dictionary_start = chunk.dictionary_start or 0
    at = dictionary_start if 0 < dictionary_start < chunk.data_start else chunk.data_start
    values = size = 0
    while values < chunk.values:
        page, length = _page_header(body, at)
        if next(allowance, None) is None or min(at, page.stored) < 0:
            raise ValueError
        if page.kind in (_DATA_PAGE, _DATA_PAGE_V2):
            values += abs((page.v1 if page.kind == _DATA_PAGE else page.v2).values)
        size += abs(page.bytes)
        at += length + page.stored
    return values, size


def _page_header(body: Body, at: int, room: int = _USUAL_HEADER_BYTES) -> tuple[Any, int]:
    try:
        return _decode(bytes(body[at : at + room]), _PAGE)
    except (EOFError, OverflowError):  # its statistics may quote long cells
        if room >= min(len(body) - at, _MAX_BYTES):
            raise
    return _page_header(body, at, 16 * room)


def _decode(data: bytes, struct: tuple[int, Any]) -> tuple[Any, int]:
    """The struct that `data` starts with, and its length."""
    source = TMemoryBuffer(data)
    protocol = TCompactProtocolAccelerated(source, container_length_limit=len(data), fallback=False)
    found = protocol._fast_decode(None, protocol, struct[1])  # as Thrift's generated classes do
    return found, source.cstringio_buf.tell()
