"""Parsed JSON rows or records to a Table, checking every cell. numpy would take `true` and "2"."""

import math
import sys
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import orjson

from pcaserve.errors import InvalidError, UnreadableError, quoted
from pcaserve.tables.limits import Limits
from pcaserve.tables.table import Labels, Table

NUMERIC = {float, int, NoneType}


def tabulate(rows: list[Any], names: list[str] | None, limits: Limits) -> Table:
    """`rows` are all lists of one length, or all records, whose keys are `names`."""
    records = type(rows[0]) is dict
    width = len(names or ()) if records else len(rows[0])
    if not width:
        raise no_cells()
    limits.check(len(rows), width)
    if records and names:
        rows = _record_cells(rows, names)
    table = Table(np.empty((0, width)), names)
    if set(map(type, chain.from_iterable(rows))) <= NUMERIC:
        table.values = _floats(rows)
        return table

    table.values = np.full((len(rows), width), np.nan)
    labels = {}
    for column, cells in enumerate(zip(*rows, strict=True)):
        if set(map(type, cells)) <= NUMERIC:
            table.values[:, column] = _floats([cells])
        else:
            labels[column] = _labels(table, column, list(cells))
    table.labels = labels
    return table


def checked_text(values: list[Any]) -> list[Any]:
    """JSON can spell half of a surrogate pair, or a huge integer, which no reply could hold."""
    try:
        orjson.dumps(values)
    except orjson.JSONEncodeError as error:
        raise UnreadableError("invalid_json", f"A name or label is unusable: {error}.") from None
    return values


def _record_cells(records: list[dict[str, Any]], names: list[str]) -> list[Any]:
    if len(names) > 1:
        try:
            return list(map(itemgetter(*names), records))
        except KeyError:
            pass
    return [list(map(record.get, names)) for record in records]  # an absent key is a gap


def no_cells() -> InvalidError:
    return InvalidError("empty_table", "The data has no cells. Send at least one row.")


def wrong_names(names: list[str], width: int) -> InvalidError:
    return InvalidError(
        "invalid_columns", f"columns has {len(names)} names for rows of {width} cells."
    )


def _floats(rows: list[Any]) -> Any:
    try:
        return np.array(rows, dtype=np.float64)
    except OverflowError:  # an integer of over 308 digits
        limit = sys.float_info.max
        return _floats([[math.inf if c and abs(c) > limit else c for c in row] for row in rows])


def _labels(table: Table, column: int, cells: list[Any]) -> Labels:
    """Words make a column of labels. Anything else here is a stray among numbers."""
    kinds = set(map(type, cells))
    if kinds & {list, dict}:
        row = next(at for at, cell in enumerate(cells) if isinstance(cell, list | dict))
        raise table.fault("not_a_number", "is a list or an object, not a number.", row, column)
    checked_text(cells)
    present = [cell for cell in cells if cell is not None]
    if kinds <= {str, NoneType} and 2 * sum(map(_spells_number, present)) < len(present):
        return Labels(cells)
    row = next(at for at, cell in enumerate(cells) if type(cell) not in NUMERIC)
    shown = str(cells[row]).lower() if isinstance(cells[row], bool) else quoted(cells[row])
    what = f"is {shown}, not a number. Send numbers without quotes, and null for a missing cell."
    return Labels(cells, fault=table.fault("not_a_number", what, row, column))


def _spells_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
