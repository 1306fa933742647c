"""The steps of `prepare` as ONNX nodes. Each function gets rows of `width` columns.

A graph can't refuse a row, so a value outside a step's domain gives NaN or infinity.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pcaserve.models.onnx_export.graph import Graph, Tensor
from pcaserve.models.steps.base import Step
from pcaserve.models.steps.clr import CentredLogRatio
from pcaserve.models.steps.derivative import Derivative
from pcaserve.models.steps.log import Log
from pcaserve.models.steps.snv import StandardNormalVariate
from pcaserve.models.steps.sqrt import Root
from pcaserve.models.steps.top import Top
from pcaserve.models.steps.total import Total


def _total(graph: Graph, step: Total, rows: Tensor, width: int) -> Tensor:
    factor = graph.node("Div", step.total, graph.row_sum(rows))
    return graph.node("Mul", rows, factor)


def _log(graph: Graph, step: Log, rows: Tensor, width: int) -> Tensor:
    shifted = graph.node("Add", rows, step.offset)
    natural = graph.node("Log", shifted)
    return graph.node("Div", natural, math.log(step.base))


def _root(graph: Graph, step: Root, rows: Tensor, width: int) -> Tensor:
    shifted = graph.node("Add", rows, step.offset)
    return graph.node("Sqrt", shifted)


def _clr(graph: Graph, step: CentredLogRatio, rows: Tensor, width: int) -> Tensor:
    return _less_row_mean(graph, _log(graph, step, rows, width), width)


def _snv(graph: Graph, step: StandardNormalVariate, rows: Tensor, width: int) -> Tensor:
    deviations = _less_row_mean(graph, rows, width)
    spread = graph.node("Div", graph.row_length(deviations), math.sqrt(width - 1))
    return graph.node("Div", deviations, spread)


def _derivative(graph: Graph, step: Derivative, rows: Tensor, width: int) -> Tensor:
    """A sum of shifted copies, since onnxruntime has no convolution in float64."""
    weights = step.weights
    window = len(weights)
    half, inner = window // 2, width - window + 1
    middle = None
    for shift, weight in enumerate(weights[half].tolist()):
        term = graph.node("Mul", graph.columns(rows, shift, shift + inner), weight)
        middle = term if middle is None else graph.node("Add", middle, term)
    assert middle is not None
    left = graph.node("MatMul", graph.columns(rows, 0, window), weights[:half].T)
    right = graph.node("MatMul", graph.columns(rows, width - window, width), weights[-half:].T)
    return graph.node("Concat", left, middle, right, axis=1)


def _top(graph: Graph, step: Top, rows: Tensor, width: int) -> Tensor:
    return graph.node("Gather", rows, step.origins(width).astype(np.int64), axis=1)


def _less_row_mean(graph: Graph, rows: Tensor, width: int) -> Tensor:
    mean = graph.node("Div", graph.row_sum(rows), width)
    return graph.node("Sub", rows, mean)


TRANSLATIONS: dict[type[Step], Callable[[Graph, Any, Tensor, int], Tensor]] = {
    Total: _total,
    Log: _log,
    Root: _root,
    CentredLogRatio: _clr,
    StandardNormalVariate: _snv,
    Derivative: _derivative,
    Top: _top,
}
