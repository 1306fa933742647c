"""All that a PCA needs of any number of rows, in at most p × p numbers, to an SVD's accuracy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats, Positions, any_of
from pcaserve.engine.blocks import blocks, map_spans, sum_blocks
from pcaserve.engine.moments import Moments, summarize
from pcaserve.engine.sample import Sample

# While no eigenvalue of the correlation matrix is below this, its Cholesky factor is good to 1e-10.
WELL_CONDITIONED = 1e-5
# With fewer rows for each column, two eigendecompositions cost more than a QR.
SECOND_PASS_ROWS = 32


@dataclass(frozen=True)
class Summary:
    """`factor` is an upper triangle R with RᵀR = the scatter, of which `moments` has the diagonal.

    The scatter itself would do for merging, but squares lose the small singular values.
    """

    moments: Moments
    factor: Floats
    rows: int

    @property
    def width(self) -> int:
        return len(self.moments.origin)

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, sample: Sample) -> Summary:
        sample = sample.weighed()
        rows, width = sample.values.shape
        moments = summarize(sample, cross=rows > width)
        diagonal = replace(moments, scatter=moments.squares.copy())
        return cls(diagonal, triangular_factor(sample, moments), rows)

    @np.errstate(all="ignore")
    def merge(self, other: Summary) -> Summary:
        moments = self.moments.merge(other.moments)
        share = self.moments.count * other.moments.count / moments.count
        factor = _stacked_triangle(
            self.factor * self.moments.conversion(moments.unit),
            other.factor * other.moments.conversion(moments.unit),
            math.sqrt(share) * self.moments.gap_to(other.moments, moments.unit),
        )
        return Summary(moments, factor, self.rows + other.rows)

    def only(self, columns: Positions, indicators: int) -> Summary:
        """These columns, in this order. −1 stands for a new one, of zeros."""
        vectors: dict[str, Any] = {
            name: np.append(part, float(name == "unit"))[columns]
            for name, part in vars(self.moments).items()
            if isinstance(part, np.ndarray)
        }
        factor = self.factor[:, columns]
        factor[:, columns < 0] = 0
        if len(factor) > len(columns):
            factor = _stacked_triangle(factor)
        return Summary(replace(self.moments, **vectors, indicators=indicators), factor, self.rows)


def triangular_factor(sample: Sample, moments: Moments) -> Floats:
    """R for the sample, by the quickest route that loses nothing."""
    rows, width = sample.values.shape
    unit = moments.unit
    origin, offset = moments.origin / unit, moments.offset / unit
    plain = not any_of(unit != 1.0)

    def centred(block: slice) -> Floats:
        deviations = (sample.values[block] if plain else sample.values[block] / unit) - origin
        deviations -= offset
        return sample.weighted(deviations, block)

    if moments.scatter.ndim == 2:
        if (factor := _cholesky(moments)) is not None:
            return factor
        if rows >= SECOND_PASS_ROWS * width:
            return _by_second_pass(centred, rows, moments)

    def triangle(span: slice) -> Floats:
        upper: Floats = np.empty((0, width))
        for block in blocks(span, width, 8 * width):
            upper = _stacked_triangle(upper, centred(block))
        return upper

    first, *others = map_spans(triangle, rows, width, 8 * width)
    return _stacked_triangle(first, *others) if others else first


def _by_second_pass(centred: Callable[[slice], Floats], rows: int, moments: Moments) -> Floats:
    """As accurate as a QR of the rows, at the speed of matrix products.

    The scatter's rounding is a share of each pair of columns' lengths. Turned to its own axes,
    the small directions are short columns, so summing their products again keeps their digits.
    """
    spread, _, axes = _correlation_axes(moments.scatter)
    turn = axes / np.where(spread > 0, spread, 1)[:, None]

    def scatter_of(block: slice) -> Floats:
        turned = centred(block) @ turn
        return turned.T @ turned

    width = len(spread)
    lengths, values, more_axes = _correlation_axes(sum_blocks(scatter_of, rows, width, 4 * width))
    root = np.sqrt(np.maximum(values, 0))[:, None] * more_axes.T * lengths
    return _stacked_triangle(root @ axes.T * spread)


def _correlation_axes(scatter: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns' lengths, and the eigenvalues and eigenvectors of their correlations."""
    lengths = np.sqrt(np.maximum(scatter.diagonal(), 0))
    divisors = np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(scatter / divisors / divisors[:, None])
    return lengths, values, vectors


def _cholesky(moments: Moments) -> Floats | None:
    spread = np.sqrt(moments.squares)
    varying = spread > 0
    correlation = (moments.scatter / spread / spread[:, None])[varying][:, varying]
    try:
        np.linalg.cholesky(correlation - WELL_CONDITIONED * np.eye(len(correlation)))
    except np.linalg.LinAlgError:
        return None
    factor = np.zeros((len(correlation), len(spread)))
    factor[:, varying] = np.linalg.cholesky(correlation, upper=True) * spread[varying]
    return factor


def _stacked_triangle(*parts: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))
