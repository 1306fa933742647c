"""Opening a model file from elsewhere. Its checksum shows that it is whole, but not sound."""

from collections.abc import Iterator

import numpy as np

from pcaserve.errors import DamagedError, InvalidError
from pcaserve.models import model_file, record, steps
from pcaserve.models.from_arrays import from_arrays
from pcaserve.models.model import Model
from pcaserve.models.preparation import Preparation
from pcaserve.tables import formats, json_text
from pcaserve.tables.sources import Body

BY_COMPONENT = ("explained_variance", "explained_variance_ratio", "singular_values")
POSITIVE = ("scale", "dropped_ratio", "summary_unit", *BY_COMPONENT)


def open_foreign(data: Body) -> Model:
    """An export file, or JSON with the arrays of a model from another program."""
    try:
        model = (
            from_arrays(json_text.parse(data))
            if formats.JSON.matches(data)
            else model_file.decode(data)
        )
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
    yield from _flaws_in_preparation(model.preparation, p)
    if model.summary:  # of the features before a last `top`
        width = Preparation(columns, steps.parse(model.options.prepare)).width
        shapes |= {name: (width,) for name in model_file.arrays_of(model) if "summary_" in name}
        shapes["summary_factor"] = (*model.summary.factor.shape[:1], width)
    for name, array in model_file.arrays_of(model).items():
        if array.shape != shapes.get(name, (p,)) or not array.size:
            yield f"{name} has the wrong shape"
        if not np.isfinite(array).all() or (name in POSITIVE and array.min() <= 0):
            yield f"{name} has an impossible value"
    yield from model.method.flaws()
    if not model.options.ddof < projection.n_samples < 2**53:
        yield "the number of rows is impossible"


def _flaws_in_preparation(preparation: Preparation, features: int) -> Iterator[str]:
    columns = preparation.columns
    positions, count = set(columns.positions), len(columns.positions)
    is_distinct = len(columns.levels) <= len(positions) == count > 0
    if not (is_distinct and 0 <= min(positions) <= max(positions) < columns.width <= 10**6):
        yield "the columns' positions are impossible"
    if columns.names is not None and not len(columns.names) == len(set(columns.names)) == count:
        yield "the columns' names don't match their positions"
    if not all(0 < len(set(levels)) == len(levels) for levels in columns.levels):
        yield "a category's levels are impossible"
    try:
        widths = preparation.widths
    except InvalidError:
        widths = None
    if widths is None or max(widths) > 10**6 or preparation.width != features:
        yield "the columns and steps don't match the components"
    for step, width in zip(preparation.steps, preparation.widths, strict=False):
        if not 0 <= step.origins(width).max(initial=-1) < width:
            yield f"{step.name} keeps a column that isn't there"
