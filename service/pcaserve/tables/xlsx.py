"""Excel workbooks. A sheet's cells are read as a text table's are."""

import datetime
import math
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from typing import Any

import numpy as np
from python_calamine import (
    CellError,
)

from pcaserve.tables import notation, workbook
from pcaserve.tables.batches import in_step, join
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table
from pcaserve.tables.text import layout, totals
from pcaserve.tables.text.cells import Grid
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows
from pcaserve.tables.text.subtotals import without_subtotals
from pcaserve.tables.workbook import Row, Sheet

BLOCK_CELLS = 1 << 14
TAIL_ROWS = totals.MAX_FOOTER_ROWS + 1


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    with workbook.opened(body, options.sheet, limits) as sheet:
        reading: dict[str, Any] = {"sheet": sheet.name}
        if others := [name for name in sheet.names if name != sheet.name]:
            reading["other_sheets"] = others
        whole = join(in_step(_tables(sheet, options, limits, reading)), limits)
    return without_subtotals(whole, options)


def _tables(
    sheet: Sheet, options: ReadOptions, limits: Limits, reading: dict[str, Any]
) -> Iterator[Table]:
    """The first rows, which settle the layout, and the last, which may be totals, go by text."""
    rows = dropwhile(lambda row: row[0] <= (options.skip_rows or 0), sheet.rows)
    top = _some(rows, sheet)
    held = list(islice(rows, TAIL_ROWS))
    if len(held) < TAIL_ROWS:
        top, held = top + held, []
    # Only numbers that were typed as text have a decimal mark.
    typed = [cell for _, row in top for cell in row if type(cell) is str]
    numbers = notation.detect(typed, options)
    first = _as_text(top, numbers.decimal)
    found = layout.find(first, numbers, options, None)
    first = first.after(found.start)
    grid = Grid(first, found, numbers, limits, **reading)
    if table := grid.convert(first, not held):
        yield table
    while more := _some(rows, sheet):
        held += more
        block, held = held[:-TAIL_ROWS], held[-TAIL_ROWS:]
        table = _as_numbers(block, grid) or grid.convert(_as_text(block, numbers.decimal), False)
        if table:
            yield table
    if held and (table := grid.convert(_as_text(held, numbers.decimal), True)):
        yield table


def _as_text(block: list[Row], decimal: str) -> Rows:
    cells = [[_text(cell, decimal) for cell in row] for _, row in block]
    return Rows(cells, [line for line, _ in block])


def _as_numbers(block: list[Row], grid: Grid) -> Table | None:
    """Rows that have just numbers or nothing wherever no labels are due need no detour by text."""
    lines, rows = zip(*block, strict=True)
    cells, width = list(chain.from_iterable(rows)), len(rows[0])
    unused = set(range(width)) - set(grid.kept)
    if grid.symbols or width < grid.width or any(set(cells[at::width]) != {""} for at in unused):
        return None
    labels = {}
    for at in sorted(grid.text):
        column = cells[grid.kept[at] :: width]
        labels[at] = grid.labels([_text(cell, grid.notation.decimal) for cell in column], at)
        unused.add(grid.kept[at])
    for place in unused:
        cells[place::width] = [math.nan] * len(rows)
    if str in (kinds := set(map(type, cells))):
        cells = [math.nan if cell == "" else cell for cell in cells]
        kinds = set(map(type, cells))
    if not kinds <= {float, int}:
        return None
    values = np.fromiter(cells, float, len(cells)).reshape(-1, width).take(grid.kept, axis=1)
    grid.tally.add(values)
    table = grid.table(values, lines)
    table.labels = labels
    return table


def _some(rows: Iterator[Row], sheet: Sheet) -> list[Row]:
    return list(islice(rows, max(BLOCK_CELLS // max(sheet.width, 1), SAMPLE_ROWS)))


def _text(cell: Any, decimal: str) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)
