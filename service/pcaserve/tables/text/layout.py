"""Which rows are titles, names and units, and where the data starts."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from pcaserve.errors import InvalidError
from pcaserve.tables.cells import is_value
from pcaserve.tables.columns import Columns, places_of
from pcaserve.tables.notation import Notation, looks_numeric
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import no_rows
from pcaserve.tables.text import numeric_names
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows, probes

MAX_UNIT_ROWS = 10
JUDGED_CELLS = 120  # of the rows that a first row of numbers is compared with
# What instruments and spreadsheets put in place of a number. It makes no row a header.
_STAND_IN = re.compile(
    r"[<>~≤≥] ?[\d.,]+|<\w+|#[A-Z/0]+[!?]|--?|[.*–—]"
    r"|(?i:n\.?[ad]\.?|none|missing|error|err|bdl|lod|loq)"
).fullmatch
_DAMAGED = re.compile(r"(?!1/\D|10\^)(?:[-+]?[.,]?\d|.* \d+[.,]\d|\S+ -?\d+$)").match

_DESCRIBES = re.compile(r"(?i).+: *|multiplier|scale|factor|decimals|precision").fullmatch


class Layout(NamedTuple):
    names: list[str] | None
    width: int
    start: int  # the first row of data
    skipped: list[int]  # lines
    kept: Sequence[int]  # the columns that have a name or a cell
    measured: list[int]  # the columns that seem to hold numbers
    has_words: bool  # whether the first column is declared to hold them


def find(
    rows: Rows,
    notation: Notation,
    options: ReadOptions,
    delimiter: str | None,
    known: Columns | None,
    quotes_names: bool,
) -> Layout:
    if not rows.cells:
        raise no_rows()
    sample = _Sample(rows, notation)
    has_words = delimiter == " " and _starts_with_counts(rows.cells)
    header, start = None, 1
    if options.header is not False and not has_words:
        header = sample.header(options.skip_rows is not None)
    if header is None and not has_words:
        start = sample.titles(delimiter) if options.skip_rows is None else 0
        is_open = options.header is None
        if options.header or (is_open and (quotes_names or sample.is_names(start, known, options))):
            header = start
    names = None if header is None else sample.names(header, delimiter)
    if header is not None:
        start = header + 1 + sample.unit_rows(header + 1)
    skipped = [line for at, line in enumerate(rows.lines[:start]) if at != header]
    width = sample.width if names is None else len(names)
    empty = empty_columns(rows.cells[start:], names, width, known)
    kept = [at for at in range(width) if at not in empty] if empty else range(width)
    measured = [at for at in sample.measured if at < width]
    return Layout(names, width, start, skipped, kept, measured, has_words)


def is_comment(row: list[str]) -> bool:
    return row[0].startswith(("#", "```")) and not row[0].startswith("#N/A")


class _Sample:
    """The top of a table, judged against a few rows from further down."""

    def __init__(self, rows: Rows, notation: Notation) -> None:
        self.rows, self.lines, self.notation = _first_table(rows), rows.lines, notation
        body = probes(self.rows, 5)
        widths = list(map(len, body))
        self.width = max(widths, key=lambda width: (widths.count(width), width))
        self.body = [row for row in body if len(row) == self.width]
        self.measured: list[int] = []  # the columns of numbers
        blank: list[int] = []
        for at, column in enumerate(zip(*self.body, strict=True)):
            numbers = sum(map(is_value, column))
            if 2 * numbers >= len(column):
                self.measured.append(at)
            elif numbers >= sum(map(self._is_word, column)):
                (self.measured if numbers else blank).append(at)
        self.judged = self.measured or blank or list(range(self.width))

    def header(self, only_first: bool) -> int | None:
        """The row with the most names, among those above the first full row of numbers."""
        candidates, named, described = [], False, -1
        for at, row in enumerate(self.rows[:1] if only_first else self.rows):
            numbers, words = self._contents(row)
            if self._describes(at) and not only_first:
                described = at
            elif len(words) > numbers and not (numbers and all(map(_DAMAGED, words))):
                candidates.append(at)
                if not self.measured:
                    break
                named = named or (
                    len(row) == self.width > 2 and all(row[1:]) and not self._stands_apart(at)
                )
            elif numbers and (named or not self._is_preamble(at)):
                break
        candidates = [at for at in candidates if only_first or not self._is_title(at)]
        candidates = [at for at in candidates if at > described] or candidates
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

    def is_names(self, at: int, known: Columns | None, options: ReadOptions) -> bool:
        """Whether a row of numbers is a header. Refuses one that only might be."""
        row = [cell.strip() for cell in self.rows[at]]
        if known and known.names and None not in places_of(known.names, row):
            return True
        if len(row) == 1 < self.width == 2 and self._is_word(row[0]):
            return True
        # A fit that met no numbers as names has settled that a row of numbers is data.
        is_settled = known and known.conventions.header is not None
        if known and is_settled and not any(map(looks_numeric, known.names or ())):
            return False
        below = [other for other in self.rows[at + 1 :] if len(other) == self.width]
        below = below[: max(5, JUDGED_CELLS // self.width)]
        if len(row) != self.width or not below:
            return False
        corner = self.width > 1 and not row[0] and all(other[0].strip() for other in below)
        if corner and row[1:] == list(map(str, range(self.width - 1))):  # pandas' default names
            return True
        worded = [place for place, cell in enumerate(row) if self._is_word(cell)]
        numeric = [place for place in self.measured if looks_numeric(row[place])]
        if options.literal and not worded and not corner:
            return False
        first, *others = (self._parted(each, numeric, worded) for each in [row, *below])
        has_corner = corner and 0 not in self.measured and len(numeric) == len(self.measured)
        verdict = numeric_names.judge(first, others, has_corner)
        if verdict == "doubt" and not options.literal:
            error = InvalidError(
                "ambiguous_header",
                f"Line {self.lines[at]} may be column names, such as wavelengths or years, or may"
                " be data. Say which with header=true or header=false.",
                line=self.lines[at],
            )
            raise error.settled_by({"header": True}, {"header": False})
        return verdict == "names"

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
        for at, row in enumerate(self.rows[start:] if self.measured else (), start):
            numbers, words = self._contents(row)
            if self._describes(at):
                seen.append(row)
                continue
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
        return not (cell in self.notation.gaps or is_value(cell) or _STAND_IN(cell))

    def _contents(self, row: list[str]) -> tuple[int, list[str]]:
        """How many numbers, and which words, a row has where the data has numbers."""
        cells = [row[at] for at in self.judged if at < len(row)]
        others = [cell for cell in cells if not is_value(cell)]
        return len(cells) - len(others), [cell.strip() for cell in others if self._is_word(cell)]

    def _has_number(self, row: list[str]) -> bool:
        numbers = (self.notation.number(cell.strip()) for cell in row)
        return any(number is not None and number == number for number in numbers)

    def _parted(self, row: list[str], numeric: list[int], worded: list[int]) -> numeric_names.Row:
        numbers = self.notation.plain([row[at] for at in numeric])
        present = [] if numbers is None else [x for x in numbers.tolist() if x == x]
        return numeric_names.Row(present, [row[at].strip() for at in worded])

    def _describes(self, at: int) -> bool:
        """Whether a full row says something of each column, as `Multiplier:,1,1` does."""
        row = self.rows[at]
        if len(row) != self.width or not _DESCRIBES(row[0]) or at > MAX_UNIT_ROWS:
            return False
        return not _DESCRIBES(self.body[-1][0]) and len(self.rows) > at + 2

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


def _first_table(top: Rows) -> list[list[str]]:
    """The top rows, up to any line without numbers that follows a run of rows with several."""
    rows = top.cells[:SAMPLE_ROWS]
    has_blank_lines = top.lines[len(rows) - 1] - top.lines[0] >= len(rows)
    if len(set(map(len, rows))) == 1 and not has_blank_lines:
        return rows
    run = 0
    for at, row in enumerate(rows):
        numbers = len(list(islice(filter(looks_numeric, row), 2)))
        is_headed = at > run and len(rows[at - run - 1]) == len(rows[at - 1])
        if not numbers and run >= (3 if is_headed else 5):
            return rows[:at]
        run = run + 1 if numbers == 2 else 0
    return rows


def _starts_with_counts(rows: list[list[str]]) -> bool:
    """Word vectors start with how many words there are, and how many numbers each has."""
    if len(rows) < 2 or len(rows[0]) != 2 or not all(map(str.isdecimal, rows[0])):
        return False
    return str(len(rows[1]) - 1) == rows[0][1] != "1"


def empty_columns(
    rows: list[list[str]], names: list[str] | None, width: int, known: Columns | None
) -> set[int]:
    def is_empty(at: int) -> bool:
        return not any(row[at].strip() for row in rows if at < len(row))

    if names is not None:
        empty = {at for at, name in enumerate(names) if not name and is_empty(at)}
        return empty if len(empty) < width else set()
    if known and width in (known.width, len(known.positions)):
        return set()
    if known and width == known.width + len(known.conventions.empty_columns):
        return set(known.conventions.empty_columns)
    # Without names a column is known by its place, so only margins go. In a lone row they are gaps.
    empty = set()
    for side in (range(width), reversed(range(width))) if len(rows) > 1 else ():
        empty.update(takewhile(is_empty, side))
    return empty if len(empty) < width else set()
