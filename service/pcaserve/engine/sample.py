"""The rows to learn from."""

from dataclasses import dataclass

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.errors import InvalidError


@dataclass(frozen=True)
class Sample:
    """n × p floats without gaps.

    `weights` are frequencies: weight 3 equals three copies of the row. `epsilon` is the precision
    of the type that each column was sent in, where that isn't the type of `values`.
    """

    values: Floats
    weights: Floats | None = None
    epsilon: Floats | None = None

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.size == 0 or self.values.dtype.kind != "f":
            raise InvalidError("empty_table", "Give a matrix of floats with at least one cell.")
        if self.weights is None:
            return
        if not (valid := self.weights >= 0).all():
            raise InvalidError(
                "invalid_weights",
                "A weight is negative. Weights are frequencies: 0 or more.",
                row=int(valid.argmin()),
            )
        if not 0 < self.weights.sum() < 2**53:
            raise InvalidError("invalid_weights", "The weights must sum to between 0 and 2⁵³.")

    def weighed(self) -> "Sample":
        """Without the rows of weight 0, which must not even widen a column's range."""
        if self.weights is None or self.weights.all():
            return self
        counted = self.weights > 0
        return Sample(self.values[counted], self.weights[counted], self.epsilon)

    @property
    def precision(self) -> Floats | float:
        return float(np.finfo(self.values.dtype).eps) if self.epsilon is None else self.epsilon
