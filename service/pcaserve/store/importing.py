"""Opening a model file from elsewhere. Its checksum shows that it is whole, but not sound."""

from collections.abc import Iterator

import numpy as np

from pcaserve.engine.lda import Lda
from pcaserve.errors import DamagedError, InvalidError
from pcaserve.models.model import Model
from pcaserve.store import model_file
from pcaserve.tables.sources import Body

POSITIVE = (
    "scale",
    "explained_variance",
    "explained_variance_ratio",
    "singular_values",
    "priors",
    "summary_unit",
)


def open_foreign(data: Body) -> Model:
    try:
        model = model_file.decode(data)
        with np.errstate(all="ignore"):
            if flaw := next(_flaws(model), None):
                raise model_file.damaged(flaw)
    except DamagedError as error:
        remedy = "Send a file from /export, with --data-binary if you use curl."
        raise InvalidError("invalid_model_file", f"{error.detail} {remedy}") from None
    return model


def _flaws(model: Model) -> Iterator[str]:
    """Each check relies on those before it, so only the first flaw may be taken."""
    fitted, columns, arrays = model.fitted, model.columns, model_file.arrays_of(model)
    if np.ndim(fitted.components) != 2 or not fitted.components.size:
        yield "components isn't a matrix"
    k, p = fitted.components.shape
    shapes: dict[str, tuple[int, ...]] = {
        "components": (k, p),
        "rotated_loadings": (k, p),
        "explained_variance": (k,),
        "explained_variance_ratio": (k,),
        "singular_values": (k,),
    }
    if model.summary:
        shapes["summary_factor"] = (*model.summary.factor.shape[:1], p)
    if isinstance(fitted, Lda):
        classes, axes = len(fitted.classes or ()), fitted.discriminants.shape[:1]
        shapes |= {"priors": (classes,), "discriminants": (*axes, p), "centroids": (classes, *axes)}
    for name, array in arrays.items():
        if array.shape != shapes.get(name, (p,)) or not array.size:
            yield f"{name} has the wrong shape"
        if not np.isfinite(array).all() or (name in POSITIVE and array.min() <= 0):
            yield f"{name} has an impossible value"
    if not isinstance(fitted, Lda):
        if k > p or not np.allclose(fitted.components @ fitted.components.T, np.eye(k), atol=1e-6):
            yield "the components aren't orthonormal"
        if fitted.explained_variance_ratio.sum() > 1 + 1e-6:
            yield "the components explain more than all the variance"
    positions = set(columns.positions)
    if not (
        len(columns.positions) == len(positions) == p
        and 0 <= min(positions) <= max(positions) < columns.width <= 10**6
    ):
        yield "the columns' positions don't match the components"
    if columns.names is not None and not len(columns.names) == len(set(columns.names)) == p:
        yield "the columns' names don't match the components"
    if not model.options.ddof < fitted.n_samples < 2**53:
        yield "the number of rows is impossible"
    if model.limits and not (
        model.limits.t2 >= 0 <= model.limits.spe and 0 < model.limits.alpha < 1
    ):
        yield "a limit has an impossible value"
