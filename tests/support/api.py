"""A client that checks every JSON reply against the schema that the API publishes for it."""

import io
import json

import numpy as np
from starlette.routing import compile_path

from pcaserve.api import schemas
from pcaserve.api.routes import OPERATIONS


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
        if reply.headers.get("content-type") == "application/json":
            operation = next(
                each
                for each in OPERATIONS
                if each.method == method and compile_path(each.path)[0].match(reply.url.path)
            )
            if schema := operation.replies.get(reply.status_code):
                schema.model_validate_json(reply.content)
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
        assert schemas.Problem.model_validate_json(reply.content).status == status
        return reply.json()
