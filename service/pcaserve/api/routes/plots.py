"""Plots and the report. The plotting library is slow to import, so that waits for the first use."""

from typing import Annotated, Literal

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
from pcaserve.models.work import Cost
from pcaserve.options import Options
from pcaserve.plots import carried
from pcaserve.plots.findings import MOST_PAIRED_COLUMNS
from pcaserve.plots.subject import DEFAULT_RUN, DEFAULT_WIDTH, Subject
from pcaserve.tables import formats
from pcaserve.tables.columns import Column, locate
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Frame, Table

router = api_router("plots")

PLOT, REPORT = "/v1/models/{id}/plots/{kind}.{format}", "/v1/models/{id}/report"
FIGURES = "/v1/models/{id}/figures"
BYTES_PER_EXPLORED_ROW = 800
IMAGES = {"svg": "image/svg+xml", "png": "image/png"}
POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none';"
    " form-action 'none'"
)

ImageFormat = Annotated[str, Path(description="`svg` or `png`.", examples=["png"])]


class AxisQuery(Options):
    x: int | None = Field(None, ge=1, description="The component across, from 1; by default 1.")
    y: int | None = Field(None, ge=1, description="The component upward, from 1; by default 2.")
    width: int = Field(
        DEFAULT_WIDTH, ge=200, le=1600, description="A plot's width within its axes, in CSS pixels."
    )


class PlotQuery(ReadOptions, AxisQuery):
    missing: Literal["error", "model", "drop", "as_fitted"] = Field(
        "error",
        description="Refuse a gap, give it its expected value under a PCA model, drop its row, or"
        " treat it as the fit did, which gives the fit's own rows their scores.",
    )
    names: Column | None = Field(
        None, description="The column that names the rows; by default the first that can."
    )
    run: int = Field(
        DEFAULT_RUN, ge=1, le=10**9, description="How many alarms in succession make an episode."
    )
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
    return await _plot(request, await _without_rows(request, id, options), kind, format)


@router.post(
    PLOT, responses={200: files(*IMAGES.values(), "text/csv")}, openapi_extra=takes_table()
)
async def plot_rows(
    request: ApiRequest,
    id: ModelName,
    kind: Annotated[str, Path(examples=["biplot"])],
    format: ImageFormat,
    options: Annotated[PlotQuery, Query()],
) -> Reply[bytes]:
    """Draw rows under a model. `kind` may also be `scores`, `biplot`, `control` or
    `reconstruction`. `scores.csv` has the scores that are drawn, with each row's place in the file.
    """
    subject = await _with_rows(request, id, options)
    if (kind, format) == ("scores", "csv"):
        return await _scores(request, subject)
    return await _plot(request, subject, kind, format)


@router.get(REPORT, responses={200: files("text/html")})
async def report_model(
    request: ApiRequest, id: ModelName, options: Annotated[AxisQuery, Query()]
) -> Reply[bytes]:
    """Get a report on a model, as one self-contained page."""
    return await _report(request, await _without_rows(request, id, options))


@router.post(REPORT, responses={200: files("text/html")}, openapi_extra=takes_table())
async def report_rows(
    request: ApiRequest, id: ModelName, options: Annotated[PlotQuery, Query()]
) -> Reply[bytes]:
    """Get a report on a model and these rows. It adds their plots and the most unusual of them."""
    return await _report(request, await _with_rows(request, id, options))


@router.get(FIGURES, include_in_schema=False)
async def explore_model(
    request: ApiRequest, id: ModelName, options: Annotated[AxisQuery, Query()]
) -> Reply[bytes]:
    """What the page draws. Its form changes with the page, so it is no part of the API."""
    return await _figures(request, await _without_rows(request, id, options))


@router.post(FIGURES, include_in_schema=False)
async def explore_rows(
    request: ApiRequest, id: ModelName, options: Annotated[PlotQuery, Query()]
) -> Reply[bytes]:
    """The same, with rows."""
    return await _figures(request, await _with_rows(request, id, options))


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
        from pcaserve.plots import canvas, kinds

        return canvas.render(kinds.named(kind).figure(subject), format)

    image = await request.run(_cost(subject), draw)
    return guarded(image, IMAGES[format]).as_file(f"{kind}.{format}")


async def _report(request: ApiRequest, subject: Subject) -> Reply[bytes]:
    def write() -> bytes:
        from pcaserve.plots import report

        return report.report(subject, POLICY)

    return guarded(await request.run(_cost_of_all(subject), write), "text/html; charset=utf-8")


async def _figures(request: ApiRequest, subject: Subject) -> Reply[bytes]:
    cost = _cost_of_all(subject)
    if rows := subject.rows:  # the reply has every row, and their cells are ranked in copies
        cost = cost.plus(
            Cost(0, len(rows.values) * BYTES_PER_EXPLORED_ROW + 3 * rows.values.nbytes)
        )

    def describe() -> bytes:
        from pcaserve.plots.exploration import exploration

        return exploration(subject)

    return guarded(await request.run(cost, describe), "application/json")


async def _scores(request: ApiRequest, subject: Subject) -> Reply[bytes]:
    def write() -> Reply[bytes]:
        frame = Frame(subject.scores, subject.model.score_names(), carried.keys(subject.posted))
        return Reply(formats.CSV.codec.write(frame), formats.CSV.media_types[0])

    return await request.run(_cost(subject), write)


def _cost(subject: Subject, paired_columns: int = 0) -> Cost:
    cost = costs.drawing(subject.model, subject.rows, paired_columns)
    if subject.rows and subject.fills_as_fitted:
        return cost.plus(costs.filling(subject.rows, subject.model.options))
    return cost


def _cost_of_all(subject: Subject) -> Cost:
    width = subject.model.projection.n_features
    return _cost(subject, width if width <= MOST_PAIRED_COLUMNS else 0)


async def _without_rows(request: ApiRequest, name: str, options: AxisQuery) -> Subject:
    return Subject(await request.model(name), x=options.x, y=options.y, width=options.width)


async def _with_rows(request: ApiRequest, name: str, options: PlotQuery) -> Subject:
    model = await request.model(name)

    def take(table: Table, options: PlotQuery) -> Subject:
        table = table.as_dense()
        label = _label(table, options, model)
        names = None if options.names is None else locate(table, [options.names], "names")[0]
        missing = model.options.missing if options.missing == "as_fitted" else options.missing
        fills_as_fitted = missing not in ("error", "model", "drop")
        matching = MatchOptions.of(
            {"missing": "model" if fills_as_fitted else missing, "na_values": options.na_values}
        )
        rows = model.match(table, matching, blank="fill" if fills_as_fitted else "drop")
        if label is not None:
            rows.roles[label] = "label"
        return Subject(
            model,
            rows,
            label,
            x=options.x,
            y=options.y,
            ranks=options.ranks,
            names=names,
            run=options.run,
            width=options.width,
            fills_as_fitted=fills_as_fitted,
        )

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
