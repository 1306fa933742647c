"""The shapes of the Open Inference Protocol's replies, for the OpenAPI document."""

from pcaserve.api.schemas import Schema


class ServerMetadata(Schema):
    name: str
    version: str
    extensions: list[str]


class Live(Schema):
    live: bool


class Ready(Schema):
    name: str | None = None
    ready: bool


class TensorMetadata(Schema):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(Schema):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class OutputTensor(TensorMetadata):
    data: list[float]


class InferenceResponse(Schema):
    model_name: str
    id: str | None = None
    outputs: list[OutputTensor]
