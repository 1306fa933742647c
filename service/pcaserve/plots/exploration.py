"""All that the page shows of a model: every figure, the report's tables, and who each row is."""

from typing import Any

import numpy as np
import orjson

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.engine.blocks import blocks
from pcaserve.plots import findings
from pcaserve.plots.kinds import KINDS
from pcaserve.plots.subject import Subject

# A picked row shows its most unusual cells: as many as keep the reply small.
FEWEST_CELLS, MOST_CELLS, ALL_CELLS = 3, 6, 300_000


def exploration(subject: Subject) -> bytes:
    plots = [
        {"kind": name, "title": kind.title, "caption": kind.caption, "figure": kind.figure(subject)}
        for name, kind in KINDS.items()
        if not kind.obstacle(subject)
    ]
    everything = {
        "summary": findings.summary(subject),
        "components": subject.model.score_names(),
        "shown": subject.shown,
        "plots": plots,
        "findings": [*findings.of_model(subject), *findings.of_rows(subject)],
        "rows": None if subject.rows is None else _rows(subject),
    }
    # orjson takes only arrays that are in one piece, and hands over the others.
    return orjson.dumps(everything, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def _rows(subject: Subject) -> dict[str, Any]:
    rows = subject.posted
    lines = rows.table.lines
    columns, values = _unusual_cells(subject)
    return {
        "numbers": subject.row_numbers,
        "lines": None if lines is None else lines[subject.row_numbers],
        "names": _as_text(subject.row_names),
        "times": _as_text(subject.times and subject.times.cells),
        "label": subject.label_name if subject.labels is not None else None,
        "labels": _as_text(subject.labels),
        "columns": rows.columns.labels,
        "unusual": {"columns": columns, "values": values},
    }


def _as_text(cells: Any) -> list[str] | None:
    """JavaScript would round a long whole number."""
    return None if cells is None else ["" if cell is None else str(cell) for cell in cells]


@np.errstate(all="ignore")
def _unusual_cells(subject: Subject) -> tuple[Positions, Floats]:
    """For each row, the columns in which it is farthest from the mean, and its cells as posted."""
    rows = subject.posted
    width = len(rows.columns.positions) - len(rows.columns.levels)
    positions = np.array(rows.columns.positions[:width], np.intp)
    cells = rows.table.values[np.ix_(subject.row_numbers, positions)]
    if rows.gaps is not None:
        cells[rows.gaps[subject.row_numbers, :width]] = np.nan
    count = min(width, int(np.clip(ALL_CELLS // len(cells), FEWEST_CELLS, MOST_CELLS)))
    if not count:
        return np.zeros((len(cells), 0), np.intp), cells
    is_given = ~np.isnan(cells)
    given = is_given.sum(axis=0)
    mean = np.sum(cells, axis=0, where=is_given) / given
    spread = np.sqrt(np.sum((cells - mean) ** 2, axis=0, where=is_given) / given)
    columns = np.empty((len(cells), count), np.intp)
    for block in blocks(slice(0, len(cells)), width):
        distances = np.abs(cells[block] - mean) / spread
        columns[block] = np.argsort(-distances, axis=1)[:, :count]
    return columns, np.take_along_axis(cells, columns, axis=1)
