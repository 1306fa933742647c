"""Tables, one after another, folded into one summary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcaserve.engine.sample import Sample
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import one_blas_thread
from pcaserve.errors import InvalidError
from pcaserve.fields import Notice
from pcaserve.models import steps, work
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.rows import check_not_correlations
from pcaserve.models.series import Series
from pcaserve.scheduling import tasks
from pcaserve.tables.categories import Levels, positions_among, united
from pcaserve.tables.codes import Extremes
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.parts import PartSelector
from pcaserve.tables.report import Input, summed
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Table

ROWS_PER_COLUMN = 4
STEP_CELLS = 1 << 18


@dataclass(frozen=True)
class Folded:
    """`found` is None if no row was left, which one file among many may well have."""

    found: Summary | None
    columns: Columns
    report: Input
    warnings: Sequence[Notice]
    extremes: Extremes | None = None

    @property
    def summary(self) -> Summary:
        if self.extremes:
            self.extremes.check()
        if self.found is None:
            raise InvalidError(
                "too_few_rows", "No row is left that is complete, has weight and gives a result."
            )
        return self.found

    def merge(self, later: Folded) -> Folded:
        levels = united(self.columns.levels, later.columns.levels)
        first, second = (
            each.found and with_levels(each.found, each.columns.levels, levels)
            for each in (self, later)
        )
        if first and second:
            tasks.reserve(work.folding(len(second.factor), first.width, first).bytes)
        with one_blas_thread():
            found = merged(first, second)
        warnings = {notice["code"]: notice for notice in [*later.warnings, *self.warnings]}
        report = summed(self.report, later.report)
        extremes = merged(self.extremes, later.extremes)
        columns = replace(self.columns, levels=levels)
        return Folded(found, columns, report, list(warnings.values()), extremes)


def fold_tables(
    tables: Iterable[Table],
    options: ModelOptions,
    limits: Limits,
    columns: Columns | None = None,
    *,
    of_model: bool = False,
) -> Folded:
    """The first table settles the columns, unless they are given.

    Beside the columns `of_model`, any others are ignored.
    """
    selector, gatherer = PartSelector(options, columns, of_model=of_model), None
    for table in tables:
        rows = selector.select(table)
        if gatherer is None or selector.has_started_over:
            gatherer = _Gatherer(options, limits, rows.columns.levels)
        as_posted = replace(rows)
        if len(rows.values) and (rows.weights is None or rows.weights.any()):
            gatherer.add(rows, selector.rows_read)
    columns, report = selector.finish()
    assert gatherer is not None
    if selector.rows_read == len(table.values) and not (of_model or options.if_present("literal")):
        check_not_correlations(as_posted)
    report["rows_dropped"] += gatherer.without_result
    found = gatherer.finish()
    columns = replace(columns, levels=gatherer.levels)
    return Folded(found, columns, report, selector.warnings, selector.extremes)


def with_levels(summary: Summary, own: Levels, wanted: Levels) -> Summary:
    """Its rows have none of the levels that are new to it."""
    if list(own) == list(wanted):
        return summary
    start = summary.width - summary.moments.indicators
    order = list(range(start))
    for old, new in zip(own, wanted, strict=True):
        order += [at if at < 0 else start + at for at in positions_among(new, old)]
        start += len(old)
    tasks.reserve(work.copies(2, len(summary.factor), len(order)).bytes)
    return summary.only(np.array(order), sum(map(len, wanted)))


class _Gatherer:
    """Joins small samples, since a merge costs as much as summarizing several times p rows."""

    def __init__(self, options: ModelOptions, limits: Limits, categories: Levels) -> None:
        self._steps, self._limits = steps.parse(options.prepare), limits
        self._series = Series()
        self._held: list[Sample] = []
        self._summary: Summary | None = None
        self.levels: Levels = [[] for _ in categories]
        self.without_result = 0

    def add(self, rows: Selection, rows_read: int) -> None:
        if self.levels:
            self._take_in(rows.levels_in_use())
            rows.use_levels(self.levels)
        preparation, count = Preparation(rows.columns, self._steps), len(rows.values)
        width, held = preparation.width, count + sum(each.rows for each in self._held)
        self._limits.check_shape(min(rows_read, ROWS_PER_COLUMN * width), width, "summary")
        tasks.reserve(work.folding(held, width, self._summary).bytes)
        if sample := self._series.sample(rows, preparation):
            self._held.append(sample)
        self.without_result += count - len(rows.values)
        if held >= ROWS_PER_COLUMN * width and held * width >= STEP_CELLS:
            self.finish()

    def finish(self) -> Summary | None:
        if self._held:
            joined, self._held = Sample.joined(self._held), []
            with one_blas_thread():
                self._summary = merged(self._summary, Summary.of(joined))
        return self._summary

    def _take_in(self, more: Levels) -> None:
        levels = united(self.levels, more)
        if levels != self.levels and (summary := self.finish()):
            self._summary = with_levels(summary, self.levels, levels)
        self.levels = levels


def merged[Mergeable: (Summary, Extremes, Folded)](
    first: Mergeable | None, later: Mergeable | None
) -> Mergeable | None:
    return first.merge(later) if first and later else first or later
