"""Fitting a model."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import Query
from pydantic import Field

from pcaserve.api.creation import create, fields_of
from pcaserve.api.matrices import matrix_reply, no_matrix
from pcaserve.api.openapi import takes_table
from pcaserve.api.parameters import Lifetime, ReplyOptions, StreamOptions
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.api.routing import api_router
from pcaserve.models import costs, fitting
from pcaserve.models.descriptions import Fit
from pcaserve.models.model import Model
from pcaserve.models.model_options import FitOptions
from pcaserve.models.work import Cost
from pcaserve.tables import reading
from pcaserve.tables.inspection import Inspection, inspect
from pcaserve.tables.selection import Selection
from pcaserve.tables.upload import Upload

router = api_router("fit")


class InspectQuery(Lifetime, FitOptions):
    store: bool = Field(True, description="Keep the model, to be used by its id.")


class FitQuery(StreamOptions, ReplyOptions, InspectQuery):
    pass


@router.post(
    "/v1/models",
    status_code=201,
    responses={200: {"model": Fit}},
    openapi_extra=takes_table(n_components=2),
)
async def fit_model(request: ApiRequest, options: Annotated[FitQuery, Query()]) -> Reply[Fit]:
    """Fit a model. It is stored before the 201 is sent; with `store=false` the answer is 200."""
    if options.stream:
        return await _fit_stream(request, options)
    rows, options = await request.read_table(options, fitting.select)

    def reply_with(model: Model) -> Reply[Fit]:
        return matrix_reply(request, options, rows, fields_of(model), "scores", model.score_names)

    reference = await _reference(request, options)
    make = partial(fitting.fit_rows, rows, options, reference)
    return await _fit(request, options, costs.fit(rows, options), make, reply_with)


@router.post("/v1/inspect", openapi_extra=takes_table())
async def inspect_table(
    request: ApiRequest, options: Annotated[InspectQuery, Query()]
) -> Reply[Inspection]:
    """Say how a fit would read a table. Nothing is fitted, and a doubt is no error here."""

    def decode(file: Upload) -> Reply[Inspection]:
        def select(options: InspectQuery) -> Selection:
            table, given = reading.read(file, options, request.limits)
            return fitting.select_with_gaps(table, given)

        return json_reply(inspect(select, options))

    return await request.read(decode, is_quick=False)


async def _fit_stream(request: ApiRequest, options: FitQuery) -> Reply[Fit]:
    options.check_for_parts("stream=true")
    request.choose_format(options.format)
    if request.reply_format:
        raise no_matrix("scores")
    reference = await _reference(request, options)
    folded = await request.read_stream(options, options)
    return await _fit(
        request,
        options,
        costs.fit_summary(folded.summary, options),
        lambda: fitting.fit_folded(folded, options, reference),
        lambda model: json_reply(fields_of(model)),
    )


async def _reference(request: ApiRequest, options: FitQuery) -> Model | None:
    return await request.load_model(options.align_to) if options.align_to else None


async def _fit(
    request: ApiRequest,
    options: FitQuery,
    cost: Cost,
    make: Callable[[], Model],
    reply_with: Callable[[Model], Reply[Fit]],
) -> Reply[Fit]:
    if options.store:
        return await create(request, cost, make, options.ttl, reply_with)
    return await request.run(cost, lambda: reply_with(make()))
