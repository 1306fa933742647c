"""A correlation or covariance matrix, as the summary of the rows that it came from."""

from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats, power_of_two
from pcaserve.engine.moments import Moments
from pcaserve.engine.summary import Summary
from pcaserve.errors import InvalidError, PlacedError
from pcaserve.models.model_options import ModelOptions
from pcaserve.tables.columns import ColumnOptions, choose
from pcaserve.tables.selecting import select
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Table

ROUNDING = 1e-9


def select_matrix(table: Table, options: ModelOptions) -> Selection:
    """The whole matrix, or the rows and columns of it that the options choose."""
    wanted = choose(table, options)
    every = wanted
    if len(wanted.positions) < len(table.values):
        every = choose(table, _Everything())
    rows = select(table, every, options.na_values)
    count, width = rows.values.shape
    if count != width or not set(wanted.positions) <= set(every.positions):
        raise InvalidError(
            "not_symmetric",
            f"With matrix={options.matrix} the numbers must form a square, and these are"
            f" {count} × {width}. Leave other rows out with max_rows, and columns with exclude.",
        )
    in_order = sorted(every.positions)
    rows = select(table, replace(every, positions=in_order), options.na_values)
    _check_names(rows)
    with rows:
        matrix = _completed(rows.values.astype(np.float64), options.matrix == "correlation")
    chosen = np.searchsorted(in_order, wanted.positions)
    return Selection(table, wanted, matrix[np.ix_(chosen, chosen)], None)


class _Everything(ColumnOptions):
    literal: bool = True


@np.errstate(all="ignore")
def summary_of(rows: Selection, options: ModelOptions) -> Summary:
    assert options.n_samples is not None
    count, width = float(options.n_samples), len(rows.values)
    spread = np.sqrt(rows.values.diagonal())
    divisors = np.where(spread > 0, spread, 1)
    correlations = rows.values / divisors / divisors[:, None]
    values, vectors = np.linalg.eigh(correlations)
    rounding = 8 * width * float(np.max(rows.sample.precision))
    if not values[0] >= -max(rounding, ROUNDING):
        with rows:
            raise _impossible(correlations, values[0], max(rounding, ROUNDING))
    real = values > rounding
    if real.sum() >= count:
        raise InvalidError(
            "conflicting_options",
            f"This matrix has rank {real.sum()}, which {count:g} rows can't give. Check n_samples.",
        )
    unit = power_of_two(divisors)
    lengths = np.sqrt(count - options.ddof) * spread / unit
    factor = (vectors[:, real] * np.sqrt(values[real])).T * lengths
    zeros = np.zeros(width)
    moments = Moments(count, -spread, spread, spread * EPSILON, zeros, zeros, unit, lengths**2)
    return Summary(moments, factor, options.n_samples)


def _check_names(rows: Selection) -> None:
    table, index = rows.table, rows.index()
    if table.names is None or index is None:
        return
    names, labels = [table.names[at] for at in rows.columns.positions], list(map(str, index))
    if names != labels and sorted(names) == sorted(labels):
        row = next(at for at, name in enumerate(names) if name != labels[at])
        what = "should be on the diagonal, but the rows are in another order than the columns."
        raise table.fault("not_symmetric", what, row, rows.columns.positions[row])


def _completed(matrix: Floats, is_correlation: bool) -> Floats:
    """A triangle that is empty, or all zeros, is the mirror image of the other."""
    for side in (matrix, matrix.T):
        above = np.triu(np.ones(matrix.shape, bool), 1)
        if np.isnan(side[above]).all() or not side[above].any():
            side[above] = np.where(np.isnan(side.T[above]), side[above], side.T[above])
    diagonal = np.eye(len(matrix), dtype=bool)
    if is_correlation:
        matrix[diagonal & np.isnan(matrix)] = 1
    spread = np.sqrt(np.abs(matrix.diagonal()))
    faults = [
        (np.isnan(matrix), "missing_value", "is missing. Give the matrix, or one whole triangle."),
        (diagonal & (matrix < 0), "invalid_matrix", "is negative, which no variance is."),
        (
            diagonal & (np.abs(matrix - 1) > 1e-6) & is_correlation,
            "invalid_matrix",
            "isn't 1, as a correlation matrix's diagonal is. Is it matrix=covariance?",
        ),
        (
            np.abs(matrix - matrix.T) > 1e-6 * np.outer(spread, spread),
            "not_symmetric",
            "differs from its mirror cell, so the matrix isn't symmetric.",
        ),
        (
            np.abs(matrix) > (1 + 1e-6) * np.outer(spread, spread),
            "invalid_matrix",
            "means a correlation beyond ±1, so the matrix isn't positive semi-definite.",
        ),
    ]
    for wrong, code, what in faults:
        if wrong.any():
            row, feature = divmod(int(wrong.argmax()), len(matrix))
            raise PlacedError(code, what, row=row, feature=feature)
    symmetric: Floats = matrix / 2 + matrix.T / 2
    return symmetric


def _impossible(correlations: Floats, least: float, tolerance: float) -> PlacedError:
    """About the first column that can't be so related to those before it."""
    good, bad = 1, len(correlations)
    while bad - good > 1:
        size = (good + bad) // 2
        is_possible = np.linalg.eigvalsh(correlations[:size, :size])[0] >= -tolerance
        good, bad = (size, bad) if is_possible else (good, size)
    return PlacedError(
        "invalid_matrix",
        "can't be so related to the columns before it: the matrix isn't positive semi-definite"
        f" (its least eigenvalue is {least:.3g}). Check its cells and digits, or exclude it.",
        feature=bad - 1,
    )
