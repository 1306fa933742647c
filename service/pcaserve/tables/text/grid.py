"""A grid of text to Tables, block by block. Text files and sheets share this."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.errors import InvalidError, quoted
from pcaserve.tables import notation
from pcaserve.tables.cells import is_meant_as_numbers
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.notation import BOOLEANS, could_be_thousands
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Reading
from pcaserve.tables.roles import is_identifier
from pcaserve.tables.summaries import captions_among
from pcaserve.tables.table import Conventions, Labels, Table
from pcaserve.tables.text import layout
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows
from pcaserve.tables.text.outline import Outline

FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")
_ESCAPES = tuple("'" + mark for mark in FORMULA_MARKS)
_NOT_A_QUANTITY = re.compile(r"0\d+|\d{16,}").fullmatch


class Spelled(NamedTuple):
    """A column of text: its distinct spellings, and which of them each row has."""

    spellings: list[str]
    codes: NDArray[Any]

    @classmethod
    def of(cls, cells: Sequence[str]) -> Spelled:
        numbered = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        return cls(list(numbered), np.fromiter(map(numbered.get, cells), np.intp, len(cells)))


class Parsed(NamedTuple):
    """A block's columns of plain numbers, and the others, which `values` has room for."""

    values: Floats
    spelled: dict[int, Spelled]


class Grid:
    """Turns each block of one table's rows into a Table, by what the earlier ones showed.

    `known` are the columns of a model, or of a job's first file. A sheet has no `delimiter`.
    """

    def __init__(
        self,
        first: Rows,
        options: ReadOptions,
        limits: Limits,
        known: Columns | None,
        delimiter: str | None,
        quotes_names: bool = False,
        shown: Iterable[str] | None = None,
    ) -> None:
        """`shown` are the cells that show the decimal mark, if not all do."""
        self.limits, self._options, self._delimiter = limits, options, delimiter
        cells = chain.from_iterable(first.cells) if shown is None else shown
        self.notation = notation.of_table(cells, options, delimiter, known)
        found = layout.find(first, self.notation, options, delimiter, known, quotes_names)
        limits.check(1, found.width)
        self.start, self.width, self.kept = found.start, found.width, found.kept
        self.names = found.names and [unescaped(found.names[at]) for at in self.kept]
        self.reading = Reading(decimal=".", header=found.names is not None)
        if delimiter:
            self.reading["delimiter"] = delimiter
        self._outline = Outline(found, options, self.reading)

        # Positions from here on are among the kept columns.
        top = first.cells[self.start : self.start + SAMPLE_ROWS]
        self._row_names = self._has_row_names(top)
        self.text = {0} if self._row_names or found.has_words else set()
        for at, name in enumerate(self.names or ()):
            if is_identifier(name) and any(map(_NOT_A_QUANTITY, self._cells_in(top, at))):
                self.text.add(at)
        if known and known.names and self.names:  # a model's columns are numbers, however they look
            self.text = {at for at in self.text if self.names[at] not in known.names}
        self.spelled = set(self.text)  # all that aren't plain numbers
        self._units: dict[int, str] = {}
        self._has_numbers = np.zeros(len(self.kept), bool)

    @property
    def is_full(self) -> bool:
        return self._outline.room == 0

    def make_labels(self, places: Iterable[int]) -> None:
        self.text.update(places)
        self.spelled.update(places)

    def convert(self, rows: Rows) -> Table | None:
        """Rows of any kind, cell by cell."""
        rows = self._outline.data_in(rows)
        if not rows.cells:
            return None
        count, width = len(rows.cells), len(self.kept)
        self.limits.check(count, width)
        cells = list(chain.from_iterable(rows.cells))
        if self._delimiter:
            self.notation = self.notation.after(cells)
        values = np.empty((count, width))
        others = self._fill_plain(values, cells, range(width))
        spelled = {at: Spelled.of(cells[at::width]) for at in others}
        return self._table(Parsed(values, spelled), rows.lines)

    def accept(self, parsed: Parsed, lines: Sequence[int]) -> Table | None:
        """Rows that were read in bulk, unless they need a closer look."""
        if not self.spelled <= parsed.spelled.keys():  # learnt since they were read
            return None
        plain = [at for at in range(len(self.kept)) if at not in parsed.spelled]
        if plain:  # a row without a number may be blank, or a note
            suspects = parsed.values[np.isnan(parsed.values[:, plain[0]])]
            if np.isnan(suspects[:, plain]).all(axis=1).any():
                return None
        if not plain or not self._outline.takes_whole(lines):
            return None
        self.limits.check(*parsed.values.shape)
        if not self.notation.is_settled and (parsed.values > np.floor(parsed.values)).any():
            self.notation = self.notation._replace(is_settled=True)
        return self._table(parsed, lines)

    def finish(self) -> None:
        self._outline.finish()

    def _fill_plain(self, values: Floats, cells: list[str], columns: range) -> Iterator[int]:
        """Convert the plain columns, many at once where rows are few, and yield the others."""
        count, width = values.shape
        if len(columns) <= max(count, 8):
            for at in columns:
                numbers = None if at in self.spelled else self.notation.plain(cells[at::width])
                if numbers is None:
                    yield at
                else:
                    values[:, at] = numbers
            return
        start, stop = columns.start, columns.stop
        if self.spelled.isdisjoint(columns):
            rows = (cells[at + start : at + stop] for at in range(0, len(cells), width))
            if (block := self.notation.plain(list(chain.from_iterable(rows)))) is not None:
                values[:, start:stop] = block.reshape(count, -1)
                return
        step = math.ceil(len(columns) / 8)
        for at in range(0, len(columns), step):
            yield from self._fill_plain(values, cells, columns[at : at + step])

    def _table(self, parsed: Parsed, lines: Sequence[int]) -> Table:
        starts = np.arange(lines[0], lines[-1] + 1) if isinstance(lines, range) else np.array(lines)
        table = Table(parsed.values, self.names, lines=starts, reading=self.reading)
        if parsed.spelled and not self._options.literal:
            table.captions = _captions(parsed.spelled.values())
        for at, column in parsed.spelled.items():
            self._put(table, at, column)
        self._has_numbers |= table.values[0] == table.values[0]  # which NaN isn't
        if unknown := list({*(~self._has_numbers).nonzero()[0].tolist()} - self.text):
            self._has_numbers[unknown] = ~np.isnan(table.values[:, unknown]).all(axis=0)
        self.reading["decimal"] = self.notation.decimal or "."
        table.conventions = Conventions(
            header=self.names is not None,
            delimiter=self._delimiter,
            decimal=self.notation.decimal if self.notation.is_certain else None,
            empty_columns=tuple(self.reading.get("empty_columns", ())),
            units=dict(self._units),
            literal=self._options.literal,
        )
        return table

    def _put(self, table: Table, at: int, column: Spelled) -> None:
        """Fill in a column that isn't plain numbers."""
        spellings = list(map(str.strip, column.spellings))
        if at not in self.text and not self._has_numbers[at]:
            of_data = np.delete(column.codes, list(table.captions))
            counts = self._counted(spellings, of_data) or self._counted(spellings, column.codes)
            self._settle(at, counts)
        unit = self._units.get(at)
        table.values[:, at] = math.nan
        if at in self.text:
            table.labels[at] = self._labels(at, spellings, column.codes)
            return
        numbers = [self.notation.amount(spelling, unit) for spelling in spellings]
        table.values[:, at] = np.array(numbers, float)[column.codes]
        is_stray = np.array([number is None for number in numbers])[column.codes]
        for row in table.captions:  # they may well prove to be no rows of data
            if is_stray[row]:
                table.strays[row] = (at, spellings[column.codes[row]])
                is_stray[row] = False
        if is_stray.any():
            row = int(is_stray.argmax())
            fault = self._fault(table, spellings[column.codes[row]], row, at)
            table.labels[at] = Labels(self._labels(at, spellings, column.codes).cells, fault=fault)
            table.values[:, at] = math.nan
            self.spelled.add(at)
        elif unit == "boolean":
            cells = [each if each in BOOLEANS else None for each in spellings]
            table.labels[at] = Labels(np.array(cells, object)[column.codes].tolist(), "boolean")

    def _counted(self, spellings: list[str], codes: Positions) -> dict[str, int]:
        """How often each spelling comes, gaps aside."""
        counted = zip(spellings, np.bincount(codes, minlength=len(spellings)).tolist(), strict=True)
        return {cell: count for cell, count in counted if count and cell not in self.notation.gaps}

    def _settle(self, at: int, counts: dict[str, int]) -> None:
        """By a column's first cells, whether it is text, and any unit that its numbers share."""
        if not counts:
            self.spelled.add(at)  # a label may be spelled like a gap
        elif not is_meant_as_numbers(counts):
            self.make_labels([at])
        elif unit := notation.shared_unit(counts):
            self._units[at] = unit
            self.spelled.add(at)

    def _labels(self, at: int, spellings: list[str], codes: Positions) -> Labels:
        """A label that reads NA stays: it may be Namibia."""
        gaps = {"", *self._options.na_values}
        distinct = [None if each in gaps else unescaped(each) for each in spellings]
        cells = np.array(distinct, object)[codes].tolist()
        return Labels(cells, "row_names" if self._row_names and at == 0 else "text")

    def _fault(self, table: Table, cell: str, row: int, column: int) -> InvalidError:
        if could_be_thousands(cell.strip(notation.SYMBOLS + " ")) and not self.notation.is_certain:
            what = (
                f"is {quoted(cell)}, and the table doesn't show whether that mark separates"
                " thousands or decimals. Name the decimal mark with decimal=. or decimal=,"
            )
            fault = table.fault("ambiguous_decimal", what, row, column)
            return fault.settled_by({"decimal": "."}, {"decimal": ","})
        fault = table.stray(cell, row, column)
        other = "," if self.notation.decimal == "." else "."
        if row == 0 and table.names is None and self._options.header is None:
            fault.hints.append("If this row holds names, set header=true.")
            fault.remedies.append({"header": True})
        elif self.notation._replace(decimal=other).number(cell) is not None and other in cell:
            fault.hints.append(f"If the decimal mark is {other!r}, say so with decimal.")
            fault.remedies.append({"decimal": other})
        return fault

    def _cells_in(self, rows: list[list[str]], column: int) -> list[str]:
        place = self.kept[column]
        return [row[place].strip() for row in rows if place < len(row)]

    def _has_row_names(self, rows: list[list[str]]) -> bool:
        if not self.names or len(self.names) < 2:
            return False
        if self.names[0] == "index" and not self._options.literal:  # as from pandas' reset_index
            cells = self._cells_in(rows, 0)
            return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
        return self.names[0] in ("", "Unnamed: 0")


def _captions(columns: Iterable[Spelled]) -> dict[int, str]:
    """The rows with a label such as Total, each with that label."""
    captions: dict[int, str] = {}
    for spellings, codes in columns:
        if found := captions_among(spellings):
            rows = np.flatnonzero(np.isin(codes, found))
            labels = [spellings[code].strip() for code in codes[rows].tolist()]
            captions.update(zip(rows.tolist(), labels, strict=True))
    return captions


def unescaped(text: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from running a label."""
    return text[1:] if text.startswith(_ESCAPES) else text
