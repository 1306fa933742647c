"""Probes and metrics, for whatever runs the service."""

import asyncio

from pcaserve.api.openapi import files
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.api.routing import ProbeRoute, api_router
from pcaserve.api.schemas import Status

probes = api_router("health", ProbeRoute)
router = api_router("health")


@probes.get("/healthz")
async def health(request: ApiRequest) -> Reply[Status]:
    """Whether the process is alive."""
    return json_reply({"status": "ok"})


@probes.get("/readyz")
async def readiness(request: ApiRequest) -> Reply[Status]:
    """Whether the store can be used."""
    await request.wait_for(request.services.store.check)
    return json_reply({"status": "ok"})


@router.get("/metrics", responses={200: files("text/plain")})
async def metrics(request: ApiRequest) -> Reply[bytes]:
    """Prometheus metrics, summed over this replica's workers."""
    request.services.telemetry.flush()
    text = await asyncio.to_thread(request.services.telemetry.exposition)
    return Reply([text], "text/plain; version=0.0.4")
