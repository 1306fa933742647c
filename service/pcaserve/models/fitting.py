"""Making a model. Table, stream, job and update differ only in where the rows come from."""

from collections.abc import Sequence
from dataclasses import replace

from pcaserve.engine import monitor
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Source
from pcaserve.engine.screening import Screening, dominant_cell
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import one_blas_thread
from pcaserve.errors import InvalidError, quoted
from pcaserve.fields import Notice
from pcaserve.models import combinations, given_matrix, learning, steps, training
from pcaserve.models.alignment import aligned
from pcaserve.models.descriptions import Training
from pcaserve.models.folding import Folded
from pcaserve.models.methods import METHODS
from pcaserve.models.methods.base import Rows
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions, FitOptions, ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.rows import check_not_correlations, to_learn_from
from pcaserve.tables.columns import Columns
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Label, Table, needs_dense

DEFAULT_ALPHA = 0.01


def fit(
    source: Source,
    preparation: Preparation,
    options: ModelOptions,
    classes: Sequence[Label] = (),
    reference: Model | None = None,
) -> tuple[Model, Screening | None]:
    """The one fit. The rows of `source` have been through the steps, but for a last `top`."""
    kind, summary, screening, others = METHODS[options.method], None, None, None
    with one_blas_thread():
        if preparation.steps:
            preparation = learning.completed(preparation, source)
        narrow = learning.narrowed(source, preparation)
        if isinstance(narrow, Summary):
            _check_no_gross_cell(narrow, preparation, options)
        elif (screening := kind.screen(narrow, options)) and not screening.fitted.all():
            assert isinstance(source, Sample)
            others = narrow.values[screening.counted]
            source = source.take(screening.fitted)
            narrow = learning.narrowed(source, preparation)
        if options.updatable:
            summary = source if isinstance(source, Summary) else Summary.of(source)
            narrow = learning.narrowed(summary, preparation)
        method = kind.fit(Rows(narrow, classes, others), options)
        model = Model(preparation, method, options, summary)
        if reference:
            model = aligned(model, reference, options.if_present("align"))
    return model, screening


def fit_summary(
    summary: Summary, columns: Columns, options: ModelOptions, reference: Model | None = None
) -> Model:
    preparation = Preparation(columns, steps.parse(options.prepare))
    model, _ = fit(summary, preparation, options, reference=reference)
    return model


def select(table: Table, options: FileFitOptions) -> Selection:
    options.check()
    if table.is_sparse:
        combinations.check_for_sparse(options)
    if options.matrix:
        return given_matrix.select_matrix(table, options.model_copy(update={"literal": True}))
    needs_label = METHODS[options.method].needs_classes
    rows = to_learn_from(table, options, needs_label=needs_label, takes_sparse=True)
    if len(table.values) == rows.values.shape[1] and not (options.literal or table.is_sparse):
        check_not_correlations(rows)
    if rows.columns.levels:
        rows.use_levels(rows.levels_in_use())
    return rows


def select_with_gaps(table: Table, options: FileFitOptions) -> Selection:
    """As `select` does, but a gap is no error."""
    if table.is_sparse:
        raise needs_dense("A preview")
    if options.matrix:
        return select(table, options)
    changes = {"missing": "drop" if options.missing == "drop" else "mean", "updatable": False}
    return select(table, options.model_copy(update=changes))


def fit_rows(rows: Selection, options: FitOptions, reference: Model | None = None) -> Model:
    """Afterwards, `rows` has just those that gave a result, and the model's warnings."""
    with one_blas_thread():
        if options.matrix:
            summary = given_matrix.summary_of(rows, options)
            model = fit_summary(summary, rows.columns, options, reference)
            model = replace(model, unknown=("mean",))
        else:
            preparation, sample = learning.learn(rows, options)
            classes = rows.classes() if METHODS[options.method].needs_classes else ()
            model, screening = fit(sample, preparation, options, classes, reference)
            sample = learning.narrowed(sample, model.preparation)
            model.training.update(training.by_row(model, rows, sample, screening, options))
    rows.warnings += model.notices()
    return model


def fit_folded(folded: Folded, options: FileFitOptions, reference: Model | None = None) -> Model:
    model = fit_summary(folded.summary, folded.columns, options, reference)
    warnings = [*folded.warnings, *model.notices(), *unscreened(options)]
    model.training.update({"warnings": warnings, "input": folded.report})
    return model


def unscreened(options: ModelOptions) -> list[Notice]:
    message = (
        "Rows that come a part at a time are checked only for single gross cells. If others may be"
        " faulty, fit them in memory; if none are, set outliers=keep."
    )
    return [Notice(code="rows_unscreened", message=message)] * (options.applied_outliers == "drop")


def _check_no_gross_cell(summary: Summary, preparation: Preparation, options: ModelOptions) -> None:
    """A summary can't give a row back, so the limits would be wrong for good."""
    if options.applied_outliers == "drop" and (found := dominant_cell(summary.moments)):
        feature, value = found
        error = InvalidError(
            "gross_rows",
            f"The column {quoted(preparation.labels[feature])} has the value {value:g}, so far out"
            " that it would blind the alarms, and rows that come a part at a time can't be left"
            " out. Remove it or list it in na_values, fit in memory, or fit with outliers=keep.",
        )
        raise error.settled_by({"outliers": "keep"})


def calibrate(model: Model, normal: Selection, alpha: float | None) -> Model:
    """With the limits that a share `alpha` of these rows pass."""
    pca, before = model.pca("calibrate"), model.method.limits
    alpha = alpha or (before.alpha if before else DEFAULT_ALPHA)
    limits = monitor.calibrate(pca, model.features_of(normal), alpha)
    normal.warnings += model.notices()
    # An update would leave these limits behind, so the new model takes none.
    return replace(
        model,
        method=replace(model.method, limits=limits),
        options=model.options.model_copy(update={"updatable": False}),
        summary=None,
        training=Training(warnings=normal.all_warnings(), input=normal.report()),
    )
