"""A table that is read a part at a time: keeping the parts in step, and joining them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pcaserve.errors import InvalidError, PcaserveError, quoted
from pcaserve.tables.limits import LABEL_BYTES, Limits
from pcaserve.tables.table import Label, Labels, Table, no_rows
from pcaserve.tables.text.notation import looks_numeric

T = TypeVar("T")
BATCH_CELLS = 1 << 19


def mark_last(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    held: list[T] = []
    for item in items:
        if held:
            yield held.pop(), False
        held.append(item)
    if held:
        yield held.pop(), True


def in_step(parts: Iterable[Table]) -> Iterator[Table]:
    """The parts, with each column of one kind throughout, and faults' rows counted from the top.

    A column that starts as text stays text. One that has had numbers never turns into text.
    """
    text: set[int] = set()
    numeric, previous, offset = np.zeros(1, bool), None, 0
    for table in parts:
        if previous is not None:
            numeric = numeric | ~np.isnan(previous[0])
            if len(unknown := np.setdiff1d(np.flatnonzero(~numeric), list(text))):
                numeric[unknown] = ~np.isnan(previous[:, unknown]).all(axis=0)
        labels = dict(table.labels)
        for at in text - labels.keys():
            labels[at] = Labels(table.cells(at))
            table.values = np.require(table.values, requirements="W")
            table.values[:, at] = np.nan
        for at, column in labels.items():
            if at in text:
                labels[at] = replace(column, fault=None) if column.fault else column
            elif column.fault:
                move(column.fault, offset)
            elif offset and numeric[at]:
                labels[at] = replace(column, fault=move(_stray(table, at), offset))
            else:
                text.add(at)
        table.labels, previous = labels, table.values
        offset += len(table.values)
        yield table
    if not offset:
        raise no_rows()


def join(parts: Iterable[Table], limits: Limits) -> Table:
    tables, rows, labels = [], 0, 0
    for table in parts:
        tables.append(table)
        rows += len(table.values)
        labels += len(table.values) * len(table.labels)
        limits.check(rows, table.values.shape[1])
        limits.check_text(labels * LABEL_BYTES)
    if len(tables) == 1:
        return tables[0]
    columns = sorted({at for table in tables for at in table.labels})
    lines = [table.lines for table in tables if table.lines is not None]
    whole = replace(
        tables[0],
        values=np.empty((rows, table.values.shape[1]), table.values.dtype),
        labels={at: _joined_labels(tables, at) for at in columns},
        complete=all(table.complete for table in tables),
        lines=np.concatenate(lines) if lines else None,
    )
    while tables:  # each part is freed as it is copied, so the table isn't in memory twice
        part = tables.pop().values
        whole.values[rows - len(part) : rows] = part
        rows -= len(part)
    whole.values[:, columns] = np.nan
    return whole


Fault = TypeVar("Fault", bound=PcaserveError)


def move(fault: Fault, offset: int) -> Fault:
    """Count a fault's row from the top of the table, where its part starts at row `offset`."""
    if fault.row is not None and offset:
        fault.detail = fault.detail.replace(f"Row {fault.row},", f"Row {fault.row + offset},", 1)
        fault.args = (fault.detail,)
        fault.row += offset
    return fault


def _stray(table: Table, column: int) -> InvalidError:
    cells = table.labels[column].cells
    row = next((at for at, c in enumerate(cells) if c is not None and not looks_numeric(str(c))), 0)
    what = (
        f"is {quoted(cells[row])}, but the rows above have numbers. Correct it, list it in"
        " na_values, or leave the column out with exclude."
    )
    return table.fault("not_a_number", what, row, column)


def _joined_labels(tables: list[Table], column: int) -> Labels:
    cells: list[Label] = []
    for table in tables:
        cells += table.cells(column)
    parts = [table.labels[column] for table in tables if column in table.labels]
    return Labels(cells, parts[0].reason, next((part.fault for part in parts if part.fault), None))
