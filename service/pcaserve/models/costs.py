"""What each operation will take, so that it can be placed, queued or refused before it starts."""

from pcaserve.engine import neighbors
from pcaserve.engine.pca import PcaOptions
from pcaserve.engine.projection import PRODUCT_ROWS
from pcaserve.engine.summary import Summary
from pcaserve.models import steps, work
from pcaserve.models.evaluation import EvaluateOptions, sizes_to_try
from pcaserve.models.methods import METHODS
from pcaserve.models.model import Model
from pcaserve.models.model_options import FitOptions, ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.rows import DiagnoseOptions
from pcaserve.models.steps.top import Top
from pcaserve.models.work import FLOAT, NOTHING, Cost
from pcaserve.tables.selection import GapOptions, Selection

WORK_PER_REPLY_CELL = 200
BYTES_PER_REPLY_CELL = 2 * FLOAT  # the answer, and its copy in the reply's format
WORK_PER_CAUSE = 10_000
FILE_COPIES = 4  # a model, and the stages of its file


def answer(rows: int, columns: int, depth: float = 0) -> Cost:
    """A result of rows × columns cells, each of which takes `depth` multiply-adds."""
    cells = rows * columns
    return Cost(cells * (depth + WORK_PER_REPLY_CELL), cells * BYTES_PER_REPLY_CELL, rows, columns)


def fit(rows: Selection, options: FitOptions) -> Cost:
    count, width = rows.values.shape
    if options.matrix:
        return (
            _fit(width, width, options.n_samples or 0, options)
            .then(work.eigen(width))
            .plus(work.copies(4, width, width))
        )
    if rows.table.is_sparse:
        return _fit_sparse(rows, options)
    preparing, summarized = NOTHING, width
    if options.prepare or rows.columns.levels:
        preparation = Preparation(rows.columns, steps.parse(options.prepare))
        summarized, width = preparation.width, _final_width(preparation)
        preparing = _preparing(count, preparation)
    weight = count if rows.weights is None else float(rows.weights.sum())
    cost = _fit(count, width, weight, options)
    if options.updatable:
        kept = work.copies(FILE_COPIES, min(count, summarized), summarized)
        cost = cost.then(work.summarizing(count, summarized)).then(kept)
    if options.scores or options.supplementary:
        k = min(options.n_components or width, count, width)
        cost = cost.plus(work.copies(6 if options.supplementary else 2, count, k))
    if options.include:  # z, and two more matrices like the scores
        cost = cost.plus(work.copies(3, count, width))
    if rows.gaps is not None and options.missing not in ("error", "drop"):
        gaps = work.filling(count, summarized, options.missing)
        cost = cost.plus(work.copies(1, count, summarized)).then(gaps)
    if "steps" in options.include:
        cost = answer(width, width).plus(work.copies(3, width, width)).plus(cost)
    return cost if preparing is NOTHING else cost.plus(preparing)


def _fit_sparse(rows: Selection, options: FitOptions) -> Cost:
    count, cells = len(rows.values), rows.values.size
    width = _final_width(Preparation(rows.columns, steps.parse(options.prepare)))
    k = min(options.n_components or 1, count, width)
    solving = work.sparse_decomposition(count, width, cells, k)
    saving = answer(k, width).plus(work.copies(FILE_COPIES - 1 + len(options.include), k, width))
    scoring = answer(count, k) if options.scores or options.supplementary else NOTHING
    scoring = scoring.plus(Cost(0, scoring.bytes * len(options.include)))
    return saving.plus(scoring).then(solving).plus(_sparse_passes(rows, options))


def _sparse_passes(rows: Selection, options: ModelOptions) -> Cost:
    cells, width = rows.values.size, rows.values.shape[1]
    copies = 2 + 2 * bool(options.prepare)
    return Cost(200 * cells, (copies * cells + work.VECTORS * width) * FLOAT).plus(work.SLOW_START)


def fit_summary(summary: Summary, options: ModelOptions) -> Cost:
    return _fit(len(summary.factor), summary.width, summary.moments.count, options)


def fold(model: Model, rows: int) -> Cost:
    preparation = Preparation(model.columns, steps.parse(model.options.prepare))
    return _preparing(rows, preparation).plus(work.folding(rows, preparation.width, None))


def merge(summaries: list[Summary], options: ModelOptions) -> Cost:
    rows, width = (
        sum(len(each.factor) + 1 for each in summaries),
        max(each.width for each in summaries),
    )
    one = work.summarizing(min(rows, 2 * width), width)
    stacking = Cost((len(summaries) - 1) * one.work, one.bytes)
    weight = sum(each.moments.count for each in summaries)
    merging = _fit(min(rows, width), width, weight, options).then(stacking)
    return merging.plus(work.copies(2, rows, width))


def describe(model: Model) -> Cost:
    k, p = model.projection.components.shape
    return answer(k, p).plus(work.copies(FILE_COPIES, k, p))


def export(model: Model) -> Cost:
    if model.summary is None:
        return describe(model)
    shape = model.summary.factor.shape
    return describe(model).plus(answer(*shape)).plus(work.copies(FILE_COPIES, *shape))


def transform(model: Model, rows: Selection) -> Cost:
    k, p = model.projection.components.shape
    return _applying(model, rows, k, depth=p)


def inverse_transform(model: Model, scores: Selection) -> Cost:
    count, k = scores.values.shape
    p = model.projection.n_features
    cost = answer(count, p, k).plus(work.in_blocks(count, p, PRODUCT_ROWS))
    return cost.plus(_preparing(count, model.preparation))


def reconstruct(model: Model, rows: Selection) -> Cost:
    k, p = model.projection.components.shape
    return _applying(model, rows, p, depth=2 * k).plus(work.copies(1, len(rows.values), p))


def predict(model: Model, rows: Selection) -> Cost:
    classes = len(model.classifier("predict").classes)
    cost = _applying(model, rows, classes, depth=model.projection.n_features + classes)
    return cost.plus(work.copies(3, len(rows.values), classes + 2))


def diagnose(model: Model, rows: Selection, options: DiagnoseOptions | None = None) -> Cost:
    k, p = model.projection.components.shape
    if options is None or not (options.include or options.run):
        return _applying(model, rows, 4, depth=p * k)
    if "contributions" in options.include or rows.table.is_sparse:
        cost = _applying(model, rows, 2 * p, depth=3 * k)
    else:
        cost = _applying(model, rows, 4, depth=p * k)
    # Each cause is a Python object. How many there are shows only later.
    return cost.plus(Cost(len(rows.values) * (WORK_PER_CAUSE + 4 * p * k), len(rows.values) * 100))


def evaluate(model: Model, rows: Selection, options: EvaluateOptions) -> Cost:
    count, width = rows.values.shape
    sizes = sizes_to_try(model, options)
    queries = min(count, neighbors.MAX_QUERIES)
    projecting = Cost(count * model.projection.n_features * sum(sizes))
    points = work.copies(3 if rows.table.is_sparse else 1, count, width + 8)
    searching = work.nearest_rows(count, queries, options.neighbors, [width, *sizes])
    return transform(model, rows).plus(projecting).plus(points).plus(searching)


def drawing(model: Model, rows: Selection | None, paired_columns: int = 0) -> Cost:
    cost = work.DRAWING.plus(describe(model))
    if rows is None:
        return cost
    k, p = model.projection.components.shape
    pairing = Cost(paired_columns**2 * len(rows.values), 4 * paired_columns**2 * FLOAT)
    marks = work.copies(20, len(rows.values), 1)
    return _applying(model, rows, p, depth=4 * k).plus(cost).plus(pairing).plus(marks)


def by_cell(rows: Selection, options: GapOptions) -> Cost:
    """A step that gives a table like the one that it took."""
    count, width = rows.values.shape
    return answer(count, width).plus(work.in_blocks(count, width, 64)).plus(filling(rows, options))


def covariance(rows: Selection, options: GapOptions) -> Cost:
    count, width = rows.values.shape
    summing = work.in_blocks(count, width, 4096).plus(work.copies(4, width, width))
    return answer(width, width, count).plus(summing).plus(filling(rows, options))


def eigen(rows: Selection) -> Cost:
    side = min(rows.values.shape)
    return answer(side, side).plus(work.eigen(side))


def svd(rows: Selection, options: GapOptions, how: PcaOptions) -> Cost:
    count, width = rows.values.shape
    left = work.copies(3, count, min(how.n_components or width, count, width))
    return by_cell(rows, options).plus(work.decomposition(count, width, how)).plus(left)


def filling(rows: Selection, options: GapOptions) -> Cost:
    if rows.gaps is None or options.missing in ("error", "drop"):
        return NOTHING
    count, width = rows.values.shape
    return work.filling(count, width, options.missing)


def _fit(rows: int, columns: int, weight: float, options: ModelOptions) -> Cost:
    cost = METHODS[options.method].cost(rows, columns, weight, options)
    side = min(rows, columns)
    kept = min(options.n_components or side, side) + (side if options.updatable else 0)
    # Each thing included is one more matrix like the components.
    saved = (FILE_COPIES + len(options.include)) * kept * columns * FLOAT
    held = side * columns * FLOAT if options.updatable else 0
    return Cost(cost.work, max(cost.bytes + held, saved))


def _applying(model: Model, rows: Selection, columns: int, depth: float) -> Cost:
    count, width = len(rows.values), model.projection.n_features
    if rows.table.is_sparse:
        k = model.projection.n_components
        cost = answer(count, columns, k if columns >= width else 0).plus(work.copies(3, k, width))
        cost = cost.plus(
            Cost(10 * rows.values.size * k, (3 * count * k + 2 * count * columns) * FLOAT)
        )
        return cost.plus(_sparse_passes(rows, model.options))
    cost = answer(count, columns, depth)
    if count > 1:
        cost = cost.plus(work.in_blocks(count, width, PRODUCT_ROWS))
    if not model.preparation.is_idle:
        cost = cost.plus(_preparing(count, model.preparation))
    if rows.must_fill:
        solving = Cost(count * width * (4 * model.projection.n_components**2 + 200))
        cost = cost.plus(solving).plus(work.copies(2, count, width))
    return cost


def _preparing(rows: int, preparation: Preparation) -> Cost:
    """A fault, or a gap in a series, takes more copies than the one that is always made."""
    if preparation.is_idle:
        return NOTHING
    widest = max(preparation.widths) + preparation.indicators
    per_cell = 10 + sum(step.work_per_cell for step in preparation.steps)
    return Cost(rows * widest * per_cell, 3 * rows * widest * FLOAT, rows, widest)


def _final_width(preparation: Preparation) -> int:
    """Once each `top` has chosen."""
    width = preparation.widths[0]
    for step in preparation.steps:
        width = min(width, step.count) if isinstance(step, Top) else step.width_after(width)
    return width + preparation.indicators
