"""Whether rows look normal: Hotelling's T² within the model, and SPE, the distance² from it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pcaserve.engine import pca
from pcaserve.engine.arrays import Floats, finite, is_sparse
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import PRODUCT_ROWS
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Source
from pcaserve.errors import InvalidError

Alpha = Annotated[float, Field(ge=1e-12, lt=1)]
LimitMethod = Literal["cross_validated", "theoretical"]

FOLDS = 5
MIN_H0 = 0.001


@dataclass(frozen=True)
class ControlLimits:
    t2: float
    spe: float
    alpha: float
    method: Literal[LimitMethod, "calibrated"]


@np.errstate(all="ignore")
def statistics(model: Pca, rows: Floats) -> Floats:
    """Two vectors: T² = Σ t²/λ and SPE = |z − Vᵀt|²."""

    if is_sparse(rows):
        from pcaserve.engine import sparse

        scores, lengths = sparse.product(rows, model.scaler, model.components.T)
        spe = np.maximum(lengths - np.vecdot(scores, scores), 0)
        return finite(
            np.array([np.vecdot(scores, scores / model.explained_variance), spe]), "statistics"
        )

    def measure(block: Floats) -> Floats:
        scores, residuals = _split(model, block)
        t2 = np.vecdot(scores, scores / model.explained_variance)
        return np.array([t2, np.vecdot(residuals, residuals)]).T

    both = map_rows(measure, rows, 2, PRODUCT_ROWS).T
    return finite(np.ascontiguousarray(both), "statistics")


@np.errstate(all="ignore")
def contributions(model: Pca, rows: Floats) -> tuple[Floats, Floats]:
    """Each column's part in each row's T² and SPE. None is negative, and they sum to the whole."""
    scores, residuals = _split(model, rows)
    whitened = scores / np.sqrt(model.explained_variance) @ model.components
    return np.square(whitened, out=whitened), np.square(residuals, out=residuals)


def _split(model: Pca, rows: Floats) -> tuple[Floats, Floats]:
    z = model.scaler.apply_block(rows)
    scores = z @ model.components.T
    z -= scores @ model.components
    return scores, z


@np.errstate(all="ignore")
def limits(
    model: Pca,
    source: Source,
    options: pca.PcaOptions,
    alpha: float,
    method: LimitMethod,
    others: Floats | None = None,
) -> ControlLimits:
    """The limits that a share `alpha` of new normal rows should pass.

    They come from the training rows, and from any `others` that are normal but weren't fitted.
    """
    from scipy import special  # slow to import, and most fits never need it

    _need_residual(model)
    n, k = model.n_samples, model.n_components
    if n <= k:
        raise InvalidError("too_few_rows", "Limits need weights that sum to more than k.")
    t2 = k * (n * n - 1) / (n * (n - k)) * special.fdtri(k, n - k, 1 - alpha)
    if method == "theoretical":
        dropped = pca.fit_all(source, options).explained_variance[k:]
        spe = jackson_mudholkar(dropped, -special.ndtri(alpha)) if len(dropped) else math.nan
    else:
        assert isinstance(source, Sample)
        (_, spes), weights = held_out(model, source.weighed(), options)
        if others is not None and len(others):
            spes = np.concatenate([spes, statistics(model, others)[1]])
            weights = np.concatenate([weights, np.ones(len(others))])
        mean = float(np.average(spes, weights=weights))
        relative_variance = float(np.average((spes / mean - 1) ** 2, weights=weights))
        freedom = 2 / max(relative_variance, 1e-12)  # Box: a scaled χ² with those two moments
        spe = mean / freedom * float(special.chdtri(freedom, alpha))
        spe = max(spe, _clearly_passed(spes, weights, alpha))
    if math.isnan(spe):  # what was dropped is only the input's rounding
        raise _nothing_dropped()
    finite(np.array([t2, spe]), "limits")
    return ControlLimits(float(t2), spe, alpha, method)


def _clearly_passed(values: Floats, weights: Floats, alpha: float) -> float:
    """The level that more than a share `alpha` pass, by a standard error. Heavy tails need it."""
    expected = alpha * weights.sum()
    order = np.argsort(-values)
    at = np.searchsorted(weights[order].cumsum(), expected + math.sqrt(expected) + 1)
    return float(values[order[at]]) if at < len(values) and expected >= 1 else 0.0


def jackson_mudholkar(dropped: Floats, deviate: float) -> float:
    """h₀ is floored, since at or below 0 the formula gives the wrong tail."""
    first, second, third = (float(((dropped / dropped[0]) ** power).sum()) for power in (1, 2, 3))
    h = max(1 - 2 * first * third / (3 * second**2), MIN_H0)
    base = 1 + deviate * h * math.sqrt(2 * second) / first + second * h * (h - 1) / first**2
    return float(dropped[0] * first * max(base, 0) ** (1 / h))


def held_out(model: Pca, sample: Sample, options: pca.PcaOptions) -> tuple[Floats, Floats]:
    """T² and SPE under models that never saw the row, and the weights of those values.

    The blocks are contiguous, because in a time series a row's neighbours would give it away.
    """
    least = math.ceil(max(FOLDS, model.n_components + 2) * FOLDS / (FOLDS - 1))
    if sample.rows < least:
        raise InvalidError(
            "too_few_rows",
            f"Cross-validated limits need at least {least} rows here."
            " Send more, or use limit_method=theoretical.",
        )
    same = {"n_components": model.n_components, "variance": None, "select": None}
    weights = np.ones(sample.rows) if sample.weights is None else sample.weights
    ends = weights.cumsum()
    cuts = np.linspace(0, ends[-1], FOLDS + 1)
    if (weights % 1 == 0).all():
        cuts = np.floor(cuts + 1e-9)  # between copies of a row, so that weights equal copies
    found, counts = [], []
    for start, stop in pairwise(cuts):
        held = ends.clip(start, stop) - (ends - weights).clip(start, stop)
        rest = np.where(weights - held > 1e-9 * weights, weights - held, 0)
        blind = pca.fit(
            replace(sample, weights=rest), options.model_copy(update=same), or_fewer=True
        )
        # A column that moves only in this block would otherwise be measured in its raw units.
        scale = np.where(blind.scaler.varying, blind.scaler.scale, model.scaler.scale)
        blind = replace(blind, scaler=replace(blind.scaler, scale=scale))
        found.append(statistics(blind, sample.values[held > 0]))
        counts.append(held[held > 0])
    return np.hstack(found), np.concatenate(counts)


def calibrate(model: Pca, normal_rows: Floats, alpha: float) -> ControlLimits:
    """The limits that a share `alpha` of these rows pass."""
    _need_residual(model)
    if len(normal_rows) < (least := math.ceil(1 / alpha - 1e-9)):
        raise InvalidError(
            "too_few_rows",
            f"A false-alarm rate of {alpha:g} needs at least {least:,} normal rows; there are"
            f" {len(normal_rows):,}. Send more, or raise alpha.",
        )
    t2, spe = np.quantile(
        statistics(model, normal_rows), 1 - alpha, axis=1, method="higher"
    ).tolist()
    return ControlLimits(t2, spe, alpha, "calibrated")


def _need_residual(model: Pca) -> None:
    if not model.residual_share:
        raise _nothing_dropped()


def _nothing_dropped() -> InvalidError:
    return InvalidError(
        "no_residual",
        "The model keeps every component, so SPE is always 0 and can have no limit."
        " Fit with fewer: n_components, variance or select.",
    )
