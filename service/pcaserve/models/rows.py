"""The numbers that a model works on: a table's columns, chosen at a fit or matched afterwards."""

from typing import Literal

import numpy as np
from pydantic import Field

from pcaserve.errors import InvalidError, PlacedError
from pcaserve.tables.columns import ColumnOptions, Columns, choose
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selecting import select, select_sample
from pcaserve.tables.selection import GapOptions, Selection
from pcaserve.tables.table import Table, needs_dense

# What `missing=model` does to a row with no values. Filled, it is the mean, and looks normal.
Blank = Literal["fill", "drop", "refuse"]


class MatchOptions(ReadOptions):
    """For rows that a model is applied to."""

    missing: Literal["error", "model", "drop"] = Field(
        "error",
        description="Refuse a gap, give it its expected value under a PCA model, or drop its row.",
    )


class TransformOptions(MatchOptions):
    n_components: int | None = Field(None, ge=1, description="Use only the leading components.")


class DiagnoseOptions(MatchOptions):
    include: list[Literal["contributions", "causes"]] = Field(
        [], description="Each column's part in both statistics; the columns behind each alarm."
    )
    run: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Raise `alarm` after so many rows in succession pass a limit.",
    )


def to_learn_from(
    table: Table, options: GapOptions, *, needs_label: bool = False, takes_sparse: bool = False
) -> Selection:
    """Gaps that are to be filled remain."""
    if table.is_sparse and not takes_sparse:
        raise needs_dense("This call", "/v1/models takes it as it is.")
    rows = select_sample(table, options, needs_label=needs_label)
    _need_rows(rows, "Exclude sparse columns, or fill the gaps.")
    rows.warnings += rows.notices()
    return rows


def matched(
    table: Table, columns: Columns, options: MatchOptions, blank: Blank, *, can_fill: bool
) -> Selection:
    """A model's columns in new rows. Gaps remain only under `missing=model`."""
    rows = select(table, columns.find_in(table), options.na_values)
    if columns.levels:
        rows.use_levels(columns.levels, others_are_gaps=options.missing == "model")
    if rows.gaps is None:
        return rows
    if options.missing == "error":
        ways = ("drop", "model") if can_fill else ("drop",)
        rows.refuse_gaps(f"Fill it in, or set missing to {' or '.join(ways)}.", *ways)
    if options.missing == "drop":
        rows.drop(np.logical_or.reduce(rows.gaps, axis=1))
    elif blank != "fill" and (empty := np.logical_and.reduce(rows.gaps, axis=1)).any():
        if blank == "refuse":
            what = "is missing, like the whole row, which can't be judged. Leave the row out."
            raise table.fault("missing_value", what, int(empty.argmax()), rows.columns.positions[0])
        rows.drop(empty)
    _need_rows(rows, "Send rows with values, or fill the gaps with missing=model.")
    rows.must_fill = options.missing == "model"
    return rows


def scores_in(table: Table, names: list[str], options: ReadOptions) -> Selection:
    """Columns named PC1, PC2, … go by name, in any order; any others by position."""
    table = table.as_dense()
    if count := len(set(names).intersection(table.names or ())):
        columns = Columns(count, list(range(count)), names[:count]).find_in(table)
    else:
        columns = choose(table, ColumnOptions(), doubts=False)
    scores = select(table, columns, options.na_values)
    scores.refuse_gaps("Every score is needed.")
    return scores


def check_not_correlations(rows: Selection) -> None:
    values = rows.values
    if len(values) < 2 or values.shape[0] != values.shape[1] or (values.diagonal() != 1).any():
        return
    if np.abs(values).max() <= 1 and np.allclose(values, values.T, atol=0.011):
        error = InvalidError(
            "ambiguous_matrix",
            "The table is symmetric with ones on its diagonal, like a correlation matrix."
            " If it is one, set matrix=correlation and n_samples; if its rows are observations,"
            " set literal=true.",
        )
        raise error.settled_by({"literal": True})


def _need_rows(rows: Selection, remedy: str) -> None:
    if len(rows.values):
        return
    if rows.gaps is not None and (empty := rows.gaps.all(axis=0)).any() and not empty.all():
        with rows:
            what = f"has no values, so no row is left. {remedy}"
            raise PlacedError("empty_column", what, feature=int(empty.argmax()))
    raise InvalidError("too_few_rows", f"Every row has a gap, so none is left. {remedy}")
