"""numpy's .npy files. NaN is a missing cell."""

import io
from collections.abc import Iterator
from functools import lru_cache
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from pcaserve.engine.arrays import Floats
from pcaserve.errors import InvalidError, UnreadableError
from pcaserve.tables.batches import BATCH_CELLS
from pcaserve.tables.formats import Chunks
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Frame, Table

MAX_HEADER_BYTES = 4096
Header = tuple[tuple[int, ...], bool, np.dtype[Any]]


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    # `np.load` would allocate what the header claims before it reads; this is a view of the body.
    (shape, fortran_order, dtype), start = read_header(body)
    rows, columns = table_shape(shape, dtype)
    limits.check(rows, columns)
    if len(body) - start != rows * columns * dtype.itemsize:
        raise _wrong_length(shape)
    values = np.frombuffer(body, dtype, offset=start)
    return as_table(values.reshape((rows, columns), order="F" if fortran_order else "C"))


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    head = file.read(12)
    head += file.read(max(0, min(_data_start(head), MAX_HEADER_BYTES) - len(head)))
    (shape, fortran_order, dtype), start = read_header(head)
    rows, columns = table_shape(shape, dtype)
    limits.check(1, columns)
    by_column = fortran_order and min(rows, columns) > 1
    if by_column and not file.seekable():
        raise InvalidError(
            "not_streamable",
            "The array is stored column by column. Save numpy.ascontiguousarray(array) instead.",
        )

    def cells(count: int) -> Floats:
        data = file.read(count * dtype.itemsize)
        if len(data) < count * dtype.itemsize:
            raise _wrong_length(shape)
        return np.frombuffer(data, dtype)

    def column_part(column: int, first: int, count: int) -> Floats:
        file.seek(start + (column * rows + first) * dtype.itemsize)
        return cells(count)

    step = max(1, BATCH_CELLS // columns)
    for first in range(0, rows, step):
        count = min(step, rows - first)
        if by_column:
            yield as_table(np.array([column_part(at, first, count) for at in range(columns)]).T)
        else:
            yield as_table(cells(count * columns).reshape(count, columns))
    if file.read(1):
        raise _wrong_length(shape)


def table_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int]:
    if dtype.kind not in "fiu":
        raise InvalidError(
            "not_a_number", f"The array holds {dtype.name}. Send floats or integers."
        )
    if len(shape) not in (1, 2):
        raise InvalidError(
            "not_a_table", f"The array has {len(shape)} dimensions. Send rows × columns."
        )
    if min(shape) < 1:
        raise InvalidError("empty_table", "The array has no cells.")
    return (shape[0], shape[1]) if len(shape) == 2 else (1, shape[0])


@np.errstate(over="ignore")  # a long double out of range is refused later, as infinite
def as_table(values: Floats) -> Table:
    bits = 8 * values.dtype.itemsize if values.dtype.kind == "f" else 64
    epsilon = np.full(values.shape[1], float(np.finfo(np.float16).eps)) if bits == 16 else None
    kind = np.float32 if bits <= 32 else np.float64
    return Table(np.require(values, kind, ["C", "A"]), epsilon=epsilon)


def _wrong_length(shape: tuple[int, ...]) -> UnreadableError:
    return UnreadableError(
        "invalid_npy",
        f"The data isn't as long as the header's shape {shape} says."
        " With curl, send files with --data-binary, not -d.",
    )


def _data_start(head: Body) -> int:
    length_end = 10 if head[6:7] == b"\x01" else 12
    return length_end + int.from_bytes(head[8:length_end], "little")


def write(frame: Frame) -> Chunks:
    values = np.ascontiguousarray(frame.values)
    return header(values.dtype, values.shape), values.reshape(-1).view(np.uint8).data


@lru_cache(maxsize=256)
def header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    stream = io.BytesIO()
    fields = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def read_header(body: Body) -> tuple[Header, int]:
    """The array's shape, order and type, and where its data starts."""
    start = _data_start(body)
    try:
        return _parse_header(bytes(body[: min(start, MAX_HEADER_BYTES)])), start
    except (ValueError, TypeError, IndexError, SyntaxError, TokenError, RecursionError) as error:
        raise UnreadableError(
            "invalid_npy",
            "The body has no valid npy header. Write it with numpy.save; with curl, send files"
            " with --data-binary, not -d.",
        ) from error


@lru_cache(maxsize=256)  # parsing it takes longer than projecting a row
def _parse_header(head: bytes) -> Header:
    stream = io.BytesIO(head)
    if npy_format.read_magic(stream) == (1, 0):
        return npy_format.read_array_header_1_0(stream)
    return npy_format.read_array_header_2_0(stream)
