"""Opening a model file from elsewhere. Its checksum shows that it is whole, but not sound."""

from collections.abc import Iterator

import numpy as np

from pcaserve.errors import DamagedError, InvalidError
from pcaserve.models import model_file, record
from pcaserve.models.model import Model
from pcaserve.tables.sources import Body

BY_COMPONENT = ("explained_variance", "explained_variance_ratio", "singular_values")
POSITIVE = ("scale", "summary_unit", *BY_COMPONENT)


def open_foreign(data: Body) -> Model:
    try:
        model = model_file.decode(data)
        with np.errstate(all="ignore"):
            if flaw := next(_flaws(model), None):
                raise record.damaged(flaw)
    except DamagedError as error:
        remedy = "Use a file from /export or Model.save; with curl, send it with --data-binary."
        raise InvalidError("invalid_model_file", f"{error.message} {remedy}") from None
    return model


def _flaws(model: Model) -> Iterator[str]:
    """Each check relies on those before it, so only the first flaw may be taken."""
    projection, columns = model.projection, model.columns
    if np.ndim(projection.components) != 2 or not projection.components.size:
        yield "components isn't a matrix"
    k, p = projection.components.shape
    shapes = {"components": (k, p), **dict.fromkeys(BY_COMPONENT, (k,)), **model.method.shapes()}
    if model.summary:
        shapes["summary_factor"] = (*model.summary.factor.shape[:1], p)
    for name, array in model_file.arrays_of(model).items():
        if array.shape != shapes.get(name, (p,)) or not array.size:
            yield f"{name} has the wrong shape"
        if not np.isfinite(array).all() or (name in POSITIVE and array.min() <= 0):
            yield f"{name} has an impossible value"
    yield from model.method.flaws()
    positions = set(columns.positions)
    is_distinct = len(columns.positions) == len(positions) == p
    if not (is_distinct and 0 <= min(positions) <= max(positions) < columns.width <= 10**6):
        yield "the columns' positions don't match the components"
    if columns.names is not None and not len(columns.names) == len(set(columns.names)) == p:
        yield "the columns' names don't match the components"
    if not model.options.ddof < projection.n_samples < 2**53:
        yield "the number of rows is impossible"
