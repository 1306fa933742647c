"""Filling the gaps (NaN) in a table from the rest of it."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from pcaserve.engine import knn, pca
from pcaserve.engine.arrays import Flags, Floats, finite
from pcaserve.engine.blocks import sum_blocks
from pcaserve.engine.moments import ORIGIN_ROWS, summarize
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaling import Scaler, Scaling, ScalingOptions
from pcaserve.errors import InvalidError, PlacedError
from pcaserve.options import Options

Method = Literal["knn", "mean", "iterative"]

MAX_ITERATIONS = 2000
SETTLED = 1e-6  # in standard deviations


class ImputeOptions(Options):
    method: Method = Field(
        "knn", description="Nearest rows, column means, or regularized iterative PCA."
    )
    neighbors: int = Field(10, ge=1, description="For `knn`: how many rows to average.")
    donors: Literal["cell", "row"] = Field(
        "cell",
        description="For `knn`: find the nearest rows that have each cell, as scikit-learn does, or"
        " find them once for each row, as Bioconductor does.",
    )
    scaling: Scaling = Field("standard", description="How columns are scaled to compare rows.")
    n_components: int | None = Field(
        None,
        ge=1,
        description="For `iterative`: the rank of the model. By default, what Kaiser's rule keeps,"
        " and at least 2.",
    )


@np.errstate(all="ignore")
def impute(sample: Sample, options: ImputeOptions) -> Floats:
    """The sample's values with every gap filled, and every other cell as it was."""
    gaps = np.isnan(sample.values)
    if not gaps.any():
        return sample.values
    filled = np.where(gaps, observed_means(sample), sample.values)
    if options.method == "mean" or sample.rows < 2:
        return filled
    complete = Sample(filled, sample.weights, np.broadcast_to(sample.precision, sample.width))
    if options.method == "iterative":
        _iterate(complete, gaps, options)
    else:
        _from_neighbors(complete, gaps, options)
    return finite(filled, "filled cells")


def observed_means(sample: Sample) -> Floats:
    sample = sample.weighed()
    values, weights = sample.values, sample.weights
    first = _middle(values[:ORIGIN_ROWS])
    if (unseen := np.isnan(first)).any():
        first[unseen] = _middle(values[:, unseen])
        if np.isnan(first).any():
            raise empty_column(int(np.isnan(first).argmax()))
    shares = np.full(sample.rows, 1 / sample.rows) if weights is None else weights / weights.sum()

    def sums(block: slice) -> Floats:
        # Halved differences from one of the values: exact for a constant, and never out of range.
        halves = values[block] * 0.5 - first * 0.5
        gaps = np.isnan(halves)
        halves[gaps] = 0
        return np.array([shares[block] @ halves, shares[block] @ ~gaps])

    total, present = sum_blocks(sums, sample.rows, sample.width, 64)
    return first + total / present + total / present


def _middle(values: Floats) -> Floats:
    """A median that is one of each column's values, or NaN if it has none."""
    present = len(values) - np.isnan(values).sum(axis=0)
    return np.sort(values, axis=0)[present // 2, np.arange(len(present))].astype(np.float64)


def empty_column(feature: int) -> PlacedError:
    return PlacedError(
        "empty_column", "has no values at all. Leave it out with exclude.", feature=feature
    )


def _from_neighbors(filled: Sample, gaps: Flags, options: ImputeOptions) -> None:
    if filled.weights is not None:
        raise InvalidError(
            "conflicting_options", "knn can't use weights. Fill gaps by mean or iterative."
        )
    # Means add nothing to a column's squares, so only its divisor differs from the observed cells'.
    moments = summarize(filled)
    freedom = np.maximum(filled.rows - 1 - gaps.sum(axis=0), 1)
    observed = replace(moments, scatter=moments.scatter * (filled.rows - 1) / freedom)
    scaler = Scaler.of(observed, ScalingOptions(scaling=options.scaling))

    values = filled.values
    if options.donors == "cell":
        knn.fill(values, gaps, scaler, options.neighbors, by_row=False)
        return
    usable = 2 * gaps.sum(axis=1) <= filled.width
    known = (~gaps[usable]).any(axis=0)  # any other column keeps the mean of all the rows
    if known.any():
        donors = Sample(np.where(gaps, np.nan, values)[usable][:, known])
        values[:, known] = np.where(gaps[:, known], observed_means(donors), values[:, known])
        part = values[usable]
        knn.fill(part, gaps[usable], scaler, options.neighbors, by_row=True)
        values[usable] = part


def _iterate(filled: Sample, gaps: Flags, options: ImputeOptions) -> None:
    """Josse and Husson (2012): refill from a PCA whose components are shrunk by the noise level."""
    scaling = ScalingOptions(scaling=options.scaling, ddof=0)
    scaler = Scaler.of(summarize(filled), scaling)
    width = int(scaler.varying.sum())
    most = min(filled.weighed().rows - 2, width - 1)  # the noise is judged from what is left
    if most < 1:
        return
    kaiser = pca.PcaOptions(**scaling.model_dump(), select="kaiser")
    rank = min(options.n_components or max(2, pca.fit(filled, kaiser).n_components), most)
    fit_options = pca.PcaOptions(**scaling.model_dump(), n_components=rank + 1)

    rows = np.flatnonzero(gaps.any(axis=1))
    # Each hole's flat place, in the whole table and in those rows.
    holes = np.flatnonzero(gaps & scaler.varying)
    holes_in_rows = np.flatnonzero(gaps[rows] & scaler.varying)
    unit = scaler.std[holes % filled.width]
    for _ in range(MAX_ITERATIONS):
        model = pca.fit(filled, fit_options, or_fewer=True)
        shrinkage = _shrinkage(model, rank, width)
        scores = model.transform(filled.values.take(rows, axis=0), len(shrinkage))
        estimates = model.inverse_transform(scores * shrinkage).take(holes_in_rows)
        change = np.abs(estimates - filled.values.flat[holes])
        change -= 2 * np.spacing(np.abs(estimates))
        filled.values.flat[holes] = estimates
        if (change / unit).max(initial=-math.inf) < SETTLED:
            return
    raise InvalidError(
        "no_convergence", "The filled cells don't settle. Use fewer components, or knn."
    )


def _shrinkage(model: pca.Pca, rank: int, width: int) -> Floats:
    """For each of the leading `rank` components, the part of its variance that isn't noise."""
    shares = model.explained_variance_ratio
    if len(shares) <= rank:
        return np.ones(len(shares))
    freedom = (model.n_samples - 1 - rank) * (width - rank)
    spread = model.n_samples * width / min(width, model.n_samples - 1)
    noise = min(shares[rank], (1 - shares[:rank].sum()) * spread / max(freedom, 1))
    return 1 - noise / shares[:rank]
