"""The definitions of the Open Inference Protocol's replies."""

from typing import NotRequired, TypedDict

from pcaserve.fields import Vector


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class Live(TypedDict):
    live: bool


class Ready(TypedDict):
    name: NotRequired[str]
    ready: bool


class TensorMetadata(TypedDict):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class TensorConfig(TypedDict):
    name: str
    data_type: str
    dims: list[int]


class ModelConfig(TypedDict):
    name: str
    platform: str
    max_batch_size: int
    input: list[TensorConfig]
    output: list[TensorConfig]


class OutputTensor(TensorMetadata, total=False):
    data: Vector
    parameters: dict[str, int]


class InferenceResponse(TypedDict):
    model_name: str
    id: NotRequired[str]
    outputs: list[OutputTensor]
