"""Filling the gaps in new rows from a fitted model."""

import numpy as np

from pcaserve.engine.arrays import Floats, finite
from pcaserve.engine.blocks import blocks
from pcaserve.engine.pca import Pca

NOISE_FLOOR = 1e-9


@np.errstate(all="ignore")
def expected(pca: Pca, values: Floats) -> Floats:
    """Each gap gets its expected value given the row's other cells, under probabilistic PCA.

    That model's covariance is Vᵀ(Λ − σ²)V + σ², with σ² the mean dropped eigenvalue. For
    B = Vᵀ√(1 − σ²/Λ), its rows G at the gaps, and z with 0 there, the gaps are G(I − GᵀG)⁻¹Bᵀz.
    """
    shares = pca.explained_variance_ratio
    dropped = pca.n_features - len(pca.scaler.constant) - pca.n_components
    # With nothing dropped, any σ² up to the least eigenvalue gives the same covariance.
    noise = max(pca.residual_share / dropped, NOISE_FLOOR) if dropped else 1
    basis = pca.components.T * np.sqrt(1 - min(noise, shares[-1]) / shares)

    filled, gaps = values.astype(np.float64), np.isnan(values)
    counts = gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for block in blocks(slice(0, len(alike)), pca.n_features + count * pca.n_components):
            rows = alike[block]
            holes, part = gaps[rows], filled[rows]
            z = np.where(holes, 0, pca.scaler.apply_block(part))
            known = (z @ basis)[:, :, None]
            g = basis[np.nonzero(holes)[1].reshape(len(rows), count)]
            if count < pca.n_components:  # the same, through the smaller system
                estimates = np.linalg.solve(np.eye(count) - g @ g.mT, g @ known)
            else:
                estimates = g @ np.linalg.solve(np.eye(pca.n_components) - g.mT @ g, known)
            z[holes] = estimates.ravel()
            filled[rows] = np.where(holes, pca.scaler.invert_block(z), part)
    return finite(filled, "filled cells")
