"""Applying a stored model to posted rows."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from pcaserve.api import rows as posted
from pcaserve.api import schemas
from pcaserve.api.answers import answer, reply_format
from pcaserve.api.call import Call
from pcaserve.api.operation import Routes
from pcaserve.api.options import ApplyOptions, TableOptions
from pcaserve.api.replies import Reply
from pcaserve.engine import monitor, steps
from pcaserve.engine.lda import Lda
from pcaserve.errors import InvalidError
from pcaserve.models.model import Model
from pcaserve.tables.columns import ColumnOptions, Columns, choose
from pcaserve.tables.selection import select
from pcaserve.tables.table import Table

routes = Routes()

DIAGNOSIS = ("t2", "spe", "t2_alarm", "spe_alarm")


class TransformOptions(ApplyOptions):
    n_components: int | None = Field(None, ge=1, description="Use only the leading components.")


class DiagnoseOptions(ApplyOptions):
    include: list[Literal["contributions"]] = Field([], description="Each column's part in both.")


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
    rows, options = posted.read_for(call, model, TransformOptions)
    call.expect(len(rows.values), model.fitted.n_components, model.fitted.n_features)
    fields = {"scores": model.fitted.transform(rows.values, options.n_components)}
    return answer(call, options, fields, "scores", lambda: model.score_names(options.n_components))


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
    pca = model.pca("inverse-transform")
    table, options = call.read(TableOptions)
    scores = call.selection = select(table, _score_columns(table, model), options.na_values)
    scores.refuse_gaps("Every score is needed.")
    call.expect(len(scores.values), pca.n_features, scores.values.shape[1])
    fields = {"data": pca.inverse_transform(scores.values), "features": model.columns.names}
    return answer(call, options, fields, "data", lambda: model.columns.labels)


@routes.add(
    "POST",
    "/v1/models/{id}/reconstruct",
    options=TransformOptions,
    replies={200: schemas.Reconstruction},
    example=schemas.NEW_ROWS,
)
def reconstruct(call: Call) -> Reply:
    """Rebuild rows from their leading components, which denoises them."""
    model = call.model()
    pca = model.pca("reconstruct")
    rows, options = posted.read_for(call, model, TransformOptions)
    call.expect(len(rows.values), pca.n_features, 2 * pca.n_components)
    rebuilt = pca.reconstruct(rows.values, options.n_components)
    rmse = steps.rmse(rows.values, rebuilt)
    fields = {"data": rebuilt, "features": model.columns.names, "rmse": rmse}
    return answer(call, options, fields, "data", lambda: model.columns.labels)


@routes.add(
    "POST",
    "/v1/models/{id}/predict",
    options=ApplyOptions,
    replies={200: schemas.Prediction},
    example=schemas.NEW_ROWS,
)
def predict(call: Call) -> Reply:
    """Classify rows with an LDA model."""
    model = call.model()
    if not isinstance(lda := model.fitted, Lda):
        raise InvalidError("wrong_method", "predict needs a model fitted with method=lda.")
    rows, options = posted.read_for(call, model, ApplyOptions)
    call.expect(len(rows.values), len(lda.classes), lda.n_features + len(lda.classes))
    probabilities = lda.probabilities(rows.values)
    labels = list(map(lda.classes.__getitem__, probabilities.argmax(axis=1).tolist()))
    fields = {"labels": labels, "classes": lda.classes, "probabilities": probabilities}
    beside = {**rows.labels(), "predicted": labels} if reply_format(call, options) else None
    return answer(call, options, fields, "probabilities", lambda: [*map(str, lda.classes)], beside)


@routes.add(
    "POST",
    "/v1/models/{id}/diagnose",
    options=DiagnoseOptions,
    replies={200: schemas.Diagnosis},
    example=schemas.NEW_ROWS,
)
def diagnose(call: Call) -> Reply:
    """Say how unusual each row is. T² measures within the model, and SPE the distance from it."""
    model = call.model()
    pca, limits = model.pca("diagnose"), model.limits
    rows, options = posted.read_for(call, model, DiagnoseOptions, blank="refuse")
    if options.missing == "model":
        call.warn(rows.unseen())
    call.expect(len(rows.values), 4, pca.n_features * pca.n_components)
    t2, spe = monitor.statistics(pca, rows.values)
    fields: dict[str, Any] = {"t2": t2, "spe": spe, "limits": limits}
    fields["t2_alarm"] = limits and t2 > limits.t2
    fields["spe_alarm"] = limits and spe > limits.spe
    if reply_format(call, options):
        unknown = np.full(len(rows.values), np.nan)
        columns = [unknown if fields[name] is None else fields[name] for name in DIAGNOSIS]
        return answer(call, options, {"all": np.column_stack(columns)}, "all", lambda: DIAGNOSIS)
    if options.include:
        call.expect(2 * len(rows.values), pca.n_features, pca.n_components)
        fields["t2_contributions"], fields["spe_contributions"] = monitor.contributions(
            pca, rows.values
        )
        fields["features"] = model.columns.names
    return answer(call, options, fields, "t2", lambda: DIAGNOSIS)


def _score_columns(table: Table, model: Model) -> Columns:
    """Columns named PC1, PC2, … go by name, in any order; any others by position."""
    if count := len(set(model.score_names()).intersection(table.names or ())):
        return Columns(count, list(range(count)), model.score_names(count)).find_in(table)
    return choose(table, ColumnOptions(), {})
