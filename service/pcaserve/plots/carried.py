"""The columns that say which row is which."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Label, Labels, distinct_names

MOST_LEFT_OUT = 50

_is_a_time = re.compile(
    r"\d{4}-(\d\d|Q\d)(\D.*)?|\d{1,4}([./-])\d\d?\3\d{1,4}(\D.*)?|\d\d?:\d\d(\D.*)?"
).fullmatch


@dataclass(frozen=True)
class Carried:
    name: str
    cells: Sequence[Label]


def name_of(rows: Selection, column: int) -> str:
    """A column without a name goes by its position, as the features do."""
    key = rows.table.key_of(column)
    return key if rows.table.source_of(column)[0].names else f"x{key}"


def times(rows: Selection) -> Carried | None:
    """The first column that dates the rows."""
    for at, reason in rows.set_aside().items():
        if reason in ("date", "time") or _start_with_a_time(rows.table.labels.get(at)):
            return Carried(name_of(rows, at) or "Time", rows.cells(at))
    index = rows.table.index
    if index is not None and _is_a_time(str(index[0])):
        return Carried("Time", [index[at] for at in rows.row_numbers.tolist()])
    return None


def _start_with_a_time(labels: Labels | None) -> bool:
    return labels is not None and bool(_is_a_time(str(labels.cells[0])))


def keys(rows: Selection) -> dict[str, Sequence[Label]]:
    """All by which a row can be found in the posted file: its place, and what wasn't analysed."""
    found = list(_keys(rows))
    # The file's own columns keep their names, so they are numbered first.
    names = distinct_names([each.name for each in reversed(found)])[::-1]
    return {name: each.cells for name, each in zip(names, found, strict=True)}


def _keys(rows: Selection) -> Iterator[Carried]:
    table, numbers = rows.table, rows.row_numbers
    if table.lines is None:
        yield Carried("row_id", numbers.tolist())
    else:  # blank lines and titles are no rows, so a count of rows wouldn't find it
        yield Carried("line", table.lines[numbers].tolist())
    if table.index is not None:
        yield Carried("index", [table.index[at] for at in numbers.tolist()])
    left_out = 0
    for at, reason in rows.set_aside().items():
        left_out += reason == "not_selected"
        if reason != "not_selected" or left_out <= MOST_LEFT_OUT:
            yield Carried(name_of(rows, at) or "index", rows.cells(at))
    for at, name in enumerate(table.sheet_names, table.values.shape[1]):
        yield Carried(name, rows.cells(at))
