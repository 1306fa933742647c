"""Which rows are titles, names and units, and where the data starts."""

import re
from itertools import pairwise
from typing import NamedTuple

from pcaserve.errors import InvalidError
from pcaserve.tables.notation import Notation, looks_numeric
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import no_rows
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows, probes

MAX_UNIT_ROWS = 3
# What instruments and spreadsheets put in place of a number. It makes no row a header.
_STAND_IN = re.compile(
    r"[<>~≤≥] ?[\d.,]+|<\w+|#[A-Z/0]+[!?]|--?|[.*–—]"
    r"|(?i:n\.?[ad]\.?|none|missing|error|err|bdl|lod|loq)"
).fullmatch
_DAMAGED = re.compile(r"(?!1/\D|10\^)(?:[-+]?[.,]?\d|.* \d+[.,]\d|.* -?\d+$)").match


class Layout(NamedTuple):
    names: list[str] | None
    width: int
    start: int  # the first row of data
    skipped: list[int]  # lines


def find(
    rows: Rows, notation: Notation, options: ReadOptions, delimiter: str | None, named: bool = False
) -> Layout:
    """`named` says that the first row's quotes show it to be names, even if they are numbers."""
    if not rows.cells:
        raise no_rows()
    sample = _Sample(rows, notation)
    header = None if options.header is False else sample.header(options.skip_rows is not None)
    if header is None:
        start = sample.titles(delimiter) if options.skip_rows is None else 0
        if options.header or (options.header is None and (named or sample.is_names(start))):
            header = start
        else:
            return Layout(None, sample.width, start, list(rows.lines[:start]))
    names = sample.names(header, delimiter)
    start = header + 1 + sample.unit_rows(header + 1)
    skipped = [*rows.lines[:header], *rows.lines[header + 1 : start]]
    return Layout(names, len(names), start, skipped)


def is_comment(row: list[str]) -> bool:
    return row[0].startswith(("#", "```")) and not row[0].startswith("#N/A")


class _Sample:
    """The top of a table, judged against a few rows from further down."""

    def __init__(self, rows: Rows, notation: Notation) -> None:
        self.rows, self.lines, self.notation = rows.cells[:SAMPLE_ROWS], rows.lines, notation
        body = probes(self.rows, 5)
        widths = list(map(len, body))
        self.width = max(widths, key=lambda width: (widths.count(width), width))
        self.body = [row for row in body if len(row) == self.width]
        self.measured: list[int] = []  # the columns of numbers
        blank: list[int] = []
        for at, column in enumerate(zip(*self.body, strict=True)):
            numbers = sum(map(bool, map(looks_numeric, column)))
            if 2 * numbers >= len(column):
                self.measured.append(at)
            elif numbers >= sum(map(self._is_word, column)):
                (self.measured if numbers else blank).append(at)
        self.judged = self.measured or blank or list(range(self.width))

    def header(self, only_first: bool) -> int | None:
        """The row with the most names, among those above the first full row of numbers."""
        candidates, named = [], False
        for at, row in enumerate(self.rows[:1] if only_first else self.rows):
            numbers, words = self._contents(row)
            if len(words) > numbers and not (numbers and all(map(_DAMAGED, words))):
                candidates.append(at)
                if not self.measured:
                    break
                named = named or (
                    len(row) == self.width > 2 and all(row[1:]) and not self._stands_apart(at)
                )
            elif numbers and (named or not self._is_preamble(at)):
                break
        candidates = [at for at in candidates if only_first or not self._is_title(at)]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        return max(candidates, key=lambda at: self._merit(at, candidates[-1]))

    def titles(self, delimiter: str | None) -> int:
        """How many rows stand above a table that has no names."""
        count = 0
        while count < len(self.rows) - 1 and self._is_title(count):
            count += 1
        if count and delimiter == "," and self.width == 2 and not self._stands_apart(count - 1):
            # One column with decimal commas looks just the same.
            whole = all(cell.lstrip("-").isdigit() for row in self.body for cell in row)
            return count - whole
        return count

    def is_names(self, at: int) -> bool:
        """Whether a row of numbers is a header. Refuses one that only might be."""
        row, below = self.rows[at], [other for other in self.body if other is not self.rows[at]]
        if len(row) == 1 < self.width == 2 and self._is_word(row[0]):
            return True
        if len(row) != self.width or not below:
            return False
        corner = self.width > 1 and not row[0].strip() and all(other[0].strip() for other in below)
        if corner and row[1:] == list(map(str, range(self.width - 1))):  # pandas' default names
            return True
        axis = self._numbers(row)
        if (corner and 0 not in self.measured and len(axis) == len(self.measured) > 0) or any(
            test(axis) and not any(test(self._numbers(other)) for other in below)
            for test in (_is_even, _is_years, _is_long_scale)
        ):
            raise InvalidError(
                "ambiguous_header",
                f"Line {self.lines[at]} may be column names, such as wavelengths or years, or may"
                " be data. Say which with header=true or header=false.",
                line=self.lines[at],
            )
        return False

    def names(self, at: int, delimiter: str | None) -> list[str]:
        names = [cell.strip() for cell in self.rows[at]]
        if names[0] == "#" and len(names) > self.width:  # numpy.savetxt
            names = names[1:]
        elif names[0].startswith("# ") and not names[0].startswith("# of"):
            names[0] = names[0][2:]
        short = len(names) == self.width - 1 and delimiter != ","
        if short and all(row[-1].strip() for row in self.body):  # R's write.table
            firsts = [row[0] for row in self.rows[at + 1 :]]
            names = ["", *names] if len(set(firsts)) == len(firsts) else names
        while len(names) > self.width and not names[-1]:
            names.pop()
        return names

    def unit_rows(self, start: int) -> int:
        """How many rows of units or further names follow the header. In doubt they are data."""
        seen: list[list[str]] = []
        for row in self.rows[start : start + MAX_UNIT_ROWS + 1] if self.measured else ():
            numbers, words = self._contents(row)
            if len(self.measured) < self.width and {cell.strip() for cell in row} - {""} == {"-"}:
                words = ["-"]  # no column has a unit; a row of data would have a label
            # Among several plain units, 1-5 and $000 are units too.
            odd = numbers + sum(1 for word in words if _DAMAGED(word))
            if not words or self._is_labelled(row):
                break
            if odd and (len(words) + numbers <= 2 * odd or self._has_number(row)):
                break
            if words in seen or len(seen) == MAX_UNIT_ROWS:
                return 0
            seen.append(words)
        return len(seen)

    def _is_word(self, cell: str) -> bool:
        cell = cell.strip()
        return not (cell in self.notation.gaps or looks_numeric(cell) or _STAND_IN(cell))

    def _contents(self, row: list[str]) -> tuple[int, list[str]]:
        """How many numbers, and which words, a row has where the data has numbers."""
        cells = [row[at] for at in self.judged if at < len(row)]
        others = [cell for cell in cells if not looks_numeric(cell)]
        return len(cells) - len(others), [cell.strip() for cell in others if self._is_word(cell)]

    def _has_number(self, row: list[str]) -> bool:
        numbers = (self.notation.number(cell.strip()) for cell in row)
        return any(number is not None and number == number for number in numbers)

    def _numbers(self, row: list[str]) -> list[float]:
        cells = [row[at] for at in self.measured]
        numbers = self.notation.plain(cells)
        return [] if numbers is None else [x for x in numbers.tolist() if x == x]

    def _stands_apart(self, at: int) -> bool:
        """Whether a row is a comment, or a blank line follows it before the table starts."""
        if is_comment(self.rows[at]):
            return True
        return at + 1 < len(self.rows) and self.lines[at + 1] > self.lines[at] + 1

    def _is_title(self, at: int) -> bool:
        row = self.rows[at]
        filled = [cell for cell in row if cell.strip()]
        if len(row) != self.width:
            if is_comment(row):
                return row[0] != "#" or len(row) != self.width + 1
            lone = len(filled) == 1 and self._is_word(filled[0])
            return lone or (self._is_word(filled[0]) and self._ends_apart(at))
        if len(filled) > 1 or self.width == 1 or not self._is_word(filled[0]):
            return False
        # A lone word can also be a row's label beside gaps, or the name of the only numbers.
        numbers, words = self._contents(row)
        if words:
            return sum(1 for cell in self.body[0] if cell.strip()) > 1 + bool(not row[0].strip())
        return not numbers and self._ends_apart(at)

    def _ends_apart(self, at: int) -> bool:
        """Whether a blank line comes before the next full row."""
        for later in range(at, min(at + 30, len(self.rows))):
            if later > at and len(self.rows[later]) == self.width and all(self.rows[later][-2:]):
                return False
            if self._stands_apart(later):
                return True
        return False

    def _is_preamble(self, at: int) -> bool:
        """Whether a row with a number in it may still stand above the header, as `Rate,100`."""
        row = self.rows[at]
        filled = [cell for cell in row if cell.strip()]
        if not self._is_word(filled[0]):
            return False
        if len(row) != self.width or is_comment(row) or len(filled) <= 2 < self.width:
            return True
        ahead = range(at, min(at + 10, len(self.rows) - 1))
        gap = next((later for later in ahead if self._stands_apart(later)), None)
        if gap is None:
            return False
        numbers, words = self._contents(self.rows[gap + 1])
        return len(words) == len(self.judged) and not numbers and not any(map(_DAMAGED, words))

    def _is_labelled(self, row: list[str]) -> bool:
        """Whether a row has a date, or a label that rows of data have too."""
        measured = set(self.measured)
        return any(
            cell[0].isdigit() or any(other[at] == cell for other in self.body if other is not row)
            for at, cell in enumerate(row[: self.width])
            if at not in measured and self._is_word(cell)
        )

    def _merit(self, at: int, last: int) -> tuple[bool, bool, int, bool]:
        row = self.rows[at]
        adjoins = self.lines[last] - self.lines[at] == last - at
        fits = len(row) == self.width or (adjoins and abs(len(row) - self.width) == 1)
        return fits, not is_comment(row), len(set(self._contents(row)[1])), adjoins


def _is_even(numbers: list[float]) -> bool:
    if len(numbers) < 4:
        return numbers == [0, 1, 2]
    step = numbers[1] - numbers[0]
    return all(abs(b - a - step) < 1e-3 * abs(step) for a, b in pairwise(numbers))


def _is_years(numbers: list[float]) -> bool:
    years = all(1800 <= x <= 2100 and x.is_integer() for x in numbers)
    return years and len(numbers) > 1 and all(0 < b - a <= 10 for a, b in pairwise(numbers))


def _is_long_scale(numbers: list[float]) -> bool:
    """An instrument's wavelengths are in order, but seldom evenly spaced."""
    steps = {(b > a) - (b < a) for a, b in pairwise(numbers)} if len(numbers) >= 12 else None
    return steps in ({1}, {-1})
