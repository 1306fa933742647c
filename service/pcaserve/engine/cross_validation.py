"""The number of components that best predicts each cell of a new row from the row's other cells.

This is the eigenvector method of Bro, Kjeldahl, Smilde and Kiers (2008). With k components V, the
error in column j is the row's residual there, over 1 − hⱼ, where hⱼ sums V's squares in it.
"""

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Scaled, scale
from pcaserve.engine.scaling import ScalingOptions
from pcaserve.engine.solvers import spectra
from pcaserve.errors import InvalidError

FOLDS = 7
ROUNDING = 1e-13


def cross_validated(shares: Floats, z: Scaled) -> int:
    sample = z.source
    assert isinstance(sample, Sample)
    if sample.rows < 4:
        raise InvalidError("too_few_rows", "select=cv needs at least 4 rows. Give n_components.")
    scaled = Sample(z.scaler.apply(sample.values)[:, z.varying], sample.weights)
    fold_of = np.random.default_rng(0).permutation(sample.rows) % FOLDS
    errors = [
        _errors(scaled.take(fold_of != fold), scaled.take(fold_of == fold), z.scaler.center)
        for fold in np.unique(fold_of)
    ]
    errors = [each for each in errors if len(each)]
    most = min(len(shares), *map(len, errors)) if errors else 0
    return int(np.argmin(sum(each[:most] for each in errors))) + 1 if most else 1


def _errors(training: Sample, held: Sample, center: bool) -> Floats:
    """The squared error for each k from 1. Empty if the training rows are all alike."""
    try:
        z, scaler = scale(training, ScalingOptions(scaling="none", center=center, ddof=0))
    except InvalidError:
        return np.empty(0)
    vectors = next(each for each in spectra(z, "eigh", None, False) if each.complete).vectors
    rows = held.weighted(scaler.apply(held.values), slice(None))
    scores = rows @ vectors.T
    products = scores.T @ scores
    # What each further component does to each column's sum of squared residuals.
    products = 2 * np.tril(products, -1) + np.diag(products.diagonal())
    changes = vectors * (products @ vectors - 2 * scores.T @ rows)
    before = np.einsum("ij,ij->j", rows, rows)
    residuals = np.maximum(before + changes.cumsum(axis=0), ROUNDING * before)
    unexplained = np.maximum(1 - np.square(vectors).cumsum(axis=0), ROUNDING)
    return (residuals / unexplained**2).sum(axis=1)
