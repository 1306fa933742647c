"""The Open Inference Protocol (v2), as KServe, Triton and MLServer clients speak it."""

from dataclasses import replace
from typing import Any

from pcaserve import __version__
from pcaserve.api import rows as posted
from pcaserve.api import schemas_v2
from pcaserve.api.call import Call
from pcaserve.api.operation import Operation, Routes
from pcaserve.api.options import MatchOptions
from pcaserve.api.replies import Reply, dumps, json_reply
from pcaserve.errors import NotFoundError
from pcaserve.tables import json_cells, tensors

routes = Routes()

VERSION = "1"
HEADER_LENGTH = "inference-header-content-length"
PLAIN = MatchOptions.model_construct(missing="error", na_values=[])


@routes.add("GET", "/v2", replies={200: schemas_v2.ServerMetadata})
def server_metadata(call: Call) -> Reply:
    """The server's name, version and protocol extensions."""
    return json_reply(
        {"name": "pcaserve", "version": __version__, "extensions": ["binary_tensor_data"]}
    )


@routes.add("GET", "/v2/health/live", replies={200: schemas_v2.Live}, access="probe")
def server_live(call: Call) -> Reply:
    """Whether the process is alive."""
    return json_reply({"live": True})


@routes.add("GET", "/v2/health/ready", replies={200: schemas_v2.Ready}, access="probe")
def server_ready(call: Call) -> Reply:
    """Whether the store can be used."""
    call.leave_loop()
    call.services.store.check()
    return json_reply({"ready": True})


@routes.add("GET", "/v2/models/{id}", replies={200: schemas_v2.ModelMetadata})
def model_metadata(call: Call) -> Reply:
    """A model's input and output tensors."""
    fitted = call.model().fitted
    return json_reply(
        {
            "name": call.path["id"],
            "versions": [VERSION],
            "platform": "pcaserve",
            "inputs": [{"name": "data", "datatype": "FP64", "shape": [-1, fitted.n_features]}],
            "outputs": [{"name": "scores", "datatype": "FP64", "shape": [-1, fitted.n_components]}],
        }
    )


@routes.add("GET", "/v2/models/{id}/ready", replies={200: schemas_v2.Ready})
def model_ready(call: Call) -> Reply:
    """Whether a model can be used."""
    call.model()
    return json_reply({"name": call.path["id"], "ready": True})


@routes.add(
    "POST",
    "/v2/models/{id}/infer",
    body=tensors.InferenceRequest,
    replies={200: schemas_v2.InferenceResponse},
    example={
        "inputs": [{"name": "data", "shape": [1, 3], "datatype": "FP64", "data": [178, 72, 36]}]
    },
)
def infer(call: Call) -> Reply:
    """Project a tensor of rows onto the components."""
    model = call.model()
    request, table = tensors.read(
        call.unwrapped().body, call.header(HEADER_LENGTH.encode()), call.limits
    )
    rows = posted.for_model(call, table, PLAIN.also_missing(model.options.na_values), model).values
    call.expect(len(rows), model.fitted.n_components, rows.shape[1])
    scores = model.fitted.transform(rows)

    binary, name = request.parameter("binary_data_output"), "scores"
    for wanted in request.outputs or ():
        binary, name = wanted.parameter("binary_data", binary), wanted.name
    output: dict[str, Any] = {"name": name, "datatype": "FP64", "shape": scores.shape}
    fields: dict[str, Any] = {"model_name": call.path["id"], "outputs": [output]}
    if request.id is not None:
        (fields["id"],) = json_cells.checked_text([request.id])
    if not binary:
        output["data"] = scores.ravel()
        return json_reply(fields, small=call.on_loop)
    output["parameters"] = {"binary_data_size": scores.nbytes}
    head, data = dumps(fields), scores.astype("<f8", copy=False).ravel().view("u1").data
    return Reply([head, data], 200, "application/octet-stream", {HEADER_LENGTH: str(len(head))})


def _with_version(operation: Operation) -> Operation:
    """Some clients always name a version. A model never changes, so it has just one."""

    def handler(call: Call) -> Reply:
        if call.path["version"] != VERSION:
            raise NotFoundError("model_not_found", f"A model's only version is {VERSION}.")
        return operation.handler(call)

    handler.__name__ = f"{operation.handler.__name__}_of_version"
    handler.__doc__ = f"{operation.handler.__doc__} The version is {VERSION}."
    path = operation.path.replace("{id}", "{id}/versions/{version}")
    return replace(operation, path=path, handler=handler)


routes += [_with_version(operation) for operation in routes if "{id}" in operation.path]
