"""A table that has a feature in each row, turned so that it has one in each column."""

from dataclasses import replace

import numpy as np

from pcaserve.fields import Notice
from pcaserve.tables import roles
from pcaserve.tables.columns import no_numbers
from pcaserve.tables.table import Label, Table


def transposed(table: Table) -> Table:
    """Its rows' labels become the names, and its names the index."""
    if table.is_sparse:
        from pcaserve.tables import sparse

        return sparse.transposed(table)
    for labels in table.labels.values():
        if labels.fault:
            raise labels.fault
    aside = [at for at, labels in table.labels.items() if labels.reason != "boolean"]
    if not table.conventions.literal:
        aside += [at for at, role in roles.judged(table) if role]
        if not aside and _starts_with_axis(table):
            aside = [0]
    aside.sort()
    if not (kept := sorted(set(range(table.values.shape[1])).difference(aside))):
        raise no_numbers()
    candidates = [table.cells(at) for at in aside]
    if table.index is not None:
        candidates.insert(0, table.index)
    names = max(candidates, key=lambda cells: len(set(cells)), default=None)
    warnings = list(table.warnings)
    if len(candidates) > 1:
        message = "Several columns hold labels. The most distinct gave the features' names."
        warnings.append(Notice(code="labels_left_out", message=message))
    return Table(
        np.ascontiguousarray((table.values[:, kept] if aside else table.values).T),
        None if names is None else list(map(_as_name, names)),
        index=None if table.names is None else [table.names[at] for at in kept],
        complete=table.complete and not aside,
        epsilon=None if table.epsilon is None else np.full(len(table.values), table.epsilon.max()),
        reading=table.reading,
        warnings=warnings,
        sheets=table.sheets,
        conventions=replace(table.conventions, units={}, empty_columns=(), delimiter=None),
        posted=(Table(np.empty((0, 0)), table.names, lines=table.lines), kept),
    )


def _starts_with_axis(table: Table) -> bool:
    """Whether the first column is a scale, such as wavelengths, and no other is in order."""
    if not table.conventions.header or len(table.values) < roles.MIN_ROWS:
        return False
    steps = np.diff(table.values[:, :4], axis=0)
    is_ordered = np.abs(np.sign(steps).sum(axis=0)) == len(steps)
    is_even = np.ptp(steps[:, 0]) < 0.1 * abs(steps[0, 0])
    return bool(is_ordered[0] and (is_even or not is_ordered[1:].any()))


def _as_name(label: Label) -> str:
    return "" if label is None else str(label)
