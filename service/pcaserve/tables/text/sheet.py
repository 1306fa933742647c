"""A workbook's sheet, whose cells are read as a text table's are."""

import datetime
import math
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from typing import Any

import numpy as np

from pcaserve.tables import notation, workbook
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Reading
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table
from pcaserve.tables.text import vectors
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows
from pcaserve.tables.text.grid import Grid, Parsed, Spelled
from pcaserve.tables.workbook import Row

BLOCK_CELLS = 1 << 14


def tables(
    body: Body, options: ReadOptions, limits: Limits, known: Columns | None
) -> Iterator[Table]:
    with workbook.opened(body, options.sheet, limits) as sheet:
        rows = dropwhile(lambda row: row[0] <= (options.skip_rows or 0), sheet.rows)
        step = max(BLOCK_CELLS // max(sheet.width, 1), SAMPLE_ROWS)
        top = list(islice(rows, step))
        # Only numbers that were typed as text have a decimal mark.
        typed = [cell for _, row in top for cell in row if type(cell) is str]
        mark = notation.of_table(typed, options, None, known).decimal
        first = _as_text(top, mark)
        reading = Reading(sheet=sheet.name)
        if others := [name for name in sheet.names if name != sheet.name]:
            reading["other_sheets"] = others
        if found := vectors.find_layout(first, options):
            rest = (_as_text(block, mark) for block in iter(lambda: list(islice(rows, step)), []))
            yield from vectors.tables(first, rest, found, reading, options, limits)
            return
        grid = Grid(first, options, limits, known, None, shown=typed)
        grid.reading.update(reading)
        if table := grid.convert(first.after(grid.start)):
            table.sheets = sheet.names
            yield table
        while not grid.is_full and (block := list(islice(rows, step))):
            parsed = _without_text(block, grid)
            table = parsed and grid.accept(parsed, [line for line, _ in block])
            if table := table or grid.convert(_as_text(block, mark)):
                yield table
        grid.finish()


def _as_text(block: list[Row], decimal: str) -> Rows:
    cells = [[_text(cell, decimal) for cell in row] for _, row in block]
    return Rows(cells, [line for line, _ in block])


def _without_text(block: list[Row], grid: Grid) -> Parsed | None:
    """Rows that have numbers or nothing wherever numbers are due need no detour by text."""
    cells, width = list(chain.from_iterable(row for _, row in block)), len(block[0][1])
    unused = set(range(width)).difference(grid.kept)
    if width < grid.width or any(set(cells[place::width]) != {""} for place in unused):
        return None
    spelled = {}
    for at in grid.spelled:
        column = cells[grid.kept[at] :: width]
        spelled[at] = Spelled.of([_text(cell, grid.notation.decimal) for cell in column])
        unused.add(grid.kept[at])
    for place in unused:
        cells[place::width] = [math.nan] * len(block)
    if str in (kinds := set(map(type, cells))):
        cells = [math.nan if cell == "" else cell for cell in cells]
        kinds = set(map(type, cells))
    if not kinds <= {float, int}:
        return None
    values = np.fromiter(cells, float, len(cells)).reshape(-1, width)
    return Parsed(values.take(grid.kept, axis=1), spelled)


def _text(cell: Any, decimal: str) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell)
