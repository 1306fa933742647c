"""From bytes in any format to a Table, whole or a part at a time.

Text tables and workbooks are typed by people, so summaries are taken out of them here. `known` are
the columns of a model, or of a job's first file, which say how such a table was read before.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO

import numpy as np

from pcaserve.errors import InvalidError, PcaserveError, UnsupportedError
from pcaserve.tables import formats, gzip, json_slices, json_text, sample_sheet
from pcaserve.tables.batches import in_step, join
from pcaserve.tables.columns import ColumnOptions, Columns, choose
from pcaserve.tables.formats import Format
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selecting import serving
from pcaserve.tables.sources import Body, BodyFile, peek
from pcaserve.tables.summaries import may_have_summaries, without_summaries
from pcaserve.tables.table import Table, needs_dense
from pcaserve.tables.text import blocks, reader
from pcaserve.tables.transposing import transposed
from pcaserve.tables.upload import Upload, unwrap

FOR_LABELS = ReadOptions.model_construct(header=True, literal=True)
HEAD_BYTES = 1 << 20  # enough to hold the first line of JSON Lines
FIRST_ROWS = 50  # a stream's first part has enough to judge its columns by


def read[Options: ReadOptions](
    file: Upload,
    options: Options,
    limits: Limits,
    known: Columns | None = None,
    format: Format | None = None,
) -> tuple[Table, Options]:
    """The table, and the options with any that came beside it."""
    if file.fields:
        options = options.joined(options.from_text(file.fields))
    is_quick, format = format is not None, format or formats.identify(file.body, file.media_type)
    given = _as_known(options, known, file.charset)
    if format.is_typed_by_hand:
        table = _read_grid(file, format, given, limits, None if options.transpose else known)
    elif format is formats.JSON and not is_quick and (found := _read_csr(file.body, limits)):
        table = found
    elif given.encoding and format is formats.JSON:
        table = format.codec.read(blocks.as_utf8(file.body, given.encoding), given, limits)
    else:
        table = format.codec.read(file.body, given, limits)
    table, options = finished(table, options, known)
    if file.labels:
        table = sample_sheet.joined(table, read_labels(file.labels, limits))
    return table, options


def _read_csr(body: Body, limits: Limits) -> Table | None:
    if not formats.may_be_sparse(body):
        return None
    from pcaserve.tables import sparse  # slow to import

    limits.reserve(json_slices.BYTES_PER_PARSED_BYTE * len(body))
    document = json_text.parse(body)
    return sparse.from_document(document, limits) if sparse.is_csr(document) else None


def read_labels(file: Upload, limits: Limits) -> Table:
    try:
        return read(file, FOR_LABELS, limits)[0].as_dense()
    except PcaserveError as error:
        error.file = "labels"
        error.remedies.clear()  # options are about the other table
        raise


def finished[Options: ReadOptions](
    table: Table, options: Options, known: Columns | None
) -> tuple[Table, Options]:
    """What is left to do to a table of any origin."""
    if table.options:
        options = options.beside(table.options)
    if options.max_rows and options.max_rows < len(table.values):
        table = table.only(np.arange(options.max_rows))
    if options.transpose:
        table = transposed(table)
    if table.names:
        table.number_repeated_names()
    return table, options.also_missing(known.na_values) if known and known.na_values else options


def read_batches(
    file: BinaryIO,
    content_type: str,
    options: ReadOptions,
    limits: Limits,
    known: Columns | None = None,
) -> Iterator[Table]:
    if options.transpose:
        yield _whole(file, content_type, options, limits, known)
        return
    media_type, charset = formats.type_and_charset(content_type)
    options = _as_known(options, known, charset)
    head, file = peek(file, HEAD_BYTES)
    with ExitStack() as stack:
        if head.startswith(gzip.MAGIC):
            head, file = peek(stack.enter_context(gzip.opened(file)), HEAD_BYTES, seek=False)
            media_type = gzip.inner_type(media_type)
        format = None if media_type.startswith("multipart/") else formats.identify(head, media_type)
        needs_its_end = format is formats.PARQUET and not file.seekable()
        if format in (None, formats.WORKBOOK) or needs_its_end:
            raise UnsupportedError(
                "not_streamable",
                "Forms, workbooks and uploaded Parquet can't be read as they arrive."
                " Stream CSV, JSON, JSON Lines, npy or Arrow: curl -X POST -T FILE.",
            )
        assert format is not None
        if format is formats.CSV:
            parts = _with_long_head(in_step(reader.tables(file, options, limits, known)), limits)
            if not options.literal:
                analysed = partial(_analysed, options, known)
                parts = without_summaries(parts, options.na_values, analysed)
        else:
            parts = _with_long_head(format.codec.read_batches(file, options, limits), limits)
        yield from at_most(parts, options.max_rows)


def _whole(
    file: BinaryIO, content_type: str, options: ReadOptions, limits: Limits, known: Columns | None
) -> Table:
    """A job's file, which is then limited as a body is."""
    if not file.seekable():
        raise InvalidError("needs_all_rows", "transpose needs the whole table at once.")
    limits.check_expansion(size := file.seek(0, io.SEEK_END))
    limits.reserve(size)
    file.seek(0)
    table, _ = read(unwrap(file.read(), content_type, "", limits), options, limits, known)
    if table.is_sparse:
        raise needs_dense("A fit over files", "Post it to /v1/models, or use pcaserve.fit.")
    return table


def at_most(parts: Iterable[Table], count: int | None) -> Iterator[Table]:
    for table in parts:
        if count is not None and (count := count - len(table.values)) <= 0:
            yield table.only(np.arange(len(table.values) + count))
            return
        yield table


def _as_known[Options: ReadOptions](
    options: Options, known: Columns | None, charset: str | None
) -> Options:
    """With what the content type and the earlier reading add."""
    if charset and options.encoding is None:
        options = options.model_copy(update={"encoding": charset})
    if (known and known.conventions.literal) or options.is_matrix:
        options = options.model_copy(update={"literal": True})
    return known.reading(options) if known else options


def _read_grid(
    file: Upload, format: Format, options: ReadOptions, limits: Limits, known: Columns | None
) -> Table:
    if format is formats.CSV:
        parts = reader.tables(BodyFile(file.body), options, limits, known)
    else:
        from pcaserve.tables.text import sheet  # slow to import

        parts = sheet.tables(file.body, options, limits, known)
    table = join(in_step(parts), limits)
    if not options.literal and may_have_summaries(table):
        (table,) = without_summaries([table], options.na_values, partial(_analysed, options, known))
    return table


def _analysed(options: ReadOptions, known: Columns | None, table: Table) -> Sequence[int]:
    """The columns in which a summary must agree."""
    table.number_repeated_names()
    if known:
        return known.find_in(table).positions
    if isinstance(options, ColumnOptions) and not options.transpose:
        return choose(table, options, serving(table, options), doubts=False).positions
    return choose(table, ColumnOptions(), doubts=False).positions


def _with_long_head(parts: Iterator[Table], limits: Limits) -> Iterator[Table]:
    head: list[Table] = []
    for table in parts:
        head.append(table)
        if sum(len(part.values) for part in head) >= FIRST_ROWS:
            break
    yield head.pop() if len(head) == 1 else join(head, limits)
    head.clear()
    yield from parts
