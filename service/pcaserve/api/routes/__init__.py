"""The operations, one file a resource. Of two paths that match, the earlier wins."""

from pcaserve.api.routes import apply, fit, health, models, steps

OPERATIONS = [*fit.routes, *models.routes, *apply.routes, *steps.routes, *health.routes]
