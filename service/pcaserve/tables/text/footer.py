"""Rows of totals and statistics under a table. A word is never enough: Total is also a firm."""

import math
import re

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.text.notation import Notation

MAX_ROWS = 10
_TOTAL = r"(grand )?(totals?|totale|sum|summe|gesamt)"
_MEAN = r"mean|average|avg|mittelwert|moyenne"
_OTHER = (
    r"s\.?d|std|st\.?dev|standard deviation|sem?|median|min|max|m..imum|count|n|var|variance|cv"
)
_names_statistic = re.compile(rf"(?i)\s*({_TOTAL}|{_MEAN}|{_OTHER})\b").match
_names_total = re.compile(rf"(?i)\s*{_TOTAL}\b").match
_names_mean = re.compile(rf"(?i)\s*({_MEAN})\b").match


@np.errstate(all="ignore")
def length(rows: list[list[str]], notation: Notation, sums: Floats, count: int) -> int:
    """How many of the last `rows` sum up the others. `count` rows with `sums` came before."""
    named = 0
    while named < min(MAX_ROWS, len(rows)) and any(map(_names_statistic, rows[-1 - named][:3])):
        named += 1
    # A row without its label is a footer too, if every number in it is a total.
    unnamed = len(rows) > 3 and not rows[-1][0].strip() and bool(rows[-2][0].strip())
    if not (named or unnamed):
        return 0
    values = np.array([[notation.number(cell.strip()) for cell in row] for row in rows], float)
    for size in range(named, 0, -1) if named else (1,):
        above = values[:-size]
        totals, counts = sums + np.nansum(above, axis=0), count + np.isfinite(above).sum(axis=0)
        for cells, row in zip(rows[-size:], values[-size:], strict=True):
            is_mean = any(map(_names_mean, cells[:3]))
            wanted = totals / counts if is_mean else totals
            given = np.flatnonzero(np.isfinite(row) & (row != 0) & (counts > 1))
            agree = [math.isclose(row[at], wanted[at], rel_tol=5e-3) for at in given]
            if named and any(agree) and (is_mean or any(map(_names_total, cells[:3]))):
                return size
            if not named and len(agree) > 1 and all(agree):
                return size
    return 0
