"""Columns that had no part in a fit, related to its scores as FactoMineR does."""

from typing import Annotated, NotRequired, TypedDict

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.projection import unit_rows
from pcaserve.fields import Vector, doc
from pcaserve.scheduling import tasks
from pcaserve.tables import categories
from pcaserve.tables.columns import locate
from pcaserve.tables.selecting import numbers_in
from pcaserve.tables.selection import CategoryOptions, Selection

BYTES_PER_LEVEL = 1000


class Level(TypedDict):
    count: int | float
    centre: Annotated[Vector, doc("The mean scores of its rows.")]
    v_test: Annotated[Vector, doc("The centre's distance from the mean, in standard errors.")]


class Relation(TypedDict):
    """A column of numbers has `correlations`, and any other the rest."""

    correlations: NotRequired[Vector]
    eta2: NotRequired[Annotated[Vector, doc("The share of the variance between its levels.")]]
    levels: NotRequired[dict[str, Level]]


@np.errstate(all="ignore")
def relations(rows: Selection, scores: Floats, options: CategoryOptions) -> dict[str, Relation]:
    """Each column is judged on the rows in which it has a value."""
    table, found = rows.table, {}
    weights = np.ones(len(scores)) if rows.weights is None else rows.weights
    as_categories = locate(table, options.categorical, "categorical")
    for column in locate(table, options.supplementary, "supplementary"):
        values = None if column in as_categories else numbers_in(table, column, options.na_values)
        levels = None
        if values is None:
            values, levels = categories.coded(table, column, options.na_values)
        values = values[rows.row_numbers]
        if not (present := ~np.isnan(values) & (weights > 0)).any():
            raise table.fault("empty_column", "has no values in the rows analysed.", None, column)
        part = (values[present], scores[present], weights[present])
        relation = _of_numbers(*part) if levels is None else _of_levels(*part, levels)
        found[table.key_of(column)] = relation
    return found


def _of_numbers(values: Floats, scores: Floats, weights: Floats) -> Relation:
    both = np.vstack([values - values[0], (scores - scores[0]).T])  # a constant is exactly 0
    both -= (both @ (weights / weights.sum()))[:, None]
    directions = unit_rows(both * np.sqrt(weights))
    return {"correlations": (directions[1:] @ directions[0]).clip(-1, 1)}


def _of_levels(codes: Floats, scores: Floats, weights: Floats, names: list[str]) -> Relation:
    used, members = np.unique(codes.astype(np.intp), return_inverse=True)
    tasks.reserve(len(used) * (BYTES_PER_LEVEL + 32 * scores.shape[1]), "levels")
    counts, total = np.bincount(members, weights), weights.sum()
    mean = weights @ scores / total
    deviations = scores - mean
    sums = np.column_stack([np.bincount(members, weights * axis) for axis in deviations.T])
    shifts = sums / counts[:, None]
    spread = np.sqrt(weights @ deviations**2 / total)
    standardized = np.where(spread > 0, shifts / spread, 0)
    precision = np.where(counts < total, counts * max(total - 1, 0) / (total - counts), 0)
    tests = standardized * np.sqrt(precision)[:, None]
    levels = {
        names[code]: Level(
            count=int(count) if count.is_integer() else count, centre=mean + shift, v_test=test
        )
        for code, count, shift, test in zip(used, counts.tolist(), shifts, tests, strict=True)
    }
    return {"eta2": np.minimum(counts @ standardized**2 / total, 1), "levels": levels}
