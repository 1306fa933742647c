"""How many dimensions a search needs: the recall of nearest neighbours in the leading scores."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from pcaserve.engine import neighbors
from pcaserve.engine.arrays import Floats, dense
from pcaserve.engine.neighbors import Metric
from pcaserve.errors import InvalidError
from pcaserve.fields import Integers, Vector, doc
from pcaserve.models.rows import MatchOptions
from pcaserve.tables.report import Remarks
from pcaserve.tables.selection import Selection

if TYPE_CHECKING:
    from pcaserve.models.model import Model

USUAL_SIZES = (8, 16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)


class EvaluateOptions(MatchOptions):
    dimensions: list[Annotated[int, Field(ge=1)]] | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="The numbers of leading scores to try. By default, the usual sizes from 8 up,"
        " and all of the model's components.",
    )
    neighbors: int = Field(10, ge=1, le=1000, description="How many nearest rows a search returns.")
    metric: Metric = Field("cosine", description="What makes rows near, before and after.")


class Evaluation(Remarks):
    dimensions: Integers
    recall: Annotated[
        Vector,
        doc("For each size, the mean share of a row's nearest rows that are still its nearest."),
    ]
    neighbors: int
    metric: Metric
    n_queries: Annotated[int, doc("The rows searched for: all, or a fixed sample of 1,000.")]


def evaluate(model: Model, rows: Selection, options: EvaluateOptions) -> Evaluation:
    sizes = sizes_to_try(model, options)
    posted, prepared = _posted_and_prepared(model, rows)
    count, metric = options.neighbors, options.metric
    if len(posted) <= count:
        raise InvalidError(
            "too_few_rows",
            f"neighbors={count} needs at least {count + 1} rows, and there are {len(posted)}."
            " Send more rows, or ask for fewer neighbors.",
        )
    queries = neighbors.choose_queries(len(posted))
    wanted = neighbors.nearest(posted, queries, count, metric)
    recalls = []
    for size in sizes:
        # Not a slice of all the scores: `unit_length` applies after they are cut short.
        scores = model.projection.transform(prepared, size)
        found = neighbors.nearest(scores, queries, count, metric)
        recalls.append(neighbors.recall(wanted, found))
    return Evaluation(
        dimensions=np.array(sizes),
        recall=np.array(recalls),
        neighbors=count,
        metric=metric,
        n_queries=len(queries),
    )


def sizes_to_try(model: Model, options: EvaluateOptions) -> list[int]:
    projection = model.projection
    if options.dimensions:
        return [projection.leading(size) for size in options.dimensions]
    most = projection.n_components
    return [*(size for size in USUAL_SIZES if size < most), most]


def _posted_and_prepared(model: Model, rows: Selection) -> tuple[Floats, Floats]:
    """The same rows twice: as a search would compare them today, and as the method takes them."""
    if model.columns.levels:
        raise InvalidError(
            "wrong_method",
            "evaluate measures distances between rows of numbers, and this model has categories.",
        )
    if rows.must_fill and model.preparation.steps:
        remedy = "Gaps are filled after the steps, and evaluate needs the row before them. Drop it."
        rows.refuse_gaps(remedy, "drop")
    prepared = model.prepared(rows)
    return prepared if rows.must_fill else dense(rows.values), prepared
