"""Record batches in which one column holds each row's whole vector."""

from typing import Any

import numpy as np
import pyarrow as pa

from pcaserve.errors import PlacedError, quoted
from pcaserve.tables.columnar import arrays, metadata
from pcaserve.tables.columnar.labels import LabelReader
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Labels, Table
from pcaserve.tables.vectors import Others, VectorReader

LIKELY_WIDTH = 1024  # sizes the first part, before any vector has been seen


class VectorConverter:
    def __init__(
        self,
        schema: Any,
        position: int,
        roles: metadata.Roles,
        options: ReadOptions,
        limits: Limits,
    ) -> None:
        self.labels = LabelReader(options, limits)
        self._names: list[str] = schema.names
        self._roles = roles
        self._limits = limits
        self._reader = VectorReader(self._names, position, options, limits)

    @property
    def width(self) -> int:
        return self._reader.width or LIKELY_WIDTH

    def check(self, rows: int) -> None:
        self._limits.check(rows, self._reader.width)

    def convert(self, batch: Any) -> Table:
        columns = list(map(arrays.storage, batch.columns))
        labels = []
        for at, name in enumerate(self._names):
            cells = None if at == self._reader.position else self.labels.cells(columns[at])
            if cells is not None:
                labels.append((name, cells))
        others = [(metadata.shown_name(name), cells) for name, cells in labels]
        table = self._with_vectors(columns[self._reader.position], others)
        for at, (name, cells) in enumerate(labels, self._reader.width):
            if name in self._roles.index and at in table.labels:
                table.labels[at] = Labels(cells, "row_names")
                table.is_indexed = True
        return table

    def _with_vectors(self, column: Any, others: Others) -> Table:
        kind = arrays.value_type(column.type)
        if arrays.is_vector(kind):
            return self._from_lists(column, others)
        if arrays.is_text(kind):
            return self._reader.from_cells(self.labels.cells(column) or [], others)
        what = f"holds {quoted(str(kind))}, not vectors. Send lists of numbers, or their text."
        at = self._reader.position
        raise PlacedError("invalid_vector", what, column=at, column_name=self._names[at])

    def _from_lists(self, column: Any, others: Others) -> Table:
        entry = column.type.value_type
        dtype = np.float32 if entry in arrays.EPSILONS else np.float64
        lengths = arrays.floats(column.value_lengths())
        table = self._reader.blank(lengths, np.dtype(dtype), others)
        width = self._reader.width
        arrays.copy_lists(column, ~np.isnan(lengths), table.values[:, :width])
        if entry == pa.float16():
            table.epsilon = np.full(table.values.shape[1], arrays.EPSILONS[entry])
        return table
