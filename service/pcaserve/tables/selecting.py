"""From a posted table to the checked numbers that the engine gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats, all_finite, dense
from pcaserve.engine.blocks import BLOCK_CELLS, map_spans
from pcaserve.engine.sums import NARROW
from pcaserve.errors import InvalidError
from pcaserve.tables.categories import coded, with_gaps
from pcaserve.tables.codes import Extremes
from pcaserve.tables.columns import Column, ColumnOptions, Columns, choose, locate
from pcaserve.tables.notation import GAPS, without_codes
from pcaserve.tables.report import Reason
from pcaserve.tables.selection import CategoryOptions, GapOptions, SampleOptions, Selection
from pcaserve.tables.table import Table


def select(
    table: Table, columns: Columns, na_values: Sequence[str], *, by_choice: bool = False
) -> Selection:
    """Just these columns, as numbers that are finite or missing. A model's aren't `by_choice`."""
    if columns.levels:
        return _with_categories(table, columns, na_values, by_choice)
    if table.labels and (faults := list(_faults(table, columns.positions))):
        fault = min(faults, key=lambda fault: fault.row or 0)
        if by_choice and fault.code == "not_a_number":
            fault.hints.append("Or leave the column out with exclude.")
            fault.remedies.append({"exclude": [table.key_of(fault.column or 0)]})
        raise fault
    values = table.values if columns.is_everything else _taken(table.values, columns.positions)
    if table.is_sparse:
        return _sparse(table, columns, values, na_values)
    if na_values:
        values = without_codes(values, na_values)
    complete = table.complete and not na_values
    if complete or all(map_spans(lambda span: _has_only_numbers(values[span]), *values.shape)):
        return Selection(table, columns, values, None)
    if (infinite := np.isinf(values)).any():
        row, feature = divmod(int(infinite.argmax()), values.shape[1])
        what = "is NaN, infinite or too large for a float."
        raise table.fault("not_finite", what, row, columns.positions[feature])
    return Selection(table, columns, values, np.isnan(values))


def _sparse(table: Table, columns: Columns, values: Any, na_values: Sequence[str]) -> Selection:
    cells = without_codes(values.data[:, None], na_values) if na_values else values.data
    if not all_finite(cells):
        cell = int(np.isfinite(cells).argmin())
        row, feature = values.place(cell)
        if np.isinf(values.data[cell]):
            raise table.fault("not_finite", "is infinite.", row, columns.positions[feature])
        what = "is missing. A sparse table can't have gaps: fill it in, or send the table dense."
        raise table.fault("missing_value", what, row, columns.positions[feature])
    return Selection(table, columns, values, None)


def _with_categories(
    table: Table, columns: Columns, na_values: Sequence[str], by_choice: bool
) -> Selection:
    """Each category has the levels that this table shows."""
    count = len(columns.positions) - len(columns.levels)
    numeric = Columns(columns.width, columns.positions[:count], None)
    parts = [select(table, numeric, na_values, by_choice=by_choice).values] if count else []
    levels = []
    for column, known in zip(columns.positions[count:], columns.levels, strict=True):
        codes, found = coded(table, column, na_values, known)
        parts.append(codes)
        levels.append(found)
    values = np.column_stack(parts)
    gaps = np.isnan(values)
    return Selection(table, replace(columns, levels=levels), values, gaps if gaps.any() else None)


def select_sample(
    table: Table,
    options: GapOptions,
    columns: Columns | None = None,
    *,
    needs_label: bool = False,
) -> Selection:
    """The `columns`, or else those that the options choose. Gaps that are to be filled remain."""
    roles = serving(table, options)
    chosen = columns or choose(table, options, roles)
    rows = select(table, chosen, options.na_values, by_choice=columns is None)
    rows.roles = roles
    if table.conventions.header is not None and not table.conventions.literal:
        rows.extremes = Extremes.of(rows.values, table, chosen.positions)
        if columns is None:  # or else this is one part, and all are judged together
            rows.extremes.check()
    dropping = options.missing == "drop"
    if options.missing == "error":
        remedy = "Fill it in, or set missing to drop, mean, knn or iterative."
        if rows.gaps is not None and len(rows.gaps) > 1 and rows.gaps.all(axis=0).any():
            remedy += " Leave an empty column out with exclude."
        rows.refuse_gaps(remedy, "drop", "mean", "knn", "iterative")
    unwanted = [rows.gaps.any(axis=1)] if dropping and rows.gaps is not None else []
    for at, role in roles.items():
        if role == "weights":
            rows.weights = _weights(table, at, options)
            unwanted.append(np.isnan(rows.weights))
        elif needs_label and dropping:
            unwanted.append(np.array([cell is None for cell in with_gaps(table.cells(at), table)]))
    if unwanted:
        rows.drop(np.logical_or.reduce(unwanted))
    return rows


def serving(table: Table, options: ColumnOptions) -> dict[int, Reason]:
    """The columns that the options name as the label, the weights or supplementary."""
    roles: dict[int, Reason] = {}
    weights = options.weights if isinstance(options, SampleOptions) else None
    named: dict[Reason, Column | None] = {"label": options.label, "weights": weights}
    for role, column in named.items():
        if column is not None:
            (at,) = locate(table, [column], role)
            if roles.setdefault(at, role) != role:
                raise table.fault("conflicting_options", "is both label and weights.", None, at)
    if isinstance(options, CategoryOptions):
        for at in locate(table, options.supplementary, "supplementary"):
            roles.setdefault(at, "supplementary")
    return roles


def _weights(table: Table, column: int, options: GapOptions) -> Floats:
    chosen = select(table, Columns(table.values.shape[1], [column], None), options.na_values)
    if options.missing != "drop":
        chosen.refuse_gaps("A row needs its weight. Fill it in, or use missing=drop.", "drop")
    weights = dense(chosen.values)[:, 0].astype(np.float64)
    if (weights < 0).any():
        what = "is negative. Weights are frequencies: 0 or more."
        raise table.fault("invalid_weights", what, int((weights < 0).argmax()), column)
    return weights


def numbers_in(table: Table, column: int, na_values: Sequence[str]) -> Floats | None:
    """None for a column of words or booleans."""
    source, at = table.source_of(column)
    if at in source.labels and not source.labels[at].fault:
        return None
    numbers = select(source, Columns(source.values.shape[1], [at], None), na_values).values
    return dense(numbers)[:, 0].astype(np.float64)


def _has_only_numbers(values: Floats) -> bool:
    """A finite sum of squares shows it, in one pass and with no array of flags."""
    if (
        values.size > BLOCK_CELLS
        and values.flags.c_contiguous
        and np.isfinite(np.vdot(values, values))
    ):
        return True
    return all_finite(values)


def _taken(values: Floats, positions: list[int]) -> Floats:
    """Labels mostly stand at the sides, and then the numbers between them need no copy."""
    start, stop = positions[0], positions[-1] + 1
    is_run = stop - start > NARROW and positions == list(range(start, stop))
    return values[:, start:stop] if is_run else values.take(positions, axis=1)


def _faults(table: Table, columns: Sequence[int]) -> Iterator[InvalidError]:
    for column in filter(table.labels.__contains__, columns):
        labels = table.labels[column]
        if labels.fault:
            yield labels.fault
        elif labels.reason != "boolean":
            words = (at for at, cell in enumerate(labels.cells) if cell and cell not in GAPS)
            row = next(words, 0)
            yield table.stray(str(labels.cells[row]), row, column)
