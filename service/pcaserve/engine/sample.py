"""The rows to learn from."""

from dataclasses import dataclass, replace

import numpy as np

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.errors import InvalidError

_EPSILONS = {4: 2.0**-23, 8: 2.0**-52}


@dataclass(frozen=True)
class Sample:
    """n × p floats without gaps.

    `weights` are frequencies: weight 3 equals three copies of the row. `epsilon` is the precision
    of the type that each column was sent in, where that isn't the type of `values`. `noise` is
    what that rounding has become in columns that were computed. The last `indicators` columns stand
    for the levels of categories.
    """

    values: Floats
    weights: Floats | None = None
    epsilon: Floats | None = None
    noise: Floats | None = None
    indicators: int = 0

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or 0 in self.values.shape or self.values.dtype.char not in "fd":
            raise InvalidError("empty_table", "Give a matrix of float32 or float64, with cells.")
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

    @classmethod
    def joined(cls, parts: list[Sample]) -> Sample:
        if len(parts) == 1:
            return parts[0]
        weights = [part.weights for part in parts if part.weights is not None]
        epsilon = np.max([np.broadcast_to(part.precision, part.width) for part in parts], axis=0)
        values = np.vstack([part.values for part in parts])
        noises = [part.noise for part in parts if part.noise is not None]
        noise = np.max(noises, axis=0) if noises else None
        all_weights = np.concatenate(weights) if weights else None
        return cls(values, all_weights, epsilon, noise, parts[0].indicators)

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def take(self, rows: Flags | Positions) -> Sample:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], weights=weights)

    def only(self, columns: Positions, indicators: int) -> Sample:
        epsilon = None if self.epsilon is None else self.epsilon[columns]
        noise = None if self.noise is None else self.noise[columns]
        return Sample(self.values.take(columns, axis=1), self.weights, epsilon, noise, indicators)

    def weighed(self) -> Sample:
        """Without the rows of weight 0, which must not even widen a column's range."""
        return self if self.weights is None or self.weights.all() else self.take(self.weights > 0)

    def weighted(self, rows: Floats, block: slice) -> Floats:
        """`rows`, which stand for a block of the sample, with their squares weighted."""
        return rows if self.weights is None else rows * np.sqrt(self.weights[block])[:, None]

    @property
    def precision(self) -> Floats | float:
        return _EPSILONS[self.values.dtype.itemsize] if self.epsilon is None else self.epsilon
