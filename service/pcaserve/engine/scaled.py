"""The centred and scaled data that the solvers decompose."""

import math
from functools import cached_property

import numpy as np

from pcaserve.engine.arrays import Floats, out_of_range, power_of_two
from pcaserve.engine.blocks import blocks, map_spans
from pcaserve.engine.moments import SAFE_EXPONENT, Moments
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaling import Scaler
from pcaserve.errors import InvalidError


class Scaled:
    """z over its varying columns, in each of the forms that a solver may ask for.

    z is also divided by `gain`, a power of two, where its squares would otherwise leave the range
    of a float.
    """

    def __init__(self, sample: Sample, moments: Moments, scaler: Scaler) -> None:
        self.sample, self.moments = sample.weighed(), moments
        self.varying = scaler.varying
        size = scaler.std if scaler.center else np.maximum(scaler.std, np.abs(scaler.mean))
        largest = (size / scaler.scale).max()
        if largest == 0:
            raise InvalidError(
                "no_variance",
                "Every column is constant, so there are no components. Send rows that differ.",
            )
        if largest == np.inf:
            raise out_of_range("scaled data")
        self.gain = 1.0 if abs(math.log2(largest)) < SAFE_EXPONENT else float(power_of_two(largest))
        self.scaler = scaler.divided_by(self.gain)
        self.shape = (len(self.sample.values), len(self.varying) - len(scaler.constant))
        self.max_rank = min(self.shape[0] - scaler.center, self.shape[1])

    @cached_property
    def total(self) -> float:
        """The sum of all squared singular values."""
        return float(self.scaler.squares(self.moments).sum())

    @property
    def input_noise(self) -> Floats:
        """The spacing of the floats that were sent, in the units of z."""
        return (self.scaler.ulp / self.scaler.scale)[self.varying]

    def scatter(self) -> Floats | None:
        """zᵀz, if the moments hold it."""
        if self.moments.scatter.ndim == 1:
            return None
        scatter = self.scaler.scatter(self.moments)
        return scatter[np.ix_(self.varying, self.varying)] if self.scaler.constant.size else scatter

    @cached_property
    def matrix(self) -> Floats:
        z = np.empty(self.shape)

        def fill(span: slice) -> None:
            for block in blocks(span, self.shape[1]):
                z[block] = self._rows(block)

        list(map_spans(fill, *self.shape))
        return z

    def factor(self) -> Floats:
        """A matrix with z's singular values and right vectors, and no more rows than columns."""
        rows, width = self.shape
        if rows <= width:
            return self.matrix

        def triangle(span: slice) -> Floats:
            upper = np.empty((0, width))
            for block in blocks(span, width, 8 * width):
                upper = stacked_triangle(upper, self._rows(block))
            return upper

        return stacked_triangle(*map_spans(triangle, rows, width, 8 * width))

    def _rows(self, block: slice) -> Floats:
        z = self.scaler.apply_block(self.sample.values[block])
        if self.sample.weights is not None:
            z *= np.sqrt(self.sample.weights[block])[:, None]
        return z[:, self.varying] if self.scaler.constant.size else z


def stacked_triangle(*parts: Floats) -> Floats:
    """R of the QR decomposition of the parts, one above the other."""
    return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))
