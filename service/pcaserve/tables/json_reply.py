"""An embeddings API's reply, in the form that OpenAI set and most others follow.

    {"object": "list", "data": [{"object": "embedding", "index": 0, "embedding": …}], "model": …}

It is read as records with a vector, and then becomes a plain matrix in the order of `index`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Positions
from pcaserve.errors import PlacedError, quoted
from pcaserve.tables import json_cells
from pcaserve.tables.json_cells import Slice
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Label, Table

KEY = "embedding"


def is_reply(envelope: dict[str, Any], first: Any) -> bool:
    """By the keys beside `data`, and its `first` row."""
    if type(first) is not dict or KEY not in first:
        return False
    return envelope.get("object") == "list" or first.get("object") == KEY


def read(slices: Callable[[], Iterable[Slice]], limits: Limits) -> Table:
    """Every row, since the first by `index` may come last."""
    records = json_cells.read(slices, ReadOptions(vector=KEY), limits, [KEY, "index"])
    assert records.vector is not None
    width = records.vector.width
    order = _order(records.cells(width))
    is_in_order = (np.diff(order) > 0).all()  # as nearly always, which spares a copy
    rows = slice(None) if is_in_order else order
    return Table(records.values[rows, :width], vector=records.vector)


def options_in(envelope: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Each provider adds keys of its own, such as `model` and `usage`."""
    known = type(options).model_fields
    return {key: value for key, value in envelope.items() if key in known}


def _order(indices: Sequence[Label]) -> Positions:
    """Where the row with each index is. All from 0 up must be there, once each."""
    rows: dict[int, int] = {}
    for row, index in enumerate(indices):
        if index is None:
            raise _fault("has no index, so its place among the embeddings is unknown.", row)
        if isinstance(index, bool | str) or index < 0 or index % 1 != 0:
            raise _fault(f"has the index {quoted(index)}, not a whole number from 0 up.", row)
        if (earlier := rows.setdefault(int(index), row)) != row:
            what = f"has the index {index}, as row {earlier} does. Post one reply at a time."
            raise _fault(what, row)
    if (last := max(rows)) >= len(rows):
        absent = next(index for index in range(len(rows)) if index not in rows)
        what = f"has the index {quoted(last)}, but no row has {absent}. Post the whole reply."
        raise _fault(what, rows[last])
    return np.array([rows[index] for index in range(len(rows))], np.intp)


def _fault(what: str, row: int) -> PlacedError:
    return PlacedError("invalid_index", what, row=row)
