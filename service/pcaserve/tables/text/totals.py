"""Rows of totals and statistics in a table. A word is never enough: Total is also a firm."""

import math
import re
from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.table import Labels, Table
from pcaserve.tables.text.notation import Notation, gaps_in, looks_numeric

MAX_STATISTICS, MAX_NOTES = 10, 3
MAX_FOOTER_ROWS = MAX_STATISTICS + MAX_NOTES
TOLERANCE = 5e-3  # a total may be of numbers that were rounded for display
MOST_SUBTOTALS = 10_000
_TOTAL = r"(grand )?(totals?|totale|sum|summe|gesamt)"
_MEAN = r"mean|average|avg|mittelwert|moyenne"
_OTHER = (
    r"s\.?d|std|st\.?dev|standard deviation|sem?|median|min|max|m..imum|count|n|var|variance|cv"
)
_names_statistic = re.compile(rf"(?i)\s*({_TOTAL}|{_MEAN}|{_OTHER})\b").match
_names_total = re.compile(rf"(?i)\s*{_TOTAL}\b").match
_mentions_total = re.compile(rf"(?i)\b(sub-?|zwischen)?{_TOTAL}\b").search
_STEMS = ("tota", "sum", "gesamt")
_names_mean = re.compile(rf"(?i)\s*({_MEAN})\b").match


class Tally:
    """Each column's sum and count so far, by which last rows of totals are known."""

    def __init__(self, notation: Notation, width: int) -> None:
        self._notation = notation
        self.sums, self.counts = np.zeros(width), np.zeros(width)

    def add(self, values: Floats) -> None:
        self.sums, self.counts = self._with(values)

    def footer_length(self, rows: list[list[str]]) -> int:
        """How many of the table's last `rows` sum up the others, or are notes under those."""
        notes = 0
        while notes < min(MAX_NOTES, len(rows) - 1) and _is_note(rows[-1 - notes]):
            notes += 1
        if notes and (size := self._statistics(rows[:-notes])):
            return notes + size
        return self._statistics(rows)

    @np.errstate(all="ignore")
    def _with(self, values: Floats) -> tuple[Floats, Floats]:
        values = self._notation.without_codes(values)
        sums, counts = np.einsum("ij->j", values), np.full(values.shape[1], len(values))
        if (gappy := np.isnan(sums)).any():
            sums[gappy] = np.nansum(values[:, gappy], axis=0)
            counts[gappy] -= np.isnan(values[:, gappy]).sum(axis=0)
        return self.sums + sums, self.counts + counts

    @np.errstate(all="ignore")
    def _statistics(self, rows: list[list[str]]) -> int:
        named, most = 0, min(MAX_STATISTICS, len(rows))
        while named < most and any(map(_names_statistic, rows[-1 - named][:3])):
            named += 1
        # A row without its label is a footer too, if every number in it is a total.
        unnamed = len(rows) > 3 and not rows[-1][0].strip() and bool(rows[-2][0].strip())
        if not (named or unnamed):
            return 0
        values = np.array([list(map(self._notation.any_amount, row)) for row in rows], float)
        for size in range(named, 0, -1) if named else (1,):
            totals, counts = self._with(values[:-size])
            for cells, row in zip(rows[-size:], values[-size:], strict=True):
                is_mean = any(map(_names_mean, cells[:3]))
                wanted = totals / counts if is_mean else totals
                given = np.flatnonzero(np.isfinite(row) & (row != 0) & (counts > 1))
                agree = [math.isclose(row[at], wanted[at], rel_tol=TOLERANCE) for at in given]
                if named and any(agree) and (is_mean or any(map(_names_total, cells[:3]))):
                    return size
                if not named and len(agree) > 1 and all(agree):
                    return size
        return 0


def _is_note(row: list[str]) -> bool:
    return len(row) > 1 and not "".join(row[1:]).strip() and not looks_numeric(row[0])


@np.errstate(all="ignore")
def without_subtotals(table: Table, options: ReadOptions) -> Table:
    """Drop each row that is labelled a total and sums its group, above or below, or all rows."""
    named = sorted({row for labels in table.labels.values() for row in _mentions(labels)})
    if not 0 < len(named) <= MOST_SUBTOTALS:
        return table
    notation = Notation(table.reading["decimal"], False, gaps_in(options))
    plain = np.nan_to_num(notation.without_codes(table.values))
    plain[named] = 0
    groups = np.add.reduceat(plain, [0, *named])
    stated, found = table.values[named], np.zeros(len(named), bool)
    given = np.isfinite(stated) & (stated != 0)
    for sums in (groups[:-1], groups[1:], plain.sum(axis=0)):
        agree = (np.isclose(stated, sums, TOLERANCE, 0) & given).sum(axis=1)
        found |= 3 * agree >= np.maximum(given.sum(axis=1), 1)  # rates and shares don't add up
    return _without(table, np.array(named)[found].tolist(), notation) if found.any() else table


def _mentions(labels: Labels) -> list[int]:
    text = "\n".join(map(str, set(labels.cells))).lower()
    if not any(stem in text for stem in _STEMS):
        return []
    return [row for row, cell in enumerate(labels.cells) if cell and _mentions_total(str(cell))]


def _without(table: Table, rows: list[int], notation: Notation) -> Table:
    assert table.lines is not None
    kept = np.delete(np.arange(len(table.values)), rows)
    skipped = sorted([*table.reading.get("skipped_lines", ()), *table.lines[rows].tolist()])
    values, labels = table.values[kept], {}
    for at, column in table.labels.items():
        cells = [column.cells[row] for row in kept.tolist()]
        # The word Total may have been all that spoiled a column of numbers.
        numbers = notation.plain([str(cell or "") for cell in cells]) if column.fault else None
        if numbers is None:
            labels[at] = replace(column, cells=cells)
        else:
            values[:, at] = numbers
    reading = {**table.reading, "skipped_lines": skipped}
    return replace(table, values=values, labels=labels, lines=table.lines[kept], reading=reading)
