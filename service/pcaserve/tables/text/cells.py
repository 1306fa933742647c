"""Rows of text to columns of numbers and labels. Text files and sheets share this."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.errors import InvalidError, quoted
from pcaserve.tables.columns import is_identifier
from pcaserve.tables.limits import Limits
from pcaserve.tables.notation import (
    SYMBOLS,
    Notation,
    could_be_thousands,
    looks_numeric,
    shared_symbol,
)
from pcaserve.tables.table import Labels, Table
from pcaserve.tables.text import totals
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows
from pcaserve.tables.text.layout import Layout, is_comment

FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")
MAX_SKIPPED = 1000
_ESCAPES = tuple("'" + mark for mark in FORMULA_MARKS)
_NOT_A_QUANTITY = re.compile(r"0\d+|\d{16,}").fullmatch


class Grid:
    """Turns each block of one table's rows into a Table, by decisions taken at the first."""

    def __init__(
        self, first: Rows, layout: Layout, notation: Notation, limits: Limits, **reading: Any
    ) -> None:
        limits.check(1, layout.width)
        self.notation, self.limits, self.width = notation, limits, layout.width
        self.reading: Any = reading
        reading.update(decimal=notation.decimal, header=layout.names is not None)
        self._skip(layout.skipped)
        self.kept: Sequence[int] = range(self.width)
        if empty := _empty_columns(first.cells, layout):
            self.reading["empty_columns"] = sorted(empty)
            self.kept = [at for at in self.kept if at not in empty]
        self._empty = empty
        self.names = layout.names and [_unescaped(layout.names[at]) for at in self.kept]
        # Positions from here on are among the kept columns.
        self.row_names = self._has_row_names(first.cells)
        self.text = {0} if self.row_names else set()
        self.text.update(
            at
            for at, name in enumerate(self.names or ())
            if is_identifier(name) and any(map(_NOT_A_QUANTITY, self._top(first.cells, at)))
        )
        self.symbols: dict[int, str] = {}  # the % or currency sign that all of a column has
        self.tally = totals.Tally(notation, len(self.kept))

    def convert(self, rows: Rows, is_last: bool) -> Table | None:
        self._note("blank_lines", rows.blank)
        rows = self._rectangular(rows)
        if is_last and (size := self.tally.footer_length(rows.cells)):
            self._skip(rows.lines[-size:])
            rows = Rows(rows.cells[:-size], rows.lines[:-size])
        if not rows.cells:
            return None
        count, width = len(rows.cells), len(self.kept)
        self.limits.check(count, width)
        table = self.table(np.empty((count, width)), rows.lines)
        labels: dict[int, Labels] = {}
        self._fill(table, labels, list(chain.from_iterable(rows.cells)), 0, width)
        table.labels = labels
        if not is_last:
            self.tally.add(table.values)
        return table

    def table(self, values: Floats, lines: Sequence[int]) -> Table:
        whole = isinstance(lines, range)
        starts = np.arange(lines[0], lines[-1] + 1) if whole else np.array(lines, np.intp)
        return Table(values, self.names, lines=starts, reading=self.reading)

    def labels(self, cells: Sequence[str], column: int) -> Labels:
        reason: Any = "row_names" if self.row_names and column == 0 else "text"
        gaps = {""} if reason == "row_names" else self.notation.gaps
        # One object for each spelling, since a class's name may come a million times.
        tidy = {c: None if (s := c.strip()) in gaps else _unescaped(s) for c in set(cells)}
        return Labels(list(map(tidy.__getitem__, cells)), reason)

    def _fill(
        self, table: Table, labels: dict[int, Labels], cells: list[str], start: int, end: int
    ) -> None:
        """Convert the columns from `start` to `end`: many at once where rows are few."""
        count, width = table.values.shape
        if end - start > max(count, 8):
            rows = (cells[at + start : at + end] for at in range(0, len(cells), width))
            plain = (self.text | self.symbols.keys()).isdisjoint(range(start, end))
            block = self.notation.plain(list(chain.from_iterable(rows))) if plain else None
            if block is not None:
                table.values[:, start:end] = block.reshape(count, -1)
                return
            step = -(-(end - start) // 8)
            for at in range(start, end, step):
                self._fill(table, labels, cells, at, min(at + step, end))
            return
        for at in range(start, end):
            column = self._column(table, cells[at::width], at)
            if isinstance(column, Labels):
                labels[at], table.values[:, at] = column, math.nan
            else:
                table.values[:, at] = column

    def _column(self, table: Table, cells: list[str], at: int) -> Labels | Floats | list[Any]:
        if at in self.text:
            return self.labels(cells, at)
        if at not in self.symbols and (plain := self.notation.plain(cells)) is not None:
            return plain
        counts = Counter(cells)
        present = {cell: n for cell, n in counts.items() if cell.strip() not in self.notation.gaps}
        numeric = [n for cell, n in present.items() if looks_numeric(cell)]
        # Several numbers and one word, such as ND, are measurements, however often the word comes.
        coded = len(numeric) > 1 and len(present) == len(numeric) + 1
        if 2 * sum(numeric) < sum(present.values()) and not coded:
            self.text.add(at)
            return self.labels(cells, at)
        if not self.tally.counts.any() and (
            symbol := shared_symbol(filter(looks_numeric, present))
        ):
            self.symbols[at] = symbol
        if symbol := self.symbols.get(at):
            known = {cell: self.notation.amount(cell.strip(), symbol) for cell in counts}
        else:
            known = {cell: self.notation.number(cell.strip()) for cell in counts}
        numbers = list(map(known.__getitem__, cells))
        if None not in numbers:
            return numbers
        row = numbers.index(None)
        return Labels(
            self.labels(cells, at).cells, fault=_fault(table, cells[row].strip(), row, at)
        )

    def _rectangular(self, rows: Rows) -> Rows:
        if not self._empty and set(map(len, rows.cells)) <= {self.width}:
            return rows
        cells, lines = [], []
        for row, line in zip(rows.cells, rows.lines, strict=True):
            if len(row) != self.width and is_comment(row):
                self._skip([line])
                continue
            if len(row) <= self.kept[-1] or "".join(row[self.width :]).strip():
                raise self._ragged(len(row), line)
            if any(row[at].strip() for at in self._empty if at < len(row)):
                raise InvalidError(
                    "ragged_row",
                    f"Line {line} has a cell in a column that has no name and is empty at the top"
                    " of the table. Give the column a name.",
                    line=line,
                )
            cells.append([row[at] for at in self.kept])
            lines.append(line)
        return Rows(cells, lines)

    def _ragged(self, count: int, line: int) -> InvalidError:
        other = "there are names for" if self.names else "the other rows have"
        remedy = (
            "Give every row the same cells, empty where missing, or set delimiter or skip_rows."
        )
        if count > self.width and self.reading.get("delimiter") == ",":
            remedy = (
                "Is the comma also the decimal mark? Then separate the cells with semicolons."
                " Otherwise put quotes around cells that hold a comma."
            )
        detail = f"Line {line} has {count} cells, but {other} {self.width}. {remedy}"
        return InvalidError("ragged_row", detail, line=line)

    def _skip(self, lines: Sequence[int]) -> None:
        self._note("skipped_lines", lines)

    def _note(self, name: str, lines: Sequence[int]) -> None:
        if lines and len(noted := self.reading.setdefault(name, [])) < MAX_SKIPPED:
            noted.extend(lines[:MAX_SKIPPED])

    def _top(self, rows: list[list[str]], column: int) -> list[str]:
        at = self.kept[column]
        return [row[at].strip() for row in rows[:SAMPLE_ROWS] if at < len(row)]

    def _has_row_names(self, rows: list[list[str]]) -> bool:
        if not self.names or len(self.names) < 2:
            return False
        if self.names[0] == "index":  # from pandas' reset_index, or from a reply
            top = self._top(rows, 0)
            return all(map(str.isdigit, top)) and len(set(top)) == len(top)
        return self.names[0] in ("", "Unnamed: 0")


def _empty_columns(rows: list[list[str]], layout: Layout) -> set[int]:
    def is_empty(at: int) -> bool:
        return not any(row[at].strip() for row in rows if at < len(row))

    if layout.names is not None:
        return {at for at, name in enumerate(layout.names) if not name and is_empty(at)}
    # Without names a column is known by its place, so only margins go. In a lone row they are gaps.
    empty = set()
    for side in (range(layout.width), reversed(range(layout.width))) if len(rows) > 1 else ():
        for at in side:
            if not is_empty(at):
                break
            empty.add(at)
    return empty if len(empty) < layout.width else set()


def _unescaped(text: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from running a label."""
    return text[1:] if text.startswith(_ESCAPES) else text


def _fault(table: Table, cell: str, row: int, column: int) -> InvalidError:
    if could_be_thousands(cell.strip(SYMBOLS + " ")):
        what = (
            f"is {quoted(cell)}, and the table doesn't show whether that mark separates thousands"
            " or decimals. Name the decimal mark with decimal=. or decimal=,"
        )
        return table.fault("ambiguous_decimal", what, row, column)
    what = f"is {quoted(cell)}, not a plain number. Correct it"
    if row == len(table.values) - 1 and column == 0:
        what += ", remove the line if it is a note"
    elif row == 0 and table.names is None:
        what += ", set header=true if this row holds names"
    elif looks_numeric(cell) and ("," in cell or "." in cell):
        what += ", set decimal"
    what += ", or list it in na_values."
    return table.fault("not_a_number", what, row, column)
