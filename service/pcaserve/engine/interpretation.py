"""Aids to reading a PCA: how much each column and row has to do with each component."""

import numpy as np

from pcaserve.engine.arrays import Floats, finite
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import PRODUCT_ROWS, unit_rows
from pcaserve.engine.sample import Sample
from pcaserve.engine.solvers import oriented
from pcaserve.errors import InvalidError
from pcaserve.scheduling.tasks import checkpoint

DOMINANT_SHARE = 0.9
MAX_SWEEPS = 5000


@np.errstate(all="ignore")
def column_spread(pca: Pca, ddof: int) -> Floats:
    """The root mean square of each column of z, by the model's divisor."""
    scaler = pca.scaler
    level = 0 if scaler.center else scaler.mean * (pca.n_samples / (pca.n_samples - ddof)) ** 0.5
    return np.hypot(scaler.std, level) / scaler.scale


def column_correlations(pca: Pca, ddof: int) -> Floats:
    """k × p: each column's correlation with each component's scores."""
    spread = column_spread(pca, ddof)
    return (pca.loadings / np.where(spread > 0, spread, 1)).clip(-1, 1)


def dominant_column(pca: Pca, ddof: int) -> tuple[int, float] | None:
    """The column with nearly all of the variance, and its share, if there is one among several."""
    shares = unit_rows(column_spread(pca, ddof)[None])[0] ** 2
    largest = int(shares.argmax())
    several = pca.n_features - len(pca.scaler.constant) > 1
    return (
        (largest, float(shares[largest])) if several and shares[largest] > DOMINANT_SHARE else None
    )


def row_contributions(pca: Pca, sample: Sample) -> Floats:
    """n × k: each row's share of each component's variance."""
    shares = (pca.scaler.apply(sample.values) @ pca.components.T / pca.singular_values) ** 2
    return shares if sample.weights is None else shares * sample.weights[:, None]


@np.errstate(all="ignore")
def row_cos2(pca: Pca, rows: Floats) -> Floats:
    """n × k: each component's share of each row's squared distance from the centre."""

    def shares(block: Floats) -> Floats:
        return (unit_rows(pca.scaler.apply_block(block)) @ pca.components.T) ** 2

    return finite(map_rows(shares, rows, pca.n_components, PRODUCT_ROWS), "cos2")


def varimax(loadings: Floats) -> Floats:
    """Kaiser's rotation, with his normalization; the rotated components by falling variance.

    Pairs of components are turned in their plane to the best angle. Unlike the usual iteration on
    an SVD, this doesn't stall when it starts from a symmetric worst case.
    """
    count, width = loadings.shape
    normalized = unit_rows(loadings.T).T
    used = max(1, int(normalized.any(axis=0).sum()))
    state = np.hstack([normalized, np.eye(count)])  # the right part gathers the rotation
    for _ in range(MAX_SWEEPS):
        settled = True
        for first, second in _rounds(count):
            checkpoint()
            pairs = state[first] + 1j * state[second]
            squares = pairs[:, :width] ** 2
            pull = (squares**2).sum(axis=1) - squares.sum(axis=1) ** 2 / used
            pull[(np.abs(pull.imag) < 1e-12 * used) & (pull.real > -1e-12 * used)] = 1
            angles = np.angle(pull) / 4
            settled &= not angles.any()
            pairs *= np.exp(-1j * angles)[:, None]
            state[first], state[second] = pairs.real, pairs.imag
        if settled:
            rotated = state[:, width:] @ loadings
            return oriented(rotated[np.argsort(-(rotated**2).sum(axis=1), kind="stable")])
    raise InvalidError("no_convergence", "The rotation doesn't settle. Keep fewer components.")


def _rounds(count: int) -> list[tuple[Floats, Floats]]:
    """Every pair once, in rounds of disjoint pairs."""
    first = np.arange(count)
    partners = ((total - first) % count for total in range(count))
    return [(first[first < second], second[first < second]) for second in partners]
