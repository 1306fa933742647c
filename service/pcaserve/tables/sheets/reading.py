"""Choosing a workbook's sheet, and packing its rows for the parent process."""

import copyreg
import io
import pickle
from collections.abc import Iterator
from itertools import islice
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pcaserve.errors import InvalidError, TooLargeError, quoted, suggestion
from pcaserve.tables.limits import Limits
from pcaserve.tables.sheets import container, merges, ods
from pcaserve.tables.sheets.merges import Row
from pcaserve.tables.sheets.messages import PackedSheet

CELL_BYTES = 32  # in calamine
BLOCK_CELLS = 1 << 14
TOP_ROWS = 200

# An error cell is sent as the text that the sheet shows.
copyreg.pickle(CellError, lambda error: (str, (error.value,)))  # type: ignore[arg-type, return-value]


def read(body: bytes, wanted: str | None, limits: Limits) -> PackedSheet:
    kind = container.checked_kind(body, limits)
    # Looking for merged cells costs calamine a second pass over an xlsx sheet.
    with_merges = kind == "xls" or (kind == "xlsx" and container.mentions(body, b"mergeCell"))
    with _open(body, kind, limits) as book:
        names = book.sheet_names
        candidates = _visible(book) if wanted is None else [_named(wanted, names)]
        sheet = _choose(_load(book, name, with_merges, limits) for name in candidates)

    merged = merges.in_excel(sheet) if with_merges else []
    if kind == "ods" and container.mentions(body, b"number-rows-spanned"):
        merged = ods.outlines(body)[sheet.name].merges
    rows = _rows(sheet)
    if merged and sheet.start:
        rows = merges.filled_down(rows, merged, left=sheet.start[1])
    return PackedSheet(sheet.name, names, sheet.width, _packed(rows, sheet.width, limits))


def _open(body: bytes, kind: container.Kind, limits: Limits) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(body))
    except CalamineError:  # it gives no reason
        if kind == "xls":
            container.explain_ole(body)
        elif kind == "ods":
            for outline in ods.outlines(body).values():
                _check_span(outline.lines, outline.columns, limits)
        raise


def _visible(book: CalamineWorkbook) -> list[str]:
    return [
        entry.name
        for entry in book.sheets_metadata
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
    ]


def _named(wanted: str, names: list[str]) -> str:
    if wanted in names:
        return wanted
    by_position = {str(at): name for at, name in enumerate(names)}
    if wanted in by_position:
        return by_position[wanted]
    known = ", ".join(map(quoted, names[:10]))
    hint = suggestion(wanted, names) or f" The workbook has: {known}."
    raise InvalidError("unknown_sheet", f"There is no sheet {quoted(wanted)}.{hint}")


def _load(book: CalamineWorkbook, name: str, with_merges: bool, limits: Limits) -> CalamineSheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=with_merges)
    lines = sheet.end[0] + 1 if sheet.end else 0  # calamine gives the blank rows at the top too
    _check_span(lines, sheet.width, limits)
    return sheet


def _check_span(lines: int, columns: int, limits: Limits) -> None:
    most_cells = limits.max_bytes // CELL_BYTES
    if lines * columns > most_cells:
        raise TooLargeError(
            "too_many_cells",
            f"A sheet spans {lines:,} × {columns:,} cells; the limit is {most_cells:,}."
            " Delete any stray cell far from the table, send CSV, or raise --max-body-mb.",
        )


def _choose(sheets: Iterator[CalamineSheet]) -> CalamineSheet:
    """The first with rows of numbers, which a cover sheet hasn't, or else the nearest to that."""
    best, best_score = None, (-1, False)
    for sheet in sheets:
        top = [row for _, row in islice(_rows(sheet), TOP_ROWS)]
        numeric_rows = sum(map(_has_number, top))
        if numeric_rows > 1:
            return sheet
        score = (numeric_rows, bool(top))
        if score > best_score:
            best, best_score = sheet, score
    if best is None or not best_score[1]:
        raise InvalidError(
            "empty_table", "The sheet has no rows of data. Send at least one row of numbers."
        )
    return best


def _has_number(row: list[Any]) -> bool:
    return not {float, int}.isdisjoint(map(type, row))


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """Those that aren't blank."""
    if sheet.start is None:
        return
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, row in enumerate(rows, 1):
        if not _is_blank(row):
            yield line, row


def _is_blank(row: list[Any]) -> bool:
    if type(row[-1]) is not str:
        return False
    return row.count("") == len(row) or all(type(cell) is str and not cell.strip() for cell in row)


def _packed(rows: Iterator[Row], width: int, limits: Limits) -> list[bytes]:
    block_rows = max(BLOCK_CELLS // width, 1)
    blocks = []
    size = 0
    while block := list(islice(rows, block_rows)):
        blocks.append(pickle.dumps(block))
        size += len(blocks[-1])
        limits.check_text(size)  # only text can take more room here than CELL_BYTES
    return blocks
