"""Python's own tables: an array, a list of rows, a pandas or Arrow table, or a file's path."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pcaserve.errors import InvalidError
from pcaserve.tables import formats, json, npy, reading, sample_sheet, upload
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Table

# What is in memory already needs no limit. A file may still expand, as an upload may.
NO_LIMITS = Limits(max_bytes=1 << 62, max_columns=1 << 62)
EXPANSION = 50


def read[Reading: ReadOptions](
    rows: Any, options: Reading, known: Columns | None = None, labels: Any = None
) -> tuple[Table, Reading]:
    """The table, and the options with any that stood beside its data."""
    if isinstance(rows, str | os.PathLike):
        body = Path(rows).read_bytes()
        limits = Limits(max(Limits.max_bytes, EXPANSION * len(body)))
        file = upload.unwrap(body, formats.media_type_of(os.fspath(rows)), "", limits)
        table, options = reading.read(file, options, limits, known)
    else:
        table = _in_memory(rows, known.reading(options) if known else options)
        table, options = reading.finished(table, options, known)
    if labels is not None:
        table = sample_sheet.joined(table, read(labels, reading.FOR_LABELS)[0])
    return table, options


def _in_memory(rows: Any, options: ReadOptions) -> Table:
    """Each goes to the reader that its kind of upload goes to, and so is read alike."""
    if isinstance(rows, np.ndarray):
        table = _read_array(rows, options)
    elif hasattr(rows, "tocsr"):
        from pcaserve.tables import sparse  # slow to import

        table = sparse.from_scipy(rows, NO_LIMITS)
    elif isinstance(rows, list | tuple | Mapping):
        table = json.read_document(_plain(rows), options, NO_LIMITS)
    elif hasattr(rows, "columns") or hasattr(rows, "column_names"):
        from pcaserve.tables import arrow  # slow to import

        table = arrow.read_frame(rows, options, NO_LIMITS)
    elif hasattr(rows, "to_dict") and np.ndim(rows) == 1:  # one row of a pandas table
        table = json.read_document([_plain(rows.to_dict())], options, NO_LIMITS)
    elif hasattr(rows, "__array__"):
        table = _read_array(np.asarray(rows), options)
    else:
        raise InvalidError(
            "not_a_table",
            f"A {type(rows).__name__} isn't a table. Give an array, a list of rows, a pandas or"
            " Arrow table, or the path of a file.",
        )
    return table


def _read_array(array: np.ndarray, options: ReadOptions) -> Table:
    if array.dtype.names:
        records = [dict(zip(array.dtype.names, row, strict=True)) for row in array.ravel().tolist()]
        return _in_memory(records, options)
    if array.dtype.kind in "OU":
        return _in_memory(array.tolist(), options)
    shape = npy.table_shape(array.shape, array.dtype)
    if np.ma.is_masked(array):
        array = np.where(np.ma.getmaskarray(array), np.nan, np.asarray(array))
    return npy.as_table(np.asarray(array).reshape(shape))


def _plain(value: Any) -> Any:
    """As a parser of JSON would give it: lists, dicts and Python's own numbers."""
    if hasattr(value, "tolist"):  # numpy's, or a pandas column
        value = value.tolist()
    if isinstance(value, list | tuple):
        is_plain = set(map(type, value)) <= {float, int}
        return list(value) if is_plain else list(map(_plain, value))
    if isinstance(value, Mapping):
        return {str(key): _plain(cell) for key, cell in value.items()}
    if isinstance(value, float) and value != value:
        return None
    return value if value is None or isinstance(value, str | int | float) else str(value)
