"""Numbers that may stand for a gap, such as −999, far outside their column's other values."""

from dataclasses import dataclass

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.blocks import BLOCK_CELLS, blocks, by_column, map_spans
from pcaserve.errors import InvalidError
from pcaserve.tables.table import Table

_NINES = [10.0**digits - 1 for digits in range(4, 10)]
_USUAL = [*_NINES, 999.9, 9999.9, 999.99, 9999.99, 1e20, 1e30, 9.96921e36]
RARE_AS_DATA = frozenset(
    [*_USUAL, *(-code for code in _USUAL), -999, -998, -888, -777, -99.99, -999.25, -8888, -7777]
) | {-32768, -32767, -3.4028235e38, 8888, 7777, 9998}
# Among thousands of columns, some end in one of these by chance.
CODES = RARE_AS_DATA | {-1, -9, -99, -98, -88, -77, -99.9, -200, 99, 98, 99.9, 99.99, 999, 998, 888}
_CODES = np.array(sorted(CODES))
MIN_OTHERS = 5


@dataclass(frozen=True)
class Suspect:
    """A code in one column: how often it comes, and the doubt that names its first cell."""

    count: int
    doubt: InvalidError


@dataclass(frozen=True)
class Extremes:
    """Each column's range without the codes at its ends. Those of a table's parts merge."""

    rows: int
    low: Floats
    high: Floats
    suspects: dict[tuple[int, float], Suspect]  # by column and code

    @classmethod
    def of(cls, values: Floats, table: Table, positions: list[int]) -> Extremes:
        """`values` are the table's columns at these positions."""
        low, high = _range_of(values)
        suspects = {}
        if not CODES.isdisjoint([*low.tolist(), *high.tolist()]):
            for at in np.flatnonzero(np.isin(low, _CODES) | np.isin(high, _CODES)).tolist():
                column = values[:, at]
                is_code = np.isin(column, _CODES)
                others = column[~is_code]
                low[at] = np.fmin.reduce(others, initial=np.inf)
                high[at] = np.fmax.reduce(others, initial=-np.inf)
                is_outside = (column < low[at]) | (column > high[at])  # 99 may be amid the rest
                for code in set(column[is_outside].tolist()):
                    rows = np.flatnonzero(column == code)
                    doubt = table.fault("ambiguous_missing", "", int(rows[0]), positions[at])
                    suspects[at, code] = Suspect(len(rows), doubt)
        return cls(len(values), low, high, suspects)

    def merge(self, later: Extremes) -> Extremes:
        suspects = later.suspects | self.suspects
        for key in self.suspects.keys() & later.suspects.keys():
            count = self.suspects[key].count + later.suspects[key].count
            suspects[key] = Suspect(count, self.suspects[key].doubt)
        low, high = np.fmin(self.low, later.low), np.fmax(self.high, later.high)
        return Extremes(self.rows + later.rows, low, high, suspects)

    def check(self) -> None:
        far: dict[float, list[Suspect]] = {}
        for (at, code), suspect in sorted(self.suspects.items()):
            if self._is_far(at, code) and self.rows - suspect.count >= MIN_OTHERS:
                far.setdefault(code, []).append(suspect)
        for code, suspects in list(far.items()):
            least = 1 if code in RARE_AS_DATA else 1 + len(self.low) // 50 + (code == -1)
            if sum(suspect.count for suspect in suspects) < least:
                del far[code]
        if far:
            code, (first, *_) = next(iter(far.items()))
            listed = [f"{each:.10g}" for each in far]
            first.doubt.message = (
                f"is {code:.10g}, far outside the column's other values, and may stand for a gap."
                f" If it does, set na_values={','.join(listed)}; if not, literal=true."
            )
            raise first.doubt.settled_by({"na_values": listed}, {"literal": True})

    def _is_far(self, column: int, code: float) -> bool:
        low, high = float(self.low[column]), float(self.high[column])
        if not low <= high:  # nothing but codes
            return code in RARE_AS_DATA
        distance = max(low - code, code - high)
        if code <= -99 and low >= 0:  # the only negative number
            return code in RARE_AS_DATA or distance > (high - low) / 4
        if low == high:
            return code in RARE_AS_DATA
        return distance > (2 if code in RARE_AS_DATA else 4) * (high - low)


def _range_of(values: Floats) -> tuple[Floats, Floats]:
    if values.size <= BLOCK_CELLS:
        columns = np.asfortranarray(values)  # or numpy would pay for each row
        return np.fmin.reduce(columns), np.fmax.reduce(columns)

    def of_span(span: slice) -> list[Floats]:
        parts = (np.ascontiguousarray(values[block]) for block in blocks(span, values.shape[1]))
        return [by_column(extreme, part) for part in parts for extreme in (np.fmin, np.fmax)]

    ends = np.concatenate(list(map_spans(of_span, *values.shape)))
    return np.fmin.reduce(ends), np.fmax.reduce(ends)
