"""From a posted table to the checked numbers that the engine gets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.sample import Sample
from pcaserve.errors import InvalidError, PcaserveError
from pcaserve.tables.columns import Columns, carried
from pcaserve.tables.table import Label, Table


@dataclass(slots=True)
class Selection:
    """A table's analysed columns, and all that a reply needs to say about the rest."""

    table: Table
    columns: Columns
    values: Floats
    roles: dict[int, str] = field(default_factory=dict)

    @property
    def sample(self) -> Sample:
        epsilon = self.table.epsilon
        return Sample(
            self.values, None, None if epsilon is None else epsilon[self.columns.positions]
        )

    @property
    def is_plain(self) -> bool:
        """Whether the table was taken just as it came, so that there is nothing to report."""
        return len(self.columns.positions) == self.columns.width and not self.table.reading

    @property
    def feature_names(self) -> Sequence[str]:
        return self.columns.names or [f"x{at}" for at in self.columns.positions]

    def set_aside(self) -> dict[int, str]:
        if len(self.columns.positions) == self.columns.width:
            return {}
        analysed, reasons = set(self.columns.positions), carried(self.table) | self.roles
        others = (at for at in range(self.columns.width) if at not in analysed)
        return {at: reasons.get(at, "not_selected") for at in others}

    def labels(self) -> dict[str, Sequence[Label]]:
        """What identifies each row: the index, then the columns that are carried as labels."""
        table = self.table
        labels = {} if table.index is None else {"index": table.index}
        for at, reason in self.set_aside().items():
            if reason in ("text", "row_names", "id", "label"):
                name = (table.names[at] if table.names else f"x{at}") or "index"
                labels[name if name not in labels else f"{name}.{at}"] = table.cells(at)
        return labels

    def index(self) -> Sequence[Label] | None:
        """The first labels that tell all the rows apart."""
        if self.table.index is not None:
            return self.table.index
        return next((c for c in self.labels().values() if len(set(c)) == len(c)), None)

    def report(self) -> dict[str, Any]:
        names = self.table.names
        return {
            **self.table.reading,
            "rows_read": len(self.table.values),
            "rows_dropped": len(self.table.values) - len(self.values),
            "columns_analysed": len(self.columns.positions),
            "columns_set_aside": [
                {"column": at, "column_name": names[at] if names else None, "reason": reason}
                for at, reason in self.set_aside().items()
            ],
            "missing_cells": 0,
        }

    def place(self, error: PcaserveError) -> PcaserveError:
        """An engine's error about one of the analysed columns, in terms of the posted table."""
        if error.feature is None:
            return error
        column = self.columns.positions[error.feature]
        return self.table.fault(error.code, f"is at fault. {error.detail}", error.row, column)


def select(table: Table, columns: Columns, roles: dict[int, str] | None = None) -> Selection:
    if table.labels:
        _check_numeric(table, columns.positions)
    values = table.values if columns.is_everything else table.values.take(columns.positions, axis=1)
    if not table.complete and not (good := np.isfinite(values)).all():
        row, feature = divmod(int(good.argmin()), values.shape[1])
        column = columns.positions[feature]
        if np.isnan(values[row, feature]):
            raise table.fault(
                "missing_value", "is missing. Fill it in, or drop the row.", row, column
            )
        raise table.fault("not_finite", "is NaN, infinite or too large for a float.", row, column)
    return Selection(table, columns, values, roles or {})


def _check_numeric(table: Table, positions: list[int]) -> None:
    faults = [_fault(table, at) for at in positions if at in table.labels]
    if faults:
        raise min(faults, key=lambda fault: fault.row or 0)


def _fault(table: Table, column: int) -> InvalidError:
    labels = table.labels[column]
    row = next((at for at, cell in enumerate(labels.cells) if cell is not None), 0)
    return labels.fault or table.fault("not_a_number", "is text, not a number.", row, column)
