"""The rows and columns of a table that are analysed, and what a reply says of the rest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from pydantic import Field

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.engine.impute import ImputeOptions, Method, impute
from pcaserve.engine.sample import Sample
from pcaserve.errors import PcaserveError, PlacedError, quoted, suggestion
from pcaserve.fields import Notice
from pcaserve.tables.categories import Levels, positions_among, with_gaps
from pcaserve.tables.codes import Extremes
from pcaserve.tables.columns import Column, ColumnOptions, Columns, worded
from pcaserve.tables.report import Input, Reason, Remarks
from pcaserve.tables.roles import counts_up, is_identifier
from pcaserve.tables.table import Label, Table

# The reasons for which a column that isn't analysed travels with the rows.
IDENTIFYING = ("text", "row_names", "id", "row_number", "date", "time")
_ROLES = {
    "id": "identifies the rows",
    "row_number": "numbers the rows",
    "date": "holds dates",
    "time": "is the rows' time",
}


class GapOptions(ColumnOptions):
    na_values: list[str] = Field([], description="Cells that count as missing.")
    missing: Literal["error", "drop", Method] = Field(
        "error", description="Refuse a gap, drop its row, or fill it in as `/v1/impute` does."
    )


class SampleOptions(GapOptions):
    weights: Column | None = Field(
        None, description="The column of frequencies: weight 3 equals three copies of the row."
    )


class CategoryOptions(SampleOptions):
    categorical: list[Column] = Field([], description="Columns to analyse as categories.")
    supplementary: list[Column] = Field(
        [], description="Columns to relate to the components, with no part in the fit."
    )


@dataclass(slots=True)
class Selection:
    """A table's analysed columns, and all that a reply needs to say about the rest.

    Within a `with` on it, an error about one of its features gets its place in the posted table.
    """

    table: Table
    columns: Columns
    values: Floats
    gaps: Flags | None  # in the rows as posted; None if there were none
    roles: dict[int, Reason] = field(default_factory=dict)
    weights: Floats | None = None
    kept: Positions | None = None  # None if no row was dropped
    extremes: Extremes | None = None  # of a table that people typed, where gaps may have codes
    must_fill: bool = False  # whether the model is to fill the gaps that remain
    warnings: list[Notice] = field(default_factory=list)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, PcaserveError) or error.is_placed:
            return
        if error.feature is not None or isinstance(error, PlacedError):
            row = None if error.row is None else self._posted(error.row)
            column = None if error.feature is None else self.columns.positions[error.feature]
            error.row = error.feature = None
            self.table.place(error, row, column)

    @property
    def row_numbers(self) -> Positions:
        """From 0, in the table as posted."""
        return np.arange(len(self.values)) if self.kept is None else self.kept

    @property
    def sample(self) -> Sample:
        epsilon = self.table.epsilon
        if epsilon is not None:
            epsilon = epsilon[self.columns.positions]
        elif self.values.dtype != self.table.values.dtype:  # widened when gaps were filled
            epsilon = np.full(self.values.shape[1], np.finfo(self.table.values.dtype).eps, float)
        return Sample(self.values, self.weights, epsilon)

    @property
    def is_plain(self) -> bool:
        """Whether the table was taken just as it came, so that there is nothing to report."""
        whole = len(self.columns.positions) == self.columns.width and self.kept is None
        table = self.table
        return (
            whole and self.gaps is None and not (table.reading or table.warnings or self.warnings)
        )

    def refuse_gaps(self, remedy: str, *ways: str) -> None:
        """`ways` are the values of `missing` that would do."""
        if self.gaps is not None:
            row, feature = divmod(int(self.gaps.argmax()), self.gaps.shape[1])
            column = self.columns.positions[feature]
            fault = self.table.fault("missing_value", f"is missing. {remedy}", row, column)
            raise fault.settled_by(*({"missing": way} for way in ways))

    def drop(self, unwanted: Flags) -> None:
        if unwanted.any():
            wanted = np.flatnonzero(~unwanted)
            self.kept = self.row_numbers[wanted]
            is_tail = len(wanted) > 0 and not unwanted[wanted[0] :].any()  # which needs no copy
            self.values = self.values[wanted[0] :] if is_tail else self.values[wanted]
            self.weights = None if self.weights is None else self.weights[wanted]

    def levels_in_use(self) -> list[list[str]]:
        """Those of the rows that remain."""
        levels = self.columns.levels
        codes = self.values[:, self.values.shape[1] - len(levels) :]
        return [
            [names[int(code)] for code in np.unique(column[~np.isnan(column)])]
            for column, names in zip(codes.T, levels, strict=True)
        ]

    def use_levels(self, levels: Levels, *, others_are_gaps: bool = False) -> None:
        """Count each category's rows among these levels, in place of its own."""
        pairs = zip(self.columns.levels, levels, strict=True)
        for feature, (own, wanted) in enumerate(pairs, self.values.shape[1] - len(levels)):
            codes = self.values[:, feature]
            (rows,) = np.nonzero(~np.isnan(codes))
            positions = np.array(positions_among(own, wanted))[codes[rows].astype(np.intp)]
            if len(unseen := rows[positions < 0]):
                if not others_are_gaps:
                    raise self._unseen(own[int(codes[unseen[0]])], wanted, int(unseen[0]), feature)
                if self.gaps is None:
                    self.gaps = np.zeros((len(self.table.values), self.values.shape[1]), bool)
                self.gaps[self.row_numbers[unseen], feature] = True
            codes[rows] = np.where(positions < 0, np.nan, positions)
        self.columns = replace(self.columns, levels=levels)

    def _unseen(self, level: str, known: Sequence[str], row: int, feature: int) -> PlacedError:
        what = (
            f"is {quoted(level)}, a level that the fit never saw.{suggestion(level, known)}"
            " With missing=model, it counts as a gap."
        )
        column = self.columns.positions[feature]
        fault = self.table.fault("unknown_level", what, self._posted(row), column)
        return fault.settled_by({"missing": "model"})

    def fill_gaps(self, options: ImputeOptions) -> None:
        if self.gaps is not None:
            with self:
                self.values = impute(self.sample, options)

    def filled(self, options: GapOptions, rank: int | None = None) -> Sample:
        """The sample, once its gaps are filled as `missing` says."""
        if self.gaps is not None and options.missing not in ("error", "drop"):
            self.fill_gaps(ImputeOptions(method=options.missing, n_components=rank))
        return self.sample

    def cells(self, column: int) -> Sequence[Label]:
        return self._remaining(self.table.cells(column))

    def classes(self) -> Sequence[Label]:
        """The label column, which must have no gaps."""
        (column,) = (at for at, role in self.roles.items() if role == "label")
        cells = with_gaps(self.cells(column), self.table)
        if None in cells:
            what = "is missing, so the row has no class. Use missing=drop."
            fault = self.table.fault("missing_value", what, self._posted(cells.index(None)), column)
            raise fault.settled_by({"missing": "drop"})
        return cells

    def notices(self) -> Iterator[Notice]:
        """What whoever learns from these rows should be told."""
        for position, name, role in self.columns.carried:
            yield Notice(
                code="column_set_aside",
                message=f"The column {quoted(name or position)} {_ROLES[role]}, so it is a label."
                " To analyse it, name it in features, or set literal=true.",
            )
        name = self.columns.names[0] if self.columns.names else None
        if name is not None and not self.table.is_sparse and counts_up(name, self.values[:, 0]):
            yield Notice(
                code="running_number",
                message=f"The column {quoted(name)} counts up row by row, and was analysed."
                " If it only numbers or dates the rows, give it as label, or exclude it.",
            )

    def unseen(self) -> list[Notice]:
        """A notice of the cells that were filled in, and so could show no fault."""
        if self.gaps is None:
            return []
        counts = self.gaps.sum(axis=0)
        message = (
            f"{counts.sum():,} cells were filled in, {counts.max():,} of them in the column"
            f" {quoted(self.columns.labels[counts.argmax()])}. A fault there raises no alarm."
        )
        return [Notice(code="filled_cells", message=message)]

    def set_aside(self) -> dict[int, Reason]:
        if len(self.columns.positions) == self.columns.width:
            return {}
        analysed, names = set(self.columns.positions), self.table.names
        reasons: dict[int, Reason] = {each.position: each.role for each in self.columns.carried}
        reasons |= worded(self.table) | self.roles
        others = (at for at in range(self.columns.width) if at not in analysed)
        return {
            at: reasons.get(at, "id" if names and is_identifier(names[at]) else "not_selected")
            for at in others
        }

    def labels(self) -> dict[str, Sequence[Label]]:
        """What identifies each row: the index, then the columns that are carried as labels."""
        table = self.table
        labels: dict[str, Sequence[Label]] = {}
        if table.index is not None:
            labels["index"] = self._remaining(table.index)
        if self.kept is not None:  # under a name that no reader takes for a measurement
            labels["row_id"] = self.kept.tolist()
        for at, reason in self.set_aside().items():
            if reason in (*IDENTIFYING, "label", "supplementary"):
                name = (table.names[at] if table.names else f"x{at}") or "index"
                labels[name if name not in labels else f"{name}.{at}"] = self.cells(at)
        for at, name in enumerate(table.sheet_names, table.values.shape[1]):
            labels.setdefault(name, self.cells(at))
        return labels

    def pandas_index(self) -> dict[str, str | None]:
        """Those of `labels` that came as a pandas index, each with its name there."""
        table = self.table
        if not table.is_indexed or table.index is not None:
            return {"index": None} if table.is_indexed else {}
        index: dict[str, str | None] = {}
        for at, reason in self.set_aside().items():
            if reason == "row_names":
                name = table.key_of(at)
                name = "" if re.fullmatch(r"\.\d+", name) else name  # a second unnamed level
                index[table.key_of(at) or "index"] = name or None
        return index

    def index(self) -> Sequence[Label] | None:
        """The index or else the first labels that tell all the rows apart, if only by position."""
        labels = self.labels_of_rows()
        return self.kept.tolist() if labels is None and self.kept is not None else labels

    def labels_of_rows(self) -> Sequence[Label] | None:
        if self.table.index is not None:
            return self._remaining(self.table.index)
        for at, reason in self.set_aside().items():
            if reason in IDENTIFYING:
                cells = self.cells(at)
                if len(set(cells)) == len(cells):
                    return cells
        return None

    def report(self) -> Input:
        names, read = self.table.names, len(self.table.values)
        report: Input = {
            **self.table.reading,  # type: ignore[typeddict-item]
            "rows_read": read,
            "rows_dropped": read - len(self.values),
            "columns_analysed": len(self.columns.positions),
            "columns_set_aside": [
                {"column": at, "column_name": names[at] if names else None, "reason": reason}
                for at, reason in self.set_aside().items()
            ],
            "missing_cells": 0 if self.gaps is None else int(np.count_nonzero(self.gaps)),
        }
        if self.kept is not None:
            report["dropped_rows"] = np.delete(np.arange(read), self.kept)
        if self.gaps is not None:
            gappy = np.flatnonzero(self.gaps.any(axis=1))
            if len(filled := gappy if self.kept is None else np.intersect1d(gappy, self.kept)):
                report["imputed_rows"] = filled
        return report

    def all_warnings(self) -> list[Notice]:
        return [*self.table.warnings, *self.warnings]

    def remarks(self) -> Remarks:
        remarks = Remarks(warnings=self.all_warnings(), input=self.report())
        if (index := self.index()) is not None:
            remarks["index"] = index
        return remarks

    def _posted(self, row: int) -> int:
        return row if self.kept is None else int(self.kept[row])

    def _remaining(self, cells: Sequence[Label]) -> Sequence[Label]:
        return cells if self.kept is None else [cells[at] for at in self.kept.tolist()]
