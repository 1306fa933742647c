"""The textbook steps of a PCA, each with a result of its own."""

from typing import Annotated, TypedDict

import numpy as np

from pcaserve.engine import pca
from pcaserve.engine.arrays import (
    TINY,
    Floats,
    Positions,
    any_of,
    finite,
    largest,
    out_of_range,
    power_of_two,
    smallest,
)
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.moments import Moments, summarize
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import gain_for
from pcaserve.engine.scaling import Scaler, ScalingOptions, is_constant
from pcaserve.engine.solvers import oriented
from pcaserve.errors import InvalidError, PlacedError
from pcaserve.fields import Matrix, Vector, doc

STANDARD = ScalingOptions()


@np.errstate(all="ignore")
def normalize(sample: Sample, low: float, high: float) -> tuple[Floats, Moments]:
    """Each column's range mapped onto [low, high]. A constant column goes to `low`."""
    moments = summarize(sample)
    start = moments.low / moments.unit
    extent = np.where(is_constant(moments), np.inf, moments.high / moments.unit - start)

    def place(block: Floats) -> Floats:
        share = (block / moments.unit - start) / extent
        return share if (low, high) == (0, 1) else low * (1 - share) + high * share  # exact ends

    return finite(map_rows(place, sample.values, sample.width), "normalized data"), moments


@np.errstate(all="ignore")
def covariance(sample: Sample, options: ScalingOptions) -> tuple[Floats, Scaler]:
    """zᵀz / (n − ddof)."""
    moments = summarize(sample, cross=True)
    scaler = Scaler.of(moments, options)
    if not (gain := gain_for(scaler)):
        return np.zeros_like(moments.scatter), scaler
    matrix = scaler.divided_by(gain).scatter(moments)
    matrix = (matrix + matrix.T) * (gain / 2 / moments.freedom(options.ddof))  # exactly symmetric
    matrix *= gain
    if smallest(variances := matrix.diagonal()) < TINY and any_of(scaler.std[variances < TINY] > 0):
        raise out_of_range("covariance")
    return finite(matrix, "covariance"), scaler


def correlation(sample: Sample) -> tuple[Floats, Scaler]:
    """Pearson's r. A constant column has 0 with every column, itself included."""
    matrix, scaler = covariance(sample, STANDARD)
    matrix.flat[:: len(matrix) + 1] = scaler.varying
    return np.maximum(np.minimum(matrix, 1.0, out=matrix), -1.0, out=matrix), scaler


def redundant_pairs(correlation: Floats, threshold: float) -> tuple[Positions, Positions]:
    """The pairs a < b with |r| of at least `threshold`, strongest first."""
    strength = np.abs(correlation)
    a, b = (strength >= threshold - 1e-12).nonzero()
    (order,) = (a < b).nonzero()
    if len(order) > 1:
        order = order[(-strength[a[order], b[order]]).argsort(kind="stable")]
    return a[order], b[order]


@np.errstate(all="ignore")
def eigen(sample: Sample, count: int | None) -> tuple[Floats, Floats]:
    """The eigenvalues of a symmetric matrix, descending, and its eigenvectors, one a row."""
    rows, width = sample.values.shape
    if rows != width:
        raise InvalidError(
            "not_symmetric",
            f"The matrix is {rows} × {width}, not square. For a table of data, use /v1/models.",
        )
    if (count or 0) > width:
        raise pca.too_many_components(count, width)
    unit = float(power_of_two(largest(np.abs(sample.values))))
    matrix = np.divide(sample.values, unit, dtype=np.float64)
    skew = matrix - matrix.T
    if most := largest(skew):
        if most > max(1e-12, 16 * float(np.max(sample.precision))):
            row, column = divmod(int(np.abs(skew).argmax()), width)
            raise PlacedError(
                "not_symmetric",
                f"differs from its mirror cell in row {column}, so the matrix isn't symmetric."
                " For any other matrix, use /v1/svd.",
                row=row,
                feature=column,
            )
        matrix = (matrix + matrix.T) / 2
    values, vectors = np.linalg.eigh(matrix)
    return finite(values[::-1][:count] * unit, "eigenvalues"), oriented(vectors.T[::-1][:count])


def left_vectors(rows: Floats, fitted: pca.Pca) -> Floats:
    """U of z = UΣVᵀ."""
    left = fitted.transform(rows) / fitted.singular_values
    if fitted.singular_values[-1] < 1e-4 * fitted.singular_values[0]:
        left, triangle = np.linalg.qr(left)  # dividing by a small σ has magnified the rounding
        left *= np.copysign(1.0, triangle.diagonal())
    return left


@np.errstate(all="ignore")
def rmse(rows: Floats, approximation: Floats) -> float:
    errors = (rows - approximation).ravel()
    unit = power_of_two(finite(np.maximum(errors.max(), -errors.min()), "error"))
    errors /= unit
    return float(np.sqrt(errors @ errors / errors.size) * unit)


class Steps(TypedDict):
    z: Matrix
    covariance: Annotated[Matrix, doc("Of z: the correlation matrix, if standardized.")]
    eigenvalues: Annotated[Vector, doc("One for each column.")]
    projection_matrix: Annotated[Matrix, doc("p × k: z times this gives the plain scores.")]


def explain(sample: Sample, options: ScalingOptions, fitted: pca.Pca, rows: Floats) -> Steps:
    """`rows` are the sample's, and any that the fit left out."""
    eigenvalues = pca.fit_all(sample, options).explained_variance
    return Steps(
        z=fitted.scaler.apply(rows),
        covariance=covariance(sample, options)[0],
        eigenvalues=np.pad(eigenvalues, (0, sample.width - len(eigenvalues))),
        projection_matrix=np.ascontiguousarray(fitted.components.T),
    )
