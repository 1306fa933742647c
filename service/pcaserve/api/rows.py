"""The numbers that a route works on: a posted table's columns, chosen or matched, without gaps."""

from typing import Literal, TypeVar

import numpy as np

from pcaserve.api.call import Call
from pcaserve.api.options import MatchOptions
from pcaserve.engine.expectation import expected
from pcaserve.engine.impute import ImputeOptions
from pcaserve.errors import InvalidError
from pcaserve.models import work
from pcaserve.models.model import Model
from pcaserve.tables.selection import GapOptions, Selection, select, select_sample
from pcaserve.tables.table import Table

Matching = TypeVar("Matching", bound=MatchOptions)
# What `missing=model` does to a row with no values. Filled, it is the mean, and looks normal.
Blank = Literal["fill", "drop", "refuse"]


def sample(
    call: Call,
    table: Table,
    options: GapOptions,
    filling: ImputeOptions | None = None,
    *,
    needs_label: bool = False,
) -> Selection:
    """The rows to learn from."""
    rows = call.selection = select_sample(table, options, needs_label=needs_label)
    _need_rows(rows, "Exclude sparse columns, or fill the gaps.")
    call.warn(rows.notices())
    if rows.gaps is not None and options.missing not in ("error", "drop"):
        call.spend(work.filling(len(rows.values), rows.values.shape[1], options.missing))
        rows.fill_gaps(filling or ImputeOptions(method=options.missing))
    return rows


def read_for(
    call: Call, model: Model, kind: type[Matching], blank: Blank = "fill"
) -> tuple[Selection, Matching]:
    """The posted rows that a model is to be applied to, and the options."""
    table, options = call.read(kind, model.options.na_values)
    return for_model(call, table, options, model, blank), options


def for_model(
    call: Call, table: Table, options: MatchOptions, model: Model, blank: Blank = "fill"
) -> Selection:
    columns = model.columns.find_in(table)
    rows = call.selection = select(table, columns, options.na_values)
    if rows.gaps is None:
        return rows
    if options.missing == "error":
        also = " or model" if model.options.method == "pca" else ""
        rows.refuse_gaps(f"Fill it in, or set missing to drop{also}.")
    if options.missing == "drop":
        rows.drop(np.logical_or.reduce(rows.gaps, axis=1))
    elif blank != "fill" and (empty := np.logical_and.reduce(rows.gaps, axis=1)).any():
        if blank == "refuse":
            what = "is missing, like the whole row, which can't be judged. Leave the row out."
            raise table.fault("missing_value", what, int(empty.argmax()), columns.positions[0])
        rows.drop(empty)
    _need_rows(rows, "Send rows with values, or fill the gaps with missing=model.")
    if options.missing == "model":
        pca = model.pca("missing=model")
        call.expect(len(rows.values), pca.n_features, 4 * pca.n_components**2)
        rows.values = expected(pca, rows.values)
    return rows


def _need_rows(rows: Selection, remedy: str) -> None:
    if len(rows.values):
        return
    if rows.gaps is not None and (empty := rows.gaps.all(axis=0)).any() and not empty.all():
        detail = f"It has no values, so no row is left. {remedy}"
        raise InvalidError("empty_column", detail, feature=int(empty.argmax()))
    raise InvalidError("too_few_rows", f"Every row has a gap, so none is left. {remedy}")
