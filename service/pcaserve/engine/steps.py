"""The textbook steps of a PCA, each with a result of its own."""

from dataclasses import dataclass

import numpy as np

from pcaserve.engine.arrays import TINY, Floats, finite, out_of_range
from pcaserve.engine.moments import summarize
from pcaserve.engine.pca import Pca, PcaOptions, fit
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Scaled
from pcaserve.engine.scaling import Scaler, ScalingOptions


@dataclass(frozen=True)
class Steps:
    z: Floats
    covariance: Floats
    eigenvalues: Floats
    projection_matrix: Floats


@np.errstate(all="ignore")
def covariance(sample: Sample, options: ScalingOptions) -> tuple[Floats, Scaler]:
    """zᵀz / (n − ddof)."""
    moments = summarize(sample, cross=True)
    scaler = Scaler.of(moments, options)
    if not scaler.varying.any():
        return np.zeros_like(moments.scatter), scaler
    z = Scaled(sample, moments, scaler)
    matrix = z.scaler.scatter(moments) / moments.freedom(options.ddof) * z.gain * z.gain
    if (matrix.diagonal()[scaler.std > 0] < TINY).any():
        raise out_of_range("covariance")
    # Rounding differs between the two triangles; callers may rely on exact symmetry.
    return finite(np.triu(matrix) + np.triu(matrix, 1).T, "covariance"), scaler


def all_eigenvalues(sample: Sample, options: ScalingOptions) -> Floats:
    """One for each column, descending; 0 where there is no component."""
    every = PcaOptions(scaling=options.scaling, center=options.center, ddof=options.ddof)
    found = fit(sample, every).explained_variance
    return np.pad(found, (0, sample.values.shape[1] - len(found)))


def explain(sample: Sample, options: PcaOptions, pca: Pca) -> Steps:
    return Steps(
        z=pca.scaler.apply(sample.values),
        covariance=covariance(sample, options)[0],
        eigenvalues=all_eigenvalues(sample, options),
        projection_matrix=np.ascontiguousarray(pca.components.T),
    )
