"""Fitting a model."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from pcaserve.api import rows as posted
from pcaserve.api import schemas, streams
from pcaserve.api.answers import answer, no_matrix, reply_format
from pcaserve.api.call import Call
from pcaserve.api.creation import Lifetime, create
from pcaserve.api.describe import describe
from pcaserve.api.operation import Routes
from pcaserve.api.options import TableOptions
from pcaserve.api.replies import Reply, json_reply
from pcaserve.engine import reading, steps
from pcaserve.engine.impute import ImputeOptions
from pcaserve.models import fitting, work
from pcaserve.models.model import Model
from pcaserve.models.notices import notices
from pcaserve.models.options import ModelOptions
from pcaserve.tables.selection import Selection

routes = Routes()


class FitOptions(TableOptions, streams.StreamOptions, Lifetime, ModelOptions):
    scores: bool = Field(True, description="Return the scores of the posted rows.")
    store: bool = Field(True, description="Keep the model, to be used by its id.")


@routes.add(
    "POST",
    "/v1/models",
    options=FitOptions,
    replies={201: schemas.Fit, 200: schemas.Fit},
    example=schemas.EXAMPLE | {"n_components": 2},
)
def fit_model(call: Call) -> Reply:
    """Fit a model. It is stored before the 201 is sent; with `store=false` the answer is 200."""
    if call.pipe:
        return _fit_stream(call)
    table, options = call.read(FitOptions)
    options.check()
    filling = None
    if options.missing == "iterative":
        filling = ImputeOptions(method="iterative", n_components=options.n_components)
    rows = posted.sample(call, table, options, filling, needs_label=options.method == "lda")
    if "steps" in options.include:
        call.expect(rows.values.shape[1], rows.values.shape[1])
    call.spend(work.fit(len(rows.values), rows.values.shape[1], options))

    model = fitting.fit_rows(rows, options)
    call.warn(notices(model))
    by_row = _row_fields(model, rows, options)

    def reply_with(fields: dict[str, Any]) -> Reply:
        return answer(call, options, fields | by_row, "scores", model.score_names)

    return _finish(call, model, options, reply_with)


def _fit_stream(call: Call) -> Reply:
    options = call.options(FitOptions)
    options.check()
    options.check_summary_suffices("stream=true")
    if reply_format(call, options):
        raise no_matrix("scores")
    folded = streams.fold(call, options, options)
    call.spend(work.fit(folded.summary.width, folded.summary.width, options))
    model = fitting.fit(folded.summary, folded.columns, options)
    call.warn(notices(model))
    more = {"warnings": call.warnings, "input": folded.report}
    return _finish(call, model, options, lambda fields: json_reply(fields | more))


def _finish(
    call: Call, model: Model, options: FitOptions, reply_with: Callable[[dict[str, Any]], Reply]
) -> Reply:
    if options.store:
        return create(call, model, options.ttl, reply_with)
    return reply_with(describe(model) | {"id": None})


def _row_fields(model: Model, rows: Selection, options: FitOptions) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if options.scores:
        fields["scores"] = model.fitted.transform(rows.values)
        if "contributions" in options.include:
            fields["row_contributions"] = reading.row_contributions(
                model.pca("include"), rows.sample
            )
        if "cos2" in options.include:
            fields["row_cos2"] = reading.row_cos2(model.pca("include"), rows.values)
    if "steps" in options.include:
        fields["steps"] = vars(steps.explain(rows.sample, options, model.pca("include")))
    return fields
