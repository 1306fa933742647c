"""Rules for how many components to keep. Each needs the whole spectrum, and keeps at least one."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from pcaserve.engine.arrays import Flags, Floats
from pcaserve.engine.cross_validation import cross_validated
from pcaserve.engine.scaled import Scaled
from pcaserve.engine.threads import map_each

Rule = Literal["kaiser", "broken_stick", "parallel", "mle", "cv"]

ROUNDING = 1e-12
SEED = 0
QUANTILE = 0.95


def kaiser(shares: Floats, z: Scaled) -> int:
    """Those that explain more than an average column: for standardized data, λ > 1."""
    size = len(shares) if z.moments.indicators else z.width  # a category's levels add up to 1
    return _leading(shares > 1 / size + ROUNDING)


def broken_stick(shares: Floats, z: Scaled) -> int:
    """Those longer than the matching piece of a stick that is broken at random."""
    size = len(shares) if z.moments.indicators else z.max_rank
    pieces = (1 / np.arange(size, 0, -1)).cumsum()[::-1] / size
    return _leading(shares > pieces[: len(shares)] + ROUNDING)


def parallel(shares: Floats, z: Scaled) -> int:
    """Horn's analysis: those that beat independent normal columns of the same variances."""
    freedom = max(1, round(z.moments.count) - z.scaler.center)
    side = min(freedom, z.width)
    spread = np.sqrt(z.column_squares / z.total)

    def draw(seed: int) -> Floats:
        # Bartlett's triangle has the scatter of `freedom` normal rows, at no cost in their number.
        random = np.random.default_rng([SEED, seed])
        noise = np.triu(random.standard_normal((side, z.width)))
        np.fill_diagonal(noise, np.sqrt(random.chisquare(freedom - np.arange(side))))
        noise *= spread / np.linalg.norm(noise, axis=0)
        return np.linalg.eigvalsh(noise @ noise.T)[::-1]

    # The larger the matrix, the less its eigenvalues vary from draw to draw.
    draws = list(map_each(draw, range(200 if side <= 100 else 20)))
    bar = np.quantile(draws, QUANTILE, axis=0)[: len(shares)]
    return _leading(shares[: len(bar)] > bar + ROUNDING)


def mle(shares: Floats, z: Scaled) -> int:
    """Minka's Laplace approximation to the evidence for probabilistic PCA."""
    size, count = len(shares), max(z.moments.count, z.width)  # wide data is read transposed
    if size < z.max_rank or size == 1:  # no noise at all: the rank is known
        return size
    k = np.arange(1, size)
    noise = shares[::-1].cumsum()[::-1][1:] / (size - k)
    halves = (size - k + 1) / 2
    prior = (np.vectorize(math.lgamma)(halves) - halves * math.log(math.pi) - math.log(2)).cumsum()
    likelihood = -count / 2 * (np.log(shares).cumsum()[:-1] + (size - k) * np.log(noise))
    parameters = size * k - k * (k + 1) / 2
    volume = (parameters + k) / 2 * math.log(2 * math.pi) - k / 2 * math.log(count)

    # The Hessian has a factor (λᵢ − λⱼ)(1/λ̂ⱼ − 1/λ̂ᵢ)n for each kept i and later j, where λ̂ is
    # λ if kept and else the noise. Ratios make this free of units.
    hessian = np.zeros(size - 1)
    for i, value in enumerate(shares[:-1]):
        later = shares[i + 1 :]
        with_kept = np.r_[0, _log_gap(value / later[:-1] - 1).cumsum()]
        with_dropped = (size - k[i:]) * _log_gap(value / noise[i:] - 1)
        hessian[i:] += _log_gap(1 - later / value).sum() + with_kept + with_dropped
    hessian += parameters * math.log(count)
    return int(np.argmax(prior + likelihood + volume - hessian / 2)) + 1


def _log_gap(gaps: Floats) -> Floats:
    """Equal eigenvalues would give log 0 and infinite evidence; they give no evidence instead."""
    return np.log(np.where(gaps > ROUNDING, gaps, 1.0))


def _leading(passed: Flags) -> int:
    return max(1, len(passed) if passed.all() else int(passed.argmin()))


RULES: dict[Rule, Callable[[Floats, Scaled], int]] = {
    "kaiser": kaiser,
    "broken_stick": broken_stick,
    "parallel": parallel,
    "mle": mle,
    "cv": cross_validated,
}
