"""A column as categories: its levels, and each row's position among them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.notation import GAPS
from pcaserve.tables.table import Label, Table

Levels = Sequence[Sequence[str]]  # of each category


def coded(
    table: Table, column: int, na_values: Sequence[str], known: Sequence[str] = ()
) -> tuple[Floats, list[str]]:
    """A gap is NaN. A `known` level is never one, even where it reads NA."""
    cells = table.cells(column)
    distinct = list(dict.fromkeys(cells))
    missing = set(map(level_of, na_values))
    names = {
        cell: level_of(cell)
        for cell, present in zip(distinct, with_gaps(distinct, table), strict=True)
        if (present is not None or cell in known) and level_of(cell) not in missing
    }
    levels = in_order(names.values())
    position = {level: at for at, level in enumerate(levels)}
    codes = {cell: position[names[cell]] if cell in names else np.nan for cell in distinct}
    return np.fromiter(map(codes.__getitem__, cells), np.float64, len(cells)), levels


def level_of(cell: Label) -> str:
    """The same in every format: 2, 2.0 and "2" are one level, and so are true and "TRUE"."""
    text = str(cell).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    whole, point, zeros = text.partition(".")
    return whole if point and whole.lstrip("-").isdecimal() and not zeros.strip("0") else text


def in_order(levels: Iterable[str]) -> list[str]:
    """Whole numbers by their size, then the rest."""
    return sorted(
        set(levels),
        key=lambda level: (not level.isdecimal(), level.isdecimal() and len(level), level),
    )


def positions_among(levels: Sequence[str], others: Sequence[str]) -> list[int]:
    """−1 for a level that the others lack."""
    position = {level: at for at, level in enumerate(others)}
    return [position.get(level, -1) for level in levels]


def united(first: Levels, second: Levels) -> list[list[str]]:
    return [in_order([*one, *other]) for one, other in zip(first, second, strict=True)]


def with_gaps(cells: Sequence[Label], table: Table) -> Sequence[Label]:
    """Typed labels as classes. There NA is a gap, unless the others are such codes too."""
    distinct = set(cells)
    if table.conventions.header is None or table.conventions.literal or GAPS.isdisjoint(distinct):
        return cells
    others = distinct - GAPS - {None}
    codes = [each for each in others if re.fullmatch("[A-Z]{2,5}", str(each))]
    is_coded = 3 * len(codes) > 2 * len(others) and any(len(str(each)) == 2 for each in codes)
    gaps = GAPS - {"NA"} if is_coded and not others <= {"YES", "NO"} else GAPS
    return [None if cell in gaps else cell for cell in cells]
