"""A summary of rows that merges with the summary of other rows."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from pcaserve.engine.arrays import Floats, power_of_two
from pcaserve.engine.blocks import blocks, by_column, map_spans
from pcaserve.engine.sample import Sample
from pcaserve.errors import InvalidError

# Deviations between 2⁻³⁰⁰ and 2³⁰⁰ can be squared and summed as they are.
SAFE_EXPONENT = 300
ORIGIN_ROWS = 64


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

    @property
    def squares(self) -> Floats:
        return self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal()

    def freedom(self, ddof: int) -> float:
        """The one divisor, n − ddof."""
        if self.count <= ddof:
            raise InvalidError(
                "too_few_rows",
                f"A variance with ddof={ddof} needs more than {ddof} row; there is {self.count:g}."
                " Send more rows, each as a list of its own.",
            )
        return self.count - ddof

    def gap_to(self, other: "Moments", unit: Floats) -> Floats:
        """The other's mean less this one's, in `unit`."""
        return other.origin / unit - self.origin / unit + (other.offset - self.offset) / unit

    def conversion(self, unit: Floats) -> Floats:
        """What turns deviations into another unit. A column without spread has none to turn."""
        return np.where(self.high > self.low, self.unit / unit, 1.0)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows (Chan, Golub and LeVeque's update)."""
        heavy, light = (self, other) if self.count >= other.count else (other, self)
        count = heavy.count + light.count
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        unit = _unit(low, high)
        gap = heavy.gap_to(light, unit)
        scatter = products(gap, gap * (heavy.count * light.count / count), self.scatter.ndim)
        for part in (heavy, light):
            ratio = part.conversion(unit)
            same = (ratio == 1).all()
            scatter += part.scatter if same else part.scatter * products(ratio, ratio, scatter.ndim)
        offset = heavy.offset + gap * (light.count / count) * unit
        ulp = np.maximum(self.ulp, other.ulp)
        return Moments(count, low, high, ulp, heavy.origin, offset, unit, scatter)


def products(left: Floats, right: Floats, ndim: int = 2) -> Floats:
    """The outer product, or with `ndim` 1 its diagonal."""
    return left * right if ndim == 1 else left[:, None] * right


@np.errstate(all="ignore")
def summarize(sample: Sample, *, cross: bool = False) -> Moments:
    """The sample's moments; with `cross`, including the products of different columns."""
    sample = sample.weighed()
    rows, width = sample.values.shape
    summarize_span = partial(_summarize_span, sample, cross)
    return reduce(Moments.merge, map_spans(summarize_span, rows, width, 8 * width if cross else 64))


def _summarize_span(sample: Sample, cross: bool, span: slice) -> Moments:
    """One pass around a guess at the mean, and a second only if the guess was poor."""
    spread = sample.values[span][:: max(1, (span.stop - span.start) // ORIGIN_ROWS)]
    first = spread[0].astype(np.float64)
    guess = first + np.add.reduce(spread - first) / len(spread)  # exact for a constant column
    moments = _sum_around(np.where(np.isfinite(guess), guess, first), None, sample, cross, span)
    if not (np.isfinite(moments.low).all() and np.isfinite(moments.high).all()):
        row, feature = np.argwhere(~np.isfinite(sample.values))[0].tolist()
        raise InvalidError("not_finite", "A cell is NaN or infinite.", row=row, feature=feature)
    unit = _unit(moments.low, moments.high)
    if (unit != 1).any():
        moments = _sum_around(moments.origin, unit, sample, cross, span)
    # An origin further out than the standard deviation costs digits when it is corrected for.
    if (moments.count * (moments.offset / unit) ** 2 > moments.squares).any():
        moments = _sum_around(moments.origin + moments.offset, unit, sample, cross, span)
    return moments


def _sum_around(
    origin: Floats, unit: Floats | None, sample: Sample, cross: bool, span: slice
) -> Moments:
    width = len(origin)
    count, sums = 0.0, np.zeros(width)
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    scatter = np.zeros((width, width) if cross else width)
    # A wide product needs many rows a block to outweigh adding it to the total.
    for block in blocks(span, width, min(4 * width, 4096) if cross else 4):
        rows = sample.values[block]
        np.minimum(low, by_column(np.minimum, rows), out=low)
        np.maximum(high, by_column(np.maximum, rows), out=high)
        deviations = rows - origin if unit is None else rows / unit - origin / unit
        weights = np.ones(len(rows)) if sample.weights is None else sample.weights[block]
        count += float(weights.sum())
        sums += weights @ deviations
        deviations = sample.weighted(deviations, block)
        scatter += (
            deviations.T @ deviations if cross else np.einsum("ij,ij->j", deviations, deviations)
        )
    offset = sums / count
    scatter -= products(sums, offset, scatter.ndim)
    largest = np.maximum(-low, high)
    ulp = np.where(largest > 0, power_of_two(largest) * sample.precision, 0.0)
    unit = np.ones(width) if unit is None else unit
    return Moments(count, low, high, ulp, origin, offset * unit, unit, scatter)


def _unit(low: Floats, high: Floats) -> Floats:
    exponent = np.frexp(high / 2 - low / 2)[1]
    return np.where(np.abs(exponent) > SAFE_EXPONENT, np.ldexp(0.5, exponent), 1.0)
