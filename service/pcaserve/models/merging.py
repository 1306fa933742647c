"""Models of more rows, from the summaries that earlier models keep."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pcaserve.engine.summary import Summary
from pcaserve.errors import InvalidError, quoted
from pcaserve.models.alignment import like_its_parent
from pcaserve.models.fitting import fit_summary, unscreened
from pcaserve.models.folding import Folded, with_levels
from pcaserve.models.model import Model
from pcaserve.tables.categories import Levels, united
from pcaserve.tables.columns import places_of

# These say how a table was read, or what a reply shows. Shards may differ in them.
NOT_OF_THE_MODEL = {
    "features", "exclude", "label", "weights", "missing", "include", "solver", "categorical",
    "supplementary", "outliers",
}  # fmt: skip


def update(model: Model, more: Folded) -> Model:
    updated = _fit_all(
        model, [(summary_of(model), model.columns.levels), (more.summary, more.columns.levels)]
    )
    updated.training.update(
        {
            "warnings": [*more.warnings, *updated.notices(), *unscreened(model.options)],
            "input": more.report,
        }
    )
    return updated


def merge(models: Sequence[Model]) -> Model:
    """The model of all their rows, with the columns in the first one's order."""
    first = models[0]
    if len({model.id for model in models}) < len(models):
        raise InvalidError(
            "mismatched_models", "A model is listed twice, which would count its rows twice."
        )
    wanted = first.options.applied()
    for model in models[1:]:
        for name, value in model.options.applied().items():
            if name not in NOT_OF_THE_MODEL and value != wanted[name]:
                raise InvalidError(
                    "mismatched_models",
                    f"{model.id} has {name}={value}, but {first.id} has {name}={wanted[name]}."
                    " Fit every shard with the same options.",
                )
    merged = _fit_all(first, [_in_order_of(first, model) for model in models])
    merged.training["warnings"] = list(merged.notices())
    return merged


def summary_of(model: Model) -> Summary:
    if model.summary is None:
        raise InvalidError(
            "not_updatable",
            f"{model.id} keeps no summary of its rows. Fit with updatable=true; calibrate last.",
        )
    return model.summary


def _fit_all(parent: Model, parts: list[tuple[Summary, Levels]]) -> Model:
    levels = reduce(united, (own for _, own in parts))
    summary = reduce(Summary.merge, (with_levels(part, own, levels) for part, own in parts))
    options = parent.options.model_copy(update={"supplementary": []})  # those need the rows
    model = fit_summary(summary, replace(parent.columns, levels=levels), options)
    return like_its_parent(model, parent)


def _in_order_of(first: Model, model: Model) -> tuple[Summary, Levels]:
    summary, levels = summary_of(model), model.columns.levels
    order, count = _order(model, first), first.preparation.widths[0]
    if len(levels) != len(first.columns.levels) or max(order[:count], default=-1) >= count:
        raise _mismatch(model, first, "they have different categorical columns")
    if order == sorted(order):
        return summary, levels
    if any(step.needs_order for step in model.preparation.steps):
        raise _mismatch(model, first, "a derivative depends on the columns' order, which differs")
    numbers = summary.width - summary.moments.indicators
    features = [lag + at for lag in range(0, numbers, count or 1) for at in order[:count]]
    starts = numbers + np.cumsum([0, *map(len, levels)])
    categories = [at - count for at in order[count:]]
    features += [at for each in categories for at in range(starts[each], starts[each + 1])]
    reordered = summary.only(np.array(features), summary.moments.indicators)
    return reordered, [levels[each] for each in categories]


def _order(model: Model, first: Model) -> list[int]:
    """Where each of the first model's columns is in this one."""
    names, wanted = model.columns.names, first.columns.names
    width, wanted_width = len(model.columns.positions), len(first.columns.positions)
    if names is not None and wanted is not None:
        places = [at for at in places_of(wanted, names) if at is not None]
        if len(places) == width == wanted_width:
            return places
        odd = quoted(min(set(names) ^ set(wanted)))
        raise _mismatch(model, first, f"only one has the column {odd}")
    if width != wanted_width:
        raise _mismatch(model, first, f"they have {width} and {wanted_width} columns")
    return list(range(width))


def _mismatch(model: Model, first: Model, cause: str) -> InvalidError:
    return InvalidError("mismatched_models", f"{model.id} and {first.id} can't merge: {cause}.")
