"""A Frame through one of pyarrow's writers, a record batch at a time."""

import io
from collections.abc import Callable, Iterator, Sequence
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from pcaserve.tables.columnar import metadata
from pcaserve.tables.formats import Chunks
from pcaserve.tables.table import Frame, Label, distinct_names

CHUNK_CELLS = 1 << 17
WIDE_COLUMNS = 256
WIDE_BATCH_ROWS = 2048
_CELLS_PER_LABEL = 8
_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(self.pieces[-1])

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def chunks(frame: Frame, open_writer: Callable[[Any, Any], Any]) -> Chunks:
    """What can't be cut into short steps is done now, and not while the reply is sent."""
    schema = _schema(frame)
    if len(schema) > WIDE_COLUMNS:  # a batch costs time for each column, however few its rows
        return list(_written(frame, schema, open_writer, WIDE_BATCH_ROWS))
    cost = len(frame.names) + _CELLS_PER_LABEL * len(frame.labels)
    return _written(frame, schema, open_writer, CHUNK_CELLS // cost)


def _schema(frame: Frame) -> Any:
    label_names = [
        metadata.unnamed_index(at) if frame.index.get(key, key) is None else key
        for at, key in enumerate(frame.labels)
    ]
    # A repeated name makes a Parquet file that most readers refuse. The numbers keep theirs.
    names = distinct_names([*frame.names, *label_names])
    number = pa.from_numpy_dtype(frame.values.dtype)
    numbers = [pa.field(name, number) for name in names[: len(frame.names)]]
    labels = {
        key: pa.field(name, _label_type(frame.labels[key]))
        for key, name in zip(frame.labels, names[len(frame.names) :], strict=True)
    }
    index = [(labels[key], name) for key, name in frame.index.items()]
    return pa.schema([*labels.values(), *numbers], metadata.for_reply(len(labels), index))


def _written(
    frame: Frame, schema: Any, open_writer: Callable[[Any, Any], Any], step: int
) -> Iterator[bytes]:
    sink = _Sink()
    number = pa.from_numpy_dtype(frame.values.dtype)
    with open_writer(sink, schema) as writer:
        for start in range(0, len(frame.values), step):
            arrays = [
                _label_array(cells[start : start + step], field.type)
                for cells, field in zip(frame.labels.values(), schema, strict=False)
            ]
            arrays += [
                pa.Array.from_buffers(number, len(column), [None, pa.py_buffer(column)])
                for column in np.ascontiguousarray(frame.values[start : start + step].T)
            ]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
            yield sink.drain()
    yield sink.drain()


def _label_type(cells: Sequence[Label]) -> Any:
    """The labels' own type if they share one that holds them exactly, and text otherwise."""
    kinds = set(map(type, cells)) - {NoneType}
    if int in kinds:
        largest = max(abs(cell) for cell in cells if type(cell) is int)
        if largest >= (2**53 if float in kinds else 2**63):
            return pa.string()
    if kinds == {int, float}:
        return pa.float64()
    return _TYPES.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string()


def _label_array(cells: Sequence[Label], kind: Any) -> Any:
    if kind == pa.string():
        cells = [None if cell is None else str(cell) for cell in cells]
    return pa.array(cells, kind)
