"""The steps of a PCA, one at a time. Nothing is stored."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from pcaserve.api import rows as posted
from pcaserve.api import schemas
from pcaserve.api.answers import answer
from pcaserve.api.call import Call
from pcaserve.api.describe import describe_scaler
from pcaserve.api.operation import Content, Handler, Routes
from pcaserve.api.options import TableOptions
from pcaserve.api.replies import Reply
from pcaserve.engine import pca, scaling, steps
from pcaserve.engine.impute import ImputeOptions
from pcaserve.engine.scaling import Ddof, Scaling, ScalingOptions
from pcaserve.errors import InvalidError
from pcaserve.models import work
from pcaserve.tables.columns import ColumnOptions, choose
from pcaserve.tables.selection import GapOptions, SampleOptions, select

routes = Routes()

CELLS_PER_PAIR = 25  # a pair in the reply takes the memory of this many numbers


class StandardizeOptions(TableOptions, SampleOptions, ScalingOptions):
    pass


class NormalizeOptions(TableOptions, GapOptions):
    low: float = Field(0, description="What each column's minimum becomes.")
    high: float = Field(1, description="What each column's maximum becomes.")


class CovarianceOptions(TableOptions, SampleOptions):
    ddof: Ddof = 1
    scaling: Scaling = Field("none", description="What each column is divided by first.")


class CorrelationOptions(TableOptions, SampleOptions):
    threshold: float = Field(0.9, ge=0, le=1, description="The least |r| of a redundant pair.")


class EigenOptions(TableOptions, ColumnOptions):
    n_components: int | None = Field(None, ge=1, description="Return only the largest.")


class SvdOptions(TableOptions, GapOptions):
    n_components: int | None = Field(None, ge=1, description="The rank of the approximation.")
    center: bool = Field(False, description="Subtract each column's mean first.")
    scaling: Scaling = Field("none", description="What each column is divided by first.")


class FillOptions(TableOptions, ColumnOptions, ImputeOptions):
    pass


def step(
    name: str, options: type[TableOptions], reply: Content, example: Any = schemas.EXAMPLE
) -> Callable[[Handler], Handler]:
    return routes.add("POST", f"/v1/{name}", options=options, replies={200: reply}, example=example)


@step("standardize", StandardizeOptions, schemas.Standardized)
def standardize(call: Call) -> Reply:
    """Centre and scale each column."""
    table, options = call.read(StandardizeOptions)
    rows = posted.sample(call, table, options)
    z, scaler = scaling.standardize(rows.sample, options)
    fields = {"z": z, "features": rows.columns.names, **describe_scaler(scaler)}
    return answer(call, options, fields, "z", lambda: rows.columns.labels)


@step("normalize", NormalizeOptions, schemas.Normalized)
def normalize(call: Call) -> Reply:
    """Map each column's range onto `low` to `high`. A constant column becomes `low`."""
    table, options = call.read(NormalizeOptions)
    if options.low >= options.high:
        raise InvalidError("conflicting_options", "low must be less than high.")
    rows = posted.sample(call, table, options)
    normalized, moments = steps.normalize(rows.sample, options.low, options.high)
    fields = {
        "normalized": normalized,
        "features": rows.columns.names,
        "min": moments.low,
        "max": moments.high,
        "constant_features": np.flatnonzero(scaling.is_constant(moments)),
    }
    return answer(call, options, fields, "normalized", lambda: rows.columns.labels)


@step("covariance", CovarianceOptions, schemas.Covariance)
def covariance(call: Call) -> Reply:
    """The covariance matrix of the columns."""
    table, options = call.read(CovarianceOptions)
    rows = posted.sample(call, table, options)
    names = rows.columns.labels
    call.expect(len(names), len(names), len(rows.values))
    how = ScalingOptions(scaling=options.scaling, ddof=options.ddof)
    matrix, scaler = steps.covariance(rows.sample, how)
    fields = {"covariance": matrix, "features": rows.columns.names, "mean": scaler.mean}
    return answer(call, options, fields, "covariance", lambda: names, {"feature": names})


@step("correlation", CorrelationOptions, schemas.Correlation)
def correlation(call: Call) -> Reply:
    """The correlation matrix of the columns, and the pairs that say nearly the same."""
    table, options = call.read(CorrelationOptions)
    rows = posted.sample(call, table, options)
    labels, names = rows.columns.labels, rows.columns.names
    call.expect(len(labels), len(labels), len(rows.values))
    matrix, scaler = steps.correlation(rows.sample)
    first, second = steps.redundant_pairs(matrix, options.threshold)
    call.expect(len(first), CELLS_PER_PAIR)
    fields = {
        "correlation": matrix,
        "features": names,
        "constant_features": scaler.constant,
        "redundant_pairs": [
            {"a": a, "b": b, "a_name": names and names[a], "b_name": names and names[b], "r": r}
            for a, b, r in zip(
                first.tolist(), second.tolist(), matrix[first, second].tolist(), strict=True
            )
        ],
    }
    return answer(call, options, fields, "correlation", lambda: labels, {"feature": labels})


@step("eigen", EigenOptions, schemas.Eigen, {"data": [[2, 1], [1, 2]]})
def eigen(call: Call) -> Reply:
    """The eigenvalues and eigenvectors of a symmetric matrix."""
    table, options = call.read(EigenOptions)
    columns = choose(table, options, {})
    rows = call.selection = select(table, columns, options.na_values, by_choice=True)
    rows.refuse_gaps("A matrix needs all its cells.")
    call.spend(work.eigen(min(rows.values.shape)))
    values, vectors = steps.eigen(rows.sample, options.n_components)
    fields = {"eigenvalues": values, "eigenvectors": vectors, "features": rows.columns.names}
    return answer(call, options, fields, "eigenvectors", lambda: rows.columns.labels, {})


@step("svd", SvdOptions, schemas.Svd, schemas.EXAMPLE | {"n_components": 2})
def svd(call: Call) -> Reply:
    """The singular value decomposition, and with `n_components` the approximation of that rank."""
    table, options = call.read(SvdOptions)
    rows = posted.sample(call, table, options)
    how = pca.PcaOptions(
        n_components=options.n_components,
        center=options.center,
        scaling=options.scaling,
        ddof=int(len(rows.values) > 1),
    )
    call.spend(work.decomposition(len(rows.values), rows.values.shape[1], how))
    fitted = pca.fit(rows.sample, how)
    fields = {
        "u": steps.left_vectors(rows.values, fitted),
        "singular_values": fitted.singular_values,
        "vt": fitted.components,
        "explained_variance_ratio": fitted.explained_variance_ratio,
        "features": rows.columns.names,
    }
    if options.n_components:
        fields["approximation"] = fitted.reconstruct(rows.values)
    return answer(call, options, fields, "approximation", lambda: rows.columns.labels)


@step("impute", FillOptions, schemas.Imputed, {"data": [[1, 2], [2, None], [3, 6], [4, 8]]})
def impute(call: Call) -> Reply:
    """Fill in the missing cells. `imputed` lists them, as positions in `data`."""
    table, options = call.read(FillOptions)
    chosen = {name: getattr(options, name) for name in (*ColumnOptions.model_fields, "na_values")}
    rows = posted.sample(call, table, GapOptions(**chosen, missing=options.method), options)
    fields = {
        "data": rows.values.astype(np.float64, copy=False),
        "features": rows.columns.names,
        "imputed": [] if rows.gaps is None else np.argwhere(rows.gaps),
    }
    return answer(call, options, fields, "data", lambda: rows.columns.labels)
