"""`log`, `log2` and `log10`: the logarithm of x + c, where c is 0 unless it is given."""

import math

import numpy as np

from pcaserve.engine.arrays import Floats, any_of
from pcaserve.models.steps.base import Step, outside_domain

FUNCTIONS: dict[str, tuple[np.ufunc, float]] = {"log2": (np.log2, 2.0), "log10": (np.log10, 10.0)}


class Log(Step):
    work_per_cell = 100
    can_be_undone = True

    def configure(self, number: float | None) -> None:
        self.offset = number or 0.0
        self.keeps_zeros = self.offset == 1 and not self.mixes_columns
        self._log, self.base = FUNCTIONS.get(self.name, (np.log, math.e))

    def apply(self, block: Floats) -> Floats:
        shifted = block + self.offset
        if any_of(wrong := shifted <= 0):
            enough = math.floor(-float(np.nanmin(block))) + 1
            raise outside_domain(
                wrong,
                f"is {block[wrong][0]:g} where {self.name} needs over {0 - self.offset:g}."
                f" Fit with an offset, such as {self.name}:{enough}.",
            )
        logarithms: Floats = self._log(shifted, out=shifted)
        return logarithms

    def undo(self, block: Floats) -> Floats:
        restored: Floats = np.power(self.base, block) - self.offset
        return restored
