"""New models from stored ones: update, merge and calibrate."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from pcaserve.api import rows as posted
from pcaserve.api import schemas, streams
from pcaserve.api.call import Call
from pcaserve.api.creation import Lifetime, create_as_json
from pcaserve.api.operation import Routes
from pcaserve.api.options import BodyOptions, MatchOptions, from_json
from pcaserve.api.replies import Reply
from pcaserve.engine import monitor
from pcaserve.errors import InvalidError
from pcaserve.models import fitting, work
from pcaserve.models.folding import fold_tables
from pcaserve.tables.columns import Column
from pcaserve.tables.selection import SampleOptions

routes = Routes()


class UpdateOptions(BodyOptions, streams.StreamOptions, Lifetime):
    missing: Literal["error", "drop"] | None = Field(None, description="By default, as at the fit.")
    weights: Column | None = Field(None, description="By default, as at the fit.")


class MergeRequest(Lifetime):
    models: list[str] = Field(min_length=1, max_length=1000, description="Ids or aliases.")


class CalibrateOptions(MatchOptions, Lifetime):
    alpha: monitor.Alpha | None = Field(
        None, description="The false-alarm rate. By default the model's, or else 0.01."
    )


@routes.add(
    "POST",
    "/v1/models/{id}/update",
    options=UpdateOptions,
    replies={201: schemas.Fit},
    example=schemas.NEW_ROWS,
)
def update_model(call: Call) -> Reply:
    """Add rows to an updatable model. The result is a new model, of all the rows together."""
    model = call.model()
    width, na_values = fitting.summary_of(model).width, model.options.na_values
    if call.pipe:
        table, options = None, call.options(UpdateOptions).also_missing(na_values)
    else:
        table, options = call.read(UpdateOptions, na_values)
    sampling = SampleOptions(
        na_values=options.na_values,
        missing=options.missing or model.options.missing,
        weights=model.options.weights if options.weights is None else options.weights,
    )
    if table is None:
        more = streams.fold(call, options, sampling, model.columns)
    else:
        call.spend(table.values.size * width + work.eigen(width))
        more = fold_tables([table], sampling, call.limits, model.columns, of_model=True)
    call.spend(work.fit(width, width, model.options))
    return create_as_json(call, fitting.update(model, more.summary), options.ttl, more.report)


@routes.add(
    "POST",
    "/v1/models/merge",
    options=Lifetime,
    body=MergeRequest,
    replies={201: schemas.Fit},
    example={"models": ["monday", "tuesday"]},
)
def merge_models(call: Call) -> Reply:
    """Merge updatable models. The result is a new model, of all their rows together."""
    call.leave_loop()
    request = from_json(MergeRequest, call.query, call.body)
    models = [call.models.load(request.models[0])]
    width = models[0].fitted.n_features
    call.expect(len(request.models) * width, min(width, fitting.summary_of(models[0]).rows), width)
    models += map(call.models.load, request.models[1:])
    if len({model.id for model in models}) < len(models):
        raise InvalidError(
            "mismatched_models", "A model is listed twice, which would count its rows twice."
        )
    return create_as_json(call, fitting.merge(models), request.ttl)


@routes.add(
    "POST",
    "/v1/models/{id}/calibrate",
    options=CalibrateOptions,
    replies={201: schemas.Fit},
    example=schemas.EXAMPLE | {"alpha": 0.2},
)
def calibrate_model(call: Call) -> Reply:
    """Set limits from rows known to be normal. The result is a new model."""
    model = call.model()
    pca = model.pca("calibrate")
    rows, options = posted.read_for(call, model, CalibrateOptions, blank="drop")
    call.spend(rows.values.size * 2 * pca.n_components)
    alpha = options.alpha or (model.limits.alpha if model.limits else 0.01)
    # An update would leave these limits behind, so the new model takes none.
    calibrated = replace(
        model,
        limits=monitor.calibrate(pca, rows.values, alpha),
        options=model.options.model_copy(update={"updatable": False}),
        summary=None,
    )
    return create_as_json(call, calibrated, options.ttl, rows.report())
