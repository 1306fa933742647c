"""Applying a stored model to posted rows."""

from typing import Annotated, Any

import numpy as np
from fastapi import Query

from pcaserve.api.matrices import matrix_reply
from pcaserve.api.openapi import NEW_ROWS, takes_table
from pcaserve.api.parameters import ModelName, ReplyOptions
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.api.routing import api_router
from pcaserve.api.schemas import Scores
from pcaserve.models import costs, evaluation
from pcaserve.models.descriptions import Cause, Diagnosis, Prediction, Reconstruction, Restored
from pcaserve.models.evaluation import EvaluateOptions, Evaluation
from pcaserve.models.rows import DiagnoseOptions, MatchOptions, TransformOptions
from pcaserve.tables.read_options import ReadOptions

router = api_router("apply")

DIAGNOSIS = ("t2", "spe", "t2_alarm", "spe_alarm")


class TransformQuery(TransformOptions, ReplyOptions):
    pass


class InverseQuery(ReadOptions, ReplyOptions):
    pass


class PredictQuery(MatchOptions, ReplyOptions):
    pass


class DiagnoseQuery(DiagnoseOptions, ReplyOptions):
    pass


@router.post("/v1/models/{id}/transform", openapi_extra=takes_table(NEW_ROWS))
async def transform(
    request: ApiRequest, id: ModelName, options: Annotated[TransformQuery, Query()]
) -> Reply[Scores]:
    """Project rows onto the components. Columns match by name if both sides have names."""
    model = await request.model(id)
    rows, options = await request.read_rows(model, options)
    count = options.n_components

    def work() -> Reply[Scores]:
        result: Scores = {"scores": model.scores_of(rows, count)}
        return matrix_reply(
            request, options, rows, result, "scores", lambda: model.score_names(count)
        )

    return await request.run(costs.transform(model, rows), work)


@router.post("/v1/models/{id}/diagnose", openapi_extra=takes_table(NEW_ROWS))
async def diagnose(
    request: ApiRequest, id: ModelName, options: Annotated[DiagnoseQuery, Query()]
) -> Reply[Diagnosis]:
    """Say how unusual each row is. T² measures within the model, and SPE the distance from it."""
    model = await request.model(id)
    model.pca("diagnose")
    rows, options = await request.read_rows(model, options, blank="refuse")
    if request.reply_format:  # which has no room for them
        wanted = [name for name in options.include if name != "contributions"]
        options = options.model_copy(update={"include": wanted})

    def work() -> Reply[Diagnosis]:
        result: Any = model.diagnosis(rows, options)
        names, beside = [*DIAGNOSIS, "alarm"] if options.run else DIAGNOSIS, None
        if request.reply_format:
            unknown = np.full(len(rows.values), np.nan)
            columns = [unknown if result[name] is None else result[name] for name in names]
            if "causes" in result:
                leading = [_name_of(causes[0]) if causes else None for causes in result["causes"]]
                beside = {**rows.labels(), "cause": leading}
            result = {"t2": np.column_stack(columns)}
        return matrix_reply(request, options, rows, result, "t2", lambda: names, beside)

    return await request.run(costs.diagnose(model, rows, options), work)


def _name_of(cause: Cause) -> str:
    return cause["column_name"] or f"x{cause['column']}"


@router.post("/v1/models/{id}/predict", openapi_extra=takes_table(NEW_ROWS))
async def predict(
    request: ApiRequest, id: ModelName, options: Annotated[PredictQuery, Query()]
) -> Reply[Prediction]:
    """Classify rows. The model must have been fitted with `method=lda`."""
    model = await request.model(id)
    classes = model.classifier("predict").classes
    rows, options = await request.read_rows(model, options)

    def work() -> Reply[Prediction]:
        result = model.prediction(rows)
        beside = {**rows.labels(), "predicted": result["labels"]} if request.reply_format else None
        return matrix_reply(
            request, options, rows, result, "probabilities", lambda: [*map(str, classes)], beside
        )

    return await request.run(costs.predict(model, rows), work)


@router.post("/v1/models/{id}/reconstruct", openapi_extra=takes_table(NEW_ROWS))
async def reconstruct(
    request: ApiRequest, id: ModelName, options: Annotated[TransformQuery, Query()]
) -> Reply[Reconstruction]:
    """Rebuild rows from their leading components, which denoises them."""
    model = await request.model(id)
    model.pca("reconstruct")
    rows, options = await request.read_rows(model, options)

    def work() -> Reply[Reconstruction]:
        result = model.reconstruction(rows, options.n_components)
        return matrix_reply(
            request, options, rows, result, "data", lambda: model.preparation.irreversible.labels
        )

    return await request.run(costs.reconstruct(model, rows), work)


@router.post(
    "/v1/models/{id}/inverse-transform", openapi_extra=takes_table({"data": [[1.5, -0.5]]})
)
async def inverse_transform(
    request: ApiRequest, id: ModelName, options: Annotated[InverseQuery, Query()]
) -> Reply[Restored]:
    """Turn scores back into rows in the original units. The leading scores alone will do."""
    model = await request.model(id)
    model.pca("inverse-transform")
    scores, options = await request.read_table(options, model.match_scores)

    def work() -> Reply[Restored]:
        result = model.rows_of(scores)
        return matrix_reply(
            request, options, scores, result, "data", lambda: model.preparation.irreversible.labels
        )

    return await request.run(costs.inverse_transform(model, scores), work)


@router.post("/v1/models/{id}/evaluate", openapi_extra=takes_table(neighbors=2))
async def evaluate(
    request: ApiRequest, id: ModelName, options: Annotated[EvaluateOptions, Query()]
) -> Reply[Evaluation]:
    """Find how many dimensions a search needs. It gives the recall of the rows' nearest
    neighbours in each number of leading scores.
    """
    model = await request.model(id)
    rows, options = await request.read_rows(model, options)

    def work() -> Reply[Evaluation]:
        result = evaluation.evaluate(model, rows, options)
        if not rows.is_plain:
            result["warnings"] = rows.all_warnings()
            result["input"] = rows.report()
        return json_reply(result)

    return await request.run(costs.evaluate(model, rows, options), work)
