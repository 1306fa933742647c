"""The application as others would host it. Each function is an ASGI factory."""

from fastapi import FastAPI, HTTPException
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from pcaserve.api import create_app
from pcaserve.engine import pca


def mounted():
    outer = FastAPI()
    outer.mount("/pca", create_app())
    return outer


def observed():
    """With middleware, tracing, routes of its owner's, and a count of the engine's fits."""
    app, spans, fits = create_app(), InMemorySpanExporter(), []
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    FastAPIInstrumentor.instrument_app(app, tracer_provider=provider)
    fit = pca.fit
    pca.fit = lambda *given, **named: fits.append(1) or fit(*given, **named)

    @app.middleware("http")
    async def stamp(request, call_next):
        reply = await call_next(request)
        reply.headers["x-seen"] = f"{request.url.path} {reply.status_code}"
        return reply

    @app.get("/seen")
    def seen():
        return {"spans": [span.name for span in spans.get_finished_spans()], "fits": len(fits)}

    @app.get("/absent")
    def absent():
        raise HTTPException(404, "the owner's words")

    return app
