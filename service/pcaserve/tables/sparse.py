"""Sparse tables: scipy's npz and its matrices, Matrix Market, and CSR in JSON.

scipy trusts the indices that it is given, so they are checked here first.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, BinaryIO, cast

import numpy as np
import scipy.io
import scipy.sparse

from pcaserve.engine.sparse import SparseRows
from pcaserve.errors import InvalidError, PcaserveError, UnreadableError, UnsupportedError, quoted
from pcaserve.scheduling import tasks
from pcaserve.tables import json_cells, npy
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table

CSR_KEYS = {"shape", "indptr", "indices", "values"}
BYTES_PER_STORED_CELL = 32  # with its indices, in two layouts
FIELDS = {"pattern": 0, "complex": 2}  # of an entry, beside its row and column; otherwise 1
_MARKET_HEAD = re.compile(rb"(?:[ \t\r]*+(?:%[^\n]*+)?\n)*+[^\n]*+\n")
_INTEGER_FIELD = re.compile(rb"(?i)\A([^\n]*?\s)(unsigned-)?integer")


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    return _read_npz(body, limits) if body[:2] == b"PK" else _read_matrix_market(body, limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    raise UnsupportedError(
        "not_streamable", "A sparse table is read whole. Post it without stream."
    )


def from_scipy(matrix: Any, limits: Limits) -> Table:
    if matrix.ndim == 1:
        matrix = matrix.reshape(1, -1)
    if matrix.format not in ("csr", "csc", "coo"):
        matrix = matrix.tocoo()
    first, second = matrix.coords if matrix.format == "coo" else (matrix.indptr, matrix.indices)
    return _table(matrix.format, matrix.shape, matrix.data, first, second, limits)


def is_csr(document: Any) -> bool:
    data = document.get("data", document) if isinstance(document, dict) else None
    return isinstance(data, dict) and {"indptr", "indices"} <= data.keys()


def from_document(document: Mapping[str, Any], limits: Limits) -> Table:
    beside = (
        dict(document) if "data" in document and "indptr" not in document else {"data": document}
    )
    data, names, index = beside.pop("data"), beside.pop("columns", None), beside.pop("index", None)
    if data.keys() != CSR_KEYS:
        raise _invalid("In JSON, it has exactly the keys shape, indptr, indices and values.")
    shape, indptr, indices = (_list(data, key, {int}) for key in ("shape", "indptr", "indices"))
    table = _table("csr", shape, _list(data, "values", {int, float}), indptr, indices, limits)
    rows, width = table.values.shape
    if names is not None:
        if not (isinstance(names, list) and set(map(type, names)) == {str}):
            raise InvalidError("invalid_columns", "columns must be a list of names.")
        json_cells.check_names(names, width)
        table.names = json_cells.checked_text(names)
    if index is not None:
        if not (
            isinstance(index, list)
            and len(index) == rows
            and {list, dict}.isdisjoint(map(type, index))
        ):
            raise InvalidError("invalid_index", f"index must be a list of {rows:,} labels.")
        table.index = json_cells.checked_text(index)
    table.options = beside
    return table


def transposed(table: Table) -> Table:
    rows, width = table.values.shape
    table.limits.check(1, rows)
    return replace(
        table,
        values=SparseRows(table.values.T.tocsr()),  # type: ignore[attr-defined,arg-type]
        names=None if table.index is None else list(map(str, table.index)),
        index=table.names,
        epsilon=None if table.epsilon is None else np.full(rows, table.epsilon[0]),
        posted=(Table(np.empty((0, 0)), table.names), list(range(width))),
    )


def _list(data: Mapping[str, Any], key: str, kinds: set[type]) -> np.ndarray:
    values = data[key]
    if not (isinstance(values, list) and set(map(type, values)) <= kinds):
        raise _invalid(
            f"{key} must be a list of {'numbers' if float in kinds else 'whole numbers'}."
        )
    try:
        return np.array(values, np.float64 if float in kinds else np.int64)
    except OverflowError:
        raise _invalid(f"{key} has a number that is too large.") from None


def _read_npz(body: Body, limits: Limits) -> Table:
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            size = sum(part.file_size for part in archive.infolist())
            limits.check_expansion(size)
            limits.reserve(len(body) + 2 * size)
            arrays = {
                part.filename.removesuffix(".npy"): _array(archive, part)
                for part in archive.infolist()[:20]
            }
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError:
        raise UnreadableError("invalid_npz", "The npz file is damaged or cut short.") from None
    try:
        kind = arrays["format"].astype(str).item()
        if kind not in ("csr", "csc", "coo"):
            raise _invalid(f"Its format is {quoted(kind)}. Save it after tocsr().")
        if kind != "coo":
            first, second = arrays["indptr"], arrays["indices"]
        else:
            first, second = (
                arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
            )
        shape, cells = arrays["shape"], arrays["data"]
    except KeyError, TypeError, ValueError:
        raise _invalid("Use scipy.sparse.save_npz. For a dense array, use numpy.save.") from None
    return _table(kind, shape, cells, first, second, limits)


def _array(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> np.ndarray:
    """Never larger than its bytes, whatever its header says."""
    with archive.open(part) as file:
        data = file.read(part.file_size)
    try:
        (shape, is_by_column, kind), start = npy.read_header(data)
    except PcaserveError:
        raise ValueError from None
    if kind.hasobject:
        raise _invalid("It holds pickled objects, which aren't safe to open.")
    return np.frombuffer(data, kind, offset=start).reshape(
        shape, order="F" if is_by_column else "C"
    )


def _read_matrix_market(body: Body, limits: Limits) -> Table:
    # As integers, scipy would cut 1.5 to 1. It also needs the last line's end.
    head = _INTEGER_FIELD.sub(rb"\1real", bytes(body[:200]).removeprefix(b"\xef\xbb\xbf"))
    text = b"".join([head, memoryview(body)[200:], b"\n"])
    try:
        if b"\0" in text:
            raise ValueError("It has a zero byte.")
        rows, width, count, layout, field, symmetry = scipy.io.mminfo(cast(Any, io.BytesIO(text)))
        limits.reserve(5 * len(text))
        if count > len(text):
            raise ValueError(f"It is too short for the {count:,} cells that it declares.")
        _check_size(rows, width, count * (1 if symmetry == "general" else 2), limits)
        _check_entries(
            text, count * FIELDS.get(field, 1) + 2 * count if layout != "array" else None
        )
        matrix: Any = scipy.io.mmread(io.BytesIO(text))
    except (ValueError, OverflowError, RuntimeError) as error:
        detail = f"The Matrix Market file can't be read. {str(error)[:200]}"
        raise UnreadableError("invalid_matrix_market", detail) from None
    if layout == "array":
        return npy.as_table(matrix.reshape(npy.table_shape(matrix.shape, matrix.dtype)))
    return from_scipy(matrix, limits)


def _check_entries(text: bytes, fields: int | None) -> None:
    """scipy ignores the rest of a line, and so would read 1,5 as 1."""
    head = _MARKET_HEAD.match(text)
    entries = text[head.end() if head else 0 :]
    if stray := entries.translate(None, b"0123456789+-.eE \t\r\n")[:1]:
        line = text.count(b"\n", 0, len(text) - len(entries) + entries.index(stray)) + 1
        raise ValueError(f"Line {line} has something other than plain numbers.")
    is_filled = np.frombuffer(entries, np.uint8) > ord(" ")
    found = np.count_nonzero(is_filled[:-1] > is_filled[1:])
    if fields not in (None, found):
        raise ValueError(f"Its entries have {found:,} numbers, where its head promises {fields:,}.")


def _table(kind: str, shape: Any, cells: Any, first: Any, second: Any, limits: Limits) -> Table:
    """`first` and `second` are the rows and columns of COO, or else indptr and the indices."""
    shape = np.asarray(shape)
    if shape.shape != (2,) or shape.dtype.kind not in "iu" or shape.min() < 1:
        raise _invalid("Its shape must be its numbers of rows and of columns, each at least 1.")
    rows, width = shape.tolist()
    if cells.ndim != 1 or cells.dtype.kind not in "fiub":
        raise InvalidError("not_a_number", f"The cells are {cells.dtype.name}, not real numbers.")
    _check_size(rows, width, len(cells), limits)
    if kind == "coo":
        _check_indices(first, len(cells), rows, "row")
        _check_indices(second, len(cells), width, "column")
    else:
        lines, across = (rows, width) if kind == "csr" else (width, rows)
        _check_indices(second, len(cells), across, "column" if kind == "csr" else "row")
        _check_pointers(first, lines, len(cells))
    # Copies, since sorting works in place. Repeats are added up as floats, which can't wrap around.
    index_type = np.int32 if max(rows, width, len(cells)) < 2**31 else np.int64
    numbers, first, second = (
        cells.astype(np.float64),
        first.astype(index_type),
        second.astype(index_type),
    )
    parts = (numbers, (first, second)) if kind == "coo" else (numbers, second, first)
    values: Any = SparseRows(getattr(scipy.sparse, f"{kind}_array")(parts, (rows, width)).tocsr())
    values.sum_duplicates()
    is_narrow = cells.dtype.kind == "f" and cells.dtype.itemsize < 8
    epsilon = np.full(width, np.finfo(cells.dtype).eps, float) if is_narrow else None
    return Table(values, epsilon=epsilon, limits=limits)


def _check_size(rows: int, width: int, count: int, limits: Limits) -> None:
    limits.check(1, width)
    limits.check_shape(count + rows, 1, "sparse table, with one for each row,")
    tasks.reserve((count + rows) * BYTES_PER_STORED_CELL, "stored cells")


def _check_indices(indices: np.ndarray, count: int, size: int, what: str) -> None:
    if indices.shape != (count,) or (count and indices.dtype.kind not in "iu"):
        raise _invalid(f"It needs a whole {what} index for each of its {count:,} values.")
    if count and not 0 <= indices.min() <= indices.max() < size:
        at = int(((indices < 0) | (indices >= size)).argmax())
        raise _invalid(
            f"Value {at:,} is in {what} {indices[at]:,}, but its shape has {size:,}, from 0."
        )


def _check_pointers(pointers: np.ndarray, lines: int, count: int) -> None:
    if pointers.shape != (lines + 1,) or pointers.dtype.kind not in "iu":
        raise _invalid(f"For its shape, indptr must be {lines + 1:,} whole numbers.")
    if pointers[0] != 0 or pointers[-1] != count or (pointers[1:] < pointers[:-1]).any():
        raise _invalid(f"indptr must rise from 0 to {count:,}, the number of values.")


def _invalid(what: str) -> InvalidError:
    return InvalidError("invalid_sparse", f"This isn't a sound sparse table. {what}")
