"""The centred and scaled data that the solvers decompose."""

import math
from functools import cached_property

import numpy as np

from pcaserve.engine.arrays import Floats, is_sparse, largest, out_of_range, power_of_two
from pcaserve.engine.blocks import blocks, map_spans, sum_rows
from pcaserve.engine.moments import SAFE_EXPONENT, Moments, summarize
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaling import Scaler, ScalingOptions
from pcaserve.engine.summary import Summary, triangular_factor
from pcaserve.errors import InvalidError

Source = Sample | Summary


class Scaled:
    """z over its varying columns, in each of the forms that a solver may ask for.

    z is also divided by `gain`, a power of two, where its squares would otherwise leave the range
    of a float.
    """

    def __init__(
        self, source: Source, moments: Moments, scaler: Scaler, *, is_single: bool = False
    ) -> None:
        self.source, self.moments, self.is_single = source, moments, is_single
        if not (gain := gain_for(scaler)):
            raise InvalidError(
                "no_variance",
                "Every column is constant, so there are no components. Send rows that differ.",
            )
        self.gain = gain
        self.scaler = scaler.divided_by(self.gain)
        self.varying = scaler.varying if scaler.constant.size else slice(None)
        self.rows, self.width = source.rows, len(scaler.mean) - len(scaler.constant)
        self.max_rank = min(self.rows - scaler.center, self.width)
        scatter = self.scaler.scatter(moments)[self.varying]
        self._gram = scatter[:, self.varying] if scatter.ndim == 2 else None
        self.column_squares = scatter if self._gram is None else self._gram.diagonal()
        self.total = float(np.add.reduce(self.column_squares))

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.source, Sample) and is_sparse(self.source.values)

    @property
    def input_noise(self) -> Floats:
        """The spacing of the floats that were sent, in the units of z."""
        return (self.scaler.ulp / self.scaler.scale)[self.varying]

    @cached_property
    def matrix(self) -> Floats:
        """z or, without the rows, a matrix with the same singular values and right vectors."""
        sample = self.source
        if isinstance(sample, Summary):
            return self._scaled_factor(sample.factor)
        z = np.empty((self.rows, self.width), np.float32 if self.is_single else np.float64)

        def fill(span: slice) -> None:
            for block in blocks(span, self.width):
                rows = self.scaler.apply_block(sample.values[block])
                z[block] = sample.weighted(rows, block)[:, self.varying]

        list(map_spans(fill, self.rows, self.width))
        return z

    @property
    def tall(self) -> Floats:
        return self.matrix if len(self.matrix) >= self.width else self.matrix.T

    @property
    def gram(self) -> Floats:
        """zᵀz or, for wide data, the smaller zzᵀ."""
        if self._gram is None:
            side = self.tall.shape[1]
            least = min(4 * side, max(side // 2, 1024))  # outweighs adding up side² numbers
            self._gram = sum_rows(_gram_of, self.tall, least)
        return self._gram

    def reach(self) -> float:
        """No row has a larger |z|², before the division by `gain`."""
        has_rows = isinstance(self.source, Sample) and self.source.weights is None
        if has_rows and self._gram is not None and len(self._gram) != self.width:  # it is zzᵀ
            return largest(self._gram.diagonal()) * self.gain * self.gain
        centre = self.scaler.mean if self.scaler.center else 0
        furthest = np.maximum(self.moments.high - centre, centre - self.moments.low)
        furthest = furthest / self.scaler.scale * self.gain
        return float(furthest @ furthest)

    def factor(self) -> Floats:
        """Like `matrix`, but never with many more rows than columns."""
        if isinstance(self.source, Summary) or self.rows <= 2 * len(self.scaler.mean):
            return self.matrix
        return self._scaled_factor(triangular_factor(self.source, self.moments))

    def _scaled_factor(self, factor: Floats) -> Floats:
        scaled = factor * self.scaler.conversion(self.moments)
        if self.scaler.center:
            return scaled[:, self.varying]
        mean = self.scaler.mean / self.scaler.scale
        return np.vstack([scaled, math.sqrt(self.moments.count) * mean])


def _gram_of(rows: Floats) -> Floats:
    rows = rows.astype(np.float64, copy=False)
    return rows.T @ rows


def gain_for(scaler: Scaler) -> float:
    """What z must be divided by for its squares to stay in range; 0 if z is all zeros."""
    sizes = scaler.std if scaler.center else np.maximum(scaler.std, np.abs(scaler.mean))
    if (size := largest(sizes / scaler.scale)) == np.inf:
        raise out_of_range("scaled data")
    is_safe = abs(math.frexp(size)[1]) < SAFE_EXPONENT
    return size and (1.0 if is_safe else float(power_of_two(size)))


def scale(
    source: Source, options: ScalingOptions, *, cross: bool = False, is_single: bool = False
) -> tuple[Scaled, Scaler]:
    """z, and the scaler that makes it. With `cross`, zᵀz comes from the same pass over the rows."""
    if isinstance(source, Summary):
        moments = source.moments
    else:
        source = source.weighed()
        moments = summarize(source, cross=cross, is_single=is_single and cross)
    scaler = Scaler.of(moments, options)
    return Scaled(source, moments, scaler, is_single=is_single), scaler
