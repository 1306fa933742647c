"""A Frame through one of pyarrow's writers, a record batch at a time."""

import io
from collections.abc import Callable, Iterator, Sequence
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from pcaserve.tables.columnar.reading import LABELS_KEY
from pcaserve.tables.formats import Chunks
from pcaserve.tables.table import Frame, Label, distinct_names

CHUNK_CELLS = 1 << 17
WIDE = 256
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
    kinds = [_label_type(cells) for cells in frame.labels.values()]
    kinds += [pa.from_numpy_dtype(frame.values.dtype)] * len(frame.names)
    # A repeated name makes a Parquet file that most readers refuse. The numbers keep theirs.
    names = distinct_names([*frame.names, *frame.labels])
    names = names[len(frame.names) :] + names[: len(frame.names)]
    schema = pa.schema(zip(names, kinds, strict=True), {LABELS_KEY: str(len(frame.labels))})
    if len(schema) > WIDE:  # a batch costs time for each column, however few its rows
        return list(_written(frame, schema, open_writer, max(CHUNK_CELLS // len(schema), 2048)))
    cost = len(frame.names) + _CELLS_PER_LABEL * len(frame.labels)
    return _written(frame, schema, open_writer, CHUNK_CELLS // cost)


def _written(
    frame: Frame, schema: Any, open_writer: Callable[[Any, Any], Any], step: int
) -> Iterator[bytes]:
    sink, number = _Sink(), pa.from_numpy_dtype(frame.values.dtype)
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
