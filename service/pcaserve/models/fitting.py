"""Making a model: from rows, from a summary of rows, or from other models."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from pcaserve.engine import lda, monitor, pca, reading
from pcaserve.engine.arrays import Positions
from pcaserve.engine.scaled import Source
from pcaserve.engine.summary import Summary
from pcaserve.errors import InvalidError, quoted
from pcaserve.models.model import Model
from pcaserve.models.options import ModelOptions
from pcaserve.tables.columns import Columns
from pcaserve.tables.selection import Selection

# These say how a table was read, or what a reply shows. Shards may differ in them.
NOT_OF_THE_MODEL = {"features", "exclude", "label", "weights", "missing", "include", "solver"}


def fit_rows(rows: Selection, options: ModelOptions) -> Model:
    if options.method == "lda":
        return Model(lda.fit(rows.sample, rows.classes(), options), rows.columns, options)
    return fit(Summary.of(rows.sample) if options.updatable else rows.sample, rows.columns, options)


def fit(source: Source, columns: Columns, options: ModelOptions) -> Model:
    fitted = pca.fit(source, options)
    limits = None
    if options.alpha is not None and (method := options.applied_limit_method):
        limits = monitor.limits(fitted, source, options, options.alpha, method)
    return Model(
        fitted,
        columns,
        options,
        limits,
        rotated_loadings=reading.varimax(fitted.loadings) if options.rotation else None,
        suggestions=pca.suggestions(source, options) if "suggestions" in options.include else None,
        summary=source if options.updatable and isinstance(source, Summary) else None,
    )


def update(model: Model, more: Summary) -> Model:
    return fit(summary_of(model).merge(more), model.columns, model.options)


def merge(models: Sequence[Model]) -> Model:
    """The model of all their rows, with the columns in the first one's order."""
    first = models[0]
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
    return fit(reduce(Summary.merge, summaries), first.columns, first.options)


def summary_of(model: Model) -> Summary:
    if model.summary is None:
        raise InvalidError(
            "not_updatable",
            f"{model.id} keeps no summary of its rows. Fit with updatable=true; calibrate last.",
        )
    return model.summary


def _order(model: Model, first: Model) -> Positions:
    """Where each of the first model's columns is in this one."""
    names, wanted = model.columns.names, first.columns.names
    if names is not None and wanted is not None:
        if not (unshared := set(names) ^ set(wanted)):
            at = {name: position for position, name in enumerate(names)}
            return np.array([at[name] for name in wanted])
        cause = f"only one has the column {quoted(min(unshared))}"
    elif model.fitted.n_features == first.fitted.n_features:
        return np.arange(first.fitted.n_features)
    else:
        cause = f"they have {model.fitted.n_features} and {first.fitted.n_features} columns"
    raise InvalidError("mismatched_models", f"{model.id} and {first.id} can't merge: {cause}.")
