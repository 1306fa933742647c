"""The Open Inference Protocol (v2), as KServe, Triton and MLServer clients speak it."""

from collections.abc import Callable
from typing import Any

from pcaserve import __version__
from pcaserve.api.openapi import reference, takes_json
from pcaserve.api.parameters import ModelName
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, dumps, json_reply
from pcaserve.api.routing import ProbeRoute, api_router
from pcaserve.api.schemas_v2 import (
    InferenceResponse,
    Live,
    ModelConfig,
    ModelMetadata,
    OutputTensor,
    Ready,
    ServerMetadata,
)
from pcaserve.engine.arrays import Floats
from pcaserve.errors import NotFoundError
from pcaserve.models import costs
from pcaserve.models.model import Model
from pcaserve.models.rows import MatchOptions
from pcaserve.tables import formats, json_cells, tensors
from pcaserve.tables.selection import Selection
from pcaserve.tables.tensors import InferenceRequest
from pcaserve.tables.upload import Upload

router = api_router("inference")
probes = api_router("inference", ProbeRoute)

VERSION = "1"
VERSION_PARAMETER = {
    "name": "version",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "examples": [VERSION]},
}
HEADER_LENGTH = "inference-header-content-length"
PLAIN = MatchOptions.model_construct(missing="error", na_values=[])
EXAMPLE = {"inputs": [{"name": "data", "shape": [1, 3], "datatype": "FP64", "data": [178, 72, 36]}]}


def of_model[Endpoint: Callable[..., Any]](
    method: str, path: str, **extra: Any
) -> Callable[[Endpoint], Endpoint]:
    """Under both paths, since some clients always name a version. A model has just one."""

    def register(endpoint: Endpoint) -> Endpoint:
        router.add_api_route(
            "/v2/models/{id}" + path, endpoint, methods=[method], openapi_extra=extra
        )
        router.add_api_route(
            "/v2/models/{id}/versions/{version}" + path,
            endpoint,
            methods=[method],
            operation_id=f"{endpoint.__name__}_of_version",
            openapi_extra=extra | {"parameters": [VERSION_PARAMETER]},
        )
        return endpoint

    return register


@of_model("POST", "/infer", **takes_json(EXAMPLE, reference(InferenceRequest)))
async def infer(request: ApiRequest, id: ModelName) -> Reply[InferenceResponse]:
    """Project a tensor of rows onto the components."""
    model = await _model(request, id)

    def decode(file: Upload) -> tuple[InferenceRequest, Selection]:
        json_bytes = request.header(HEADER_LENGTH.encode())
        asked, table = tensors.read(file.body, json_bytes, request.limits)
        return asked, model.match(table, PLAIN.also_missing(model.options.na_values))

    is_quick = request.is_small and formats.JSON.reads_quickly(request.content)
    asked, rows = await request.read(decode, is_quick=is_quick)
    return await request.run(
        costs.transform(model, rows), lambda: _reply(request, id, asked, model.scores_of(rows))
    )


@of_model("GET", "")
async def model_metadata(request: ApiRequest, id: ModelName) -> Reply[ModelMetadata]:
    """A model's input and output tensors."""
    model = await _model(request, id)
    k, p = model.projection.n_components, len(model.columns.positions)
    return json_reply(
        {
            "name": id,
            "versions": [VERSION],
            "platform": "pcaserve",
            "inputs": [{"name": "data", "datatype": "FP64", "shape": [-1, p]}],
            "outputs": [{"name": "scores", "datatype": "FP64", "shape": [-1, k]}],
        }
    )


@of_model("GET", "/config")
async def model_config(request: ApiRequest, id: ModelName) -> Reply[ModelConfig]:
    """A model's tensors, in the form of Triton's model configuration."""
    model = await _model(request, id)
    k, p = model.projection.n_components, len(model.columns.positions)
    return json_reply(
        {
            "name": id,
            "platform": "pcaserve",
            "max_batch_size": 0,  # to Triton's clients, this says that `dims` include the rows
            "input": [{"name": "data", "data_type": "TYPE_FP64", "dims": [-1, p]}],
            "output": [{"name": "scores", "data_type": "TYPE_FP64", "dims": [-1, k]}],
        }
    )


@of_model("GET", "/ready")
async def model_ready(request: ApiRequest, id: ModelName) -> Reply[Ready]:
    """Whether a model can be used."""
    await _model(request, id)
    return json_reply({"name": id, "ready": True})


@router.get("/v2")
async def server_metadata(request: ApiRequest) -> Reply[ServerMetadata]:
    """The server's name, version and protocol extensions."""
    extensions = ["binary_tensor_data", "model_configuration"]
    return json_reply({"name": "pcaserve", "version": __version__, "extensions": extensions})


@probes.get("/v2/health/live")
async def server_live(request: ApiRequest) -> Reply[Live]:
    """Whether the process is alive."""
    return json_reply({"live": True})


@probes.get("/v2/health/ready")
async def server_ready(request: ApiRequest) -> Reply[Ready]:
    """Whether the store can be used."""
    await request.wait_for(request.services.store.check)
    return json_reply({"ready": True})


async def _model(request: ApiRequest, name: str) -> Model:
    if "{version}" in request.scope["route"].path and request.path_params["version"] != VERSION:
        raise NotFoundError("model_not_found", f"A model's only version is {VERSION}.")
    return await request.model(name)


def _reply(
    request: ApiRequest, model_name: str, asked: InferenceRequest, scores: Floats
) -> Reply[InferenceResponse]:
    is_binary = asked.parameter("binary_data_output")
    output: OutputTensor = {"name": "scores", "datatype": "FP64", "shape": list(scores.shape)}
    for wanted in asked.outputs or ():
        is_binary = wanted.parameter("binary_data", is_binary)
        output["name"] = wanted.name
    fields: InferenceResponse = {"model_name": model_name, "outputs": [output]}
    if asked.id is not None:
        (fields["id"],) = json_cells.checked_text([asked.id])
    if not is_binary:
        output["data"] = scores.ravel()
        return json_reply(fields, small=request.is_small)
    output["parameters"] = {"binary_data_size": scores.nbytes}
    head = dumps(fields)
    data = scores.astype("<f8", copy=False).ravel().view("u1").data
    reply: Reply[InferenceResponse] = Reply([head, data], "application/octet-stream")
    return reply.with_headers({HEADER_LENGTH: str(len(head))})
