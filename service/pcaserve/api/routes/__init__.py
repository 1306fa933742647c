"""The endpoints, one file a resource.

Paths are tried in order, so the calls that must be quickest lead.
"""

from pcaserve.api.routes import (
    aliases,
    apply,
    derive,
    fit,
    health,
    inference,
    jobs,
    models,
    page,
    plots,
    textbook,
)

ROUTERS = (
    apply.router,
    fit.router,
    inference.router,
    textbook.router,
    derive.router,
    models.router,
    plots.router,
    aliases.router,
    jobs.router,
    inference.probes,
    health.probes,
    health.router,
    page.router,
)
