"""How numbers and gaps are spelled."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.tables.read_options import ReadOptions

GAPS = frozenset(["", "?", "NA", "N/A", "NaN", "null", "#N/A", "<NA>", "\\N"])
GAPS |= {gap.lower() for gap in GAPS} | {gap.upper() for gap in GAPS}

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
_FORTRAN = re.compile(r"(?<=\d)[dD](?=[-+]\d+$)")


class Notation(NamedTuple):
    decimal: str
    certain: bool  # so the other mark, as in 1,234, separates thousands
    gaps: frozenset[str]

    def plain(self, cells: Sequence[str]) -> Floats | None:
        """All the cells at once, if all are plain numbers or gaps."""
        joined = "".join(cells)
        if "_" in joined or (self.decimal == "," and "." in joined):  # Python reads 1_0 as 10
            return None
        if not self.gaps.isdisjoint(cells):
            cells = ["nan" if cell in self.gaps else cell for cell in cells]
        if self.decimal == ",":
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            return None

    def without_codes(self, values: Floats) -> Floats:
        """With NaN for the numbers that stand for a gap, however they were spelled."""
        spelled = map(Notation(".", True, GAPS).number, self.gaps - GAPS)
        codes = [code for code in spelled if code is not None]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def any_amount(self, cell: str) -> float | None:
        cell = cell.strip()
        symbol = _SYMBOL.search(cell)
        return self.amount(cell, symbol[1]) if symbol else self.number(cell)

    def amount(self, cell: str, symbol: str) -> float | None:
        """Like `number`, for a cell with this symbol. 5% is 0.05, as in a spreadsheet."""
        if cell in self.gaps:
            return math.nan
        if symbol not in cell or not looks_numeric(cell):
            return None
        number = self.number(_SYMBOL.sub("", cell, 1))
        return number / 100 if number and symbol == "%" else number

    def number(self, cell: str) -> float | None:
        """One stripped cell: NaN for a gap, and None for anything but a number."""
        if cell in self.gaps:
            return math.nan
        cell = cell.translate(_TYPOGRAPHY)
        if grouped := _GROUPED[self.decimal].fullmatch(cell):
            if not self.certain and could_be_thousands(cell):
                return None
            cell = cell.replace(grouped[1], "")
        if "_" not in cell and (self.decimal == "." or "." not in cell):
            with suppress(ValueError):
                return float(_FORTRAN.sub("e", cell).replace(self.decimal, "."))
        return None


def shared_symbol(cells: Iterable[str]) -> str | None:
    """The % or currency sign that each of these cells has once, if there is one."""
    found = None
    for cell in cells:
        symbols = _SYMBOL.findall(cell)
        if len(symbols) != 1 or symbols[0] != (found := found or symbols[0]):
            return None
    return found


def gaps_in(options: ReadOptions) -> frozenset[str]:
    return GAPS.union(map(str.strip, options.na_values)) if options.na_values else GAPS


def detect(cells: Iterable[str], options: ReadOptions, delimiter: str | None = None) -> Notation:
    """The decimal mark that the cells show. Where they don't, 1,234 is left unread."""
    gaps = gaps_in(options)
    if options.decimal:
        return Notation(options.decimal, True, gaps)
    text = "\n".join(cells)
    if any(symbol in text for symbol in SYMBOLS):
        text = _SYMBOL.sub("", text)
    point, comma = (mark in text and _SHOWS[mark].search(text) is not None for mark in ".,")
    if point and comma:
        return Notation(max(".,", key=lambda mark: len(_SHOWS[mark].findall(text))), False, gaps)
    if point or comma:
        return Notation("." if point else ",", True, gaps)
    # Semicolons come from places where 1.234 is over a thousand.
    marks = (
        {cell[-4] for cell in text.split() if could_be_thousands(cell)}
        if delimiter == ";"
        else None
    )
    return Notation("," if marks == {"."} else ".", False, gaps)
