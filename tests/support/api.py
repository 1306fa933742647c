"""A client that checks every JSON reply against the schema that the API publishes for it."""

import io
import json
from functools import cache

import numpy as np
from pydantic import TypeAdapter

from pcaserve.api.app import Application
from pcaserve.api.schemas import Problem

APP = Application()
ROUTES = [route for route in APP.routes if route.include_in_schema]
adapter = cache(TypeAdapter)


def method_of(route):
    (method,) = route.methods
    return method


def example_of(route):
    """The JSON body and the query that /docs fills in."""
    operation = APP.openapi()["paths"][route.path][method_of(route).lower()]
    content = operation.get("requestBody", {}).get("content", {})
    in_query = [each for each in operation["parameters"] if each["in"] == "query"]
    query = {each["name"]: each["example"] for each in in_query if "example" in each}
    return content.get("application/json", {}).get("example"), query


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


class Api:
    def __init__(self, client, headers=None):
        self.client, self.headers = client, headers or {}

    def request(self, method, path, body=None, /, headers=None, **query):
        """An array goes as npy, text and bytes as they are, and anything else as JSON."""
        if isinstance(body, np.ndarray):
            body = npy(body)
        elif body is not None and not isinstance(body, str | bytes):
            body = json.dumps(body, default=np.ndarray.tolist)
        headers = self.headers | (headers or {})
        reply = self.client.request(
            method, path, content=body, headers=headers, params=query or None
        )
        if reply.is_success and reply.headers.get("content-type") == "application/json":
            path = reply.url.path.removeprefix(self.client.base_url.path.rstrip("/"))
            route = next(r for r in ROUTES if method in r.methods and r.path_regex.match(path))
            adapter(route.response_model).validate_json(reply.content, extra="forbid")
        return reply

    def post(self, path, body=None, **options):
        reply = self.request("POST", path, body, **options)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, path, **options):
        reply = self.request("GET", path, **options)
        assert reply.is_success, reply.text
        return reply.json()

    def fit(self, body, **options):
        return self.post("/v1/models", body, **options)

    def apply(self, model, action, body, **options):
        return self.post(f"/v1/models/{model['id']}/{action}", body, **options)

    def refused(self, path, body=None, status=422, verb="POST", **options):
        reply = self.request(verb, path, body, **options)
        assert reply.status_code == status, reply.text
        assert reply.headers["content-type"] == "application/problem+json"
        assert adapter(Problem).validate_json(reply.content, extra="forbid")["status"] == status
        return reply.json()
