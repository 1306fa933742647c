"""The sizes that a Parquet file declares, read with Thrift. The field numbers are parquet.thrift's.

pyarrow allocates what each page's header asks for, offers no look at those headers, and has no cap
on memory. Its `RowGroupMetaData.column` ends the process if a column's statistics are damaged.
"""

import io
from collections.abc import Iterator
from dataclasses import make_dataclass
from typing import Any, NamedTuple

from thrift.protocol.TBase import TBase, TFrozenBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TMemoryBuffer

from pcaserve.tables.sources import Body

_DELTA_ENCODINGS = {6, 7}
_DATA_PAGE, _DATA_PAGE_V2 = 0, 3
_MAX_PAGES = 500_000
_MAX_BYTES = 64 << 20  # of a footer or a header; parsed, it takes many times as much
_USUAL_HEADER_BYTES = 1024


_Kind = tuple[int, Any]  # Thrift's number for a type, and its details
_I32, _I64 = (TType.I32, None), (TType.I64, None)


def _spec(**fields: tuple[int, _Kind]) -> tuple[Any, ...]:
    """Thrift's description of a struct, from each field's number and kind. Others are skipped."""
    spec: list[Any] = [None] * (max(number for number, _ in fields.values()) + 1)
    for name, (number, (kind, details)) in fields.items():
        spec[number] = (number, kind, name, details, None)
    return tuple(spec)


def _struct(*optional: str, **fields: tuple[int, _Kind]) -> _Kind:
    """A missing field is a TypeError at once, so a list of empty structs takes no memory."""
    members: list[Any] = [(name, int, 0) if name in optional else name for name in fields]
    return TType.STRUCT, [make_dataclass("Struct", members, bases=(TFrozenBase,)), _spec(**fields)]


def _list(item: _Kind) -> _Kind:
    return TType.LIST, (*item, False)


_CHUNK = _struct(
    "dictionary_start",
    encodings=(2, _list(_I32)),
    values=(5, _I64),
    bytes=(6, _I64),
    data_start=(9, _I64),
    dictionary_start=(11, _I64),
)
_GROUP = _struct(columns=(1, _list(_struct(chunk=(3, _CHUNK)))), rows=(3, _I64))
_DATA = _struct(values=(1, _I32))


class _Footer(TBase):  # type: ignore[misc]
    thrift_spec = _spec(groups=(4, _list(_GROUP)))


class _Page(TBase):  # type: ignore[misc]
    thrift_spec = _spec(
        kind=(1, _I32), bytes=(2, _I32), stored=(3, _I32), v1=(5, _DATA), v2=(8, _DATA)
    )


class Chunk(NamedTuple):
    """One column of one row group."""

    values: int
    bytes: int  # once decompressed
    is_delta: bool


class RowGroup(NamedTuple):
    rows: int
    chunks: list[Chunk]


def row_groups(file: Any, body: Body | None) -> Iterator[RowGroup]:
    """Raises ValueError for a file that makes no sense.

    With the file's `body`, the sizes are those of the pages. Without, they are the footer's.
    """
    page_allowance = iter(range(_MAX_PAGES))
    try:
        for group in _footer(file).groups:
            chunks = [_chunk(column.chunk, body, page_allowance) for column in group.columns]
            yield RowGroup(abs(group.rows), chunks)
    except (TException, TypeError, AttributeError, RecursionError) as error:
        raise ValueError from error


def _footer(file: Any) -> _Footer:
    end = file.seek(-8, io.SEEK_END)
    length = int.from_bytes(file.read(4), "little")
    if length > min(end, _MAX_BYTES):
        raise ValueError
    file.seek(end - length)
    footer = _Footer()
    _decode(file.read(length), footer)
    return footer


def _chunk(declared: Any, body: Body | None, page_allowance: Iterator[int]) -> Chunk:
    is_delta = not _DELTA_ENCODINGS.isdisjoint(declared.encodings)
    if body is None:
        return Chunk(abs(declared.values), abs(declared.bytes), is_delta)
    at = declared.data_start
    if 0 < declared.dictionary_start < at:
        at = declared.dictionary_start
    values = size = 0
    while values < declared.values:
        page, length = _page_header(body, at)
        if next(page_allowance, None) is None or min(at, page.stored) < 0:
            raise ValueError
        if page.kind == _DATA_PAGE:
            values += abs(page.v1.values)
        elif page.kind == _DATA_PAGE_V2:
            values += abs(page.v2.values)
        size += abs(page.bytes)
        at += length + page.stored
    return Chunk(values, size, is_delta)


def _page_header(body: Body, at: int, room: int = _USUAL_HEADER_BYTES) -> tuple[_Page, int]:
    page = _Page()
    try:
        return page, _decode(bytes(body[at : at + room]), page)
    except EOFError, OverflowError:  # its statistics may quote long cells
        if room >= min(len(body) - at, _MAX_BYTES):
            raise
    return _page_header(body, at, 16 * room)


def _decode(data: bytes, struct: Any) -> int:
    """Fill in the struct that `data` starts with. Returns its length."""
    source = TMemoryBuffer(data)
    protocol = TCompactProtocolAccelerated(source, container_length_limit=len(data), fallback=False)
    struct.read(protocol)
    return int(source.cstringio_buf.tell())
