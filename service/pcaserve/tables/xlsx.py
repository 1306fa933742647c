"""Excel workbooks. A sheet's cells are read as a text table's are."""

import datetime
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import add
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pcaserve.errors import InvalidError, quoted
from pcaserve.tables import xlsx_archive
from pcaserve.tables.batches import in_step, join, mark_last
from pcaserve.tables.columns import suggestion
from pcaserve.tables.limits import Limits
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table, no_rows
from pcaserve.tables.text import layout, notation, totals
from pcaserve.tables.text.cells import Grid
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows

BLOCK_CELLS = 1 << 14


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    archive, too_large = xlsx_archive.checked(body, limits)
    try:
        with CalamineWorkbook.from_filelike(archive) as book:
            sheet = _choose(book, options.sheet)
            reading: dict[str, Any] = {"sheet": sheet.name}
            if others := [name for name in book.sheet_names if name != sheet.name]:
                reading["other_sheets"] = others
        whole = join(in_step(_tables(sheet, options, limits, reading)), limits)
        return totals.without_subtotals(whole, options)
    except BaseException as error:
        # A panic in Rust is no Exception, and its class can't be imported.
        panicked = type(error).__name__ == "PanicException"
        if panicked or isinstance(error, CalamineError | ValueError | OverflowError | OSError):
            raise too_large or xlsx_archive.unreadable() from None
        raise


def _choose(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is not None:
        name = ({str(at): name for at, name in enumerate(names)} | {n: n for n in names}).get(
            wanted
        )
        if name is None:
            known = ", ".join(map(quoted, names[:10]))
            hint = suggestion(wanted, names) or f" The workbook has: {known}."
            raise InvalidError("unknown_sheet", f"There is no sheet {quoted(wanted)}.{hint}")
        return book.get_sheet_by_name(name, load_merged_cells=False)
    best, most = None, -1
    for entry in book.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(entry.name, load_merged_cells=False)
            top = next(_blocks(sheet, 0), [])
            count = sum(1 for _, row in top if {float, int} & set(map(type, row)))
            if count > 1:  # a cover sheet may have a number, but seldom rows of them
                return sheet
            if top and count > most:
                best, most = sheet, count
    if best is None:
        raise no_rows()
    return best


def _tables(
    sheet: CalamineSheet, options: ReadOptions, limits: Limits, reading: dict[str, Any]
) -> Iterator[Table]:
    grid = numbers = None
    blocks = _blocks(sheet, options.skip_rows or 0)
    for block, is_last in mark_last(blocks, add, lambda last: len(last) <= totals.MAX_FOOTER_ROWS):
        lines, cells = zip(*block, strict=True)
        if grid and not (is_last or grid.symbols) and (table := _as_numbers(cells, lines, grid)):
            yield table
            continue
        # Only numbers that were typed as text have a decimal mark.
        typed = (cell for cell in chain.from_iterable(cells) if type(cell) is str)
        numbers = numbers or notation.detect(typed, options)
        rows = Rows([[_text(cell, numbers.decimal) for cell in row] for row in cells], lines)
        if grid is None:
            found = layout.find(rows, numbers, options, None)
            rows = rows.after(found.start)
            grid = Grid(rows, found, numbers, limits, **reading)
        if table := grid.convert(rows, is_last):
            yield table


def _as_numbers(cells: Sequence[list[Any]], lines: Sequence[int], grid: Grid) -> Table | None:
    """Rows that have just numbers or nothing wherever no labels are due need no detour by text."""
    columns = list(zip(*cells, strict=True))
    kept = set(grid.kept)
    others = (column for place, column in enumerate(columns) if place not in kept)
    if len(columns) < grid.width or any(column.count("") < len(cells) for column in others):
        return None
    values, labels = np.full((len(cells), len(kept)), np.nan, order="F"), {}
    for at, place in enumerate(grid.kept):
        column = columns[place]
        if at in grid.text:
            labels[at] = grid.labels([_text(cell, grid.notation.decimal) for cell in column], at)
            continue
        if not set(map(type, column)) <= {float, int}:
            column = tuple(np.nan if cell == "" else cell for cell in column)
            if not set(map(type, column)) <= {float, int}:
                return None
        values[:, at] = column
    grid.tally.add(values)
    table = grid.table(values, lines)
    table.labels = labels
    return table


def _blocks(sheet: CalamineSheet, skip: int) -> Iterator[list[tuple[int, list[Any]]]]:
    if sheet.start is None:
        return
    cells: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    rows = (
        (line, row)
        for line, row in enumerate(cells, 1)
        if line > skip
        and row.count("") < len(row)
        and any(type(cell) is not str or cell.strip() for cell in row)
    )
    while block := list(islice(rows, max(BLOCK_CELLS // sheet.width, SAMPLE_ROWS))):
        yield block


def _text(cell: Any, decimal: str) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)
