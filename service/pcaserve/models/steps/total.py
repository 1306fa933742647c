"""`total`: each row divided by its sum, times S, which is 1 unless it is given."""

from typing import Any

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats, any_of, out_of_range
from pcaserve.models.steps.base import Step, outside_domain


class Total(Step):
    mixes_columns = True
    keeps_zeros = True

    def configure(self, number: float | None) -> None:
        if number is not None and number <= 0:
            raise self.invalid("must end in a number over 0")
        self.total = number or 1.0

    def apply(self, block: Floats) -> Floats:
        factors = self._factors(np.einsum("ij->i", block), np.einsum("ij->i", np.abs(block)))
        shares: Floats = block * factors[:, None]
        return shares

    def apply_sparse(self, rows: Any) -> Any:
        factors = self._factors(rows.sum(axis=1), abs(rows).sum(axis=1))
        return rows.with_cells(rows.data * rows.by_row(factors))

    def _factors(self, sums: Floats, sizes: Floats) -> Floats:
        if any_of(np.isinf(sizes)):
            raise out_of_range("sum of a row")
        if any_of(wrong := np.abs(sums) <= 8 * EPSILON * sizes):  # 0 but for rounding
            raise outside_domain(wrong, "sums to 0, which total can't divide by. Leave it out.")
        return self.total / sums

    def width_after(self, width: int) -> int:
        return self.need_columns(2, width)
