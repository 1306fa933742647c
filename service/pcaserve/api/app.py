"""The ASGI application."""

from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from pcaserve.api import openapi, problems
from pcaserve.api.gateway import Gateway
from pcaserve.api.routes import OPERATIONS
from pcaserve.api.services import Services
from pcaserve.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    """The service, with `settings` or else those in the environment."""
    services = Services.open(settings or Settings())
    app: FastAPI = FastAPIOffline(
        title="pcaserve",
        redoc_url=None,
        # Left on, it searches the environment for an exporter on every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.openapi = cache(partial(openapi.document, OPERATIONS))  # type: ignore[method-assign]
    app.add_middleware(Gateway, operations=OPERATIONS, services=services)

    @app.exception_handler(HTTPException)
    async def as_problem(request: Request, error: HTTPException) -> Response:
        reply = problems.no_route(error.status_code, request.method)
        return Response(b"".join(reply.chunks), reply.status, error.headers, reply.media_type)

    return app
