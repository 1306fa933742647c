"""Probes for an orchestrator."""

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.operation import Routes
from pcaserve.api.replies import Reply, json_reply

routes = Routes()


@routes.add("GET", "/healthz", replies={200: schemas.Status})
def health(call: Call) -> Reply:
    """Whether the process is alive."""
    return json_reply({"status": "ok"})


@routes.add("GET", "/readyz", replies={200: schemas.Status})
def readiness(call: Call) -> Reply:
    """Whether the store can be used."""
    call.leave_loop()
    call.services.store.check()
    return json_reply({"status": "ok"})
