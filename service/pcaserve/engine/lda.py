"""Fisher's linear discriminant analysis, scaled as in R's MASS::lda."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcaserve.engine import pca
from pcaserve.engine.arrays import Floats, Positions, finite
from pcaserve.engine.projection import Projection
from pcaserve.engine.sample import Sample
from pcaserve.engine.solvers import oriented
from pcaserve.errors import InvalidError

# An axis with no spread within the classes separates them perfectly. It is kept, as if it had this
# share of its total variance within them.
WITHIN_FLOOR = 1e-10
NO_SEPARATION = 1e-10


@dataclass(frozen=True)
class Lda(Projection):
    """`components` lead the `discriminants`, all of which serve to classify.

    They aren't unit vectors: their length gives the scores unit variance within the classes.
    """

    classes: list[Any]
    priors: Floats
    discriminants: Floats
    centroids: Floats

    @cached_property
    def _every_axis(self) -> Projection:
        return replace(self, components=self.discriminants)

    @np.errstate(all="ignore")
    def probabilities(self, rows: Floats) -> Floats:
        """n × classes: the posterior under normal classes of one covariance."""
        evidence = self._every_axis.transform(rows) @ self.centroids.T
        evidence += np.log(self.priors) - (self.centroids**2).sum(axis=1) / 2
        odds = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        return finite(odds / odds.sum(axis=1, keepdims=True), "probabilities")


@np.errstate(all="ignore")
def fit(sample: Sample, labels: Sequence[Hashable], options: pca.PcaOptions) -> Lda:
    """Whiten by the total scatter; there, the class means span the discriminant axes."""
    if sample.weights is not None:
        labels = [label for label, weight in zip(labels, sample.weights, strict=True) if weight]
    sample = sample.weighed()
    weights = np.ones(sample.rows) if sample.weights is None else sample.weights
    classes, members = _classes(labels, weights.sum())
    sizes = np.bincount(members, weights)
    freedom = sizes.sum() - len(classes)

    total = pca.fit_all(sample, options)
    white = total.transform(sample.values) / total.singular_values  # its scatter is the identity
    means = np.column_stack([np.bincount(members, weights * axis) / sizes for axis in white.T])
    _, separations, axes = np.linalg.svd(means * np.sqrt(sizes)[:, None], full_matrices=False)
    axes = axes[separations > NO_SEPARATION][: len(classes) - 1]
    if not len(axes):
        raise InvalidError("no_variance", "The classes have the same mean: no axis separates them.")
    if (options.n_components or 0) > len(axes):
        raise pca.too_many_components(options.n_components, len(axes))

    # 1 − separation² is the scatter within classes too, but without its digits when that is small.
    residuals = sample.weighted(white @ axes.T - (means @ axes.T)[members], slice(None))
    within, turn = np.linalg.eigh(residuals.T @ residuals)
    axes = (turn / np.sqrt(np.maximum(within, WITHIN_FLOOR) / freedom)).T @ axes
    discriminants = oriented(axes / total.singular_values @ total.components)
    centroids = means * total.singular_values @ total.components @ discriminants.T
    between = sizes @ centroids**2 / (len(classes) - 1)

    kept = slice(options.n_components)
    return Lda(
        scaler=total.scaler,
        components=discriminants[kept],
        explained_variance=between[kept],
        explained_variance_ratio=(between / between.sum())[kept],
        singular_values=np.sqrt(between[kept]),
        n_samples=total.n_samples,
        solver=total.solver,
        whiten=False,
        unit_length=False,
        classes=classes,
        priors=sizes / sizes.sum(),
        discriminants=discriminants,
        centroids=centroids,
    )


def _classes(labels: Sequence[Any], count: float) -> tuple[list[Any], Positions]:
    classes = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
    if len(classes) < 2:
        raise InvalidError(
            "invalid_classes", "Every row has the same label. LDA needs two classes."
        )
    if count <= len(classes):
        raise InvalidError(
            "invalid_classes",
            f"There are {len(classes)} classes for {count:g} rows. LDA needs a label that repeats.",
        )
    position = {label: at for at, label in enumerate(classes)}
    return classes, np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
