"""New models from stored ones: update, merge and calibrate."""

from functools import partial
from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from pcaserve.api.creation import create
from pcaserve.api.openapi import NEW_ROWS, takes_json, takes_table
from pcaserve.api.parameters import MODEL_PLACEHOLDER, JsonBody, Lifetime, ModelName, StreamOptions
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.api.routing import api_router
from pcaserve.engine.monitor import Alpha
from pcaserve.models import costs, fitting, merging
from pcaserve.models.descriptions import Fit
from pcaserve.models.folding import fold_tables
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.rows import MatchOptions
from pcaserve.tables.columns import Column
from pcaserve.tables.read_options import ReadOptions

router = api_router("derive")


class UpdateQuery(ReadOptions, StreamOptions, Lifetime):
    missing: Literal["error", "drop"] | None = Field(None, description="By default, as at the fit.")
    weights: Column | None = Field(None, description="By default, as at the fit.")

    def over(self, fitted: ModelOptions) -> ModelOptions:
        """How the new rows are taken."""
        changes = {
            "label": None,
            "supplementary": [],
            "na_values": self.na_values,
            "missing": self.missing or fitted.missing,
            "weights": fitted.weights if self.weights is None else self.weights,
        }
        return fitted.model_copy(update=changes)


class MergeRequest(Lifetime, JsonBody):
    models: list[str] = Field(min_length=1, max_length=1000, description="Ids or aliases.")


class CalibrateQuery(MatchOptions, Lifetime):
    alpha: Alpha | None = Field(
        None, description="The false-alarm rate. By default the model's, or else 0.01."
    )


@router.post("/v1/models/{id}/update", status_code=201, openapi_extra=takes_table(NEW_ROWS))
async def update_model(
    request: ApiRequest, id: ModelName, options: Annotated[UpdateQuery, Query()]
) -> Reply[Fit]:
    """Add rows to a model fitted with `updatable=true`. The result is a new model, of all rows."""
    model = await request.model(id)
    merging.summary_of(model)
    if options.stream:
        options = options.also_missing(model.options.na_values)
        more = await request.read_stream(options, options.over(model.options), model.columns)
    else:
        table, options = await request.read_table(
            options, lambda table, _: table.as_dense(), model.columns
        )
        fold = partial(fold_tables, [table], options.over(model.options), request.limits)
        cost = costs.fold(model, len(table.values))
        more = await request.run(cost, lambda: fold(model.columns, of_model=True))
    cost = costs.merge([merging.summary_of(model), more.summary], model.options)
    return await create(request, cost, lambda: merging.update(model, more), options.ttl)


@router.post(
    "/v1/models/merge",
    status_code=201,
    openapi_extra=takes_json({"models": [MODEL_PLACEHOLDER, "YOUR_OTHER_MODEL_ID"]}),
)
async def merge_models(
    request: ApiRequest, options: Annotated[Lifetime, Query()], body: MergeRequest
) -> Reply[Fit]:
    """Merge models fitted with `updatable=true`. The result is a new model, of all their rows."""
    models = []
    for name in body.models:
        models.append(model := await request.model(name))
        await request.hold(merging.summary_of(model).factor.nbytes)
    cost = costs.merge(list(map(merging.summary_of, models)), models[0].options)
    return await create(request, cost, lambda: merging.merge(models), body.ttl)


@router.post("/v1/models/{id}/calibrate", status_code=201, openapi_extra=takes_table(alpha=0.2))
async def calibrate_model(
    request: ApiRequest, id: ModelName, options: Annotated[CalibrateQuery, Query()]
) -> Reply[Fit]:
    """Set limits from rows known to be normal. The result is a new model."""
    model = await request.model(id)
    model.pca("calibrate")
    rows, options = await request.read_rows(model, options, blank="drop")
    cost = costs.diagnose(model, rows).plus(costs.describe(model))
    return await create(
        request, cost, lambda: fitting.calibrate(model, rows, options.alpha), options.ttl
    )
