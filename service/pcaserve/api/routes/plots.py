"""Plots and the report. The plotting library is slow to import, so that waits for the first use."""

from typing import Annotated

from pydantic import Field

from pcaserve.api import rows as posted
from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.operation import Routes
from pcaserve.api.options import MatchOptions
from pcaserve.api.replies import Reply
from pcaserve.engine.options import Options
from pcaserve.errors import NotFoundError, quoted
from pcaserve.models import work
from pcaserve.models.model import Model
from pcaserve.plots.subject import Subject
from pcaserve.tables.columns import Column, locate
from pcaserve.tables.table import Table

routes = Routes()

PLOT, REPORT = "/v1/models/{id}/plots/{kind}.{format}", "/v1/models/{id}/report"
IMAGES = {"svg": "image/svg+xml", "png": "image/png"}
POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none';"
    " form-action 'none'"
)


class AxisOptions(Options):
    x: int | None = Field(None, ge=1, description="The component across, from 1; by default 1.")
    y: int | None = Field(None, ge=1, description="The component upward, from 1; by default 2.")


class PlotOptions(MatchOptions, AxisOptions):
    label: Column | None = Field(
        None,
        description="The column that colours the rows; by default the model's, if it is there.",
    )
    ranks: list[Annotated[int, Field(ge=1)]] | None = Field(
        None,
        min_length=1,
        max_length=11,
        description="The approximations in `reconstruction`; by default 1, 5 and 10, at most k.",
    )


@routes.add("GET", PLOT, options=AxisOptions, replies={200: " ".join(IMAGES.values())})
def plot_model(call: Call) -> Reply:
    """Draw a model. `kind` is `scree`, `loadings` or `circle`, and `format` is `svg` or `png`."""
    return _plot(call, _model_alone(call))


@routes.add(
    "POST",
    PLOT,
    options=PlotOptions,
    replies={200: " ".join(IMAGES.values())},
    example=schemas.EXAMPLE,
)
def plot_rows(call: Call) -> Reply:
    """Draw rows under a model. `kind` may also be `scores`, `biplot`, `control` or
    `reconstruction`.
    """
    return _plot(call, _with_rows(call))


@routes.add("GET", REPORT, options=AxisOptions, replies={200: "text/html"})
def report_model(call: Call) -> Reply:
    """Get a report on a model, as one self-contained page."""
    return _report(call, _model_alone(call))


@routes.add(
    "POST", REPORT, options=PlotOptions, replies={200: "text/html"}, example=schemas.EXAMPLE
)
def report_rows(call: Call) -> Reply:
    """Get a report on a model and these rows. It adds their plots and the most unusual of them."""
    return _report(call, _with_rows(call))


def guarded(content: bytes, media_type: str, policy: str = POLICY) -> Reply:
    """A reply that a browser shows, and in which nothing runs unless `policy` allows it."""
    headers = {"content-security-policy": policy, "x-content-type-options": "nosniff"}
    return Reply([content], 200, media_type, headers)


def _plot(call: Call, subject: Subject) -> Reply:
    if (format := call.path["format"]) not in IMAGES:
        raise NotFoundError("no_such_plot", f"Plots come as svg or png, not {quoted(format)}.")
    call.spend(work.DRAWING)
    from pcaserve.plots import kinds

    return guarded(kinds.named(call.path["kind"]).render(subject, format), IMAGES[format])


def _report(call: Call, subject: Subject) -> Reply:
    call.spend(work.DRAWING)
    from pcaserve.plots import findings, report

    width = subject.model.fitted.n_features
    if subject.rows is not None and width <= findings.MOST_PAIRED_COLUMNS:
        call.expect(width, width, len(subject.rows.values))
    page = report.report(subject, [warning["message"] for warning in call.warnings], POLICY)
    return guarded(page, "text/html; charset=utf-8")


def _model_alone(call: Call) -> Subject:
    call.leave_loop()
    options = call.options(AxisOptions)
    return Subject(call.model(), x=options.x, y=options.y)


def _with_rows(call: Call) -> Subject:
    call.leave_loop()
    model = call.model()
    table, options = call.read(PlotOptions, model.options.na_values)
    label = _label(table, options, model)
    rows = posted.for_model(call, table, options, model, blank="drop")
    if label is not None:
        rows.roles[label] = "label"
    call.expect(len(rows.values), model.fitted.n_features, 4 * model.fitted.n_components)
    return Subject(model, rows, label, options.x, options.y, options.ranks)


def _label(table: Table, options: PlotOptions, model: Model) -> int | None:
    if options.label is not None:
        return locate(table, [options.label], "label")[0]
    label, columns = model.options.label, model.columns
    if table.names is not None:
        present = str(label) in table.names
    else:  # a position means the same column only in a table like the one that was fitted
        present = columns.names is None and table.values.shape[1] == columns.width
    return locate(table, [label], "label")[0] if label is not None and present else None
