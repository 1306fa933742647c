"""Rows that are labelled a total, and sum their group, above or below, or the whole table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.table import Labels, Table
from pcaserve.tables.text.cells import MAX_SKIPPED
from pcaserve.tables.text.notation import Notation, gaps_in
from pcaserve.tables.text.totals import TOLERANCE, TOTAL

HELD_CELLS = 1 << 20
_mentions_total = re.compile(rf"(?i)\b(sub-?|zwischen)?{TOTAL}\b").search
_STEMS = ("tota", "sum", "gesamt")


def without_subtotals(table: Table, options: ReadOptions) -> Table:
    if not len(named := _named(table)):
        return table
    sums = _group_sums(table, named, options)
    found = named[_are_totals(table.values[named], sums, sums.sum(axis=0))]
    if not len(found):
        return table
    _note_skipped(table, found)
    return _without(table, found, options)


def parts_without_subtotals(parts: Iterable[Table], options: ReadOptions) -> Iterator[Table]:
    """A row that may be one is held until its groups are summed. If it is none, it comes late."""
    held: list[Table] = []
    sums: list[Any] = [0.0]  # before, between and after the held rows
    earlier: Any = 0.0  # of all that came before those
    previous: list[Table] = []  # the last part waits, so that its report has every skipped line
    cells = 0

    def released(count: int) -> list[Table]:
        nonlocal earlier
        total, kept = earlier + np.sum(sums, axis=0), []
        for _ in range(count):
            rows = held.pop(0)
            size = len(rows.values)
            found = np.flatnonzero(_are_totals(rows.values, np.array(sums[: size + 1]), total))
            earlier = earlier + np.sum(sums[:size], axis=0)
            del sums[:size]
            _note_skipped(rows, found)
            kept.append(_without(rows, found, options))
        return kept

    for table in parts:
        named = _named(table)
        first, *others = _group_sums(table, named, options)
        sums[-1:] = [sums[-1] + first, *others]
        ready = previous
        if len(named):
            held.append(_without(table, np.delete(np.arange(len(table.values)), named), options))
            table, cells = _without(table, named, options), cells + held[-1].values.size
            if cells > HELD_CELLS:
                ready, cells = ready + released(len(held) - 1), held[-1].values.size
        yield from (part for part in ready if len(part.values))
        previous = [table]
    yield from (part for part in previous + released(len(held)) if len(part.values))


def _named(table: Table) -> Positions:
    rows = {row for labels in table.labels.values() for row in _mentions(labels)}
    return np.array(sorted(rows), np.intp)


def _mentions(labels: Labels) -> list[int]:
    spellings = set(labels.cells)
    text = "\n".join(map(str, spellings)).lower()
    if not any(stem in text for stem in _STEMS):
        return []
    spellings = {cell for cell in spellings if _mentions_total(str(cell))}
    return [row for row, cell in enumerate(labels.cells) if cell in spellings]


@np.errstate(all="ignore")
def _group_sums(table: Table, named: Positions, options: ReadOptions) -> Floats:
    """Of the other rows: before the first named one, and after each."""
    values = _notation(table, options).without_codes(table.values)
    if not len(named) and np.isfinite(sums := np.einsum("ij->j", values)).all():
        return cast(Floats, sums[None])
    plain = np.where(np.isfinite(values), values, 0)
    plain[named] = 0
    return np.add.reduceat(plain, np.r_[0, named])


@np.errstate(all="ignore")
def _are_totals(stated: Floats, group_sums: Floats, total: Floats) -> Flags:
    found = np.zeros(len(stated), bool)
    given = np.isfinite(stated) & (stated != 0)
    for sums in (group_sums[:-1], group_sums[1:], total):
        agree = (np.isclose(stated, sums, TOLERANCE, 0) & given).sum(axis=1)
        found |= 3 * agree >= np.maximum(given.sum(axis=1), 1)  # rates and shares don't add up
    return found


def _note_skipped(table: Table, rows: Positions) -> None:
    """In place, since all the parts of a table share what was found while reading it."""
    assert table.lines is not None
    if len(rows):
        noted = cast(dict[str, Any], table.reading).setdefault("skipped_lines", [])
        noted[:] = sorted([*noted, *table.lines[rows].tolist()])[:MAX_SKIPPED]


def _without(table: Table, rows: Positions, options: ReadOptions) -> Table:
    assert table.lines is not None
    kept, notation = np.delete(np.arange(len(table.values)), rows), _notation(table, options)
    values, labels = table.values[kept], {}
    for at, column in table.labels.items():
        cells = [column.cells[row] for row in kept.tolist()]
        # The word Total may have been all that spoiled a column of numbers.
        text = ["" if cell is None else str(cell) for cell in cells] if column.fault else None
        if text is None or (numbers := notation.plain(text)) is None:
            labels[at] = replace(column, cells=cells)
        else:
            values[:, at] = numbers
    return replace(table, values=values, labels=labels, lines=table.lines[kept])


def _notation(table: Table, options: ReadOptions) -> Notation:
    return Notation(table.reading["decimal"], False, gaps_in(options))
