"""A large block of regular lines, without its cells becoming Python strings.

It accepts or declines, and explains nothing: whatever it declines is read cell by cell.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pcaserve.engine.arrays import Floats
from pcaserve.tables import json_dense
from pcaserve.tables.columnar.floats import floats_in
from pcaserve.tables.table import Labels, Table
from pcaserve.tables.text.blocks import Block
from pcaserve.tables.text.bulk_labels import PADDING, Codes, Text, cut_out, spellings_in
from pcaserve.tables.text.cells import Grid
from pcaserve.tables.text.sharing import share_out

MIN_BYTES = 1 << 16
WIDE = 500  # beyond this, pyarrow spends more on each column than on its cells
_CODED = pa.dictionary(pa.int32(), pa.string())


class _Parsed(NamedTuple):
    values: Floats
    text: Text


class _Lines(NamedTuple):
    block: Block
    text: bytes  # empty if it can't be read in bulk
    delimiter: str
    grid: Grid
    labelled: list[int]  # as known when the block was handed out


Ways = tuple[Callable[[_Lines], _Parsed | None], ...]


def convert(
    blocks: Iterable[Block], delimiter: str, grid: Grid
) -> Iterator[tuple[Block, Table | None]]:
    """simdjson takes half of pyarrow's time but holds the GIL, so they take blocks side by side."""

    def prepared() -> Iterator[_Lines]:
        for block in blocks:
            text = _prepared(block, delimiter, grid)
            yield _Lines(block, text, delimiter, grid, sorted(grid.text))

    def parse(ways: Ways, lines: _Lines) -> tuple[Block, _Parsed | None]:
        with suppress(pa.ArrowException):
            for way in ways if lines.text else ():
                if parsed := way(lines):
                    return lines.block, parsed
        return lines.block, None

    here: Ways = (_plain, _wide if grid.width > WIDE else _tall)
    there = here if grid.width > WIDE else (_tall,)
    for block, parsed in share_out(partial(parse, here), partial(parse, there), prepared()):
        yield block, parsed and _as_table(parsed, block.line, grid)


def _prepared(block: Block, delimiter: str, grid: Grid) -> bytes:
    text = block.text
    if len(text) <= MIN_BYTES or grid.symbols or len(grid.text) == len(grid.kept):
        return b""
    if b'"' in text and (delimiter == " " or not _quotes_whole_cells(text, delimiter)):
        return b""
    if delimiter == " ":
        text = b"\n".join([b" ".join(line.split()) for line in text.split(b"\n")])
    if block.lines * grid.width > len(text) + 1:
        return b""
    grid.limits.check(block.lines, len(grid.kept))
    return text


def _quotes_whole_cells(text: bytes, delimiter: str) -> bool:
    """pyarrow would read "1"2 as 12."""
    codes = np.frombuffer(b"\n%b\n" % text, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.r_[codes[quotes[::2] - 1], codes[quotes[1::2] + 1]].tobytes()
    return len(quotes) % 2 == 0 and not outside.translate(None, b'"\n' + delimiter.encode())


def _as_table(parsed: _Parsed, line: int, grid: Grid) -> Table | None:
    if grid.symbols or parsed.text.keys() != grid.text:  # learnt since it was parsed
        return None
    table = grid.table(parsed.values, range(line, line + len(parsed.values)))
    table.labels = {at: _labels(*column, at, grid) for at, column in parsed.text.items()}
    # A blank row vanishes and a row of NA stays, but here they look alike.
    first = next(at for at in range(len(grid.kept)) if at not in grid.text)
    suspects = np.flatnonzero(np.isnan(table.values[:, first]))
    for row in suspects[np.isnan(table.values[suspects]).all(axis=1)].tolist():
        if all(labels.cells[row] is None for labels in table.labels.values()):
            return None
    grid.tally.add(table.values)
    return table


def _labels(spellings: list[str], codes: Codes, column: int, grid: Grid) -> Labels:
    distinct = grid.labels(spellings, column)
    return Labels(np.array(distinct.cells, object)[codes].tolist(), distinct.reason)


def _plain(lines: _Lines) -> _Parsed | None:
    """Nothing beside the labels but numbers as JSON spells them."""
    grid, count, text = lines.grid, lines.block.lines, lines.text
    marks = (lines.delimiter + grid.notation.decimal).encode()
    if len(grid.kept) < grid.width or marks[0] == marks[1]:
        return None
    labels: Text = {}
    if lines.labelled:
        if not (found := _without_labels(lines)):
            return None
        text, labels = found
    if marks != b",.":
        if any(other in text and other not in marks for other in b",."):
            return None
        text = text.translate(bytes.maketrans(marks, b",."))
    values = json_dense.read_lines(text, count, grid.width)
    if values is None:
        return None
    values[:, lines.labelled] = np.nan
    return _Parsed(values, labels)


def _tall(lines: _Lines) -> _Parsed | None:
    grid, count = lines.grid, lines.block.lines
    types = [pa.null()] * grid.width
    for at, place in enumerate(grid.kept):
        types[place] = _CODED if at in lines.labelled else pa.float64()
    batch = _parse(lines.text, lines.delimiter, types, grid).select(grid.kept)
    if batch.num_rows != count:  # a blank line, or a line end within quotes
        return None
    labels = {}
    for at in lines.labelled:
        labels[at] = spellings_in(batch.column(at))
        batch = batch.set_column(at, "", pa.nulls(count, pa.float64()))
    return _Parsed(floats_in(batch), labels)


def _wide(lines: _Lines) -> _Parsed | None:
    """All cells but the labels, as one long column."""
    grid, count = lines.grid, lines.block.lines
    if not (found := _without_labels(lines)):
        return None
    cells = found[0].replace(PADDING, b"").replace(lines.delimiter.encode(), b"\n")
    column = _parse(cells, lines.delimiter, [pa.float64()], grid, keep_blank=True)
    if column.num_rows != count * grid.width:
        return None
    values = floats_in(column).reshape(count, grid.width)
    if len(grid.kept) < grid.width:
        if not np.isnan(np.delete(values, grid.kept, axis=1)).all():
            return None
        values = values.take(grid.kept, axis=1)
    values = np.require(values, requirements="W")
    values[:, lines.labelled] = np.nan
    return _Parsed(values, found[1])


def _without_labels(lines: _Lines) -> tuple[bytes, Text] | None:
    places = {at: lines.grid.kept[at] for at in lines.labelled}
    return cut_out(lines.text, lines.delimiter, (lines.block.lines, lines.grid.width), places)


def _parse(
    block: bytes, delimiter: str, types: list[Any], grid: Grid, keep_blank: bool = False
) -> Any:
    names = list(map(str, range(len(types))))
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
        csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=not keep_blank),
        csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=list(grid.notation.gaps),
            decimal_point=grid.notation.decimal,
            check_utf8=False,
        ),
    )
    (batch,) = table.combine_chunks().to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
    return batch
