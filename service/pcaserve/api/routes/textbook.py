"""The textbook steps of a PCA, one at a time. Nothing is stored."""

from typing import Annotated

import numpy as np
from fastapi import Query
from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.matrices import matrix_reply
from pcaserve.api.openapi import takes_table
from pcaserve.api.parameters import ReplyOptions
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.api.routing import api_router
from pcaserve.engine import pca, scaling, textbook
from pcaserve.engine.impute import ImputeOptions
from pcaserve.engine.scaling import Ddof, Scaling, ScalingOptions
from pcaserve.errors import InvalidError
from pcaserve.models import costs
from pcaserve.models.descriptions import describe_scaler
from pcaserve.models.rows import to_learn_from
from pcaserve.tables.columns import ColumnOptions, choose
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selecting import select
from pcaserve.tables.selection import GapOptions, SampleOptions, Selection
from pcaserve.tables.table import Table

router = api_router("steps")

CELLS_PER_PAIR = 25  # a pair in the reply takes the memory of this many numbers


class TableQuery(ReadOptions, ReplyOptions):
    pass


class StandardizeQuery(TableQuery, SampleOptions, ScalingOptions):
    pass


class NormalizeQuery(TableQuery, GapOptions):
    low: float = Field(0, description="What each column's minimum becomes.")
    high: float = Field(1, description="What each column's maximum becomes.")


class CovarianceQuery(TableQuery, SampleOptions):
    ddof: Ddof = 1
    scaling: Scaling = Field("none", description="What each column is divided by first.")


class CorrelationQuery(TableQuery, SampleOptions):
    threshold: float = Field(0.9, ge=0, le=1, description="The least |r| of a redundant pair.")


class EigenQuery(TableQuery, ColumnOptions):
    n_components: int | None = Field(None, ge=1, description="Return only the largest.")


class SvdQuery(TableQuery, GapOptions):
    n_components: int | None = Field(None, ge=1, description="The rank of the approximation.")
    center: bool = Field(False, description="Subtract each column's mean first.")
    scaling: Scaling = Field("none", description="What each column is divided by first.")


class ImputeQuery(TableQuery, ColumnOptions, ImputeOptions):
    @property
    def gaps(self) -> GapOptions:
        shared = {name: getattr(self, name) for name in (*ColumnOptions.model_fields, "na_values")}
        return GapOptions(**shared, missing=self.method)


@router.post("/v1/standardize", openapi_extra=takes_table())
async def standardize(
    request: ApiRequest, options: Annotated[StandardizeQuery, Query()]
) -> Reply[schemas.Standardized]:
    """Centre and scale each column."""
    rows, options = await request.read_table(options, to_learn_from)

    def work() -> Reply[schemas.Standardized]:
        z, scaler = scaling.standardize(rows.filled(options), options)
        described = describe_scaler(scaler, rows.columns.names)
        result = schemas.Standardized(z=z, **described)  # type: ignore[typeddict-item]
        return matrix_reply(request, options, rows, result, "z", lambda: rows.columns.labels)

    return await request.run(costs.by_cell(rows, options), work)


@router.post("/v1/normalize", openapi_extra=takes_table())
async def normalize(
    request: ApiRequest, options: Annotated[NormalizeQuery, Query()]
) -> Reply[schemas.Normalized]:
    """Map each column's range onto `low` to `high`. A constant column becomes `low`."""
    rows, options = await request.read_table(options, to_learn_from)
    if options.low >= options.high:
        raise InvalidError("conflicting_options", "low must be less than high.")

    def work() -> Reply[schemas.Normalized]:
        normalized, moments = textbook.normalize(rows.filled(options), options.low, options.high)
        result: schemas.Normalized = {
            "normalized": normalized,
            "features": rows.columns.names,
            "min": moments.low,
            "max": moments.high,
            "constant_features": np.flatnonzero(scaling.is_constant(moments)),
        }
        return matrix_reply(
            request, options, rows, result, "normalized", lambda: rows.columns.labels
        )

    return await request.run(costs.by_cell(rows, options), work)


@router.post("/v1/covariance", openapi_extra=takes_table())
async def covariance(
    request: ApiRequest, options: Annotated[CovarianceQuery, Query()]
) -> Reply[schemas.Covariance]:
    """The covariance matrix of the columns."""
    rows, options = await request.read_table(options, to_learn_from)

    def work() -> Reply[schemas.Covariance]:
        how = ScalingOptions(scaling=options.scaling, ddof=options.ddof)
        matrix, scaler = textbook.covariance(rows.filled(options), how)
        labels = rows.columns.labels
        result: schemas.Covariance = {
            "covariance": matrix,
            "features": rows.columns.names,
            "mean": scaler.mean,
        }
        return matrix_reply(
            request, options, rows, result, "covariance", lambda: labels, {"feature": labels}
        )

    return await request.run(costs.covariance(rows, options), work)


@router.post("/v1/correlation", openapi_extra=takes_table())
async def correlation(
    request: ApiRequest, options: Annotated[CorrelationQuery, Query()]
) -> Reply[schemas.Correlation]:
    """The correlation matrix of the columns, and the pairs that say nearly the same."""
    rows, options = await request.read_table(options, to_learn_from)

    def work() -> Reply[schemas.Correlation]:
        matrix, scaler = textbook.correlation(rows.filled(options))
        first, second = textbook.redundant_pairs(matrix, options.threshold)
        request.limits.check(len(first), CELLS_PER_PAIR, "answer")  # known only now
        labels, names = rows.columns.labels, rows.columns.names
        pairs = zip(first.tolist(), second.tolist(), matrix[first, second].tolist(), strict=True)
        result: schemas.Correlation = {
            "correlation": matrix,
            "features": names,
            "constant_features": scaler.constant,
            "redundant_pairs": [_pair(a, b, r, names) for a, b, r in pairs],
        }
        return matrix_reply(
            request, options, rows, result, "correlation", lambda: labels, {"feature": labels}
        )

    return await request.run(costs.covariance(rows, options), work)


@router.post("/v1/eigen", openapi_extra=takes_table({"data": [[2, 1], [1, 2]]}))
async def eigen(
    request: ApiRequest, options: Annotated[EigenQuery, Query()]
) -> Reply[schemas.Eigen]:
    """The eigenvalues and eigenvectors of a symmetric matrix."""
    rows, options = await request.read_table(options, _whole_matrix)

    def work() -> Reply[schemas.Eigen]:
        with rows:
            values, vectors = textbook.eigen(rows.sample, options.n_components)
        result: schemas.Eigen = {
            "eigenvalues": values,
            "eigenvectors": vectors,
            "features": rows.columns.names,
        }
        return matrix_reply(
            request, options, rows, result, "eigenvectors", lambda: rows.columns.labels, {}
        )

    return await request.run(costs.eigen(rows), work)


@router.post("/v1/svd", openapi_extra=takes_table(n_components=2))
async def svd(request: ApiRequest, options: Annotated[SvdQuery, Query()]) -> Reply[schemas.Svd]:
    """The singular value decomposition, and with `n_components` the approximation of that rank."""
    rows, options = await request.read_table(options, to_learn_from)
    how = pca.PcaOptions(
        n_components=options.n_components,
        center=options.center,
        scaling=options.scaling,
        ddof=int(len(rows.values) > 1),
    )

    def work() -> Reply[schemas.Svd]:
        fitted = pca.fit(rows.filled(options), how)
        result: schemas.Svd = {
            "u": textbook.left_vectors(rows.values, fitted),
            "singular_values": fitted.singular_values,
            "vt": fitted.components,
            "explained_variance_ratio": fitted.explained_variance_ratio,
            "features": rows.columns.names,
        }
        if options.n_components:
            result["approximation"] = fitted.reconstruct(rows.values)
        return matrix_reply(
            request, options, rows, result, "approximation", lambda: rows.columns.labels
        )

    return await request.run(costs.svd(rows, options, how), work)


@router.post("/v1/impute", openapi_extra=takes_table({"data": [[1, 2], [2, None], [3, 6], [4, 8]]}))
async def impute(
    request: ApiRequest, options: Annotated[ImputeQuery, Query()]
) -> Reply[schemas.Imputed]:
    """Fill in the missing cells. `imputed` lists them, as positions in `data`."""
    rows, options = await request.read_table(
        options, lambda table, given: to_learn_from(table, given.gaps)
    )

    def work() -> Reply[schemas.Imputed]:
        rows.fill_gaps(options)
        result: schemas.Imputed = {
            "data": rows.values.astype(np.float64, copy=False),
            "features": rows.columns.names,
            "imputed": np.empty((0, 2), int) if rows.gaps is None else np.argwhere(rows.gaps),
        }
        return matrix_reply(request, options, rows, result, "data", lambda: rows.columns.labels)

    return await request.run(costs.by_cell(rows, options.gaps), work)


def _whole_matrix(table: Table, options: EigenQuery) -> Selection:
    table = table.as_dense()
    rows = select(table, choose(table, options), options.na_values, by_choice=True)
    rows.refuse_gaps("A matrix needs all its cells.")
    return rows


def _pair(a: int, b: int, r: float, names: list[str] | None) -> schemas.Pair:
    a_name, b_name = (names[a], names[b]) if names else (None, None)
    return {"a": a, "b": b, "a_name": a_name, "b_name": b_name, "r": r}
