"""Stable names for models."""

from functools import partial
from typing import Annotated

from fastapi import Path
from pydantic import Field

from pcaserve.api.openapi import takes_json
from pcaserve.api.parameters import MODEL_PLACEHOLDER, JsonBody
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.api.routing import api_router
from pcaserve.api.schemas import Alias, Aliases

router = api_router("aliases")

AliasName = Annotated[str, Path(examples=["current"])]


class AliasRequest(JsonBody):
    model: str = Field(description="An id, or another alias, whose model is taken as it is now.")
    force: bool = Field(False, description="Move it even to a model with other columns or signs.")


@router.get("/v1/aliases")
async def list_aliases(request: ApiRequest) -> Reply[Aliases]:
    """List the aliases."""
    targets = await request.wait_for(request.models.aliases)
    return json_reply({"aliases": [Alias(name=name, model=id) for name, id in targets.items()]})


@router.put("/v1/aliases/{name}", openapi_extra=takes_json({"model": MODEL_PLACEHOLDER}))
async def set_alias(request: ApiRequest, name: AliasName, body: AliasRequest) -> Reply[Alias]:
    """Make or move an alias. Once this is answered, no replica uses the old model for it.

    With `If-Match`, it moves only if it still has that `ETag`.
    """
    move = partial(request.models.set_alias, force=body.force)
    return _tagged(
        name, await request.wait_for(move, name, body.model, request.header(b"if-match"))
    )


@router.get("/v1/aliases/{name}")
async def get_alias(request: ApiRequest, name: AliasName) -> Reply[Alias]:
    """Say which model an alias names."""
    return _tagged(name, await request.wait_for(request.models.alias, name))


@router.delete("/v1/aliases/{name}", status_code=204)
async def delete_alias(request: ApiRequest, name: AliasName) -> Reply[None]:
    """Delete an alias. Its model stays."""
    await request.wait_for(request.models.delete_alias, name, request.header(b"if-match"))
    return Reply(status=204)


def _tagged(name: str, model_id: str) -> Reply[Alias]:
    return json_reply(Alias(name=name, model=model_id)).with_headers({"etag": f'"{model_id}"'})
