"""Products in single precision, for large tables that were sent in it. They take half the time.

Rows are shifted to near their mean and multiplied in blocks, and the blocks are summed in float64.
The result stands only if each kept eigenvalue is within 1e-5 of the exact one.
"""

import numpy as np

from pcaserve.engine.arrays import Floats, is_sparse
from pcaserve.engine.blocks import sum_rows
from pcaserve.engine.projection import PRODUCT_ROWS
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Scaled, Source
from pcaserve.engine.solvers import Spectrum

LEAST_CELLS = 1 << 21  # a smaller table takes only milliseconds
BOUND = 1e-5
ROUNDING = 2.0**-24
DEVIATIONS = 5
# A product of uncorrelated columns errs about as one of columns with a correlation of 0.1.
LEAST_CORRELATION = 0.1
# Errors past rounding's usual size come from repeated values, and can add up.
LARGER_FACTOR = 10
# The estimate is seldom more than this many times the true error.
MOST_OVERESTIMATE = 4
LEAST_ITERATED_SHARE = 3e-3


def is_worth_trying(source: Source) -> bool:
    if not isinstance(source, Sample) or source.values.dtype != np.float32:
        return False
    is_plain = source.weights is None and not is_sparse(source.values)
    return is_plain and source.rows >= source.width and source.values.size >= LEAST_CELLS


def is_accurate(z: Scaled, spectrum: Spectrum, count: int) -> bool:
    moments, squares, vectors = z.moments, spectrum.squares[:count], spectrum.vectors[:count]
    ranges = (moments.high - moments.low)[z.varying]
    if not 1e-12 < ranges.min() <= ranges.max() < 1e12:  # or squares would leave float32's range
        return False
    if moments.scatter.ndim == 1:  # z was only rounded, and multiplied by vectors
        return bool(squares[-1] >= LEAST_ITERATED_SHARE * squares[0])
    estimates = _estimated_errors(z, vectors) / squares
    if estimates.max() > MOST_OVERESTIMATE * BOUND:
        return False
    if not (doubtful := estimates > BOUND).any():
        return True
    errors = _measured_squares(z, vectors[doubtful]) / squares[doubtful] - 1
    return bool(np.abs(errors).max() <= 0.9 * BOUND)  # the measure is good to the other tenth


def _estimated_errors(z: Scaled, vectors: Floats) -> Floats:
    """A high estimate of vᵀEv for each vector, where E is the error in zᵀz.

    The error on the diagonal is known, since the squares were also summed with care. The product of
    two columns errs as their squares do, times their correlation, and independently of the others.
    """
    moments = z.moments
    squares = np.where(moments.squares > 0, moments.squares, 1)
    shares = np.abs(moments.slip) / squares
    # A column may have been lucky, so none counts as better than the usual one.
    shares = np.maximum(shares, max(float(shares.mean()), ROUNDING / 8))
    weights = np.square(vectors * z.scaler.conversion(moments)) * moments.squares
    sizes = np.square(moments.scatter) / squares / squares[:, None] + LEAST_CORRELATION**2
    usual = weights * shares
    deviation = np.sqrt(2 * np.vecdot(usual @ sizes, usual))
    larger = weights @ np.maximum(shares - 2 * ROUNDING, 0)
    errors: Floats = DEVIATIONS * deviation + LARGER_FACTOR * larger
    return errors


def _measured_squares(z: Scaled, vectors: Floats) -> Floats:
    """|zv|², from the rows. A small score loses far less to float32 than its eigenvalue does."""
    assert isinstance(z.source, Sample)
    scaler = z.scaler
    mean = scaler.mean * scaler.center
    origin = mean.astype(np.float32)
    weights = (vectors / scaler.scale).T.astype(np.float32)
    offset = (mean - origin + scaler.mean_error * scaler.center) @ weights

    def squares_of(rows: Floats) -> Floats:
        scores = (rows - origin) @ weights - offset
        return np.einsum("ij,ij->j", scores, scores)

    return sum_rows(squares_of, z.source.values, PRODUCT_ROWS)
