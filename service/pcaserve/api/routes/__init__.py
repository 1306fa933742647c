"""The operations, one file a resource. Of two paths that match, the one with fewer blanks wins."""

from pcaserve.api.routes import aliases, apply, derive, fit, health, inference, jobs, models, steps

OPERATIONS = [
    operation
    for resource in (fit, models, apply, derive, aliases, steps, jobs, inference, health)
    for operation in resource.routes
]
