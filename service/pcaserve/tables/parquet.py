"""Parquet files."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from pcaserve.tables.batches import BATCH_CELLS, in_step, join
from pcaserve.tables.columnar import parquet_sizes, reading, writing
from pcaserve.tables.formats import Chunks
from pcaserve.tables.limits import LABEL_BYTES, Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Frame, Table

_READ_BYTES = 1 << 20


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    return join(_tables(pa.BufferReader(pa.py_buffer(body)), options, limits, body), limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    """The file must be seekable, since its description is at its end."""
    return _tables(file, options, limits, None)


def write(frame: Frame) -> Chunks:
    # Measurements seldom repeat, so a dictionary would cost time and save nothing.
    return writing.chunks(frame, lambda *to: pq.ParquetWriter(*to, use_dictionary=False))


def _tables(file: Any, options: ReadOptions, limits: Limits, body: Body | None) -> Iterator[Table]:
    """An upload comes as a `body` too, and the limits then hold for the whole of it."""
    whole = body is not None
    with reading.refusing("invalid_parquet", "Parquet"):
        groups = parquet_sizes.row_groups(file, body)
        metadata = pq.read_metadata(file)
        step, shared = _plan(metadata, groups, limits, whole)
        source = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=shared,
            buffer_size=0 if whole else _READ_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        batches = source.iter_batches(step, use_threads=whole and metadata.num_rows > step)
        yield from in_step(reading.tables(batches, source.schema_arrow, options, limits, whole))


def _plan(
    metadata: Any, groups: list[tuple[int, list[parquet_sizes.Chunk]]], limits: Limits, whole: bool
) -> tuple[int, list[int]]:
    """Check the declared size. Returns a batch's rows, and the columns to keep as dictionaries.

    Text stays in a dictionary, or a long label that is stored once would be copied for each row.
    """
    width = metadata.num_columns
    limits.check(metadata.num_rows if whole else 1, width)
    columns = [metadata.schema.column(at) for at in range(width)]
    shared = {at for at, column in enumerate(columns) if column.physical_type == "BYTE_ARRAY"}
    if whole:
        limits.check_text(metadata.num_rows * len(shared) * LABEL_BYTES)
    cells = size = 0
    widest, longest = 1, 1 + sum(column.length for column in columns if column.length > 0)
    for rows, chunks in groups:
        count = sum(chunk.values for chunk in chunks)
        widest = max(widest, count // max(rows, 1))
        cells += count
        size += sum(chunk.bytes for chunk in chunks)
        for at in list(shared):
            if chunks[at].is_delta:
                shared.remove(at)  # pyarrow can't keep these in a dictionary
                longest += chunks[at].bytes
    limits.check(1, widest)
    if whole:
        limits.check(-(-cells // widest), widest)
        limits.check_expansion(size)
    step = min(max(BATCH_CELLS // widest, reading.MIN_BATCH_ROWS), limits.max_bytes // longest)
    return max(step, 1), sorted(shared)
