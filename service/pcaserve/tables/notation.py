"""How numbers and gaps are spelled."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.columns import Columns
from pcaserve.tables.read_options import ReadOptions

GAPS = frozenset(["", "?", "NA", "N/A", "NaN", "null", "#N/A", "<NA>", "\\N"])
GAPS |= {gap.lower() for gap in GAPS} | {gap.upper() for gap in GAPS}

_PAIRS = ("false true", "falsch wahr", "faux vrai", "falso verdadero")
BOOLEANS = {
    spelled(word): float(value)
    for pair in _PAIRS
    for value, word in enumerate(pair.split())
    for spelled in (str.lower, str.upper, str.title)
}

_SPACERS = " \xa0\u202f\u2009'\u2019"
_DIGITS = rf"(?:\d+(?:[.,]\d+|[{_SPACERS}]\d{{3}})*[.,]?|[.,]\d+)"
SYMBOLS = "%$€£¥₹"
_MONEY = r"(?:[$€£¥₹][ \xa0]?)"
_SYMBOL = re.compile(rf"[ \xa0\u202f]?([{SYMBOLS}])[ \xa0]?")
_TYPOGRAPHY = str.maketrans("−–\uff0d\uff0e\uff0c", "---.,", "\u200b\u200e\u200f\0")

# A cell that is meant as a number, in any notation, even one that isn't read: (3), 3-.
looks_numeric = re.compile(
    rf"\s*(?:[-+]?\d+(?:\.\d*)?|(?!\d+\.\d\d?\.\d|\d+\.\d+\.\d\d?\b)"  # not a date or a version
    rf"[-+−–(]?{_MONEY}?-?{_DIGITS}(?:[eEdD][-+−]?\d+)?(?:[ \xa0\u202f]?[%$€£¥₹)-])?"
    r"|[-+]?\d+[.,]\d+ ?[a-zA-Zµ°]{1,3}|[-+]?(?i:inf|infinity))\s*"
).fullmatch
# 1,234 could be either. These can't.
_SHOWS = {
    mark: re.compile(
        rf"^ *[-+−]?(?![1-9]\d{{0,2}}\{mark}\d{{3}} *$)"
        rf"(?:(?:\d*|\d{{1,3}}(?:[{other}{_SPACERS}]\d{{3}})+)\{mark}\d+(?:[eE][-+]?\d+)?"
        rf"|[1-9]\d{{0,2}}(?:\{other}\d{{3}}){{2,}}) *$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}{_SPACERS}])\d{{3}}(\1\d{{3}})*(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
could_be_thousands = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_ASSUMED = re.compile(r"(?m)^ *[-+]?\d+\.\d+ *$")
_FORTRAN = re.compile(r"(?<=\d)[dD](?=[-+]\d+$)")


class Notation(NamedTuple):
    decimal: str  # empty while neither mark can be assumed
    is_certain: bool  # so the other mark, as in 1,234, separates thousands
    gaps: frozenset[str]
    is_settled: bool = True  # or else later cells may still show the mark

    def after(self, cells: Iterable[str]) -> Notation:
        """With what these cells show of the decimal mark."""
        if self.is_settled:
            return self
        text = "\n".join(cells)
        if any(symbol in text for symbol in SYMBOLS):
            text = _SYMBOL.sub("", text)
        shown = [mark for mark in ".," if mark in text and _SHOWS[mark].search(text)]
        if len(shown) == 2:
            commoner = max(shown, key=lambda mark: len(_SHOWS[mark].findall(text)))
            return Notation(commoner, False, self.gaps)
        if shown:
            return Notation(shown[0], True, self.gaps)
        # Once 1.234 has been read as a fraction, it is too late to learn otherwise.
        is_assumed = self.decimal == "." and "." in text and _ASSUMED.search(text) is not None
        return self._replace(is_settled=is_assumed)

    def plain(self, cells: Sequence[str]) -> Floats | None:
        """All the cells at once, if all are plain numbers or gaps."""
        joined = "".join(cells)
        if "_" in joined or (self.decimal != "." and "." in joined):  # Python reads 1_0 as 10
            return None
        if not self.gaps.isdisjoint(cells):
            cells = ["nan" if cell in self.gaps else cell for cell in cells]
        if self.decimal == ",":
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            return None

    def amount(self, cell: str, unit: str | None) -> float | None:
        """Like `number`, in a column with this unit. 5% is 0.05, as in a spreadsheet."""
        if unit is None or cell in self.gaps:
            return self.number(cell)
        if unit == "boolean":
            return BOOLEANS.get(cell)
        if unit not in cell or not looks_numeric(cell):
            return None
        number = self.number(_SYMBOL.sub("", cell, 1))
        return number / 100 if number and unit == "%" else number

    def number(self, cell: str) -> float | None:
        """One stripped cell: NaN for a gap, and None for anything but a number."""
        if cell in self.gaps:
            return math.nan
        cell = cell.translate(_TYPOGRAPHY)
        if not self.is_certain and could_be_thousands(cell) and cell[-4] != self.decimal:
            return None
        mark = self.decimal or "."
        if grouped := _GROUPED[mark].fullmatch(cell):
            cell = cell.replace(grouped[1], "")
        if "_" not in cell and (mark == "." or "." not in cell):
            with suppress(ValueError):
                return float(_FORTRAN.sub("e", cell).replace(mark, "."))
        return None


def of_table(
    cells: Iterable[str], options: ReadOptions, delimiter: str | None, known: Columns | None
) -> Notation:
    """The decimal mark that is given, that a file of this kind had before, or that cells show."""
    gaps = GAPS.union(map(str.strip, options.na_values)) if options.na_values else GAPS
    before = known.conventions if known and known.conventions.delimiter == delimiter else None
    if mark := options.decimal or (before.decimal if before else None):
        return Notation(mark, True, gaps)
    # Semicolons come from places where 1.234 is over a thousand.
    return Notation("" if delimiter == ";" else ".", False, gaps, is_settled=False).after(cells)


def shared_unit(cells: Collection[str]) -> str | None:
    """The % or currency sign that each number among these has once, or "boolean"."""
    numbers = list(filter(looks_numeric, cells))
    if not numbers:
        return "boolean"
    symbols = _SYMBOL.findall(numbers[0])
    is_shared = len(symbols) == 1 and all(_SYMBOL.findall(cell) == symbols for cell in numbers)
    return symbols[0] if is_shared else None


def without_codes(values: Floats, na_values: Sequence[str]) -> Floats:
    """With NaN for the numbers that stand for a gap, however they were spelled."""
    for text in na_values:
        with suppress(ValueError), np.errstate(over="ignore"):  # the readers see to words
            values = np.where(values == float(text), np.nan, values)
    return values
