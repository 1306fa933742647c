"""Parquet files."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from pcaserve.tables.columnar import parquet_sizes, reading, writing
from pcaserve.tables.columnar.parquet_sizes import RowGroup
from pcaserve.tables.formats import Chunks
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Frame, Table

_READ_BYTES = 1 << 20


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    file = pa.BufferReader(pa.py_buffer(body))
    with reading.refusing("invalid_parquet", "Parquet"):
        groups = _needed(parquet_sizes.row_groups(file, body), options.max_rows)
        metadata = pq.read_metadata(file)
        rows = sum(group.rows for group in groups)
        chunks = [chunk for group in groups for chunk in group.chunks]
        width = _width(groups, metadata)
        values = sum(chunk.values for chunk in chunks)
        limits.check(max(rows, values // width), width)
        limits.check_expansion(sum(chunk.bytes for chunk in chunks))
        batches, schema = _batches(file, metadata, groups, options, limits, is_in_memory=True)
        return reading.whole(batches, schema, rows, options, limits)


def declared_bytes(body: Body) -> int:
    with reading.refusing("invalid_parquet", "Parquet"):
        groups = list(parquet_sizes.row_groups(pa.BufferReader(pa.py_buffer(body)), body))
    return sum(each.bytes + 8 * (rows + each.values) for rows, chunks in groups for each in chunks)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """The file must be seekable, since its description is at its end."""
    with reading.refusing("invalid_parquet", "Parquet"):
        groups = _needed(parquet_sizes.row_groups(file, None), options.max_rows)
        metadata = pq.read_metadata(file)
        limits.check(1, _width(groups, metadata))
        batches, schema = _batches(file, metadata, groups, options, limits, is_in_memory=False)
        yield from reading.streamed(batches, schema, options, limits)


def write(frame: Frame) -> Chunks:
    # Measurements seldom repeat, so a dictionary would cost time and save nothing.
    return writing.chunks(frame, lambda *to: pq.ParquetWriter(*to, use_dictionary=False))


def _needed(groups: Iterator[RowGroup], max_rows: int | None) -> list[RowGroup]:
    needed = []
    rows = 0
    for group in groups:
        needed.append(group)
        rows += group.rows
        if max_rows and rows >= max_rows:
            break
    return needed


def _width(groups: list[RowGroup], metadata: Any) -> int:
    """The cells in a row, with each entry of a list, in the group that has the most."""
    widths = [sum(chunk.values for chunk in chunks) // max(rows, 1) for rows, chunks in groups]
    return int(max(1, metadata.num_columns, *widths))


def _batches(
    file: Any,
    metadata: Any,
    groups: list[RowGroup],
    options: ReadOptions,
    limits: Limits,
    *,
    is_in_memory: bool,
) -> tuple[Iterator[Any], Any]:
    """The groups' record batches, and their schema."""
    dictionaries, row_bytes = _plan_text(metadata, groups)
    step = min(reading.batch_rows(_width(groups, metadata)), limits.max_bytes // row_bytes)
    step = max(min(step, options.max_rows or step), 1)
    source = pq.ParquetFile(
        file,
        metadata=metadata,
        read_dictionary=dictionaries,
        buffer_size=0 if is_in_memory else _READ_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    use_threads = is_in_memory and metadata.num_rows > step
    batches = source.iter_batches(step, range(len(groups)), use_threads=use_threads)
    return batches, source.schema_arrow


def _plan_text(metadata: Any, groups: list[RowGroup]) -> tuple[list[int], int]:
    """The columns to keep as dictionaries, and the most bytes that a row of the others can take.

    Without a dictionary, a long label that is stored once would be copied for each row.
    """
    dictionaries = []
    row_bytes = 1
    for at in range(metadata.num_columns):
        column = metadata.schema.column(at)
        row_bytes += max(column.length, 0)
        if column.physical_type != "BYTE_ARRAY":
            continue
        chunks = [group.chunks[at] for group in groups]
        if any(chunk.is_delta for chunk in chunks):  # pyarrow can't keep these in a dictionary
            row_bytes += max(chunk.bytes for chunk in chunks)
        else:
            dictionaries.append(at)
    return dictionaries, row_bytes
