"""`lags:N`: each row followed by the N before it, nearest first."""

import numpy as np

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.models.steps.base import Step


class Lags(Step):
    work_per_cell = 10
    keeps_columns = False

    def configure(self, number: float | None) -> None:
        self.lead = self.whole_number(number, 1, 10_000)

    def apply(self, block: Floats) -> Floats:
        count = max(len(block) - self.lead, 0)
        return np.hstack([block[start : start + count] for start in range(self.lead, -1, -1)])

    def width_after(self, width: int) -> int:
        return width * (self.lead + 1)

    def origins(self, width: int) -> Positions:
        return np.tile(np.arange(width), self.lead + 1)

    def names_after(self, names: list[str]) -> list[str]:
        return [*names, *(f"{name}_lag{lag + 1}" for lag in range(self.lead) for name in names)]
