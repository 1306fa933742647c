"""Finding the bulk of the rows, wherever up to a fifth of them lie, after ROBPCA.

Hubert, Rousseeuw and Vanden Branden (2005): start from the rows that stand out least in any of many
directions, fit those, and take in every row that is near that model. It is deterministic.
"""

from dataclasses import dataclass

import numpy as np

from pcaserve.engine import monitor, pca
from pcaserve.engine.arrays import TINY, Flags, Floats, Positions, power_of_two
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.sample import Sample
from pcaserve.errors import InvalidError

CORE_SHARE = 0.75
SEARCH_ROWS = 1000  # the first model is of a sample
FIT_ROWS = 5000  # and so are the later ones
DIRECTIONS = 250
PASSES = 3
FARTHEST = 1e3  # times the usual distance. Further rows are pulled in, or they would cost digits.
MAD_TO_SIGMA, QUARTILE_TO_SIGMA = 1.4826, 0.8693
NEAR = 0.999  # rows within this quantile are fitted, so that the variances hardly shrink
OUTLYING = 0.975
UNCHOSEN_SHARE, UNCHOSEN_MOST = 0.8, 10  # ROBPCA's rule for k, where the caller has none


@dataclass(frozen=True)
class Distances:
    """Each row's T² and SPE under a model of the rows that are `near`."""

    t2: Floats
    spe: Floats
    n_components: int
    near: Flags

    def beyond(self, quantile: float) -> Flags:
        """Past ROBPCA's cut-off for the score distance or for the orthogonal distance."""
        from scipy import special  # slow to import, and most fits never need it

        k = self.n_components
        # T² is χ² but for a factor, since the near rows are a little too near.
        factor = np.median(self.t2[self.near]) / special.chdtri(k, 0.5)
        is_far = self.t2 > max(factor, TINY) * special.chdtri(k, 1 - quantile)
        return is_far | self._exceeds(np.cbrt(self.spe), special.ndtri(quantile))

    def gross(self) -> Flags:
        """So far out that clean rows, even with heavy tails, hardly ever are."""
        from scipy import special

        # The logarithm suits a sum of many squares, and the root a sum of few.
        chance = -special.ndtri(1e-3 / len(self.t2))
        flags = np.zeros(len(self.t2), bool)
        for values in (self.t2, self.spe):
            flags |= self._exceeds(np.log(values + TINY), chance) | self._exceeds(
                np.sqrt(values), 10
            )
        return flags

    def _exceeds(self, values: Floats, deviations: float) -> Flags:
        middle = np.median(usual := values[self.near])
        spread = max(MAD_TO_SIGMA * np.median(np.abs(usual - middle)), 1e-3 * abs(middle))
        return values > middle + deviations * spread


@np.errstate(all="ignore")
def search(values: Floats, options: pca.PcaOptions) -> Distances | None:
    """None if the rows are too few, or most of them are the same, so that there is no bulk."""
    count = len(values)
    random = np.random.default_rng(0)
    shuffled = random.permutation(count)
    searched = np.sort(shuffled[: max(SEARCH_ROWS, 10 * (options.n_components or 0))])
    z = _scaled(values, values[searched], options)
    if z is None or count < 8:
        return None
    if count == len(searched) < z.shape[1]:  # the same distances in fewer columns
        squares, vectors = np.linalg.eigh(z @ z.T)
        z = vectors * np.sqrt(np.where(squares > 1e-14 * squares[-1], squares, 0))

    outlyingness = _outlyingness(z[searched], options.n_components or UNCHOSEN_MOST, random)
    size = int(np.ceil(CORE_SHARE * len(searched)))
    fitted = searched[np.argsort(outlyingness, kind="stable")[:size]]
    near = np.ones(count, bool)
    k = options.n_components
    try:
        for _ in range(PASSES):
            model = _fit(z[fitted], k, options, values.shape[1])
            k = model.n_components
            distances = _distances(model, z, fitted, near)
            near = ~distances.beyond(NEAR)
            if 2 * near.sum() <= count:
                return None
            fitted = shuffled[near[shuffled]][: max(FIT_ROWS, len(searched))]
    except InvalidError:  # those rows don't vary
        return None
    return Distances(distances.t2, distances.spe, k or 1, near)


def _scaled(values: Floats, some: Floats, options: pca.PcaOptions) -> Floats | None:
    """Centred on the medians, and divided by a spread that a fifth of the rows can't move far."""
    ordered = np.sort(some, axis=0).astype(np.float64)
    middle = ordered[len(some) // 2]
    deviations = np.sort(np.abs(ordered - middle), axis=0)
    spread = deviations[int(CORE_SHARE * (len(some) - 1))] * QUARTILE_TO_SIGMA
    rounding = 4 * np.finfo(values.dtype).eps * np.abs(middle)
    if not (spread > rounding).any():
        return None
    if (flat := spread <= rounding).any():  # mostly one value, so any other is its unit
        widest = np.abs(values[:, flat] - middle[flat]).max(axis=0)
        share = (np.abs(values[:, flat] - middle[flat]) > rounding[flat]).mean(axis=0)
        spread[flat] = np.where(share > 0, widest * np.sqrt(share), np.inf)
    finite = np.isfinite(spread)
    if options.applied_scaling == "none":
        spread[finite] = power_of_two(spread[~flat].max())
    elif options.applied_scaling == "pareto":
        spread = np.sqrt(spread) * np.sqrt(spread[~flat].max())
    farthest = FARTHEST * np.sqrt(values.shape[1])

    def scale(block: Floats) -> Floats:
        z = ((block - middle) / spread).clip(-1e100, 1e100)
        z /= np.maximum(np.sqrt(np.vecdot(z, z)) / farthest, 1)[:, None]
        return z

    return map_rows(scale, values, values.shape[1])


def _outlyingness(z: Floats, k: int, random: np.random.Generator) -> Floats:
    """Stahel and Donoho's: a row's largest robust z-score, over several kinds of direction."""
    first, second = random.integers(len(z), size=(2, DIRECTIONS))
    between_rows = _z_scores((z[first] - z[second]) @ z.T)
    # A row always stands out on its own line, the more so the more columns there are.
    between_rows[np.arange(DIRECTIONS), first] = between_rows[np.arange(DIRECTIONS), second] = 0
    kinds = (
        between_rows.max(axis=0),
        _z_scores(_toward_clusters(z, k, first[: DIRECTIONS // 4])).max(axis=0),
        np.sqrt(np.vecdot(z, z)),  # one wild cell among many columns shows only here
    )
    return np.fmax.reduce([kind / np.median(kind) for kind in kinds])


def _toward_clusters(z: Floats, k: int, starts: Positions) -> Floats:
    """The rows' places along directions that each lead to a knot of them.

    A cluster no further out than the bulk reaches hides from lines through two rows. But it makes a
    component, and once those are whitened, the line to its mean sets it apart best.
    """
    options = pca.PcaOptions(scaling="none", whiten=True, n_components=min(k + 3, len(z) // 4))
    white = pca.fit(Sample(z), options, or_fewer=True).transform(z)
    along = white[starts] @ white.T
    for _ in range(3):
        bar = np.sort(along, axis=1)[:, -len(z) // 6, None]
        along = (along >= bar) @ white @ white.T
    return along


def _z_scores(along: Floats) -> Floats:
    middle = along.shape[1] // 2
    distances = np.abs(along - np.sort(along, axis=1)[:, middle, None])
    spread = np.sort(distances, axis=1)[:, middle, None]
    return np.where(spread > 0, distances / spread, 0)


def _fit(z: Floats, k: int | None, options: pca.PcaOptions, width: int) -> pca.Pca:
    most = max(1, min(len(z) // 2, width))
    if k is None:
        variance = options.variance or (None if options.select else UNCHOSEN_SHARE)
        # The rules only guide the search here, so the quickest stands for all.
        select = "kaiser" if options.select else None
        k = pca.fit(
            Sample(z), pca.PcaOptions(scaling="none", variance=variance, select=select)
        ).n_components
        k = k if options.variance else min(k, UNCHOSEN_MOST)
    return pca.fit(
        Sample(z), pca.PcaOptions(scaling="none", n_components=min(k, most)), or_fewer=True
    )


def _distances(model: pca.Pca, z: Floats, fitted: Positions, near: Flags) -> Distances:
    t2, spe = monitor.statistics(model, z)
    # A model is drawn to its own rows by their leverage, and errs by as much for the others.
    leverage = (1 + t2) / len(fitted)
    correction = 1 + np.minimum(leverage, 3 * (model.n_components + 1) / len(fitted))
    correction[fitted] = np.maximum(1 - leverage[fitted], 0.1)
    rounding = 1e-10 * model.explained_variance[0]
    return Distances(t2, np.maximum(spe / correction, rounding), model.n_components, near)
