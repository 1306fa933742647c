"""A large block of regular lines, without its cells becoming Python strings.

It accepts or declines, and explains nothing: whatever it declines is read cell by cell.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from pcaserve.engine.arrays import Floats
from pcaserve.engine.blocks import share_out
from pcaserve.tables import json_dense
from pcaserve.tables.columnar.floats import floats_in
from pcaserve.tables.table import Labels, Table
from pcaserve.tables.text.blocks import Block
from pcaserve.tables.text.cells import Grid

MIN_BYTES = 1 << 16
WIDE = 500  # beyond this, pyarrow spends more on each column than on its cells
_CODED = pa.dictionary(pa.int32(), pa.string())


Codes = NDArray[Any]


class _Parsed(NamedTuple):
    values: Floats
    text: dict[int, tuple[list[str], Codes]]  # a column's spellings, and which each row has


def convert(
    blocks: Iterable[Block], delimiter: str, grid: Grid
) -> Iterator[tuple[Block, Table | None]]:
    """simdjson takes half of pyarrow's time but holds the GIL, so they take blocks side by side."""

    def parse(item: tuple[Block, bytes | None], *, here: bool) -> tuple[Block, _Parsed | None]:
        block, text = item
        if text is None:
            return block, None
        is_wide, labelled = grid.width > WIDE, sorted(grid.text)
        if (here or is_wide) and (plain := _plain(text, block.lines, delimiter, grid)):
            return block, plain
        try:
            return block, (_wide if is_wide else _tall)(
                text, block.lines, delimiter, grid, labelled
            )
        except pa.ArrowException:
            return block, None

    items = ((block, _prepared(block, delimiter, grid)) for block in blocks)
    for block, parsed in share_out(partial(parse, here=True), partial(parse, here=False), items):
        yield block, parsed and _as_table(parsed, block.line, grid)


def _prepared(block: Block, delimiter: str, grid: Grid) -> bytes | None:
    text = block.text
    if len(text) <= MIN_BYTES or grid.symbols or len(grid.text) == len(grid.kept):
        return None
    padded = delimiter.encode() + b' "'
    if b'"' in text and (delimiter == " " or text.count(b'"') % 2 or padded in text):
        return None
    if delimiter == " ":
        text = b"\n".join([b" ".join(line.split()) for line in text.split(b"\n")])
    if block.lines * grid.width > len(text) + 1:
        return None
    grid.limits.check(block.lines, len(grid.kept))
    return text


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


def _plain(block: bytes, count: int, delimiter: str, grid: Grid) -> _Parsed | None:
    """Nothing but numbers as JSON spells them."""
    if grid.text or len(grid.kept) < grid.width:
        return None
    marks = (delimiter + grid.notation.decimal).encode()
    if marks != b",.":
        if marks[0] == marks[1] or any(other in block and other not in marks for other in b",."):
            return None
        block = block.translate(bytes.maketrans(marks, b",."))
    values = json_dense.read_lines(block, count, grid.width)
    return None if values is None else _Parsed(values, {})


def _tall(
    block: bytes, count: int, delimiter: str, grid: Grid, labelled: list[int]
) -> _Parsed | None:
    types = [pa.null()] * grid.width
    for at, place in enumerate(grid.kept):
        types[place] = _CODED if at in labelled else pa.float64()
    batch = _parse(block, delimiter, types, grid).select(grid.kept)
    if batch.num_rows != count:  # a blank line, or a line end within quotes
        return None
    text = {}
    for at in labelled:
        coded = batch.column(at)
        text[at] = coded.dictionary.to_pylist(), np.from_dlpack(coded.indices)
        batch = batch.set_column(at, "", pa.nulls(count, pa.float64()))
    return _Parsed(floats_in(batch), text)


def _wide(
    block: bytes, count: int, delimiter: str, grid: Grid, labelled: list[int]
) -> _Parsed | None:
    """Take the labels out, and read all other cells as one long column."""
    mark, places = delimiter.encode(), {grid.kept[at]: at for at in labelled}
    lines = block.removesuffix(b"\n").split(b"\n")
    text: dict[int, list[str]] = {at: [] for at in places.values()}
    for row, line in enumerate(lines):
        if line.count(mark) != grid.width - 1:
            return None
        cells = line.split(mark, max(places, default=-1) + 1)
        for place, at in places.items():
            cell, cells[place] = cells[place], b""
            cell = cell[1:-1] if len(cell) > 1 and cell[:1] == cell[-1:] == b'"' else cell
            if b'"' in cell:
                return None
            text[at].append(cell.decode())
        lines[row] = b"\n".join(cells).replace(mark, b"\n")
    column = _parse(b"\n".join([*lines, b""]), delimiter, [pa.float64()], grid, keep_blank=True)
    if column.num_rows != count * grid.width:
        return None
    values = floats_in(column).reshape(count, grid.width)
    if len(grid.kept) < grid.width:
        if not np.isnan(np.delete(values, grid.kept, axis=1)).all():
            return None
        values = values.take(grid.kept, axis=1)
    return _Parsed(values, {at: (cells, np.arange(count)) for at, cells in text.items()})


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
