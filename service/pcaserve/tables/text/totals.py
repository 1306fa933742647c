"""Rows of totals and statistics under a table. A word is never enough: Total is also a firm."""

import math
import re

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.notation import Notation, looks_numeric

MAX_STATISTICS, MAX_NOTES = 10, 3
MAX_FOOTER_ROWS = MAX_STATISTICS + MAX_NOTES
TOLERANCE = 5e-3  # a total may be of numbers that were rounded for display
TOTAL = r"(grand )?(totals?|totale|sum|summe|gesamt)"
_MEAN = r"mean|average|avg|mittelwert|moyenne"
_OTHER = (
    r"s\.?d|std|st\.?dev|standard deviation|sem?|median|min|max|m..imum|count|n|var|variance|cv"
)
_names_statistic = re.compile(rf"(?i)\s*({TOTAL}|{_MEAN}|{_OTHER})\b").match
_names_total = re.compile(rf"(?i)\s*{TOTAL}\b").match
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
