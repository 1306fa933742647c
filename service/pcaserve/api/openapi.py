"""The OpenAPI document, generated from the operations."""

import inspect
import json
import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel, create_model

from pcaserve import __version__
from pcaserve.api import problems, schemas
from pcaserve.api.operation import Content, Operation
from pcaserve.tables import formats

Json = dict[str, Any]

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


def document(operations: Sequence[Operation]) -> Json:
    components: Json = {}
    paths: dict[str, Json] = {}
    for operation in operations:
        described = _operation(operation, components)
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "pcaserve",
            "version": __version__,
            "description": "Post a matrix, get its principal components, reuse the model by id.",
        },
        "paths": paths,
        "components": {
            "schemas": dict(sorted(components.items())),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(operation: Operation, components: Json) -> Json:
    summary, _, description = " ".join((inspect.getdoc(operation.handler) or "").split()).partition(
        ". "
    )
    described: Json = {
        "operationId": operation.handler.__name__,
        "tags": [operation.handler.__module__.rpartition(".")[2]],
        "summary": summary.removesuffix("."),
        "description": description,
        "parameters": _parameters(operation),
        "responses": _responses(operation, components),
    }
    if operation.access == "tenant":
        described["security"] = [{"key": []}, {}]  # a server without keys asks for none
    if content := _request(operation, components):
        if operation.example is not None:
            content["application/json"]["example"] = operation.example
        described["requestBody"] = {"required": True, "content": content}
    return described


def _request(operation: Operation, components: Json) -> Json:
    if operation.body or operation.example is None:
        return _content(operation.body, components)
    name = operation.handler.__name__.title().replace("_", "") + "Request"
    envelope = _reference(
        create_model(name, __base__=(operation.options, schemas.Posted)), components
    )
    components[name]["properties"].pop("stream", None)
    bare = _plain(schemas.Posted.model_json_schema()["properties"]["data"])
    content: Json = {format.media_types[0]: BINARY for format in formats.FORMATS}
    return content | {"application/json": {"schema": {"anyOf": [envelope, *bare["anyOf"]]}}}


def _content(content: Content | None, components: Json) -> Json:
    if isinstance(content, str):
        return dict.fromkeys(content.split(), BINARY)
    return {"application/json": {"schema": _reference(content, components)}} if content else {}


def _parameters(operation: Operation) -> list[Json]:
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    for name, schema in _plain(operation.options.model_json_schema())["properties"].items():
        description = schema.pop("description", "")
        # A query string can't spell null.
        choices = [each for each in schema.pop("anyOf", []) if each != {"type": "null"}]
        schema |= choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {}
        parameters.append(
            {"name": name, "in": "query", "description": description, "schema": schema}
        )
    if {HTTPStatus.CREATED, HTTPStatus.ACCEPTED} & operation.replies.keys():
        parameters.append(IDEMPOTENCY_KEY)
    return parameters


def _responses(operation: Operation, components: Json) -> Json:
    responses: Json = {}
    for status, schema in operation.replies.items():
        response: Json = {"description": HTTPStatus(status).phrase}
        if schema is not None:
            response["content"] = _content(schema, components)
            if "format" in operation.options.model_fields:
                response["content"] |= {f.media_types[0]: BINARY for f in formats.WRITABLE.values()}
        if status == HTTPStatus.CREATED:
            response["headers"] = HEADERS
        responses[str(status)] = response
    media_type = "application/json" if operation.path.startswith("/v2") else problems.MEDIA_TYPE
    problem = {media_type: {"schema": _reference(schemas.Problem, components)}}
    responses["4XX"] = {"description": "The request is at fault.", "content": problem}
    responses["5XX"] = {"description": "The server or its store is at fault.", "content": problem}
    return responses


def _reference(model: type[BaseModel], components: Json) -> Json:
    schema = _plain(model.model_json_schema(ref_template="#/components/schemas/{model}"))
    components |= schema.pop("$defs", {})
    components[model.__name__] = schema
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def _plain(schema: Any) -> Any:
    """Without pydantic's titles and empty defaults, which only clutter generated clients."""
    if isinstance(schema, list):
        return list(map(_plain, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _plain(value)
        for key, value in schema.items()
        if not (key == "title" and isinstance(value, str))
        and not (key == "default" and value in (None, []))
    }


def as_text(operations: Sequence[Operation]) -> str:
    return json.dumps(document(operations), indent=1, ensure_ascii=False) + "\n"
