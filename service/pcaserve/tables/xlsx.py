"""Excel workbooks. A sheet's cells are read as a text table's are."""

import datetime
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice, starmap
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotLoaded,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.tables import xlsx_archive
from pcaserve.tables.batches import in_step, join
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table, no_rows
from pcaserve.tables.text import layout, notation, totals
from pcaserve.tables.text.cells import Grid
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows
from pcaserve.tables.text.subtotals import without_subtotals

BLOCK_CELLS = 1 << 14
TAIL_ROWS = totals.MAX_FOOTER_ROWS + 1
Row = tuple[int, list[Any]]  # its number from 1, and its cells


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    archive, too_large, merged = xlsx_archive.checked(body, limits)
    try:
        with CalamineWorkbook.from_filelike(archive) as book:
            sheet = _choose(book, options.sheet, merged)
            reading: dict[str, Any] = {"sheet": sheet.name}
            if others := [name for name in book.sheet_names if name != sheet.name]:
                reading["other_sheets"] = others
        whole = join(in_step(_tables(sheet, options, limits, reading)), limits)
        return without_subtotals(whole, options)
    except BaseException as error:
        # A panic in Rust is no Exception, and its class can't be imported.
        panicked = type(error).__name__ == "PanicException"
        if panicked or isinstance(error, CalamineError | ValueError | OverflowError | OSError):
            raise too_large or xlsx_archive.unreadable() from None
        raise


def _choose(book: CalamineWorkbook, wanted: str | None, merged: bool) -> CalamineSheet:
    names = book.sheet_names
    if wanted is not None:
        name = ({str(at): name for at, name in enumerate(names)} | {n: n for n in names}).get(
            wanted
        )
        if name is None:
            known = ", ".join(map(quoted, names[:10]))
            hint = suggestion(wanted, names) or f" The workbook has: {known}."
            raise InvalidError("unknown_sheet", f"There is no sheet {quoted(wanted)}.{hint}")
        return book.get_sheet_by_name(name, load_merged_cells=merged)
    best, most = None, -1
    for entry in book.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(entry.name, load_merged_cells=merged)
            top = _some(_rows(sheet), sheet)
            numeric = (row for _, row in top if not {float, int}.isdisjoint(map(type, row)))
            if (count := len(list(islice(numeric, 2)))) > 1:  # a cover sheet has a number at most
                return sheet
            if top and count > most:
                best, most = sheet, count
    if best is None:
        raise no_rows()
    return best


def _tables(
    sheet: CalamineSheet, options: ReadOptions, limits: Limits, reading: dict[str, Any]
) -> Iterator[Table]:
    """The first rows, which settle the layout, and the last, which may be totals, go by text."""
    rows = _rows(sheet)
    with suppress(MergedCellsNotLoaded):
        rows = _filled_down(rows, sheet)
    rows = dropwhile(lambda row: row[0] <= (options.skip_rows or 0), rows)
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


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """Those that aren't blank."""
    if sheet.start is None:
        return
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, row in enumerate(rows, 1):
        if type(row[-1]) is not str or (
            row.count("") < len(row) and any(type(cell) is not str or cell.strip() for cell in row)
        ):
            yield line, row


def _filled_down(rows: Iterator[Row], sheet: CalamineSheet) -> Iterator[Row]:
    """A cell that is merged over several rows, such as a group's name, belongs to each."""
    left = sheet.start[1] if sheet.start else 0
    last_lines = {
        (top + 1, column - left): bottom + 1
        for (top, column), (bottom, _) in sheet.merged_cell_ranges
        if top < bottom and 0 <= column - left < sheet.width
    }
    columns = {column for _, column in last_lines}
    above: dict[int, tuple[int, Any]] = {}

    def filled(line: int, row: list[Any]) -> Row:
        for column in columns:
            if (line, column) in last_lines:
                above[column] = last_lines[line, column], row[column]
            elif column in above and line <= above[column][0] and row[column] == "":
                row[column] = above[column][1]
        return line, row

    return starmap(filled, rows)


def _some(rows: Iterator[Row], sheet: CalamineSheet) -> list[Row]:
    return list(islice(rows, max(BLOCK_CELLS // max(sheet.width, 1), SAMPLE_ROWS)))


def _text(cell: Any, decimal: str) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)
