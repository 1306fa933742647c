"""`sqrt`: the root of x + c, where c is 0 unless it is given."""

import math

import numpy as np

from pcaserve.engine.arrays import Floats, any_of
from pcaserve.models.steps.base import Step, outside_domain


class Root(Step):
    can_be_undone = True

    def configure(self, number: float | None) -> None:
        self.offset = number or 0.0
        self.keeps_zeros = self.offset == 0

    def apply(self, block: Floats) -> Floats:
        shifted = block + self.offset
        if any_of(wrong := shifted < 0):
            raise outside_domain(
                wrong,
                f"is {block[wrong][0]:g} where sqrt needs at least {0 - self.offset:g}."
                f" Fit with an offset, such as sqrt:{math.ceil(-float(np.nanmin(block)))}.",
            )
        return np.sqrt(shifted, out=shifted)

    def undo(self, block: Floats) -> Floats:
        """An approximation may dip below 0, and its square would pass for a larger value."""
        restored: Floats = np.square(np.maximum(block, 0)) - self.offset
        return restored
