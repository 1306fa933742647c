"""What each operation will take, so that it can be placed, queued or refused before it starts."""

from typing import NamedTuple

from pcaserve.engine.pca import PcaOptions
from pcaserve.models import steps, work
from pcaserve.models.fitting import summary_of
from pcaserve.models.methods import METHODS
from pcaserve.models.model import Model
from pcaserve.models.model_options import ModelOptions
from pcaserve.tables.selection import GapOptions, Selection

WORK_PER_REPLY_CELL = 200


class Cost(NamedTuple):
    """Multiply-adds, and the rows and columns of the largest matrix that is made."""

    work: float
    rows: int = 0
    columns: int = 0

    def plus(self, more_work: float) -> "Cost":
        return Cost(self.work + more_work, self.rows, self.columns)


def answer(rows: int, columns: int, depth: float = 0) -> Cost:
    """A result of rows × columns cells, each of which takes `depth` multiply-adds."""
    return Cost(rows * columns * (depth + WORK_PER_REPLY_CELL), rows, columns)


def fit(rows: Selection, options: ModelOptions) -> Cost:
    count, width = rows.values.shape
    total = METHODS[options.method].work(count, width, options)
    total += filling(rows, options) + _preparing(count * width, options)
    return answer(width, width).plus(total) if "steps" in options.include else Cost(total)


def fit_summary(width: int, options: ModelOptions) -> Cost:
    return Cost(METHODS[options.method].work(width, width, options))


def update(model: Model, cells: int) -> Cost:
    width = summary_of(model).width
    folding = cells * width + work.eigen(width) + _preparing(cells, model.options)
    return fit_summary(width, model.options).plus(folding)


def merge(first: Model, count: int) -> Cost:
    summary = summary_of(first)
    stacking = answer(count * summary.width, min(summary.width, summary.rows), summary.width)
    return stacking.plus(fit_summary(summary.width, first.options).work)


def describe(model: Model) -> Cost:
    return answer(*model.projection.components.shape)


def export(model: Model) -> Cost:
    summary_cells = model.summary.factor.size if model.summary else 0
    return describe(model).plus(summary_cells * WORK_PER_REPLY_CELL)


def transform(model: Model, rows: Selection) -> Cost:
    k, p = model.projection.components.shape
    return _applying(model, rows, k, depth=p)


def inverse_transform(model: Model, scores: Selection) -> Cost:
    count, k = scores.values.shape
    p = model.projection.n_features
    return answer(count, p, k).plus(_preparing(count * p, model.options))


def reconstruct(model: Model, rows: Selection) -> Cost:
    k, p = model.projection.components.shape
    return _applying(model, rows, p, depth=2 * k)


def predict(model: Model, rows: Selection) -> Cost:
    classes = len(model.classifier("predict").classes)
    return _applying(model, rows, classes, depth=model.projection.n_features + classes)


def diagnose(model: Model, rows: Selection, *, with_contributions: bool = False) -> Cost:
    k, p = model.projection.components.shape
    if with_contributions:
        return _applying(model, rows, 2 * p, depth=3 * k)
    return _applying(model, rows, 4, depth=p * k)


def drawing(model: Model, rows: Selection | None, paired_columns: int = 0) -> Cost:
    if rows is None:
        return Cost(work.DRAWING)
    k, p = model.projection.components.shape
    pairing = paired_columns**2 * len(rows.values)
    return _applying(model, rows, p, depth=4 * k).plus(work.DRAWING + pairing)


def by_cell(rows: Selection, options: GapOptions) -> Cost:
    """A step that gives a table like the one that it took."""
    return answer(*rows.values.shape).plus(filling(rows, options))


def covariance(rows: Selection, options: GapOptions) -> Cost:
    count, width = rows.values.shape
    return answer(width, width, count).plus(filling(rows, options))


def eigen(rows: Selection) -> Cost:
    side = min(rows.values.shape)
    return answer(side, side).plus(work.eigen(side))


def svd(rows: Selection, options: GapOptions, how: PcaOptions) -> Cost:
    count, width = rows.values.shape
    return by_cell(rows, options).plus(work.decomposition(count, width, how))


def filling(rows: Selection, options: GapOptions) -> float:
    if rows.gaps is None or options.missing in ("error", "drop"):
        return 0
    count, width = rows.values.shape
    return work.filling(count, width, options.missing)


def _applying(model: Model, rows: Selection, columns: int, depth: float) -> Cost:
    count, width = rows.values.shape
    cost = answer(count, columns, depth)
    if model.steps:
        cost = cost.plus(_preparing(count * width, model.options))
    if rows.must_fill:
        cost = cost.plus(count * width * (4 * model.projection.n_components**2 + 200))
    return cost


def _preparing(cells: int, options: ModelOptions) -> float:
    return cells * sum(step.work_per_cell for step in steps.parse(options.prepare))
