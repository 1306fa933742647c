"""A table in which one column holds each row's whole vector, whatever its format.

The vector's entries become the Table's first columns. The other columns follow as labels, with
their cells just as they came: a float would round a long id.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.errors import InvalidError, PlacedError, quoted, suggestion
from pcaserve.tables import vector_cells
from pcaserve.tables.json_numbers import NUMERIC, as_floats
from pcaserve.tables.limits import LABEL_BYTES, Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Label, Labels, Table, VectorColumn

Names = Sequence[str] | None
Others = Sequence[tuple[str, Sequence[Label]]]  # each column's name and cells


def find(options: ReadOptions, names: Names, width: int) -> int | None:
    """Where the vector is among the posted columns, if anywhere. Without names, by position."""
    if options.vector is None:
        fitted = options.fitted_vector
        return names.index(fitted) if fitted and names and fitted in names else None
    if names is None:
        is_position = options.vector.isdecimal() and int(options.vector) < width
        return int(options.vector) if is_position else None
    if options.vector not in names:
        raise no_such_column(options.vector, names)
    return names.index(options.vector)


def no_such_column(name: str, names: Sequence[str]) -> InvalidError:
    return InvalidError(
        "unknown_column",
        f"vector names {quoted(name)}, but there is no such column.{suggestion(name, names)}",
        column_name=name[:200],
    )


def needed_as_numbers(options: ReadOptions) -> set[str]:
    """The columns that a fit computes with, though it doesn't analyse them."""
    named = [options.if_present("weights"), *options.if_present("supplementary", ())]
    return {str(column) for column in named if column is not None}


class VectorReader:
    """Makes a Table of each part of one file. The first vector settles the length for all."""

    def __init__(self, names: Names, position: int, options: ReadOptions, limits: Limits) -> None:
        self.position = position
        self.width = 0
        self._name = None if names is None else names[position]
        self._limits = limits
        self._gaps = set(options.na_values)
        self._numbers = needed_as_numbers(options)
        self._entry_names: list[str] = []
        self._dtype = np.dtype(np.float64)

    def from_cells(self, cells: Sequence[Any], others: Others) -> Table:
        """A fault has its row within this part."""
        if self._gaps:
            cells = [None if type(cell) is str and cell in self._gaps else cell for cell in cells]
        try:
            vectors = vector_cells.decode(cells, self._limits)
        except PlacedError as fault:
            raise self._placed(fault) from None
        lengths = np.array([np.nan if each is None else len(each) for each in vectors])
        first = next((each for each in vectors if each is not None), np.empty(0))
        table = self.blank(lengths, first.dtype, others)
        entries = table.values[:, : self.width]
        with np.errstate(over="ignore", invalid="ignore"):  # infinities are refused later
            for row, vector in enumerate(vectors):
                entries[row] = np.nan if vector is None else vector
        return table

    def blank(self, lengths: Floats, dtype: np.dtype[Any], others: Others) -> Table:
        """With all but the vectors filled in. Their `lengths` are NaN for a gap."""
        if not self.width:
            self._settle(lengths, dtype)
        if (wrong := (lengths != self.width) & ~np.isnan(lengths)).any():
            row = int(wrong.argmax())
            what = (
                f"has {lengths[row]:,.0f} numbers, but the first vector has {self.width:,}."
                " Send vectors of one length, from one embedding model."
            )
            raise self._placed(PlacedError("ragged_row", what, row=row))
        rows, width = len(lengths), self.width + len(others)
        self._limits.check(rows, width)
        self._limits.check_text(rows * len(others) * LABEL_BYTES)
        table = Table(np.empty((rows, width), self._dtype))
        table.vector = VectorColumn(self._name or "", self.width)
        if others:
            table.names = [*self._entry_names, *(name for name, _ in others)]
        for at, (name, cells) in enumerate(others, self.width):
            self._put(table, at, name, cells)
        return table

    def _settle(self, lengths: Floats, dtype: np.dtype[Any]) -> None:
        (present,) = np.nonzero(~np.isnan(lengths))
        if not len(present):
            what = "is missing, and no row near it shows the vectors' length. Leave such rows out."
            raise self._placed(PlacedError("missing_value", what, row=0))
        row = int(present[0])
        if not lengths[row]:
            what = "is an empty vector. Send its numbers, or null for a gap."
            raise self._placed(PlacedError("invalid_vector", what, row=row))
        self.width = int(lengths[row])
        self._limits.check(1, self.width)
        self._entry_names = [f"{self._name or 'vector'}_{entry}" for entry in range(self.width)]
        self._dtype = dtype

    def _put(self, table: Table, at: int, name: str, cells: Sequence[Label]) -> None:
        if self._gaps:
            cells = [None if cell in self._gaps else cell for cell in cells]
        if name in self._numbers and set(map(type, cells)) <= NUMERIC:
            _widen(table)
            table.values[:, at] = as_floats([cells])
        else:
            table.values[:, at] = np.nan
            table.labels[at] = Labels(cells)

    def _placed(self, fault: PlacedError) -> PlacedError:
        fault.column, fault.column_name = self.position, self._name
        return fault


def _widen(table: Table) -> None:
    """To float64, for a column of other numbers. The vectors keep their own precision."""
    if table.values.dtype != np.float64:
        table.epsilon = np.full(table.values.shape[1], np.finfo(table.values.dtype).eps, float)
        with np.errstate(invalid="ignore"):  # cells that aren't filled in yet may hold anything
            table.values = table.values.astype(np.float64)
