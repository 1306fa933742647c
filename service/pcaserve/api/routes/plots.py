"""Plots and the report. The plotting library is slow to import, so that waits for the first use."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from pcaserve.api.openapi import files, takes_table
from pcaserve.api.parameters import ModelName
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.api.routing import api_router
from pcaserve.errors import NotFoundError, quoted
from pcaserve.models import costs
from pcaserve.models.model import Model
from pcaserve.models.rows import MatchOptions
from pcaserve.options import Options
from pcaserve.plots.findings import MOST_PAIRED_COLUMNS
from pcaserve.plots.subject import Subject
from pcaserve.tables.columns import Column, locate
from pcaserve.tables.table import Table

router = api_router("plots")

PLOT, REPORT = "/v1/models/{id}/plots/{kind}.{format}", "/v1/models/{id}/report"
IMAGES = {"svg": "image/svg+xml", "png": "image/png"}
POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none';"
    " form-action 'none'"
)

ImageFormat = Annotated[str, Path(description="`svg` or `png`.", examples=["png"])]


class AxisQuery(Options):
    x: int | None = Field(None, ge=1, description="The component across, from 1; by default 1.")
    y: int | None = Field(None, ge=1, description="The component upward, from 1; by default 2.")


class PlotQuery(MatchOptions, AxisQuery):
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


@router.get(PLOT, responses={200: files(*IMAGES.values())})
async def plot_model(
    request: ApiRequest,
    id: ModelName,
    kind: Annotated[str, Path(examples=["scree"])],
    format: ImageFormat,
    options: Annotated[AxisQuery, Query()],
) -> Reply[bytes]:
    """Draw a model. `kind` is `scree`, `loadings` or `circle`."""
    subject = Subject(await request.model(id), x=options.x, y=options.y)
    return await _plot(request, subject, kind, format)


@router.post(PLOT, responses={200: files(*IMAGES.values())}, openapi_extra=takes_table())
async def plot_rows(
    request: ApiRequest,
    id: ModelName,
    kind: Annotated[str, Path(examples=["biplot"])],
    format: ImageFormat,
    options: Annotated[PlotQuery, Query()],
) -> Reply[bytes]:
    """Draw rows under a model. `kind` may also be `scores`, `biplot`, `control` or
    `reconstruction`.
    """
    return await _plot(request, await _with_rows(request, id, options), kind, format)


@router.get(REPORT, responses={200: files("text/html")})
async def report_model(
    request: ApiRequest, id: ModelName, options: Annotated[AxisQuery, Query()]
) -> Reply[bytes]:
    """Get a report on a model, as one self-contained page."""
    return await _report(request, Subject(await request.model(id), x=options.x, y=options.y))


@router.post(REPORT, responses={200: files("text/html")}, openapi_extra=takes_table())
async def report_rows(
    request: ApiRequest, id: ModelName, options: Annotated[PlotQuery, Query()]
) -> Reply[bytes]:
    """Get a report on a model and these rows. It adds their plots and the most unusual of them."""
    return await _report(request, await _with_rows(request, id, options))


def guarded(content: bytes, media_type: str, policy: str = POLICY) -> Reply[bytes]:
    """A reply that a browser shows, and in which nothing runs unless `policy` allows it."""
    reply: Reply[bytes] = Reply([content], media_type)
    return reply.with_headers(
        {"content-security-policy": policy, "x-content-type-options": "nosniff"}
    )


async def _plot(request: ApiRequest, subject: Subject, kind: str, format: str) -> Reply[bytes]:
    if format not in IMAGES:
        raise NotFoundError("no_such_plot", f"Plots come as svg or png, not {quoted(format)}.")

    def draw() -> bytes:
        from pcaserve.plots import kinds

        return kinds.named(kind).render(subject, format)

    image = await request.run(costs.drawing(subject.model, subject.rows), draw)
    return guarded(image, IMAGES[format]).as_file(f"{kind}.{format}")


async def _report(request: ApiRequest, subject: Subject) -> Reply[bytes]:
    def write() -> bytes:
        from pcaserve.plots import report

        return report.report(subject, POLICY)

    width = subject.model.projection.n_features
    cost = costs.drawing(subject.model, subject.rows, width if width <= MOST_PAIRED_COLUMNS else 0)
    return guarded(await request.run(cost, write), "text/html; charset=utf-8")


async def _with_rows(request: ApiRequest, name: str, options: PlotQuery) -> Subject:
    model = await request.model(name)

    def take(table: Table, options: PlotQuery) -> Subject:
        label = _label(table, options, model)
        rows = model.match(table, options, blank="drop")
        if label is not None:
            rows.roles[label] = "label"
        return Subject(model, rows, label, options.x, options.y, options.ranks)

    subject, _ = await request.read_table(options, take, model.columns)
    return subject


def _label(table: Table, options: PlotQuery, model: Model) -> int | None:
    if options.label is not None:
        return locate(table, [options.label], "label")[0]
    label, columns = model.options.label, model.columns
    if str(label) in table.sheet_names:
        present = True
    elif table.names is not None:
        present = str(label) in table.names
    else:  # a position means the same column only in a table like the one that was fitted
        present = columns.names is None and table.values.shape[1] == columns.width
    return locate(table, [label], "label")[0] if label is not None and present else None
