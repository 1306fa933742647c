"""The same columns from each part of a long table, as they would be chosen from all of it."""

from dataclasses import replace

import numpy as np

from pcaserve.errors import InvalidError
from pcaserve.fields import Notice
from pcaserve.tables import roles
from pcaserve.tables.codes import Extremes
from pcaserve.tables.columns import Columns, choose, conventions_of, worded
from pcaserve.tables.report import Input, summed
from pcaserve.tables.selecting import select_sample, serving
from pcaserve.tables.selection import SampleOptions, Selection
from pcaserve.tables.table import Table, no_rows


class PartSelector:
    """Unless `columns` are given, the first part settles them, but for any that are still empty.

    Those wait: text makes one a label, and a number makes it a feature with gaps above.
    """

    def __init__(
        self, options: SampleOptions, columns: Columns | None, *, of_model: bool = False
    ) -> None:
        self._options, self._columns, self._of_model = options, columns, of_model
        self._chooses = columns is None
        self._waiting: dict[int, InvalidError] = {}  # by feature, with the error if it stays empty
        self._report: Input | None = None
        self.warnings: list[Notice] = []
        self.extremes: Extremes | None = None
        self.has_started_over = False  # with the last part, since every earlier row has a gap

    @property
    def rows_read(self) -> int:
        return self._report["rows_read"] if self._report else 0

    @property
    def is_settled(self) -> bool:
        return self._columns is not None and not self._waiting

    def select(self, table: Table) -> Selection:
        table.first_row = self.rows_read
        table.number_repeated_names()
        if self._columns is None:
            self._columns = choose(table, self._options, serving(table, self._options))
            self._note_empty(table, self._columns)
        elif self._chooses and table.values.shape[1] == self._columns.width:
            self._columns = replace(self._columns, conventions=conventions_of(table))
        self.has_started_over = bool(self._waiting) and self._settle_waiting(table, self._columns)
        ready = [at for at in range(len(self._columns.positions)) if at not in self._waiting]
        columns = (self._columns.only(ready) if self._waiting else self._columns).find_in(table)
        if not self._of_model:
            self._check_others(table, columns)
        rows = select_sample(table, self._options, columns)
        self._add(rows)
        return rows

    def finish(self) -> tuple[Columns, Input]:
        if self._waiting:
            raise next(iter(self._waiting.values()))
        if not (self._columns and self._report):
            raise no_rows()
        return self._columns, self._report

    def _note_empty(self, table: Table, columns: Columns) -> None:
        gappy = np.flatnonzero(np.isnan(table.values[0, columns.positions])).tolist()
        numbers = len(columns.positions) - len(columns.levels)
        empty = [at for at in gappy if at < numbers and _is_empty(table, columns.positions[at])]
        is_open = self._options.features is None and table.vector is None
        if is_open and len(empty) < len(columns.positions):
            code = "missing_value" if self._options.missing == "error" else "empty_column"
            what = "is missing. Set missing=drop, or leave an empty column out with exclude."
            self._waiting = {at: table.fault(code, what, 0, columns.positions[at]) for at in empty}

    def _settle_waiting(self, table: Table, columns: Columns) -> bool:
        """Whether a column has turned out to hold numbers."""
        positions, labels = columns.find_in(table).positions, worded(table)
        filled = [at for at in self._waiting if not _is_empty(table, positions[at])]
        numeric = [at for at in filled if positions[at] not in labels]
        if numeric and self._options.missing == "error":
            raise self._waiting[numeric[0]]
        kept = sorted(set(range(len(positions))).difference(filled).union(numeric))
        self._columns = columns.only(kept)
        still = self._waiting.keys() - filled
        self._waiting = {new: self._waiting[old] for new, old in enumerate(kept) if old in still}
        return bool(numeric)

    def _check_others(self, table: Table, columns: Columns) -> None:
        """Columns that were set aside must stay what they seemed."""
        if any(labels.fault for labels in table.labels.values()):
            select_sample(table, self._options)  # raises it, unless the column is left out
        for position, _, role in columns.carried:
            if (row := roles.first_misfit(table, position, role)) is not None:
                what = (
                    "shows that this column doesn't just number or date the rows, as the first"
                    " did. Leave it out with exclude, or analyse it with literal=true."
                )
                doubt = table.fault("ambiguous_column", what, row, position)
                raise doubt.settled_by({"exclude": [table.key_of(position)]}, {"literal": True})

    def _add(self, rows: Selection) -> None:
        report = rows.report()
        report.pop("dropped_rows", None)  # there could be any number
        self.warnings += [each for each in rows.table.warnings if each not in self.warnings]
        if self._report is None:
            self._report = report
            self.warnings += () if self._of_model else rows.notices()
        else:
            if self.has_started_over:
                self._report["rows_dropped"] = self._report["rows_read"]
                self._report["missing_cells"] += self._report["rows_read"]
            self._report = summed(self._report, report)
            if self._chooses:
                self._report["columns_analysed"] = report["columns_analysed"]
                self._report["columns_set_aside"] = report["columns_set_aside"]
        if self.extremes and rows.extremes and not self.has_started_over:
            self.extremes = self.extremes.merge(rows.extremes)
        else:
            self.extremes = rows.extremes


def _is_empty(table: Table, column: int) -> bool:
    return column not in table.labels and bool(np.isnan(table.values[:, column]).all())
