"""Probes and metrics, for whatever runs the service."""

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.operation import Routes
from pcaserve.api.replies import Reply, json_reply

routes = Routes()


@routes.add("GET", "/healthz", replies={200: schemas.Status}, access="probe")
def health(call: Call) -> Reply:
    """Whether the process is alive."""
    return json_reply({"status": "ok"})


@routes.add("GET", "/readyz", replies={200: schemas.Status}, access="probe")
def readiness(call: Call) -> Reply:
    """Whether the store can be used."""
    call.leave_loop()
    call.services.store.check()
    return json_reply({"status": "ok"})


@routes.add("GET", "/metrics", replies={200: "text/plain"})
def metrics(call: Call) -> Reply:
    """Prometheus metrics, summed over this replica's workers."""
    call.leave_loop()
    return Reply([call.services.telemetry.exposition()], 200, "text/plain; version=0.0.4")
