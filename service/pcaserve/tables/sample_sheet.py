"""A second table that describes the rows, joined to them by their names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.tables.columns import places_of
from pcaserve.tables.table import Label, Table

SAMPLE_ROWS = 1000  # enough to find the columns that hold the names
CANDIDATES = 20  # names stand near the left


def joined(table: Table, sheet: Table) -> Table:
    """The names are in whichever column of each has the most of them in common with the other."""
    own = [*_with_index(table), *map(table.cells, sorted({0, *table.labels})[:CANDIDATES])]
    width = sheet.values.shape[1]
    theirs = [*_with_index(sheet), *map(sheet.cells, range(min(width, CANDIDATES)))]
    sets = [set(_keys(cells)) for cells in theirs]
    shared = np.array(
        [[len(set(_keys(cells[:SAMPLE_ROWS])) & each) for each in sets] for cells in own]
    )
    mine, key = divmod(int(shared.argmax()), len(theirs))
    if not shared.any():
        raise InvalidError(
            "unknown_sample",
            "No column of labels has the names of the table's rows. If its samples are columns,"
            " set transpose=true.",
        )
    names, listed = _keys(own[mine]), _keys(theirs[key])
    places, counts = places_of(names, listed), Counter(listed)
    rows = []
    for row, (name, place) in enumerate(zip(names, places, strict=True)):
        if place is None or not name:
            what = f"is {quoted(name)}, which labels doesn't list.{suggestion(name, listed)}"
            raise table.fault("unknown_sample", what, row, None)
        if counts[listed[place]] > 1:
            what = f"lists {quoted(name)} a second time."
            fault = sheet.fault("duplicate_sample", what, place, None)
            fault.file = "labels"
            raise fault
        rows.append(place)
    table.sample_sheet = _without_clashes(
        sheet.only(np.array(rows)), table, key - len(_with_index(sheet))
    )
    return table


def _with_index(table: Table) -> list[Sequence[Label]]:
    return [] if table.index is None else [table.index]


def _keys(cells: Sequence[Label]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _without_clashes(sheet: Table, table: Table, key: int) -> Table:
    """Without the names, which the table has too, or any column named like one of the table's."""
    if sheet.names is None:
        raise InvalidError("no_column_names", "The columns of labels need names.")
    taken = set(table.names or ())
    kept = [at for at, name in enumerate(sheet.names) if at != key and name not in taken]
    return replace(
        sheet,
        values=sheet.values[:, kept],
        names=[sheet.names[at] for at in kept],
        labels={new: sheet.labels[old] for new, old in enumerate(kept) if old in sheet.labels},
        epsilon=None,
    )
