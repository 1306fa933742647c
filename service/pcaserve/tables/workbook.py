"""A workbook's bytes to the rows of one sheet."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice, starmap
from typing import Any, NamedTuple

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotLoaded,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.tables import xlsx_archive
from pcaserve.tables.limits import Limits
from pcaserve.tables.sources import Body
from pcaserve.tables.table import no_rows

Row = tuple[int, list[Any]]  # its number from 1, and its cells
TOP_ROWS = 200


class Sheet(NamedTuple):
    """`rows` leaves out blank ones, and all are `width` long.

    A cell is a float, an int, a bool, a str ("" if empty), a date, a time or a duration. `str` of
    any other gives what the sheet shows, such as #DIV/0!.
    """

    name: str
    names: list[str]  # of all the workbook's sheets
    width: int
    rows: Iterator[Row]


@contextmanager
def opened(body: Body, wanted: str | None, limits: Limits) -> Iterator[Sheet]:
    """The sheet of that name or position, or else the first visible one with rows of numbers."""
    archive, too_large, merged = xlsx_archive.checked(body, limits)
    try:
        with CalamineWorkbook.from_filelike(archive) as book:
            sheet, names = _choose(book, wanted, merged), book.sheet_names
        rows = _rows(sheet)
        with suppress(MergedCellsNotLoaded):
            rows = _filled_down(rows, sheet)
        yield Sheet(sheet.name, names, sheet.width, rows)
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
            top = list(islice(_rows(sheet), TOP_ROWS))
            numeric = (row for _, row in top if not {float, int}.isdisjoint(map(type, row)))
            if (count := len(list(islice(numeric, 2)))) > 1:  # a cover sheet has a number at most
                return sheet
            if top and count > most:
                best, most = sheet, count
    if best is None:
        raise no_rows()
    return best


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
