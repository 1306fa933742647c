"""The numbers that a route works on: a posted table's columns, chosen or matched, without gaps."""

from typing import TypeVar

import numpy as np

from pcaserve.api.call import Call
from pcaserve.api.options import MatchOptions
from pcaserve.engine.expectation import expected
from pcaserve.engine.impute import ImputeOptions, empty_column
from pcaserve.errors import InvalidError
from pcaserve.models import work
from pcaserve.models.model import Model
from pcaserve.tables.selection import GapOptions, Selection, select, select_sample
from pcaserve.tables.table import Table

Matching = TypeVar("Matching", bound=MatchOptions)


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
    _need_rows(rows)
    call.warn(rows.notices())
    if rows.gaps is not None and options.missing not in ("error", "drop"):
        call.spend(work.filling(len(rows.values), rows.values.shape[1], options.missing))
        rows.fill_gaps(filling or ImputeOptions(method=options.missing))
    return rows


def read_for(call: Call, model: Model, kind: type[Matching]) -> tuple[Selection, Matching]:
    """The posted rows that a model is to be applied to, and the options."""
    table, options = call.read(kind, model.options.na_values)
    return for_model(call, table, options, model), options


def for_model(call: Call, table: Table, options: MatchOptions, model: Model) -> Selection:
    rows = call.selection = select(table, model.columns.find_in(table), options.na_values)
    if rows.gaps is None:
        return rows
    if options.missing == "error":
        also = " or model" if model.options.method == "pca" else ""
        rows.refuse_gaps(f"Fill it in, or set missing to drop{also}.")
    if options.missing == "drop":
        rows.drop(np.logical_or.reduce(rows.gaps, axis=1))
        _need_rows(rows)
    else:
        pca = model.pca("missing=model")
        call.expect(len(rows.values), pca.n_features, 4 * pca.n_components**2)
        rows.values = expected(pca, rows.values)
    return rows


def _need_rows(rows: Selection) -> None:
    if len(rows.values):
        return
    if rows.gaps is not None and (empty := rows.gaps.all(axis=0)).any():
        raise empty_column(int(empty.argmax()))
    raise InvalidError(
        "too_few_rows",
        "Every row has a gap, so none is left. Exclude sparse columns, or fill the gaps.",
    )
