"""Stored models: list, get, delete."""

from functools import partial

from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.describe import describe
from pcaserve.api.operation import Routes
from pcaserve.api.replies import Reply, json_reply
from pcaserve.engine.scaling import Options

routes = Routes()


class PageOptions(Options):
    limit: int = Field(100, ge=1, le=1000, description="The most models on a page.")
    after: str | None = Field(None, description="The id of the last model on the page before.")


@routes.add("GET", "/v1/models", options=PageOptions, replies={200: schemas.ModelPage})
def list_models(call: Call) -> Reply:
    """List the models, newest first. `next` is the path of the next page."""
    call.leave_loop()
    options = call.options(PageOptions)
    models, last = call.services.models.page(options.after, options.limit)
    following = last and f"/v1/models?limit={options.limit}&after={last}"
    return json_reply({"models": models, "next": following})


@routes.add("GET", "/v1/models/{id}", replies={200: schemas.Model})
def get_model(call: Call) -> Reply:
    """Get a model's parameters."""
    return json_reply(describe(call.model()))


@routes.add("DELETE", "/v1/models/{id}", replies={204: None})
def delete_model(call: Call) -> Reply:
    """Delete a model."""
    return Reply(status=204, commit=partial(call.services.models.delete, call.path["id"]))
