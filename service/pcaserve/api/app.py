"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from pcaserve import __version__
from pcaserve.api import docs, openapi, problems
from pcaserve.api.routes import ROUTERS
from pcaserve.api.services import Services
from pcaserve.settings import Settings

EXPOSED_HEADERS = (
    "etag",
    "Content-Disposition",
    "Inference-Header-Content-Length",
    "Location",
    "Model-Id",
    "Retry-After",
    "Server-Timing",
    "Warning-Codes",
    "X-Request-Id",
)


class Application(FastAPI):
    def __init__(self, services: Services | None = None) -> None:
        """Without `services`, it can only describe itself."""
        super().__init__(
            title="pcaserve",
            version=__version__,
            description="Post a matrix, get its principal components, reuse the model by id.",
            openapi_url=None,  # `docs` serves these, offline and behind the same checks as the rest
            redirect_slashes=False,
            lifespan=_running,
            exception_handlers={404: problems.no_such_path},
            # Left on, FastAPI's own searches the environment for an exporter on every request.
            telemetry={"tracing": False, "metrics": False, "logs": False},
        )
        if services:
            self.services = services
        # `include_router` would add a second round of matching to every request.
        for router in (*ROUTERS, docs.router):
            self.router.routes.extend(router.routes)

    def openapi(self) -> openapi.Json:
        before = self.openapi_schema
        document = super().openapi()
        if document is not before:  # FastAPI has made it anew
            openapi.complete(document, self.routes)
        return document


def create_app(settings: Settings | None = None) -> FastAPI:
    """The service, with `settings` or else those in the environment."""
    settings = settings or Settings()
    app = Application(Services(settings))
    app.root_path = settings.root_path
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=EXPOSED_HEADERS,
        )
    return app


@asynccontextmanager
async def _running(app: Application) -> AsyncIterator[None]:
    app.services.keep_chores_running()
    yield
    await app.services.close()
