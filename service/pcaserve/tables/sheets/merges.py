"""A cell that is merged over several rows, such as a group's name, belongs to each of them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from python_calamine import CalamineSheet

Row = tuple[int, list[Any]]  # its number from 1, and its cells


class Merge(NamedTuple):
    first_line: int
    last_line: int
    column: int  # from 0, in the whole sheet


def filled_down(rows: Iterable[Row], merges: list[Merge], left: int) -> Iterator[Row]:
    """The rows start at the sheet's column `left`."""
    waiting = sorted(merges, reverse=True)
    active: dict[int, tuple[int, Any]] = {}  # by place in the row: the last line, and the cell
    for line, row in rows:
        for at, (last_line, cell) in list(active.items()):
            if line > last_line:
                del active[at]
            elif row[at] == "":
                row[at] = cell
        while waiting and waiting[-1].first_line <= line:
            merge = waiting.pop()
            at = merge.column - left
            if merge.first_line == line and 0 <= at < len(row):
                active[at] = merge.last_line, row[at]
        yield line, row


def in_excel(sheet: CalamineSheet) -> list[Merge]:
    return [
        Merge(top + 1, bottom + 1, left)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges
        if top < bottom
    ]
