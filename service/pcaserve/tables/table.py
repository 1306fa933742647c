"""The one form that every format is read into, and the one that every format is written from."""

import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from pcaserve.engine.arrays import Floats, Positions, dense
from pcaserve.errors import InvalidError, PcaserveError, PlacedError, quoted
from pcaserve.fields import Notice
from pcaserve.tables.limits import Limits
from pcaserve.tables.report import Reading

Label = str | int | float | bool | None

BYTES_IN_LISTS, BYTES_IN_A_SET = 32, 96
REPEATED_NAMES = Notice(
    code="duplicate_names", message="Repeated column names were numbered: a, a.1, a.2."
)


@dataclass(frozen=True)
class Labels:
    """A posted column that isn't plain numbers.

    With a `fault` it looks meant as numbers (one damaged cell, numbers in quotes), so it is never
    set aside silently: the fault is raised unless the caller leaves the column out.
    Booleans are numbers as well, so their table also has them in `values`, as 0 and 1.
    """

    cells: Sequence[Label]
    reason: Literal["text", "row_names", "boolean"] = "text"
    fault: InvalidError | None = None


@dataclass(frozen=True)
class Conventions:
    """How a table was written. Only one that people typed has a `header` that is true or false."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None  # if the table showed it
    empty_columns: tuple[int, ...] = ()
    units: dict[int, str] = field(default_factory=dict)  # %, a currency sign or "boolean"
    literal: bool = False


FROM_A_PROGRAM = Conventions()
DEFAULT_LIMITS = Limits()


class VectorColumn(NamedTuple):
    """A posted column with a whole vector in each cell. Its entries are a Table's first columns."""

    name: str  # empty if it goes by position
    width: int


@dataclass(slots=True)
class Table:
    """A posted table, before any column is chosen.

    `values` has every posted column, as float32 or float64. NaN is a missing cell, and
    fills the columns that are in `labels`. Readers leave infinities for `selection` to refuse.
    """

    values: Floats
    names: Sequence[str] | None = None
    labels: dict[int, Labels] = field(default_factory=dict)
    index: Sequence[Label] | None = None
    is_indexed: bool = False  # by pandas: `index`, or else the labels that are row names
    complete: bool = False  # the reader knows that every cell is finite
    epsilon: Floats | None = None  # each column's precision, if not that of `values`
    lines: Positions | None = None  # where each row starts in a text file or sheet, from 1
    reading: Reading = field(default_factory=Reading)  # what was detected, for the reply
    options: Mapping[str, Any] = field(default_factory=dict)  # given beside the data
    warnings: Sequence[Notice] = ()
    first_row: int = 0  # how many rows came before, if this is one batch of a longer table
    is_keyed: bool = False  # whether the names were a JSON object's keys, which have no order
    conventions: Conventions = FROM_A_PROGRAM
    vector: VectorColumn | None = None
    sheets: Sequence[str] = ()
    # The rows with a label such as Total, and any cell in such a row that isn't a number.
    captions: dict[int, str] = field(default_factory=dict)
    strays: dict[int, tuple[int, str]] = field(default_factory=dict)
    limits: Limits = DEFAULT_LIMITS  # of a sparse table
    sample_sheet: Table | None = None  # row by row; its columns count on from this one's
    posted: tuple[Table, list[int]] | None = None  # if transposed: from what, and which columns

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def as_dense(self) -> Table:
        """For work that needs it so, within the limit of the request that it came in."""
        if not self.is_sparse:
            return self
        self.limits.check(len(self.values), self.values.shape[1], "table, made dense for this,")
        return replace(self, values=dense(self.values))

    def cells(self, column: int) -> Sequence[Label]:
        """A column as labels: whole numbers without a decimal point, and None for a gap."""
        if self.sample_sheet and column >= self.values.shape[1]:
            return self.sample_sheet.cells(column - self.values.shape[1])
        if column in self.labels:
            return self.labels[column].cells
        values = dense(self.values[:, column : column + 1])[:, 0]
        if np.abs(values).max() <= 2**53 and ((whole := values.astype(np.int64)) == values).all():
            return list(whole.tolist())
        return [
            None if not math.isfinite(x) else int(x) if x.is_integer() and abs(x) <= 2**53 else x
            for x in values.tolist()
        ]

    @property
    def sheet_names(self) -> Sequence[str]:
        return (self.sample_sheet and self.sample_sheet.names) or ()

    def source_of(self, column: int) -> tuple[Table, int]:
        """This table or its sample sheet, and the column's place there."""
        width = self.values.shape[1]
        return (
            (self.sample_sheet, column - width)
            if self.sample_sheet and column >= width
            else (self, column)
        )

    def only(self, rows: Positions) -> Table:
        def among(cells: Sequence[Label]) -> list[Label]:
            return [cells[row] for row in rows.tolist()]

        return replace(
            self,
            values=self.values[rows],
            labels={at: replace(each, cells=among(each.cells)) for at, each in self.labels.items()},
            index=None if self.index is None else among(self.index),
            lines=None if self.lines is None else self.lines[rows],
        )

    def label_bytes(self) -> int:
        columns = [self.index or (), *(each.cells for each in self.labels.values())]
        return sum(map(bytes_of, columns))

    def units(self) -> dict[int, str]:
        booleans = {at: "boolean" for at, each in self.labels.items() if each.reason == "boolean"}
        return self.conventions.units | booleans

    def key_of(self, column: int) -> str:
        """What an option calls a column."""
        source, at = self.source_of(column)
        return str(at) if source.names is None else source.names[at]

    def number_repeated_names(self) -> None:
        if self.names is not None and len(set(self.names)) < len(self.names):
            self.names = distinct_names(self.names)
            self.warnings = [*self.warnings, REPEATED_NAMES]

    def fault(self, code: str, what: str, row: int | None, column: int | None) -> PlacedError:
        error = PlacedError(code, what)
        self.place(error, row, column)
        return error

    def stray(self, cell: str, row: int, column: int) -> PlacedError:
        """The fault of text in a column of numbers."""
        what = f"is {quoted(cell)}, not a plain number. Correct it, or list it in na_values."
        return self.fault("not_a_number", what, row, column).settled_by({"na_values": [cell[:200]]})

    def place(self, error: PcaserveError, row: int | None, column: int | None) -> None:
        """Tell an error where this row and column are in what was posted."""
        error.is_placed = True
        if self.sample_sheet and column is not None and column >= self.values.shape[1]:
            self.sample_sheet.place(error, row, column - self.values.shape[1])
            error.file = "labels"
            return
        if self.posted:
            table, columns = self.posted
            table.place(error, column, None if row is None else columns[row])
            return
        if row is not None:
            error.row = self.first_row + row
            error.line = None if self.lines is None else int(self.lines[row])
        if column is not None:
            error.column = column
            error.column_name = None if self.names is None else self.names[column]


@dataclass(frozen=True)
class Frame:
    """The main matrix of a reply, with the columns of labels that go to its left."""

    values: Floats
    names: Sequence[str]
    labels: Mapping[str, Sequence[Label]]
    # The labels that were a pandas index, each with the name that it had there.
    index: Mapping[str, str | None] = field(default_factory=dict)


def bytes_of(cells: Sequence[Label]) -> int:
    """About what labels take, with the lists and sets made of them. Repeats share one object."""
    sample = cells[:: len(cells) // 200 + 1]
    distinct = {id(cell): cell for cell in sample}.values()
    own = sum(sys.getsizeof(cell) + BYTES_IN_A_SET for cell in distinct)
    return len(cells) * (BYTES_IN_LISTS + own // max(len(sample), 1))


def needs_dense(what: str, remedy: str = "") -> InvalidError:
    message = (
        f"{what} would make the sparse table dense. {remedy or 'Send it dense, or do without.'}"
    )
    return InvalidError("needs_dense", message)


def no_rows() -> InvalidError:
    return InvalidError(
        "empty_table", "The table has no rows of data. Send at least one row of numbers."
    )


def distinct_names(names: Sequence[str]) -> list[str]:
    """A repeated name gets .1, .2 and so on, as in R and pandas."""
    taken, repeats, result = set(names), Counter[str](), []
    for name in names:
        unique = name
        while repeats[name] and unique in taken:
            unique = f"{name}.{repeats[name]}"
            repeats[name] += unique in taken
        repeats[name] += 1
        taken.add(unique)
        result.append(unique)
    return result
