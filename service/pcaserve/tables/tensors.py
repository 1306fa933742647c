"""Requests of the Open Inference Protocol, with Triton's binary tensor extension."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pcaserve.errors import InvalidError, UnreadableError
from pcaserve.tables import json, npy
from pcaserve.tables.json_slices import BYTES_PER_PARSED_BYTE, Slices
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Table

Datatype = Literal[
    "FP64", "FP32", "FP16", "INT64", "INT32", "INT16", "INT8", "UINT64", "UINT32", "UINT16", "UINT8"
]


class _Part(BaseModel):
    """Clients add fields of their own, so unknown ones are let through."""

    model_config = ConfigDict(strict=True, defer_build=True)

    parameters: dict[str, Any] | None = None

    def parameter(self, name: str, default: Any = None) -> Any:
        return self.parameters.get(name, default) if self.parameters else default


class InputTensor(_Part):
    name: str
    shape: list[int] = Field(min_length=1, max_length=2, description="Rows and columns.")
    datatype: Datatype
    data: list[Any] | None = Field(None, description="Numbers, flat or as rows.")


class RequestedOutput(_Part):
    name: Literal["scores", "transform"] = Field(
        description="`transform` is MLServer's name for it."
    )


class InferenceRequest(_Part):
    id: str | None = None
    inputs: list[InputTensor] = Field(min_length=1, max_length=1)
    outputs: list[RequestedOutput] | None = Field(None, max_length=1)


def read(body: Body, header_length: str, limits: Limits) -> tuple[InferenceRequest, Table]:
    """`header_length` is how many bytes are JSON, if tensor bytes follow them."""
    if header_length and not (header_length.isdecimal() and len(header_length) < 12):
        raise UnreadableError("invalid_tensor", "Inference-Header-Content-Length isn't a length.")
    split = int(header_length or len(body))
    text = body[:split] if split < len(body) else body
    request, table = _read_json(text, limits)
    tensor = request.inputs[0]
    rows, columns = ([1, *tensor.shape])[-2:]
    if min(rows, columns) < 1:
        raise InvalidError("empty_table", "The tensor's shape has no cells.")
    limits.check(rows, columns)
    kind = np.dtype(f"<{tensor.datatype[0].lower()}{int(tensor.datatype.lstrip('FPUINT')) // 8}")

    if table is None:
        size = rows * columns * kind.itemsize
        if not size == tensor.parameter("binary_data_size") == len(body) - split:
            raise InvalidError(
                "invalid_tensor", f"The tensor needs data, or {size:,} bytes after the JSON."
            )
        return request, npy.as_table(np.frombuffer(body, kind, offset=split).reshape(rows, columns))
    if table.values.shape not in ((rows, columns), (1, math.prod(tensor.shape))) or table.names:
        raise InvalidError("invalid_tensor", f"The data doesn't have the shape {tensor.shape}.")
    if table.labels:
        raise InvalidError("not_a_number", "The tensor's data must be all numbers.")
    table.values = table.values.reshape(rows, columns)
    return request, table


def _read_json(text: Body, limits: Limits) -> tuple[InferenceRequest, Table | None]:
    anything = Limits(limits.max_bytes, max_columns=limits.max_cells)  # flat data is one long row
    if found := Slices(text, anything).cut_out_numbers():
        request = _validated(parse(found[1]))
        if request.inputs[0].data == []:
            return request, found[0]
    limits.reserve(BYTES_PER_PARSED_BYTE * len(text))
    request = _validated(parse(text))
    if not (data := request.inputs[0].data):
        return request, None
    rows = data if isinstance(data[0], list) else [data]
    return request, json.read_document(rows, ReadOptions(), anything)


def _validated(document: Any) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "The request"
        raise InvalidError("invalid_tensor", f"{place}: {first['msg']}.") from None
