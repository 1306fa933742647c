"""A large block of regular lines, without its cells becoming Python strings.

It accepts or declines, and explains nothing: whatever it declines is read cell by cell.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pcaserve.engine.arrays import Floats
from pcaserve.engine.blocks import usable_cpus
from pcaserve.tables import json_dense
from pcaserve.tables.columnar.floats import floats_in
from pcaserve.tables.sources import count_byte
from pcaserve.tables.table import Table
from pcaserve.tables.text.cells import Grid

WIDE = 500  # beyond this, pyarrow spends more on each column than on its cells
_THREAD_BYTES = 1 << 19
_MANY_CPUS = usable_cpus() > 4  # pyarrow can use them all
Parsed = tuple[Floats, dict[int, list[str]]]


def convert(block: bytes, first_line: int, delimiter: str, grid: Grid) -> Table | None:
    mark = delimiter.encode()
    if grid.symbols:
        return None
    if b'"' in block and (delimiter == " " or block.count(b'"') % 2 or mark + b' "' in block):
        return None
    if delimiter == " ":
        block = b"\n".join([b" ".join(line.split()) for line in block.split(b"\n")])
    count = count_byte(block, b"\n") + (not block.endswith(b"\n"))
    if count * grid.width > len(block) + 1 or len(grid.text) == len(grid.kept):
        return None
    grid.limits.check(count, len(grid.kept))
    try:
        parse = _wide if grid.width > WIDE else _tall
        parsed = _plain(block, count, delimiter, grid) or parse(block, count, delimiter, grid)
    except pa.ArrowException:
        return None
    if parsed is None:
        return None
    table = grid.table(parsed[0], range(first_line, first_line + count))
    table.labels = {at: grid.labels(cells, at) for at, cells in parsed[1].items()}
    # A blank row vanishes and a row of NA stays, but here they look alike.
    first = next(at for at in range(len(grid.kept)) if at not in grid.text)
    suspects = np.flatnonzero(np.isnan(table.values[:, first]))
    for row in suspects[np.isnan(table.values[suspects]).all(axis=1)].tolist():
        if all(labels.cells[row] is None for labels in table.labels.values()):
            return None
    grid.tally.add(table.values)
    return table


def _plain(block: bytes, count: int, delimiter: str, grid: Grid) -> Parsed | None:
    """Nothing but numbers as JSON spells them. simdjson reads those at a third of the cost."""
    if grid.text or len(grid.kept) < grid.width or (_MANY_CPUS and grid.width <= WIDE):
        return None
    marks = (delimiter + grid.notation.decimal).encode()
    if marks != b",.":
        if marks[0] == marks[1] or any(other in block and other not in marks for other in b",."):
            return None
        block = block.translate(bytes.maketrans(marks, b",."))
    values = json_dense.read_lines(block, count, grid.width)
    return None if values is None else (values, {})


def _tall(block: bytes, count: int, delimiter: str, grid: Grid) -> Parsed | None:
    types = [pa.null()] * grid.width
    for at, place in enumerate(grid.kept):
        types[place] = pa.string() if at in grid.text else pa.float64()
    columns = _parse(block, delimiter, types, grid)
    if columns.num_rows != count:  # a blank line, or a line end within quotes
        return None
    columns = columns.select(grid.kept)
    numeric = [at for at in range(len(grid.kept)) if at not in grid.text]
    values, row = np.empty((count, len(grid.kept)), order="F"), 0
    for batch in columns.select(numeric).to_batches():
        cells = floats_in(batch)
        values[row : row + len(cells), numeric if grid.text else slice(None)] = cells
        row += len(cells)
    values[:, list(grid.text)] = np.nan
    return values, {at: columns.column(at).to_pylist() for at in sorted(grid.text)}


def _wide(block: bytes, count: int, delimiter: str, grid: Grid) -> Parsed | None:
    """Take the labels out, and read all other cells as one long column."""
    mark, places = delimiter.encode(), {grid.kept[at]: at for at in sorted(grid.text)}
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
    parts = [floats_in(batch) for batch in column.to_batches()]
    values = np.concatenate(parts).reshape(count, grid.width)
    if len(grid.kept) == grid.width:
        return values, text
    if not np.isnan(np.delete(values, grid.kept, axis=1)).all():
        return None
    return values.take(grid.kept, axis=1), text


def _parse(
    block: bytes, delimiter: str, types: list[Any], grid: Grid, keep_blank: bool = False
) -> Any:
    names = list(map(str, range(len(types))))
    return csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=names, block_size=_THREAD_BYTES),
        csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=not keep_blank),
        csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=list(grid.notation.gaps),
            decimal_point=grid.notation.decimal,
            check_utf8=False,
        ),
    )
