"""A table that is read a part at a time: keeping the parts in step, and joining them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from pcaserve.engine.arrays import Positions
from pcaserve.errors import InvalidError, PcaserveError
from pcaserve.scheduling import tasks
from pcaserve.tables.limits import LABEL_BYTES, Limits
from pcaserve.tables.notation import looks_numeric
from pcaserve.tables.stack import Stack
from pcaserve.tables.table import Label, Labels, Table, no_rows

BATCH_CELLS = 1 << 19


def in_step(parts: Iterable[Table]) -> Iterator[Table]:
    """The parts, with each column of one kind throughout, and faults' rows counted from the top.

    A column that has had numbers never turns into text. One that starts as text stays text, unless
    that was one word, such as ND, and numbers follow.
    """
    text: set[int] = set()
    booleans: set[int] = set()
    lone: dict[int, tuple[Label, InvalidError]] = {}
    numeric, previous, offset = np.zeros(1, bool), None, 0
    for table in parts:
        if table.vector:  # whose other columns are labels, whatever they hold
            table.first_row = offset
            offset += len(table.values)
            yield table
            continue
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
            if column.reason == "boolean" and at not in text:
                if offset and numeric[at] and at not in booleans:
                    labels[at] = Labels(column.cells, fault=move(_stray(table, at), offset))
                booleans.add(at)
            elif at in text:
                fault = None
                if at in lone and (others := set(column.cells) - {None, lone[at][0]}):
                    _, first = lone.pop(at)
                    fault = first if all(looks_numeric(str(cell)) for cell in others) else None
                reason = "text" if column.reason == "boolean" else column.reason
                labels[at] = Labels(column.cells, reason, fault)
            elif column.fault:
                move(column.fault, offset)
            elif offset and numeric[at]:
                labels[at] = replace(column, fault=move(_stray(table, at), offset))
            else:
                text.add(at)
                if column.reason == "text" and len(words := set(column.cells) - {None}) == 1:
                    lone[at] = (words.pop(), move(_stray(table, at), offset))
        for at in booleans - labels.keys():
            labels[at] = Labels(table.cells(at), "boolean")
            if not np.isnan(table.values[:, at]).all():
                row = int(np.isnan(table.values[:, at]).argmin())
                fault = table.fault("not_a_number", "is a number among booleans.", row, at)
                labels[at] = Labels(table.cells(at), fault=move(fault, offset))
        table.first_row = offset
        table.labels, previous = labels, table.values
        offset += len(table.values)
        yield table
    if not offset:
        raise no_rows()


def join(parts: Iterable[Table], limits: Limits) -> Table:
    parts = iter(parts)
    whole = next(parts)
    stack = Stack(whole.values)
    labels, lines = {at: [(0, column)] for at, column in whole.labels.items()}, [whole.lines]
    label_bytes = 0
    for table in parts:
        rows = stack.rows + len(table.values)
        limits.check(rows, stack.width)
        label_bytes = (label_bytes or whole.label_bytes()) + table.label_bytes()
        tasks.reserve(label_bytes, "labels")
        for at, column in table.labels.items():
            labels.setdefault(at, []).append((stack.rows, column))
        limits.check_text(rows * len(labels) * LABEL_BYTES)
        whole.captions |= {stack.rows + row: each for row, each in table.captions.items()}
        whole.strays |= {stack.rows + row: each for row, each in table.strays.items()}
        whole.conventions = table.conventions
        stack.add(table.values)
        lines.append(table.lines)
        whole.complete &= table.complete
    limits.check(stack.rows, stack.width)
    whole.values = np.ascontiguousarray(stack.values)
    if len(lines) > 1:
        numbers = Table(whole.values)
        whole.labels = {at: _joined_labels(labels[at], numbers, at) for at in sorted(labels)}
        worded = [at for at, each in whole.labels.items() if each.reason != "boolean"]
        whole.values[:, worded] = np.nan
        whole.lines = None if whole.lines is None else np.concatenate(cast(list[Positions], lines))
    return whole


def move[Fault: PcaserveError](fault: Fault, offset: int) -> Fault:
    """Count a fault's row from the top of the table, where its part starts at row `offset`."""
    if fault.row is not None:
        fault.row += offset
    return fault


def _stray(table: Table, column: int) -> InvalidError:
    cells = table.labels[column].cells
    row = next((at for at, c in enumerate(cells) if c is not None and not looks_numeric(str(c))), 0)
    return table.stray(str(cells[row]), row, column)


def _joined_labels(parts: list[tuple[int, Labels]], numbers: Table, column: int) -> Labels:
    """`parts` start at the given rows. In any other rows the column has numbers or gaps."""
    covered = sum(len(part.cells) for _, part in parts) == len(numbers.values)
    cells: list[Label] = [] if covered else list(numbers.cells(column))
    for start, part in parts:
        cells[start : start + len(part.cells)] = part.cells
    fault = next((part.fault for _, part in parts if part.fault), None)
    return Labels(cells, "text" if fault else parts[0][1].reason, fault)
