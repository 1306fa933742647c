"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from pcaserve.api import openapi, problems
from pcaserve.api.gateway import Gateway
from pcaserve.api.routes import OPERATIONS
from pcaserve.api.services import Services
from pcaserve.errors import PcaserveError
from pcaserve.settings import Settings
from pcaserve.store import expiry
from pcaserve.tables.memory import buffers

SWEEP_SECONDS = 10


def create_app(settings: Settings | None = None) -> ASGIApp:
    """The service, with `settings` or else those in the environment."""
    services = Services(settings or Settings())
    app: FastAPI = FastAPIOffline(
        title="pcaserve",
        redoc_url=None,
        lifespan=partial(_running, services),
        # Left on, it searches the environment for an exporter on every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = cache(partial(openapi.document, OPERATIONS))  # type: ignore[method-assign]

    @app.exception_handler(HTTPException)
    async def as_problem(request: Request, error: HTTPException) -> Response:
        reply = problems.no_route(error.status_code, request.method)
        return Response(b"".join(reply.chunks), reply.status, error.headers, reply.media_type)

    return Gateway(app, OPERATIONS, services)


@asynccontextmanager
async def _running(services: Services, _: FastAPI) -> AsyncIterator[None]:
    async def free_what_stands_still() -> None:
        while True:
            await asyncio.sleep(min(1, services.settings.stall_seconds / 4))
            services.stalls.sweep()
            buffers.sweep()

    async def free_what_expired() -> None:
        while True:
            with suppress(PcaserveError):  # the store is down, and /readyz says so
                await asyncio.to_thread(expiry.sweep, services.store)
            await asyncio.sleep(SWEEP_SECONDS)

    chores = [asyncio.create_task(chore()) for chore in (free_what_stands_still, free_what_expired)]
    yield
    for chore in chores:
        chore.cancel()
    await asyncio.to_thread(services.jobs.close)
    await services.saver.close()
    services.telemetry.flush()
