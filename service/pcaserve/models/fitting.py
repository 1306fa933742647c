"""Making a model. Table, stream, job and update differ only in where the rows come from."""

from collections.abc import Sequence
from dataclasses import replace

from pcaserve.engine import interpretation, monitor, textbook
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Source
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import one_blas_thread
from pcaserve.models import given_matrix, learning, steps, supplementary
from pcaserve.models.descriptions import Training
from pcaserve.models.folding import Folded
from pcaserve.models.methods import METHODS
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions, FitOptions, ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.rows import check_not_correlations, to_learn_from
from pcaserve.tables.columns import Columns
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Label, Table

DEFAULT_ALPHA = 0.01


def fit(
    source: Source, preparation: Preparation, options: ModelOptions, classes: Sequence[Label] = ()
) -> Model:
    """The one fit. The rows of `source` have been through the steps, but for a last `top`."""
    summary = None
    with one_blas_thread():
        if options.updatable:
            source = summary = source if isinstance(source, Summary) else Summary.of(source)
        if preparation.steps:
            preparation = learning.completed(preparation, source)
            if (chosen := learning.last_choice(preparation)) is not None:
                source = source.only(chosen, preparation.indicators)
        method = METHODS[options.method].fit(source, classes, options)
    return Model(preparation, method, options, summary)


def fit_summary(summary: Summary, columns: Columns, options: ModelOptions) -> Model:
    return fit(summary, Preparation(columns, steps.parse(options.prepare)), options)


def select(table: Table, options: FileFitOptions) -> Selection:
    options.check()
    if options.matrix:
        return given_matrix.select_matrix(table, options.model_copy(update={"literal": True}))
    rows = to_learn_from(table, options, needs_label=METHODS[options.method].needs_classes)
    if len(table.values) == rows.values.shape[1] and not options.literal:
        check_not_correlations(rows)
    if rows.columns.levels:
        rows.use_levels(rows.levels_in_use())
    return rows


def select_with_gaps(table: Table, options: FileFitOptions) -> Selection:
    """As `select` does, but a gap is no error."""
    if options.matrix:
        return select(table, options)
    changes = {"missing": "drop" if options.missing == "drop" else "mean", "updatable": False}
    return select(table, options.model_copy(update=changes))


def fit_rows(rows: Selection, options: FitOptions) -> Model:
    """Afterwards, `rows` has just those that gave a result, and the model's warnings."""
    with one_blas_thread():
        if options.matrix:
            model = fit_summary(given_matrix.summary_of(rows, options), rows.columns, options)
        else:
            preparation, sample = learning.learn(rows, options)
            classes = rows.classes() if METHODS[options.method].needs_classes else ()
            model = fit(sample, preparation, options, classes)
            model.training.update(_by_row(model, rows, sample, options))
    rows.warnings += model.notices()
    return model


def fit_folded(folded: Folded, options: ModelOptions) -> Model:
    model = fit_summary(folded.summary, folded.columns, options)
    model.training.update(
        {"warnings": [*folded.warnings, *model.notices()], "input": folded.report}
    )
    return model


def calibrate(model: Model, normal: Selection, alpha: float | None) -> Model:
    """With the limits that a share `alpha` of these rows pass."""
    pca, before = model.pca("calibrate"), model.method.limits
    alpha = alpha or (before.alpha if before else DEFAULT_ALPHA)
    limits = monitor.calibrate(pca, model.prepared(normal), alpha)
    normal.warnings += model.notices()
    # An update would leave these limits behind, so the new model takes none.
    return replace(
        model,
        method=replace(model.method, limits=limits),
        options=model.options.model_copy(update={"updatable": False}),
        summary=None,
        training=Training(warnings=normal.all_warnings(), input=normal.report()),
    )


def _by_row(model: Model, rows: Selection, sample: Sample, options: FitOptions) -> Training:
    fields = Training()
    if options.prepare and (chosen := learning.last_choice(model.preparation)) is not None:
        sample = sample.only(chosen, sample.indicators)
    if options.scores or options.supplementary:
        scores = model.projection.transform(sample.values)
        if options.scores:
            fields["scores"] = scores
        if options.supplementary:
            fields["supplementary"] = supplementary.relations(rows, scores, options)
    if not options.include:
        return fields
    pca = model.pca("include")
    if options.scores and "contributions" in options.include:
        fields["row_contributions"] = interpretation.row_contributions(pca, sample)
    if options.scores and "cos2" in options.include:
        fields["row_cos2"] = interpretation.row_cos2(pca, sample.values)
    if "steps" in options.include:
        fields["steps"] = textbook.explain(sample, options, pca)
    return fields
