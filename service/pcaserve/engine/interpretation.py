"""Aids to reading a PCA: how much each column and row has to do with each component."""

import numpy as np

from pcaserve.engine.arrays import TINY, Floats, finite, is_sparse
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import PRODUCT_ROWS, unit_rows
from pcaserve.engine.sample import Sample

DOMINANT_SHARE = 0.9


@np.errstate(all="ignore")
def column_spread(pca: Pca, ddof: int) -> Floats:
    """The root mean square of each column of z, by the model's divisor."""
    scaler = pca.scaler
    level = 0 if scaler.center else scaler.mean * (pca.n_samples / (pca.n_samples - ddof)) ** 0.5
    return np.hypot(scaler.std, level) / scaler.scale


def column_correlations(pca: Pca, ddof: int, mixture: Floats | None = None) -> Floats:
    """k × p: each column's correlation with each component's scores, or a `mixture` of them."""
    spread, loadings = column_spread(pca, ddof), pca.loadings
    if mixture is not None:
        loadings = unit_rows(mixture * np.sqrt(pca.explained_variance)) @ loadings
    return (loadings / np.where(spread > 0, spread, 1)).clip(-1, 1)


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
    shares = (pca.plain_scores(sample.values) / pca.singular_values) ** 2
    return shares if sample.weights is None else shares * sample.weights[:, None]


@np.errstate(all="ignore")
def row_cos2(pca: Pca, rows: Floats) -> Floats:
    """n × k: each component's share of each row's squared distance from the centre."""

    if is_sparse(rows):
        from pcaserve.engine import sparse

        scores, lengths = sparse.product(rows, pca.scaler, pca.components.T)
        return np.minimum(scores**2 / np.maximum(lengths, TINY)[:, None], 1)

    def shares(block: Floats) -> Floats:
        return (unit_rows(pca.scaler.apply_block(block)) @ pca.components.T) ** 2

    return finite(map_rows(shares, rows, pca.n_components, PRODUCT_ROWS), "cos2")


def communalities(pca: Pca, ddof: int) -> Floats:
    """The share of each column's variance that the kept components explain."""
    return np.minimum(np.square(column_correlations(pca, ddof)).sum(axis=0), 1)
