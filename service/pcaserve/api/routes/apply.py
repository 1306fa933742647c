"""Applying a stored model to posted rows."""

from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.describe import feature_names, score_names
from pcaserve.api.operation import Routes
from pcaserve.api.options import TableOptions
from pcaserve.api.replies import Reply
from pcaserve.engine.pca import Pca
from pcaserve.errors import InvalidError
from pcaserve.store.model import Model
from pcaserve.tables.columns import ColumnOptions, Columns, choose
from pcaserve.tables.table import Table

routes = Routes()


class TransformOptions(TableOptions):
    n_components: int | None = Field(None, ge=1, description="Use only the leading components.")


@routes.add(
    "POST",
    "/v1/models/{id}/transform",
    options=TransformOptions,
    replies={200: schemas.Scores},
    example=schemas.NEW_ROWS,
)
def transform(call: Call) -> Reply:
    """Project rows onto the components. Columns match by name if both sides have names."""
    model = call.model()
    table, options = call.read(TransformOptions)
    rows = call.match(table, model.columns)
    call.expect(len(rows.values), model.fitted.n_components, model.fitted.n_features)
    scores = model.fitted.transform(rows.values, options.n_components)
    return call.reply({"scores": scores}, "scores", lambda: score_names(model, scores.shape[1]))


@routes.add(
    "POST",
    "/v1/models/{id}/inverse-transform",
    options=TableOptions,
    replies={200: schemas.Rows},
    example={"data": [[1.5, -0.5]]},
)
def inverse_transform(call: Call) -> Reply:
    """Turn scores back into rows in the original units. The leading scores alone will do."""
    model = call.model()
    pca = as_pca(model, "inverse-transform")
    table, _ = call.read(TableOptions)
    scores = call.match(table, _score_columns(table, model)).values
    call.expect(len(scores), pca.n_features, scores.shape[1])
    fields = {"data": pca.inverse_transform(scores), "features": model.columns.names}
    return call.reply(fields, "data", lambda: feature_names(model))


def as_pca(model: Model, action: str) -> Pca:
    if not isinstance(model.fitted, Pca):
        raise InvalidError(
            "wrong_method", f"{action} needs a PCA model, and this one's method is {model.method}."
        )
    return model.fitted


def _score_columns(table: Table, model: Model) -> Columns:
    """Columns named PC1, PC2, … go by name, in any order; any others by position."""
    named = set(score_names(model)).intersection(table.names or ())
    if named:
        return Columns(len(named), list(range(len(named))), score_names(model, len(named)))
    return choose(table, ColumnOptions(), {})
