"""Fitting a model."""

from functools import partial
from typing import Literal

from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.describe import describe, score_names
from pcaserve.api.operation import Routes
from pcaserve.api.options import TableOptions
from pcaserve.api.replies import Reply
from pcaserve.engine import pca, steps
from pcaserve.errors import InvalidError
from pcaserve.store.model import Model
from pcaserve.tables.columns import ColumnOptions

routes = Routes()


class FitOptions(TableOptions, ColumnOptions, pca.PcaOptions):
    scores: bool = Field(True, description="Return the scores of the posted rows.")
    store: bool = Field(True, description="Keep the model, to be used by its id.")
    include: list[Literal["steps"]] = Field([], description="More to return.")


@routes.add(
    "POST",
    "/v1/models",
    options=FitOptions,
    replies={201: schemas.Fit, 200: schemas.Fit},
    example=schemas.EXAMPLE | {"n_components": 2},
)
def fit_model(call: Call) -> Reply:
    """Fit a model. It is stored before the 201 is sent; with `store=false` the answer is 200."""
    table, options = call.read(FitOptions)
    if call.reply_format() and not options.scores:
        raise InvalidError(
            "conflicting_options", "With scores=false there is no matrix to send. Ask for JSON."
        )
    rows = call.choose(table, options)
    count, width = rows.values.shape
    call.expect(count, width, min(count, width))
    if "steps" in options.include:
        call.expect(width, width)

    fitted = pca.fit(rows.sample, options)
    applied = {name: getattr(options, name) for name in pca.PcaOptions.model_fields}
    model = Model("pca", fitted, rows.columns, applied | {"scaling": options.applied_scaling})

    fields = describe(model)
    if options.scores:
        fields["scores"] = fitted.transform(rows.values)
    if "steps" in options.include:
        fields["steps"] = vars(steps.explain(rows.sample, options, fitted))
    if constant := fitted.scaler.constant.size:
        call.warn("constant_features", f"{constant} constant column(s) have no part in the model.")
    if not options.store:
        fields["id"] = None
    reply = call.reply(fields, "scores", partial(score_names, model))
    if options.store:
        reply.status, reply.commit = 201, partial(call.services.models.add, model)
        reply.headers |= {"location": f"/v1/models/{model.id}", "model-id": model.id}
    return reply
