"""`derivative` and `derivative2`: Savitzky and Golay's, from a quadratic through W columns."""

from functools import cached_property

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.models.steps.base import Step

DEFAULT_WINDOW, MAX_WINDOW = 11, 1001


class Derivative(Step):
    work_per_cell = 100
    mixes_columns = True
    needs_order = True

    def configure(self, number: float | None) -> None:
        self._window = self.whole_number(
            DEFAULT_WINDOW if number is None else number, 3, MAX_WINDOW
        )
        if self._window % 2 == 0:
            raise self.invalid("must end in an odd number, so that its window has a middle")

    @cached_property
    def weights(self) -> Floats:
        """Row i turns a window's values into the derivative at its place i."""
        places = np.arange(self._window) - self._window // 2
        _, linear, square = np.linalg.pinv(np.vander(places, 3, increasing=True))
        if self.name == "derivative2":
            return np.tile(2 * square, (self._window, 1))
        weights: Floats = linear + 2 * places[:, None] * square
        return weights

    def apply(self, block: Floats) -> Floats:
        window, half = self._window, self._window // 2
        block = block - block[:, :1]  # a flat row gives exactly 0
        # All rows as one. What runs over from one into the next is at the edges, and is replaced.
        slopes = np.correlate(block.ravel(), self.weights[half], "same").reshape(block.shape)
        slopes[:, :half] = block[:, :window] @ self.weights[:half].T
        slopes[:, -half:] = block[:, -window:] @ self.weights[-half:].T
        return slopes

    def width_after(self, width: int) -> int:
        return self.need_columns(self._window, width)
