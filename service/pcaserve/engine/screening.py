"""Which rows a model is to leave out, and the signs of one that it should have."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcaserve.engine import bulk, monitor, pca
from pcaserve.engine.arrays import Flags, Floats
from pcaserve.engine.moments import Moments
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaling import is_constant
from pcaserve.errors import InvalidError

LEAST_ROWS = 20  # among fewer, any row may look odd
DOMINANT_LEVERAGE = 0.8
LEADING = 10
DOMINANT_SHARE, LEAST_DEVIATIONS = 0.2, 8


class Screening(NamedTuple):
    """`counted` rows have no part in the model, but do in its limits, as heavy tails should."""

    fitted: Flags
    outlying: Flags
    counted: Flags


@np.errstate(all="ignore")
def without_gross_rows(sample: Sample, options: pca.PcaOptions) -> Screening:
    """A row goes only if it is gross beside the bulk, and under the model of the others too."""
    gross = np.zeros(sample.rows, bool)
    (used,) = np.nonzero(np.ones(sample.rows) if sample.weights is None else sample.weights)
    numbers = _numbers(sample.weighed())
    found = numbers and len(used) >= LEAST_ROWS and bulk.search(numbers.values, options)
    if numbers and found and (suspects := found.gross()).any():
        gross[used] = suspects & _held_out(numbers, suspects, found, options).gross()
    return Screening(~gross, gross, np.zeros(sample.rows, bool))


def of_the_bulk(sample: Sample, options: pca.PcaOptions) -> Screening:
    numbers = _numbers(sample)
    if not (found := numbers and bulk.search(numbers.values, options)):
        raise InvalidError(
            "too_few_rows",
            "method=robust needs 8 rows or more, and numbers in which most of them differ.",
        )
    return Screening(found.near, found.beyond(bulk.OUTLYING), ~found.near & ~found.gross())


def _numbers(sample: Sample) -> Sample | None:
    """A rare level doesn't make a row wrong."""
    if not sample.indicators:
        return sample
    count = sample.width - sample.indicators
    return sample.only(np.arange(count), indicators=0) if count else None


def _held_out(
    sample: Sample, suspects: Flags, found: bulk.Distances, options: pca.PcaOptions
) -> bulk.Distances:
    same = pca.PcaOptions(scaling=options.applied_scaling, n_components=found.n_components, ddof=0)
    others = replace(sample, weights=None).take(~suspects)
    model = pca.fit(others, same, or_fewer=True)
    # Where only suspects move a column, they are judged as in the search.
    if np.ptp(sample.values[:, model.scaler.constant], axis=0).any():
        return found
    both = np.empty((2, sample.rows))
    both[:, ~suspects] = monitor.held_out(model, others, same)[0]
    both[:, suspects] = monitor.statistics(model, _within_reach(sample.values[suspects], model))
    rounding = 1e-10 * model.explained_variance[0]
    return bulk.Distances(both[0], np.maximum(both[1], rounding), model.n_components, ~suspects)


def _within_reach(rows: Floats, model: pca.Pca) -> Floats:
    """So that a cell such as 1e300 has a square."""
    reach = 1e9 * (model.scaler.std + model.scaler.ulp)
    return rows.clip(model.scaler.mean - reach, model.scaler.mean + reach)


def dominant_row(model: pca.Pca, rows: Floats, scores: Floats | None) -> int | None:
    """One that is nearly all of the variance along some direction that the model keeps."""
    freedom = model.n_samples - 1
    if len(rows) < max(LEAST_ROWS, 5 * model.n_components):
        return None
    is_plain = not (model.whiten or model.unit_length or model.score_map is not None)
    if scores is None or not is_plain:  # then only the leading components are worth a pass
        count = min(model.n_components, LEADING)
        if model.reach < DOMINANT_LEVERAGE * freedom * model.explained_variance[count - 1]:
            return None
        scores = model.plain_scores(rows, count)
    t2 = np.square(scores).dot(1 / model.explained_variance[: scores.shape[1]])
    row = int(t2.argmax())
    return row if t2[row] > DOMINANT_LEVERAGE * freedom else None


@np.errstate(all="ignore")
def dominant_cell(moments: Moments) -> tuple[int, float] | None:
    """From a summary alone: a column and a value that makes much of its variance."""
    mean = moments.origin + moments.offset
    is_low = mean - moments.low > moments.high - mean
    extreme = np.where(is_low, moments.low, moments.high)
    shares = np.nan_to_num(((extreme - mean) / moments.unit) ** 2 / moments.squares, posinf=0)
    shares[len(shares) - moments.indicators :] = 0
    shares[is_constant(moments)] = 0
    column = int(shares.argmax())
    is_gross = shares[column] > max(DOMINANT_SHARE, LEAST_DEVIATIONS**2 / moments.count)
    return (column, float(extreme[column])) if is_gross else None
