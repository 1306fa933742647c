"""Stored models: list, get, delete, export, import."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import Field

from pcaserve.api.creation import create
from pcaserve.api.openapi import files
from pcaserve.api.parameters import Lifetime, ModelName
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.api.routing import api_router
from pcaserve.api.schemas import ModelPage
from pcaserve.errors import InvalidError
from pcaserve.models import costs, model_file, work
from pcaserve.models.descriptions import Fit, ModelDescription
from pcaserve.models.from_arrays import Arrays
from pcaserve.models.importing import open_foreign
from pcaserve.models.model import Model
from pcaserve.options import Options
from pcaserve.tables import formats, json_slices
from pcaserve.tables.upload import Upload

router = api_router("models")

MODEL_FILE = "application/octet-stream"
EXAMPLE = {"components": [[0.6, 0.8]], "mean": [0, 0], "explained_variance": [66.7], "n_samples": 4}
IMPORTED = {
    "application/json": {"schema": Arrays.model_json_schema(), "example": EXAMPLE},
    **files(MODEL_FILE)["content"],
}


class PageQuery(Options):
    limit: int = Field(100, ge=1, le=1000, description="The most models on a page.")
    after: str | None = Field(None, description="The id of the last model on the page before.")


class ExportQuery(Options):
    format: Literal["npy", "onnx"] = Field(
        "npy", description="The whole model, or a graph from `data` to `scores`, both float32."
    )
    n_components: int | None = Field(
        None, ge=1, description="With `onnx`: give only the leading scores."
    )


@router.get("/v1/models")
async def list_models(
    request: ApiRequest, options: Annotated[PageQuery, Query()]
) -> Reply[ModelPage]:
    """List the models, newest first. `next` is the path of the next page."""
    models, last = await request.wait_for(request.models.page, options.after, options.limit)
    following = last and request.path_to(f"/v1/models?limit={options.limit}&after={last}")
    return json_reply({"models": models, "next": following})


@router.post(
    "/v1/models/import",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": IMPORTED}},
)
async def import_model(request: ApiRequest, options: Annotated[Lifetime, Query()]) -> Reply[Fit]:
    """Store a model file, or another program's arrays. It is checked, and gets a new id."""

    def decode(file: Upload) -> Model:
        if formats.JSON.matches(file.body):
            request.limits.reserve(json_slices.BYTES_PER_PARSED_BYTE * len(file.body))
        return open_foreign(file.body)

    model = await request.read(decode, is_quick=False)
    model.training["warnings"] = list(model.notices())
    return await create(request, costs.describe(model), lambda: model, options.ttl)


@router.get("/v1/models/{id}")
async def get_model(request: ApiRequest, id: ModelName) -> Reply[ModelDescription]:
    """Get a model's parameters."""
    model = await request.model(id)
    return await request.run(costs.describe(model), lambda: json_reply(model.describe()))


@router.delete("/v1/models/{id}", status_code=204)
async def delete_model(request: ApiRequest, id: ModelName) -> Reply[None]:
    """Delete a model, by its id. That is refused while an alias names it."""
    await request.wait_for(request.models.delete, id)
    return Reply(status=204)


@router.get("/v1/models/{id}/export", responses={200: files(MODEL_FILE)})
async def export_model(
    request: ApiRequest, id: ModelName, options: Annotated[ExportQuery, Query()]
) -> Reply[bytes]:
    """Download a model as one file. `numpy.load` and `pcaserve.load` can read the default."""
    model = await request.model(id)
    if options.format == "onnx":
        cost = costs.describe(model).plus(work.SLOW_START)  # the first time, it loads the library
        file = await request.run(cost, lambda: model.to_onnx(options.n_components))
    elif options.n_components:
        raise InvalidError("conflicting_options", "n_components needs format=onnx.")
    else:
        file = await request.run(costs.export(model), lambda: model_file.encode(model))
    reply: Reply[bytes] = Reply([file], MODEL_FILE)
    return reply.as_file(f"{model.id}.{options.format}", "attachment")
