"""Products in single precision, for large tables that were sent in it. They take half the time.

Rows are shifted to near their mean and multiplied in blocks, and the blocks are summed in float64.
The result stands only if each kept eigenvalue is within 1e-5 of the exact one.
"""

import numpy as np

from pcaserve.engine.arrays import is_sparse
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Scaled, Source
from pcaserve.engine.solvers import Spectrum

LEAST_CELLS = 1 << 21  # a smaller table takes only milliseconds
BOUND = 1e-5
ROUNDING = 2.0**-24
# From the errors in the columns' squares to a bound on an eigenvalue's. Those of rounding's usual
# size are independent, and mostly cancel. Larger ones come from repeated values, and can add up.
USUAL_FACTOR, LARGER_FACTOR = 1.5, 10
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
    # Each product errs about as much as its columns' squares, which were also summed with care.
    # Few columns may have been lucky, so none counts as better than the usual one.
    shares = np.abs(moments.slip) / np.where(moments.squares > 0, moments.squares, 1)
    shares = np.maximum(shares, max(float(shares.mean()), ROUNDING / 8))
    bounds = USUAL_FACTOR * shares + LARGER_FACTOR * np.maximum(shares - 2 * ROUNDING, 0)
    errors = bounds * moments.squares * np.square(z.scaler.conversion(moments))
    return bool((np.square(vectors) @ errors <= BOUND * squares).all())
