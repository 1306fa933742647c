"""`top:N`: the N columns of largest variance, in their own order. New rows keep the same ones."""

from copy import copy
from typing import Any, Self

import numpy as np

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.models.steps.base import Step


class Top(Step):
    """Until it has chosen, it lets every column through."""

    work_per_cell = 10
    keeps_columns = False
    keeps_zeros = True
    chosen: Positions | None = None

    def configure(self, number: float | None) -> None:
        self.count = self.whole_number(number, 1, 1_000_000)

    def choosing(self, spreads: Floats) -> Self:
        return self.having(np.sort(np.argsort(-spreads, kind="stable")[: self.count]))

    def having(self, chosen: Positions) -> Self:
        step = copy(self)
        step.chosen = chosen
        return step

    def apply(self, block: Floats) -> Floats:
        return block if self.chosen is None else block.take(self.chosen, axis=1)

    def apply_sparse(self, rows: Any) -> Any:
        return self.apply(rows)

    def width_after(self, width: int) -> int:
        return width if self.chosen is None else len(self.chosen)

    def origins(self, width: int) -> Positions:
        return np.arange(width) if self.chosen is None else self.chosen
