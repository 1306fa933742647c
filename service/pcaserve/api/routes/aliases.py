"""Stable names for models."""

from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.operation import Routes
from pcaserve.api.options import from_json
from pcaserve.api.replies import Reply, json_reply
from pcaserve.engine.options import Options

routes = Routes()


class AliasRequest(Options):
    model: str = Field(description="An id, or another alias, whose model is taken as it is now.")


@routes.add("GET", "/v1/aliases", replies={200: schemas.Aliases})
def list_aliases(call: Call) -> Reply:
    """List the aliases."""
    call.leave_loop()
    aliases = call.models.aliases().items()
    return json_reply({"aliases": [{"name": name, "model": model} for name, model in aliases]})


@routes.add(
    "PUT",
    "/v1/aliases/{name}",
    body=AliasRequest,
    replies={200: schemas.Alias},
    example={"model": "monday"},
)
def set_alias(call: Call) -> Reply:
    """Make or move an alias. Once this is answered, no replica uses the old model for it."""
    call.leave_loop()
    name, target = call.path["name"], from_json(AliasRequest, call.query, call.body).model
    return json_reply({"name": name, "model": call.models.set_alias(name, target)})


@routes.add("GET", "/v1/aliases/{name}", replies={200: schemas.Alias})
def get_alias(call: Call) -> Reply:
    """Say which model an alias names."""
    call.leave_loop()
    return json_reply({"name": call.path["name"], "model": call.models.alias(call.path["name"])})


@routes.add("DELETE", "/v1/aliases/{name}", replies={204: None})
def delete_alias(call: Call) -> Reply:
    """Delete an alias. Its model stays."""
    call.leave_loop()
    call.models.delete_alias(call.path["name"])
    return Reply(status=204)
