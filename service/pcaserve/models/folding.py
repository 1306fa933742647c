"""Tables, one after another, folded into one summary."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from pcaserve.engine.sample import Sample
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import one_blas_thread
from pcaserve.errors import InvalidError
from pcaserve.fields import Notice
from pcaserve.models import steps
from pcaserve.models.model_options import ModelOptions
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.report import Input, summed
from pcaserve.tables.selection import select_sample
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

    @property
    def summary(self) -> Summary:
        if self.found is None:
            raise InvalidError("too_few_rows", "There is no complete row with any weight.")
        return self.found

    def merge(self, later: "Folded") -> "Folded":
        report = summed(self.report, later.report)
        if self.found is None:
            return Folded(later.found, self.columns, report, later.warnings)
        with one_blas_thread():
            found = self.found if later.found is None else self.found.merge(later.found)
        return Folded(found, self.columns, report, self.warnings)


def fold_tables(
    tables: Iterable[Table],
    options: ModelOptions,
    limits: Limits,
    columns: Columns | None = None,
    turn: Callable[[], AbstractContextManager[object]] = nullcontext,
    *,
    of_model: bool = False,
) -> Folded:
    """The first table settles the columns, unless they are given. `turn` is held for each step.

    Beside the columns `of_model`, any others are ignored.
    """
    preparation = steps.parse(options.prepare)
    seen: Folded | None = None  # all but the summary

    def samples() -> Iterator[Sample]:
        nonlocal seen
        for table in tables:
            table.first_row = seen.report["rows_read"] if seen else 0
            table.number_repeated_names()
            if not of_model and any(labels.fault for labels in table.labels.values()):
                select_sample(table, options)  # raises it, unless the column is left out
            known = seen.columns if seen else columns
            rows = select_sample(table, options, known and known.find_in(table))
            report = rows.report()
            report.pop("dropped_rows", None)  # there could be any number
            if seen:
                seen = replace(seen, report=summed(seen.report, report))
            else:
                seen = Folded(
                    None, known or rows.columns, report, [*table.warnings, *rows.notices()]
                )
            width = rows.values.shape[1]
            limits.check(min(seen.report["rows_read"], ROWS_PER_COLUMN * width), width, "summary")
            if len(rows.values) and (rows.weights is None or rows.weights.any()):
                with rows:
                    rows.values = steps.apply(preparation, rows.values)
                yield rows.sample

    summary = None
    for sample in _gathered(samples()):
        with turn(), one_blas_thread():
            more = Summary.of(sample)
            summary = summary.merge(more) if summary else more
    assert seen is not None  # every reader gives a table or an error
    return replace(seen, found=summary)


def _gathered(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Small samples joined, since a merge costs as much as summarizing several times p rows."""
    held: list[Sample] = []
    rows = 0
    for sample in samples:
        held.append(sample)
        rows += sample.rows
        if rows >= ROWS_PER_COLUMN * sample.width and rows * sample.width >= STEP_CELLS:
            joined = Sample.joined(held)
            held.clear()
            rows = 0
            yield joined
    if held:
        yield Sample.joined(held)
