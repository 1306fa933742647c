"""Making a model. Table, stream, job and update differ only in where the rows come from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pcaserve.engine import interpretation, monitor, textbook
from pcaserve.engine.arrays import Positions
from pcaserve.engine.scaled import Source
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import one_blas_thread
from pcaserve.errors import InvalidError, quoted
from pcaserve.models import steps
from pcaserve.models.descriptions import Training
from pcaserve.models.folding import Folded
from pcaserve.models.methods import METHODS
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions, FitOptions, ModelOptions
from pcaserve.models.rows import check_not_correlations, to_learn_from
from pcaserve.tables.columns import Columns, places_of
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Label, Table

# These say how a table was read, or what a reply shows. Shards may differ in them.
NOT_OF_THE_MODEL = {"features", "exclude", "label", "weights", "missing", "include", "solver"}
DEFAULT_ALPHA = 0.01


def fit(
    source: Source, columns: Columns, options: ModelOptions, classes: Sequence[Label] = ()
) -> Model:
    """The one fit. The rows of `source` have been through the steps."""
    summary = None
    with one_blas_thread():
        if options.updatable:
            source = summary = source if isinstance(source, Summary) else Summary.of(source)
        method = METHODS[options.method].fit(source, classes, options)
    return Model(columns, steps.parse(options.prepare), method, options, summary)


def select(table: Table, options: FileFitOptions) -> Selection:
    options.check()
    rows = to_learn_from(table, options, needs_label=METHODS[options.method].needs_classes)
    if len(table.values) == rows.values.shape[1] and not options.literal:
        check_not_correlations(rows)
    return rows


def select_with_gaps(table: Table, options: FileFitOptions) -> Selection:
    """As `select` does, but a gap is no error."""
    changes = {"missing": "drop" if options.missing == "drop" else "mean", "updatable": False}
    return select(table, options.model_copy(update=changes))


def fit_rows(rows: Selection, options: FitOptions) -> Model:
    """Afterwards, `rows` holds the numbers that the method saw, and the model's warnings."""
    with rows, one_blas_thread():
        rows.values = steps.apply(steps.parse(options.prepare), rows.values)
        sample = rows.filled(options, options.n_components)
        classes = rows.classes() if METHODS[options.method].needs_classes else ()
        model = fit(sample, rows.columns, options, classes)
        model.training.update(_by_row(model, rows, options))
    rows.warnings += model.notices()
    return model


def fit_folded(folded: Folded, options: ModelOptions) -> Model:
    model = fit(folded.summary, folded.columns, options)
    model.training.update(
        {"warnings": [*folded.warnings, *model.notices()], "input": folded.report}
    )
    return model


def update(model: Model, more: Folded) -> Model:
    merged = summary_of(model).merge(more.summary)
    return fit_folded(replace(more, found=merged, columns=model.columns), model.options)


def merge(models: Sequence[Model]) -> Model:
    """The model of all their rows, with the columns in the first one's order."""
    first = models[0]
    if len({model.id for model in models}) < len(models):
        raise InvalidError(
            "mismatched_models", "A model is listed twice, which would count its rows twice."
        )
    summaries = [summary_of(model).reordered(_order(model, first)) for model in models]
    wanted = first.options.applied()
    for model in models[1:]:
        for name, value in model.options.applied().items():
            if name not in NOT_OF_THE_MODEL and value != wanted[name]:
                raise InvalidError(
                    "mismatched_models",
                    f"{model.id} has {name}={value}, but {first.id} has {name}={wanted[name]}."
                    " Fit every shard with the same options.",
                )
    merged = fit(reduce(Summary.merge, summaries), first.columns, first.options)
    merged.training["warnings"] = list(merged.notices())
    return merged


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


def summary_of(model: Model) -> Summary:
    if model.summary is None:
        raise InvalidError(
            "not_updatable",
            f"{model.id} keeps no summary of its rows. Fit with updatable=true; calibrate last.",
        )
    return model.summary


def _by_row(model: Model, rows: Selection, options: FitOptions) -> Training:
    fields = Training()
    if options.scores:
        fields["scores"] = model.projection.transform(rows.values)
    if not options.include:
        return fields
    pca = model.pca("include")
    if options.scores and "contributions" in options.include:
        fields["row_contributions"] = interpretation.row_contributions(pca, rows.sample)
    if options.scores and "cos2" in options.include:
        fields["row_cos2"] = interpretation.row_cos2(pca, rows.values)
    if "steps" in options.include:
        fields["steps"] = textbook.explain(rows.sample, options, pca)
    return fields


def _order(model: Model, first: Model) -> Positions:
    """Where each of the first model's columns is in this one."""
    names, wanted = model.columns.names, first.columns.names
    width, wanted_width = model.projection.n_features, first.projection.n_features
    if names is not None and wanted is not None:
        places = places_of(wanted, names)
        if None not in places and len(names) == len(wanted):
            return np.array(places)
        cause = f"only one has the column {quoted(min(set(names) ^ set(wanted)))}"
    elif width == wanted_width:
        return np.arange(width)
    else:
        cause = f"they have {width} and {wanted_width} columns"
    raise InvalidError("mismatched_models", f"{model.id} and {first.id} can't merge: {cause}.")
