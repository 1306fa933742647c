"""A PCA that was fitted elsewhere, from its arrays. It gives the scores that it gave there."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pcaserve.engine.arrays import EPSILON, Floats
from pcaserve.engine.pca import Pca
from pcaserve.engine.scaling import Scaler
from pcaserve.errors import InvalidError
from pcaserve.models.methods.pca import ORTHONORMAL, PcaMethod
from pcaserve.models.model import Model
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.options import Options
from pcaserve.tables.columns import Columns

Positive = Annotated[float, Field(gt=0)]


class Arrays(Options):
    """The scores are (row − mean) / scale times the components."""

    components: list[list[float]] = Field(min_length=1, description="k × p: a component a row.")
    mean: list[float] = Field(min_length=1, max_length=1_000_000)
    explained_variance: list[Positive] = Field(description="The variances of the plain scores.")
    n_samples: int = Field(ge=2, lt=2**53)
    scale: list[Positive] | None = Field(None, description="What each column is divided by.")
    features: list[str] | None = None
    whiten: bool = False
    explained_variance_ratio: list[Positive] | None = None


@np.errstate(all="ignore")
def from_arrays(document: Any) -> Model:
    if not isinstance(document, dict):
        raise _invalid("The JSON must be an object with components, mean and the rest.")
    given = Arrays.of(document, strict=True)
    components = _checked_components(given)
    k, p = components.shape
    mean, variances = np.array(given.mean), np.array(given.explained_variance)
    scale = np.ones(p) if given.scale is None else np.array(given.scale)
    unknown = ["std"]
    if given.explained_variance_ratio is not None:
        shares = _checked_shares(np.array(given.explained_variance_ratio), variances)
    else:  # for gaps to be filled, each dropped component is taken as half the last one
        shares = variances / (variances.sum() + (p - k) * variances[-1] / 2)
        unknown += ["explained_variance_ratio", "cumulative_variance_ratio"] * (k < p)
    each_dropped = max(1 - shares.sum(), 0) * variances[0] / shares[0] / max(p - k, 1)
    spread = np.sqrt(
        (variances - each_dropped).clip(0) @ components**2 + each_dropped + EPSILON * variances[-1]
    )
    projection = Pca(
        scaler=Scaler(True, mean, np.zeros(p), spread * scale, scale, np.spacing(np.abs(mean))),
        components=components,
        explained_variance=variances,
        explained_variance_ratio=shares,
        singular_values=np.sqrt(variances) * np.sqrt(given.n_samples - 1),
        n_samples=float(given.n_samples),
        solver="svd",
        whiten=given.whiten,
        unit_length=False,
    )
    scaling = "none" if given.scale is None else "standard"
    options = ModelOptions.of({"n_components": k, "whiten": given.whiten, "scaling": scaling})
    columns = Columns(p, list(range(p)), given.features)
    return Model(Preparation(columns), PcaMethod(projection), options, unknown=tuple(unknown))


def _checked_components(given: Arrays) -> Floats:
    k, p = len(given.explained_variance), len(given.mean)
    widths = set(map(len, given.components))
    if (len(given.components), widths) != (k, {p}):
        is_transposed = (len(given.components), widths) == (p, {k})
        raise _invalid(
            f"components must be {k} × {p}: a row for each explained_variance, and a column for"
            " each mean."
            + " Transpose it: R and MATLAB have a component in each column."
            * is_transposed
        )
    for name, count in (("scale", p), ("features", p), ("explained_variance_ratio", k)):
        if (values := getattr(given, name)) is not None and len(values) != count:
            raise _invalid(f"{name} must have {count} entries, and has {len(values)}.")
    if k > p or (np.diff(given.explained_variance) > 1e-6 * given.explained_variance[0]).any():
        raise _invalid(f"explained_variance must have up to {p} entries, the largest first.")
    components = np.array(given.components)
    errors = np.nan_to_num(np.abs(components @ components.T - np.eye(k)), nan=np.inf)
    if errors.max() > ORTHONORMAL:
        first, second = divmod(int(errors.argmax()), k)
        what = "isn't of length 1" if first == second else f"isn't orthogonal to row {second}"
        raise _invalid(
            f"Row {first} of components {what}. Send the eigenvectors, not the loadings, with six"
            " digits or more."
        )
    return components


def _checked_shares(shares: Floats, variances: Floats) -> Floats:
    if shares.sum() > 1 + ORTHONORMAL:
        raise _invalid("explained_variance_ratio adds up to over 1. Send shares, not percentages.")
    if np.abs(shares - variances * (shares[0] / variances[0])).max() > 1e-3:
        raise _invalid("explained_variance_ratio isn't in proportion to explained_variance.")
    return shares / max(shares.sum(), 1)


def _invalid(what: str) -> InvalidError:
    return InvalidError("invalid_model_file", what)
