"""FastAPI's OpenAPI document, with what it can't see in a signature: tables, files and problems."""

import json
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field, TypeAdapter, create_model
from starlette.routing import BaseRoute

from pcaserve.api import problems
from pcaserve.api.routing import ApiRoute
from pcaserve.api.schemas import Problem
from pcaserve.fields import Scalar
from pcaserve.tables import formats
from pcaserve.tables.tensors import InferenceRequest

Json = dict[str, Any]

JSON = "application/json"
REFERENCE = "#/components/schemas/{model}"
BINARY = {"schema": {"type": "string", "format": "binary"}}
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key, within a day, makes nothing new.",
    "schema": {"type": "string"},
}
HEADERS = {
    "Location": {"description": "The path of what was made.", "schema": {"type": "string"}},
    "Model-Id": {"description": "The model behind the reply.", "schema": {"type": "string"}},
}
TABLE = {
    "columns": ["height", "weight", "age"],
    "data": [[170, 65, 31], [182, 84, 45], [165, 59, 52], [175, 77, 28], [190, 88, 39]],
}
NEW_ROWS = {"data": [{"height": 178, "weight": 72, "age": 36}]}


class Posted(BaseModel, extra="forbid", defer_build=True):
    # Generated clients can't tell one kind of list from another, but can tell their items apart.
    data: list[list[Scalar] | dict[str, Scalar] | Scalar] = Field(
        description="Rows, records, or one flat row. `null` is a missing cell."
    )
    columns: list[str | float] | None = Field(None, description="A name for each column.")
    index: list[str | float] | None = Field(None, description="A label for each row.")


def takes_table(example: Json = TABLE, **options: Any) -> Json:
    """For `openapi_extra`. The example's `options` go in the query, where a form has them."""
    content: Json = {format.media_types[0]: BINARY for format in formats.FORMATS}
    content["application/octet-stream"] = BINARY  # any of them, for clients that know no others
    content[JSON] = {"example": example}
    # In the schema, this choice would break generated clients.
    note = "A table. In JSON, `data` may also be the whole body. A form may add `labels`."
    body = {"description": note, "required": True, "content": content}
    return {"requestBody": body, "x-options": options}


def takes_json(example: Json, schema: Json | None = None) -> Json:
    """For `openapi_extra`. A `schema` is for a body that the endpoint reads itself."""
    content = {"example": example} if schema is None else {"example": example, "schema": schema}
    return {"requestBody": {"required": True, "content": {JSON: content}}}


def reference(model: Any) -> Json:
    return {"$ref": REFERENCE.format(model=model.__name__)}


def files(*media_types: str) -> Json:
    return {"content": dict.fromkeys(media_types, BINARY)}


def as_text(app: FastAPI) -> str:
    return json.dumps(app.openapi(), indent=1, ensure_ascii=False) + "\n"


def complete(document: Json, routes: Sequence[BaseRoute]) -> None:
    components = document["components"]["schemas"]
    _component(InferenceRequest, components)
    for route in routes:
        if not (isinstance(route, ApiRoute) and route.include_in_schema):
            continue
        for method in route.methods:
            operation = document["paths"][route.path][method.lower()]
            _add_parameters(operation, route)
            _add_table(operation, route, components)
            _add_responses(operation, route, components)
            if route.needs_key:
                operation["security"] = [{"key": []}, {}]  # a server without keys asks for none
    document["components"] = {
        "schemas": _plain(dict(sorted(components.items()))),
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    document["paths"] = _plain(document["paths"])


def _add_parameters(operation: Json, route: ApiRoute) -> None:
    examples = operation.pop("x-options", {})
    parameters = operation.setdefault("parameters", [])
    for parameter in parameters:
        schema = parameter["schema"]
        schema.pop("description", None)
        # A query string can't spell null.
        choices = [each for each in schema.pop("anyOf", []) if each != {"type": "null"}]
        schema |= choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {}
        if "items" in schema and "anyOf" in schema["items"]:
            schema["items"] = {"type": "string"}
        parameter["description"] = _with_default(parameter.get("description", ""), schema)
        if example := schema.pop("examples", [examples.get(parameter["name"])])[0]:
            parameter["example"] = example
    if route.status_code in (HTTPStatus.CREATED, HTTPStatus.ACCEPTED):
        parameters.append(IDEMPOTENCY_KEY)


def _add_table(operation: Json, route: ApiRoute, components: Json) -> None:
    content = operation.get("requestBody", {}).get("content", {})
    if formats.CSV.media_types[0] in content:
        name = route.name.title().replace("_", "") + "Request"
        envelope = _component(create_model(name, __base__=(route.options, Posted)), components)
        components[name]["properties"].pop("stream", None)
        content[JSON]["schema"] = envelope


def _add_responses(operation: Json, route: ApiRoute, components: Json) -> None:
    responses = operation["responses"]
    responses.pop("422", None)  # FastAPI's own, which is never sent
    for status, response in responses.items():
        response["description"] = HTTPStatus(int(status)).phrase
        if route.response_model is None:
            response.get("content", {}).pop(JSON, None)
        if "format" in route.options.model_fields:
            response["content"] |= {f.media_types[0]: BINARY for f in formats.WRITABLE.values()}
        if int(status) == HTTPStatus.CREATED:
            response["headers"] = HEADERS
    problem = {problems.media_type(route.path): {"schema": _component(Problem, components)}}
    responses["4XX"] = {"description": "The request is at fault.", "content": problem}
    responses["5XX"] = {"description": "The server or its store is at fault.", "content": problem}


def _component(model: Any, components: Json) -> Json:
    schema = TypeAdapter(model).json_schema(ref_template=REFERENCE)
    components |= schema.pop("$defs", {})
    components[model.__name__] = schema
    return reference(model)


def _with_default(description: str, schema: Json) -> str:
    """Generated clients and /docs send a declared default, in the query and again in the body.

    That would contradict the value that the user gave in the other place, so it goes into words.
    """
    default = schema.pop("default", None)
    if default in (None, []):
        return description
    return f"{description} By default `{json.dumps(default).strip(chr(34))}`.".strip()


def _plain(schema: Any) -> Any:
    """Without pydantic's titles, which only clutter generated clients, and without defaults."""
    if isinstance(schema, list):
        return list(map(_plain, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _plain(value) for key, value in schema.items()}
    if isinstance(plain.get("title"), str):
        del plain["title"]
    if "default" in plain and (description := _with_default(plain.get("description", ""), plain)):
        plain["description"] = description
    return plain
