"""`log`, `log2` and `log10`: the logarithm of x + c, where c is 0 unless it is given."""

import math

import numpy as np

from pcaserve.engine.arrays import Floats, finite, out_of_range
from pcaserve.engine.blocks import map_rows
from pcaserve.errors import PlacedError
from pcaserve.models.steps.base import Step

FUNCTIONS = {"log": (np.log, math.e), "log2": (np.log2, 2.0), "log10": (np.log10, 10.0)}


class Log(Step):
    work_per_cell = 100

    def __init__(self, name: str, number: float | None) -> None:
        self._name = name
        self._offset = number or 0.0
        self._log, self._base = FUNCTIONS[name]

    @np.errstate(all="ignore")
    def apply(self, values: Floats) -> Floats:
        def logarithms(block: Floats) -> Floats:
            shifted = np.add(block, self._offset, dtype=np.float64)
            shifted[shifted < 0] = 0  # or its logarithm, NaN, would pass for a gap
            return self._log(shifted, out=shifted)

        result = map_rows(logarithms, values, values.shape[1])
        if np.isinf(result).any():
            if (outside := np.isneginf(result)).any():
                raise self._outside(values, int(outside.argmax()))
            raise out_of_range(f"data plus the offset of {self._name}")
        return result

    @np.errstate(all="ignore")
    def undo(self, values: Floats) -> Floats:
        return finite(np.power(self._base, values) - self._offset, "restored data")

    def _outside(self, values: Floats, cell: int) -> PlacedError:
        row, feature = divmod(cell, values.shape[1])
        enough = math.floor(-float(np.nanmin(values))) + 1
        return PlacedError(
            "outside_domain",
            f"is {values[row, feature]:g} where {self._name} needs over {0 - self._offset:g}."
            f" Fit with an offset, such as {self._name}:{enough}.",
            row=row,
            feature=feature,
        )
