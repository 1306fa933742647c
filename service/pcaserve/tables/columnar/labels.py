"""Arrow columns as labels, counting the text that they expand to."""

from typing import Any

import numpy as np

from pcaserve.tables.columnar import arrays
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Label


class LabelReader:
    def __init__(self, options: ReadOptions, limits: Limits) -> None:
        self.text_bytes = 0
        self._limits = limits
        self._gaps = set(options.na_values)

    def cells(self, column: Any) -> list[Label] | None:
        """None for a type that makes no label, such as a struct."""
        values, positions = arrays.decoded(column)
        if arrays.is_text(values.type):
            self.text_bytes += int(arrays.text_lengths(values)[positions].sum())
            self._limits.check_text(self.text_bytes)
        distinct = arrays.as_labels(values)
        if distinct is None:
            return None
        if self._gaps:
            distinct = [None if cell in self._gaps else cell for cell in distinct]
        return list(np.array(distinct, object)[positions].tolist())
