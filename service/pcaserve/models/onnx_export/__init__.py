"""A model as an ONNX graph from `data` to `scores`. Slow to import, because of `onnx`."""

import numpy as np
import orjson

from pcaserve.engine.arrays import TINY
from pcaserve.engine.projection import Projection
from pcaserve.errors import InvalidError
from pcaserve.models.onnx_export.graph import Graph, Tensor
from pcaserve.models.onnx_export.steps import TRANSLATIONS
from pcaserve.models.preparation import Preparation


def encode(preparation: Preparation, projection: Projection, n_components: int | None) -> bytes:
    """The bytes of an .onnx file that takes the analysed columns, in the model's order."""
    _check(preparation)
    count = projection.leading(n_components)
    graph = Graph()
    rows = graph.input(preparation.widths[0])
    for step, width in zip(preparation.steps, preparation.widths, strict=False):
        rows = TRANSLATIONS[type(step)](graph, step, rows, width)
    scores = _scores(graph, projection, rows, count)
    names = preparation.columns.names
    metadata = {"columns": orjson.dumps(names).decode()} if names else {}
    return graph.finish(scores, count, metadata)


def _check(preparation: Preparation) -> None:
    if preparation.columns.levels:
        raise InvalidError(
            "not_exportable",
            "This model has categories, and the ONNX graph takes only numbers."
            " Fit without categorical, or export it as npy.",
        )
    for step in preparation.steps:
        if type(step) not in TRANSLATIONS:
            cause = "needs the rows before each row" if step.lead else "has no form in ONNX"
            raise InvalidError(
                "not_exportable",
                f"The step {step.text} {cause}, so this model can't be a graph that scores each"
                " row alone. Do that step before the fit, or export the model as npy.",
            )


def _scores(graph: Graph, projection: Projection, rows: Tensor, count: int) -> Tensor:
    mean, weights, offset = projection.affine
    if mean is not None:
        rows = graph.node("Sub", rows, mean)
    scores = graph.node("MatMul", rows, weights[:, :count])
    if offset is not None:
        scores = graph.node("Sub", scores, offset[:, :count])
    if not projection.unit_length:
        return scores
    length = graph.row_length(scores)
    divisor = graph.node("Max", length, np.array(TINY))  # so that a row of zeros stays one
    return graph.node("Div", scores, divisor)
