"""Which column is behind an alarm: reconstruction-based contributions (Alcala and Qin, 2009).

The index T²/limit + SPE/limit is zᵀΦz. Correcting a group G of features takes the most from it with
the change −Φ_GG⁻¹ (Φz)_G. A group is all the features that come from one posted column.
"""

from collections.abc import Iterator

import numpy as np

from pcaserve.engine.arrays import TINY, Floats, Positions, finite
from pcaserve.engine.monitor import ControlLimits
from pcaserve.engine.pca import Pca


class Index:
    def __init__(self, model: Pca, limits: ControlLimits, groups: Positions) -> None:
        """`groups` has each feature's, from 0."""
        self._model, self.count = model, int(groups.max()) + 1
        # Φ = off · I + Vᵀ diag(along) V
        self._off = 1 / max(limits.spe, 1e-12 * model.explained_variance[0], TINY)
        self._along = 1 / (max(limits.t2, 1e-12) * model.explained_variance) - self._off
        self._blocks = list(self._by_size(groups))

    def _by_size(self, groups: Positions) -> Iterator[tuple[Positions, Positions, Floats]]:
        """Groups of one size, their features, and the inverses of their blocks of Φ."""
        sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
        starts = sizes.cumsum() - sizes
        for size in np.unique(sizes[sizes > 0]).tolist():
            (alike,) = np.nonzero(sizes == size)
            features = order[starts[alike, None] + np.arange(size)]
            parts = self._model.components.T[features]
            blocks = parts * self._along @ parts.mT + self._off * np.eye(size)
            yield (
                alike,
                features,
                1 / blocks if size == 1 else np.linalg.pinv(blocks, hermitian=True),
            )

    @np.errstate(all="ignore")
    def corrections(self, rows: Floats) -> tuple[Floats, Floats]:
        """The share of each row's index that each group removes, and the features if it does."""
        scaler, components = self._model.scaler, self._model.components
        z = scaler.apply_block(rows)
        slopes = z @ components.T * self._along @ components + self._off * z
        removed, changes = np.zeros((len(rows), self.count)), np.empty_like(z)
        for groups, features, inverses in self._blocks:
            own = slopes[:, features]
            change = np.einsum("rgi,gij->rgj", own, inverses)
            removed[:, groups], changes[:, features] = np.vecdot(change, own), change
        shares = removed / np.maximum(np.vecdot(z, slopes), TINY)[:, None]
        return shares.clip(0, 1), finite(rows - changes * scaler.scale, "expected values")
