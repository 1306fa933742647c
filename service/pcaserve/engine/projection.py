"""A fitted linear map from rows to scores."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pcaserve.engine.arrays import TINY, Floats, finite, is_sparse
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.scaling import Scaler
from pcaserve.engine.solvers import Solver
from pcaserve.errors import InvalidError

# Fewer rows than this make a matrix product spend its time on packing the other operand.
PRODUCT_ROWS = 256


@dataclass(frozen=True)
class Projection:
    """Scores t = Vz, for k `components` V of p entries; then whitened or normed, if asked.

    With a `score_map` M, as after a rotation, the scores are Mt, and `whiten` has no further part.
    """

    scaler: Scaler
    components: Floats
    explained_variance: Floats
    explained_variance_ratio: Floats
    singular_values: Floats
    n_samples: float
    solver: Solver
    whiten: bool
    unit_length: bool
    score_map: Floats | None = field(default=None, kw_only=True)
    dropped_ratio: Floats | None = field(default=None, kw_only=True)  # of the next few, if known

    @property
    def n_components(self) -> int:
        return len(self.components)

    @property
    def n_features(self) -> int:
        return len(self.scaler.mean)

    @property
    def cumulative_variance_ratio(self) -> Floats:
        return np.minimum(np.add.accumulate(self.explained_variance_ratio), 1.0)

    @cached_property
    def score_scale(self) -> Floats:
        return np.sqrt(self.explained_variance) if self.whiten else np.ones(self.n_components)

    @cached_property
    def affine(self) -> tuple[Floats | None, Floats, Floats | None]:
        """(x − mean) @ weights − offset. The mean can't be folded in as well: digits would go.

        The vectors are matrices of one row, which numpy takes from one row without broadcasting.
        """
        scaler = self.scaler
        weights = self.components / scaler.scale
        if self.score_map is not None:
            weights = self.score_map @ weights
        elif self.whiten:
            weights /= self.score_scale[:, None]
        if not scaler.center:
            return None, weights.T, None
        return scaler.mean[None], weights.T, weights.dot(scaler.mean_error)[None]

    def plain_scores(self, rows: Floats, n_components: int | None = None) -> Floats:
        """t = Vz, whatever else the model does to its scores."""
        plain = replace(self, whiten=False, unit_length=False, score_map=None)
        return plain.transform(rows, n_components)

    def leading(self, count: int | None) -> int:
        """`count` of this model's components, by default all."""
        if count is not None and count > self.n_components:
            raise InvalidError(
                "too_many_components",
                f"Asked for {count} components, but the model has {self.n_components}."
                " Ask for fewer, or fit a model with more.",
            )
        return count or self.n_components

    @np.errstate(all="ignore")
    def transform(self, rows: Floats, n_components: int | None = None) -> Floats:
        count = self.leading(n_components)
        if is_sparse(rows):
            return self._transform_sparse(rows, count)
        mean, weights, offset = self.affine
        if count < weights.shape[1]:
            weights, offset = weights[:, :count], None if offset is None else offset[:, :count]

        def project(block: Floats) -> Floats:
            scores = (block if mean is None else block - mean).dot(weights)
            if offset is not None:
                scores -= offset
            return unit_rows(scores) if self.unit_length else scores

        return finite(map_rows(project, rows, count, PRODUCT_ROWS), "scores")

    def _transform_sparse(self, rows: Floats, count: int) -> Floats:
        from pcaserve.engine import sparse

        weights = self.affine[1][:, :count] * self.scaler.scale[:, None]
        scores, _ = sparse.product(rows, self.scaler, weights)
        return finite(unit_rows(scores) if self.unit_length else scores, "scores")


def unit_rows(rows: Floats) -> Floats:
    """Each row at length 1. A row of zeros has no direction, and stays as it is."""
    rows = rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), TINY)  # squares stay in range
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), TINY)[:, None]
    return rows
