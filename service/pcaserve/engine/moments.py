"""A summary of rows that merges with the summary of other rows."""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats, any_of, is_sparse, largest, smallest
from pcaserve.engine.blocks import BLOCK_CELLS, map_spans
from pcaserve.engine.sample import Sample
from pcaserve.engine.sums import Sums, column_sums, rows_for_product
from pcaserve.errors import InvalidError, PlacedError

# Deviations between 2⁻³⁰⁰ and 2³⁰⁰ can be squared and summed as they are.
SAFE_EXPONENT = 300
ORIGIN_ROWS, LEAST_ORIGIN_ROWS = 64, 12


@dataclass(frozen=True)
class Moments:
    """Count, range, mean and centred sums of products of some rows.

    The mean is `origin + offset`, kept apart because one float can't hold 1e15 + 1/3. `scatter`
    is Σ ddᵀ, or only its diagonal, for d = (x − mean) / unit, where each column's `unit` is a
    power of two that keeps the squares in range.
    """

    count: float
    low: Floats
    high: Floats
    ulp: Floats
    origin: Floats
    offset: Floats
    unit: Floats
    scatter: Floats
    indicators: int = 0  # as in a Sample
    slip: Floats | float = 0.0  # how far float32 products have put each of the `squares` out

    @property
    def squares(self) -> Floats:
        return self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal()

    def freedom(self, ddof: int) -> float:
        """The one divisor, n − ddof."""
        if self.count <= ddof:
            raise InvalidError(
                "too_few_rows",
                f"With ddof={ddof}, a variance needs more than {ddof} row, and there is"
                f" {self.count:g}. Send more rows, each as a list of its own. Weights count as"
                " rows, so they can't be shares of 1.",
            )
        return self.count - ddof

    def gap_to(self, other: Moments, unit: Floats) -> Floats:
        """The other's mean less this one's, in `unit`."""
        return other.origin / unit - self.origin / unit + (other.offset - self.offset) / unit

    def conversion(self, unit: Floats) -> Floats:
        """What turns deviations into another unit. A column without spread has none to turn."""
        return np.where(self.high > self.low, self.unit / unit, 1.0)

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of rows (Chan, Golub and LeVeque's update)."""
        heavy, light = (self, other) if self.count >= other.count else (other, self)
        count = heavy.count + light.count
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        unit = unit_for(low, high)
        gap = heavy.gap_to(light, unit)
        scatter = products(gap, gap * (heavy.count * light.count / count), self.scatter.ndim)
        for part in (heavy, light):
            ratio = part.conversion(unit)
            same = not any_of(ratio != 1.0)
            scatter += part.scatter if same else part.scatter * products(ratio, ratio, scatter.ndim)
        offset = heavy.offset + gap * (light.count / count) * unit
        ulp = np.maximum(self.ulp, other.ulp)
        slip = self.slip + other.slip
        return Moments(
            count, low, high, ulp, heavy.origin, offset, unit, scatter, self.indicators, slip
        )


def products(left: Floats, right: Floats, ndim: int = 2) -> Floats:
    """The outer product, or with `ndim` 1 its diagonal."""
    return left * right if ndim == 1 else left[:, None] * right


@np.errstate(all="ignore")
def summarize(sample: Sample, *, cross: bool = False, is_single: bool = False) -> Moments:
    """The sample's moments; with `cross`, including the products of different columns.

    With `is_single`, each block is multiplied in float32: see engine/single.py.
    """
    sample = sample.weighed()
    if is_sparse(sample.values):
        from pcaserve.engine import sparse

        moments = sparse.moments_of(sample)
    else:
        rows, width = sample.values.shape
        summarize_span = partial(_summarize_span, sample, cross, is_single)
        # Each span has its own sum of products, and merging those isn't free.
        parts = map_spans(summarize_span, rows, width, 2 * rows_for_product(width) if cross else 64)
        moments = reduce(Moments.merge, parts)
    if sample.noise is not None:
        moments = replace(moments, ulp=np.maximum(moments.ulp, sample.noise))
    return replace(moments, indicators=sample.indicators) if sample.indicators else moments


def _summarize_span(sample: Sample, cross: bool, is_single: bool, span: slice) -> Moments:
    """One pass around a guess at the mean, and another only if the guess was poor."""
    count = max(LEAST_ORIGIN_ROWS, min(ORIGIN_ROWS, BLOCK_CELLS // sample.width))
    spread = sample.values[span][:: max(1, (span.stop - span.start) // count)]
    first = spread[0].astype(np.float64)
    guess = first + column_sums(spread - first) / float(len(spread))  # exact for a constant
    moments = _sum_around(
        guess.astype(np.float32) if is_single else guess, None, sample, cross, span
    )
    offset = moments.offset
    if _is_extreme(moments):
        if len(bad := np.argwhere(~np.isfinite(sample.values[span]))):
            row, feature = span.start + int(bad[0, 0]), int(bad[0, 1])
            raise PlacedError("not_finite", "is NaN or infinite.", row=row, feature=feature)
        moments = _sum_around(first, unit_for(moments.low, moments.high), sample, cross, span)
        offset = moments.offset / moments.unit
    # An origin further out than two standard deviations costs digits when it is corrected for.
    if any_of(offset * offset * moments.count > 4.0 * moments.squares):
        moments = _sum_around(moments.origin + moments.offset, moments.unit, sample, cross, span)
    return moments


def _is_extreme(moments: Moments) -> bool:
    """Whether some deviations can't be squared as they are, or aren't finite."""
    if smallest(moments.ulp) > 1e-70 and largest(moments.ulp) < 1e70:
        return False
    extent = np.fmin(moments.high - moments.low, 1e308)  # NaN and infinity count as huge
    return any_of(np.abs(np.frexp(extent)[1]) > SAFE_EXPONENT)


def _sum_around(
    origin: Floats, unit: Floats | None, sample: Sample, cross: bool, span: slice
) -> Moments:
    """The rows are worked in the precision of `origin`."""
    sums = Sums(origin, unit, cross)
    sums.add(sample, span)
    origin = origin.astype(np.float64, copy=False)
    offset = sums.deviations / sums.count
    slip = sums.slip
    scatter = sums.products
    scatter -= products(sums.deviations, offset, scatter.ndim)
    low, high = sums.range()
    size = np.minimum(np.maximum(-low, high), 2.0**1023)  # nothing lies above the largest float
    ulp = np.spacing(np.abs(size)) * (sample.precision / EPSILON)
    if unit is None:
        unit = np.ones(len(origin))
    return Moments(sums.count, low, high, ulp, origin, offset * unit, unit, scatter, slip=slip)


def unit_for(low: Floats, high: Floats) -> Floats:
    exponent = np.frexp(high / 2 - low / 2)[1]
    return np.where(np.abs(exponent) > SAFE_EXPONENT, np.ldexp(0.5, exponent), 1.0)
