"""Whether a column's cells are numbers, booleans or labels, in every format."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from pcaserve.errors import quoted
from pcaserve.tables.notation import BOOLEANS, looks_numeric
from pcaserve.tables.table import Label, Labels, Table


def is_value(cell: str) -> bool:
    return cell in BOOLEANS or bool(looks_numeric(cell))


def is_meant_as_numbers(counts: Mapping[str, int]) -> bool:
    """By how often each spelling comes, gaps aside."""
    numeric = [count for spelling, count in counts.items() if is_value(spelling)]
    # Several numbers and one word, such as ND, are measurements, however often the word comes.
    has_one_word = len(numeric) > 1 and len(counts) == len(numeric) + 1
    return has_one_word or 2 * sum(numeric) >= sum(counts.values())


def put_objects(table: Table, column: int, cells: Sequence[Label]) -> None:
    """Fill a column with cells that a program typed, and that aren't all numbers and nulls."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {bool}:
        table.values[:, column] = np.array(cells, float)
        table.labels[column] = Labels(cells, "boolean")
        return
    table.values[:, column] = np.nan
    if kinds == {str}:
        counts = Counter(cell for cell in cells if isinstance(cell, str) and cell)
        if counts.keys() <= BOOLEANS.keys() or not is_meant_as_numbers(counts):
            table.labels[column] = Labels(cells)
            return
    strays = [row for row, cell in enumerate(cells) if isinstance(cell, str | bool)]
    row = next((row for row in strays if not looks_numeric(str(cells[row]))), strays[0])
    shown = str(cells[row]).lower() if isinstance(cells[row], bool) else quoted(cells[row])
    what = f"is {shown}, not a number. Send numbers as numbers, not as text, and null for a gap."
    table.labels[column] = Labels(cells, fault=table.fault("not_a_number", what, row, column))
