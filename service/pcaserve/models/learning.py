"""What the steps learn from the training rows, and where gaps are filled among them."""

from dataclasses import replace
from typing import cast

import numpy as np

from pcaserve.engine.impute import ImputeOptions, impute
from pcaserve.engine.moments import summarize
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Source
from pcaserve.engine.summary import Summary
from pcaserve.models import steps
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.series import Series, too_short
from pcaserve.models.steps.top import Top
from pcaserve.tables.selection import Selection


def learn(rows: Selection, options: ModelOptions) -> tuple[Preparation, Sample]:
    """A `top` at the end has yet to choose, since it can do that from a summary too."""
    preparation = Preparation(rows.columns, steps.parse(options.prepare))
    if preparation.is_idle:
        return preparation, rows.filled(options, options.n_components)
    filling = None
    if rows.gaps is not None and options.missing not in ("error", "drop"):
        filling = ImputeOptions(method=options.missing, n_components=options.n_components)
        if any(step.mixes_columns or isinstance(step, Top) for step in preparation.steps):
            _fill_numbers(rows, preparation.widths[0], filling)

    for at, step in enumerate(preparation.steps[:-1]):
        if isinstance(step, Top):
            before = preparation.first(at + 1)
            before = completed(before, _sample(replace(rows), before))
            preparation = replace(preparation, steps=before.steps + preparation.steps[at + 1 :])
    sample = _sample(rows, preparation)
    if filling:
        with rows, preparation.tracing():
            sample = replace(sample, values=impute(sample, filling))
    return preparation, sample


def completed(preparation: Preparation, source: Source) -> Preparation:
    """With the choice of a `top` at its end."""
    if not (preparation.steps and isinstance(top := preparation.steps[-1], Top)):
        return preparation
    numbers = np.arange(preparation.widths[-1])
    if preparation.indicators:
        source = source.only(numbers, indicators=0)
    moments = source.moments if isinstance(source, Summary) else summarize(source)
    top = top.choosing(np.sqrt(moments.squares) * moments.unit)
    return replace(preparation, steps=(*preparation.steps[:-1], top))


def narrowed[AnySource: Source](source: AnySource, preparation: Preparation) -> AnySource:
    """With just the features that a `top` at the end keeps, and the indicators."""
    if not (preparation.steps and isinstance(top := preparation.steps[-1], Top)):
        return source
    before, count = preparation.widths[-2], preparation.indicators
    kept = np.concatenate([top.origins(before), before + np.arange(count)])
    return cast(AnySource, source.only(kept, count))


def _sample(rows: Selection, preparation: Preparation) -> Sample:
    if (sample := Series().sample(rows, preparation)) is None:
        raise too_short(preparation)
    return sample


def _fill_numbers(rows: Selection, count: int, options: ImputeOptions) -> None:
    """Within each column's range, so that a filled cell is in the steps' domain like the rest."""
    sample = rows.sample
    numbers = sample.only(np.arange(count), indicators=0)
    with rows:
        filled = impute(numbers, options)
    filled = filled.clip(np.nanmin(numbers.values, axis=0), np.nanmax(numbers.values, axis=0))
    rows.values = np.hstack([filled, sample.values[:, count:]])
