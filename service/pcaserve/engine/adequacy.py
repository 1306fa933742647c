"""Whether the columns are correlated enough to be worth reducing."""

from typing import Annotated, TypedDict

import numpy as np

from pcaserve.engine import pca
from pcaserve.engine.scaled import Source
from pcaserve.engine.scaling import ScalingOptions
from pcaserve.fields import doc


class Bartlett(TypedDict):
    """Bartlett's test that the columns are uncorrelated."""

    chi2: float
    df: int
    p: float


class Adequacy(TypedDict):
    """All are null where the correlation matrix is singular."""

    kmo: Annotated[float | None, doc("Kaiser's measure, from 0 to 1. Under 0.5 is poor.")]
    kmo_by_feature: list[float] | None
    bartlett: Bartlett | None


@np.errstate(all="ignore")
def adequacy(source: Source) -> Adequacy:
    from scipy import special  # slow to import, and most fits never need it

    width = source.width
    full = pca.fit_all(source, ScalingOptions()) if 1 < width < source.rows else None
    if full is None or full.n_components < width:
        return Adequacy(kmo=None, kmo_by_feature=None, bartlett=None)
    vectors, values = full.components, full.explained_variance
    plain = np.square(vectors.T * values @ vectors)
    inverse = vectors.T / values @ vectors
    partial = np.square(inverse) / np.outer(inverse.diagonal(), inverse.diagonal())
    for squares in (plain, partial):
        np.fill_diagonal(squares, 1e-24)  # a column that is related to no other gets the limit, 0.5
    chi2 = max(-(full.n_samples - 1 - (2 * width + 5) / 6) * float(np.log(values).sum()), 0.0)
    freedom = width * (width - 1) // 2
    return Adequacy(
        kmo=float(plain.sum() / (plain.sum() + partial.sum())),
        kmo_by_feature=(plain.sum(axis=0) / (plain + partial).sum(axis=0)).tolist(),
        bartlett=Bartlett(chi2=chi2, df=freedom, p=float(special.chdtrc(freedom, chi2))),
    )
