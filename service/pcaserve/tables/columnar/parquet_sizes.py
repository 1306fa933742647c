"""The sizes that a Parquet file declares.

pyarrow's `RowGroupMetaData.column` has them too, but ends the process if a column's statistics are
damaged. They are in Thrift's compact protocol; the field numbers are those of parquet.thrift.
"""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from pcaserve.tables.sources import Body

_DELTA_ENCODINGS = {6, 7}
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_DATA_HEADERS = {0: 5, 3: 8}  # by a page's type, the field that counts its values
_MAX_PAGES = 500_000
_MAX_BYTES = 64 << 20  # parsed, it takes many times as much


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

    def chunk(fields: dict[int, Any]) -> Chunk:
        values, size = (fields[5], fields[6]) if body is None else _in_pages(body, fields, pages)
        return Chunk(abs(values), abs(size), not _DELTA_ENCODINGS.isdisjoint(fields[2]))

    try:
        groups = _Thrift(file.read(length)).value(_STRUCT)[4]
        return [(abs(group[3]), [chunk(column[3]) for column in group[1]]) for group in groups]
    except (TypeError, LookupError, RecursionError) as error:
        raise ValueError from error


def _in_pages(body: Body, chunk: dict[int, Any], allowance: Iterator[int]) -> tuple[int, int]:
    data_start, dictionary_start = chunk[9], chunk.get(11, 0)
    reader = _Thrift(body, dictionary_start if 0 < dictionary_start < data_start else data_start)
    values = size = 0
    while values < chunk[5]:
        page = reader.value(_STRUCT)
        if next(allowance, None) is None or page[3] < 0:
            raise ValueError
        if page[1] in _DATA_HEADERS:
            values += abs(page[_DATA_HEADERS[page[1]]][1])
        size += abs(page[2])
        reader.at += page[3]
    return values, size


class _Thrift:
    def __init__(self, data: Body, at: int = 0) -> None:
        self._data, self.at = data, at

    def value(self, kind: int) -> Any:
        """Integers, lists and structs, the last as dicts by field number. The rest is skipped."""
        if kind in (_I16, _I32, _I64):
            number = self._varint()
            return (number >> 1) ^ -(number & 1)
        if kind == _STRUCT:
            fields, number = {}, 0
            while head := self._byte():
                number = number + (head >> 4) if head >> 4 else self.value(_I16)
                fields[number] = None if head & 15 in (_TRUE, _FALSE) else self.value(head & 15)
            return fields
        if kind in (_LIST, _SET):
            head = self._byte()
            count = self._varint() if head >> 4 == 15 else head >> 4
            if count > len(self._data) - self.at:
                raise ValueError
            return [self.value(head & 15) for _ in range(count)]
        skipped = (
            self._varint() if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
        )
        self.at += skipped
        return None

    def _byte(self) -> int:
        self.at += 1
        return self._data[self.at - 1]

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError
