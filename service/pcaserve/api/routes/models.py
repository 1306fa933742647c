"""Stored models: list, get, delete, export, import."""

from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.creation import Lifetime, create_as_json
from pcaserve.api.describe import describe
from pcaserve.api.operation import Routes
from pcaserve.api.replies import Reply, json_reply
from pcaserve.engine.options import Options
from pcaserve.store import model_file
from pcaserve.store.importing import open_foreign

routes = Routes()

MODEL_FILE = "application/octet-stream"


class PageOptions(Options):
    limit: int = Field(100, ge=1, le=1000, description="The most models on a page.")
    after: str | None = Field(None, description="The id of the last model on the page before.")


@routes.add("GET", "/v1/models", options=PageOptions, replies={200: schemas.ModelPage})
def list_models(call: Call) -> Reply:
    """List the models, newest first. `next` is the path of the next page."""
    call.leave_loop()
    options = call.options(PageOptions)
    models, last = call.models.page(options.after, options.limit)
    following = last and f"/v1/models?limit={options.limit}&after={last}"
    return json_reply({"models": models, "next": following})


@routes.add(
    "POST", "/v1/models/import", options=Lifetime, body=MODEL_FILE, replies={201: schemas.Fit}
)
def import_model(call: Call) -> Reply:
    """Store a model file. It is checked, and gets a new id."""
    call.leave_loop()
    return create_as_json(call, open_foreign(call.unwrapped().body), call.options(Lifetime).ttl)


@routes.add("GET", "/v1/models/{id}", replies={200: schemas.Model})
def get_model(call: Call) -> Reply:
    """Get a model's parameters."""
    model = call.model()
    call.expect(model.fitted.n_components, model.fitted.n_features)
    return json_reply(describe(model))


@routes.add("DELETE", "/v1/models/{id}", replies={204: None})
def delete_model(call: Call) -> Reply:
    """Delete a model, by its id. That is refused while an alias names it."""
    call.leave_loop()
    call.models.delete(call.path["id"])
    return Reply(status=204)


@routes.add("GET", "/v1/models/{id}/export", replies={200: MODEL_FILE})
def export_model(call: Call) -> Reply:
    """Download a model as one file, which `numpy.load` can read."""
    call.leave_loop()
    model = call.model()
    call.expect(model.fitted.n_components, model.fitted.n_features)
    headers = {"content-disposition": f'attachment; filename="{model.id}.npy"'}
    return Reply([model_file.encode(model)], 200, MODEL_FILE, headers)
