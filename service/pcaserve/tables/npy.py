"""numpy's .npy files. NaN is a missing cell."""

import io
import math
from functools import lru_cache
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from pcaserve.errors import InvalidError, UnreadableError
from pcaserve.tables.formats import Body, Chunks
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.table import Frame, Limits, Table

MAX_HEADER_BYTES = 4096
Header = tuple[tuple[int, ...], bool, np.dtype[Any]]


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    # `np.load` would allocate what the header claims before it reads; this is a view of the body.
    (shape, fortran_order, dtype), start = read_header(body)
    if dtype.kind not in "fiu":
        raise InvalidError(
            "not_a_number", f"The array holds {dtype.name}. Send floats or integers."
        )
    if len(shape) not in (1, 2):
        raise InvalidError(
            "not_a_table", f"The array has {len(shape)} dimensions. Send rows × columns."
        )
    rows, columns = shape if len(shape) == 2 else (1, shape[0])
    if min(shape) < 1:
        raise InvalidError("empty_table", "The array has no cells.")
    limits.check(rows, columns)
    expected = math.prod(shape) * dtype.itemsize
    if len(body) - start != expected:
        raise UnreadableError(
            "invalid_npy",
            f"The header promises {expected:,} bytes of data, but {len(body) - start:,} follow."
            " With curl, send files with --data-binary, not -d.",
        )
    values = np.frombuffer(body, dtype, offset=start)
    values = values.reshape((rows, columns), order="F" if fortran_order else "C")
    narrow = dtype.kind == "f" and dtype.itemsize <= 4
    with np.errstate(over="ignore"):  # a long double out of range is refused as infinite
        values = np.require(values, np.float32 if narrow else np.float64, ["C", "A"])
    half = dtype.kind == "f" and dtype.itemsize == 2
    return Table(values, epsilon=np.full(columns, float(np.finfo(dtype).eps)) if half else None)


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
    length_end = 10 if body[6:7] == b"\x01" else 12
    start = length_end + int.from_bytes(body[8:length_end], "little")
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
