"""Rows that are labelled a total, and sum their group, above or below, or the whole table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.tables.notation import Notation, gaps_in
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Table
from pcaserve.tables.text.cells import MAX_SKIPPED
from pcaserve.tables.text.totals import TOLERANCE, TOTAL

HELD_CELLS = 1 << 20
_mentions_total = re.compile(rf"(?i)\b(sub-?|zwischen)?{TOTAL}\b").search
_STEMS = ("tota", "sum", "gesamt")


def without_subtotals(table: Table, options: ReadOptions) -> Table:
    if not (named := _named(table)):
        return table
    ledger = _Ledger(options)
    ledger.add(table, named)
    found = np.array(list(named))[ledger.settle(len(named))]
    _note_skipped(table, found)
    return _without(table, found, options) if len(found) else table


def parts_without_subtotals(parts: Iterable[Table], options: ReadOptions) -> Iterator[Table]:
    """A row that may be one is held until its groups are summed. If it is none, it comes late."""
    ledger = _Ledger(options)
    held: list[Table] = []
    ready: list[Table] = []  # they wait a turn, so that the last one reports every skipped line
    for table in parts:
        yield from (part for part in ready if len(part.values))
        ledger.add(table, named := _named(table))
        ready = [_without(table, np.array(list(named)), options) if named else table]
        if named:
            if ledger.cells > HELD_CELLS:
                ready, held = ready + _released(held, ledger, options), []
            held.append(_only(table, np.array(list(named)), options))
    yield from (part for part in ready + _released(held, ledger, options) if len(part.values))


def _released(held: list[Table], ledger: "_Ledger", options: ReadOptions) -> list[Table]:
    found, kept = ledger.settle(sum(len(table.values) for table in held)), []
    for table in held:
        rows, found = np.flatnonzero(found[: len(table.values)]), found[len(table.values) :]
        _note_skipped(table, rows)
        kept.append(_without(table, rows, options))
    return kept


class _Ledger:
    """The rows that are labelled a total, and the sums of the other rows between them."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._labels: list[str] = []
        self._stated: list[Floats] = []
        self._sums: list[Any] = [0.0]  # before and after each; the last entry counts the rows
        self._total: Any = 0.0

    @property
    def cells(self) -> int:
        return len(self._sums) * np.size(self._total)

    @np.errstate(all="ignore")
    def add(self, table: Table, named: dict[int, str]) -> None:
        values, rows = _notation(table, self._options).without_codes(table.values), list(named)
        if named or not np.isfinite(sums := np.einsum("ij->j", values)[None]).all():
            plain = np.where(np.isfinite(values), values, 0)
            plain[rows] = 0
            sums = np.add.reduceat(plain, [0, *rows])
        sums = np.column_stack([sums, np.diff([-1, *rows, len(values)]) - 1])
        self._labels += named.values()
        self._stated += list(table.values[rows])
        self._sums[-1:] = [self._sums[-1] + sums[0], *sums[1:]]
        self._total = self._total + sums.sum(axis=0)

    @np.errstate(all="ignore")
    def settle(self, count: int) -> Flags:
        """Which of the first `count` rows are totals. Those rows are then forgotten."""
        if not count:
            return np.zeros(0, bool)
        labels, stated = self._labels[:count], np.array(self._stated[:count])
        sums = np.array(self._sums[: count + 1])
        del self._labels[:count], self._stated[:count], self._sums[:count]

        given = np.isfinite(stated) & (stated != 0)
        cells = np.maximum(given.sum(axis=1), 1)
        sums_up, repeats = np.zeros((2, count), bool)
        for group in (sums[:-1], sums[1:], self._total[None]):
            agree = (np.isclose(stated, group[:, :-1], TOLERANCE, 0) & given).sum(axis=1)
            sums_up |= (group[:, -1] > 1) & (3 * agree >= cells)  # rates and shares don't add up
            repeats |= agree == cells
        # A copy of one row is a total only beside real sums; and Total, as in total and dissolved
        # iron, is a mere label if most of its rows sum nothing.
        found = sums_up | (repeats & sums_up.any())
        _, alike = np.unique(np.array(labels, object), return_inverse=True)
        return found & (2 * np.bincount(alike, found) >= np.bincount(alike))[alike]


def _named(table: Table) -> dict[int, str]:
    """The rows that are labelled a total, in order, each with that label."""
    named: dict[int, str] = {}
    for labels in table.labels.values():
        spellings = set(labels.cells)
        text = "\n".join(map(str, spellings)).lower()
        if any(stem in text for stem in _STEMS):
            spellings = {cell for cell in spellings if _mentions_total(str(cell))}
            named |= {row: str(cell) for row, cell in enumerate(labels.cells) if cell in spellings}
    return dict(sorted(named.items()))


def _note_skipped(table: Table, rows: Positions) -> None:
    """In place, since all the parts of a table share what was found while reading it."""
    assert table.lines is not None
    if len(rows):
        noted = cast(dict[str, Any], table.reading).setdefault("skipped_lines", [])
        noted[:] = sorted([*noted, *table.lines[rows].tolist()])[:MAX_SKIPPED]


def _without(table: Table, rows: Positions, options: ReadOptions) -> Table:
    return _only(table, np.delete(np.arange(len(table.values)), rows), options)


def _only(table: Table, kept: Positions, options: ReadOptions) -> Table:
    assert table.lines is not None
    notation = _notation(table, options)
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
