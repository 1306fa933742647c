"""Tables, one after another, folded into one summary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pcaserve.engine.sample import Sample
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import one_blas_thread
from pcaserve.errors import InvalidError
from pcaserve.fields import Notice
from pcaserve.models import steps, work
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.rows import check_not_correlations
from pcaserve.scheduling import tasks
from pcaserve.tables.codes import Extremes
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.parts import PartSelector
from pcaserve.tables.report import Input, summed
from pcaserve.tables.table import Table

ROWS_PER_COLUMN = 4
STEP_CELLS = 1 << 18
Mergeable = TypeVar("Mergeable", Summary, Extremes)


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
            raise InvalidError("too_few_rows", "There is no complete row with any weight.")
        return self.found

    def merge(self, later: "Folded") -> "Folded":
        if self.found and later.found:
            tasks.reserve(work.folding(len(later.found.factor), self.found.width, self.found).bytes)
        with one_blas_thread():
            found = _merged(self.found, later.found)
        warnings = {notice["code"]: notice for notice in [*later.warnings, *self.warnings]}
        report = summed(self.report, later.report)
        extremes = _merged(self.extremes, later.extremes)
        return Folded(found, self.columns, report, list(warnings.values()), extremes)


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
    selector = PartSelector(options, columns, of_model=of_model)
    preparation, gatherer = steps.parse(options.prepare), _Gatherer()
    for table in tables:
        rows = selector.select(table)
        if selector.has_started_over:
            gatherer = _Gatherer()
        width = rows.values.shape[1]
        limits.check_shape(min(selector.rows_read, ROWS_PER_COLUMN * width), width, "summary")
        if len(rows.values) and (rows.weights is None or rows.weights.any()):
            with rows:
                rows.values = steps.apply(preparation, rows.values)
            gatherer.add(rows.sample)
    columns, report = selector.finish()
    if selector.rows_read == len(table.values) and not (
        of_model or options.__dict__.get("literal")
    ):
        check_not_correlations(rows)
    return Folded(gatherer.finish(), columns, report, selector.warnings, selector.extremes)


class _Gatherer:
    """Joins small samples, since a merge costs as much as summarizing several times p rows."""

    def __init__(self) -> None:
        self._held: list[Sample] = []
        self._summary: Summary | None = None

    def add(self, sample: Sample) -> None:
        self._held.append(sample)
        rows = sum(each.rows for each in self._held)
        tasks.reserve(work.folding(rows, sample.width, self._summary).bytes)
        if rows >= ROWS_PER_COLUMN * sample.width and rows * sample.width >= STEP_CELLS:
            self.finish()

    def finish(self) -> Summary | None:
        if self._held:
            joined, self._held = Sample.joined(self._held), []
            with one_blas_thread():
                self._summary = _merged(self._summary, Summary.of(joined))
        return self._summary


def _merged(first: Mergeable | None, later: Mergeable | None) -> Mergeable | None:
    return first.merge(later) if first and later else first or later
