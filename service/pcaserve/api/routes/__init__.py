"""The operations, one file a resource. Of two paths that match, the one with fewer blanks wins."""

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
    steps,
)

OPERATIONS = [
    operation
    for resource in (
        fit,
        models,
        apply,
        derive,
        plots,
        aliases,
        steps,
        jobs,
        inference,
        health,
        page,
    )
    for operation in resource.routes
]
