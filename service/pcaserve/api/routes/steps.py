"""The steps of a PCA, one at a time. Nothing is stored."""

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.describe import describe_scaler
from pcaserve.api.operation import Routes
from pcaserve.api.options import TableOptions
from pcaserve.api.replies import Reply
from pcaserve.engine import scaling
from pcaserve.tables.columns import ColumnOptions

routes = Routes()


class StandardizeOptions(TableOptions, ColumnOptions, scaling.ScalingOptions):
    pass


@routes.add(
    "POST",
    "/v1/standardize",
    options=StandardizeOptions,
    replies={200: schemas.Standardized},
    example=schemas.EXAMPLE,
)
def standardize(call: Call) -> Reply:
    """Centre and scale each column."""
    table, options = call.read(StandardizeOptions)
    rows = call.choose(table, options)
    z, scaler = scaling.standardize(rows.sample, options)
    fields = {"z": z, "features": rows.columns.names, **describe_scaler(scaler)}
    return call.reply(fields, "z", lambda: rows.feature_names)
