"""Tables, one after another, folded into one summary."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from pcaserve.engine.sample import Sample
from pcaserve.engine.summary import Summary
from pcaserve.errors import InvalidError
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.selection import SampleOptions, select_sample
from pcaserve.tables.table import REPEATED_NAMES, Table

ROWS_PER_COLUMN = 4
STEP_CELLS = 1 << 18
COUNTS = ("rows_read", "rows_dropped", "missing_cells")


@dataclass(frozen=True)
class Folded:
    """`found` is None if no row was left, which one file among many may well have."""

    found: Summary | None
    columns: Columns
    report: dict[str, Any]
    notices: list[tuple[str, str]]

    @classmethod
    def nothing(cls, columns: Columns) -> "Folded":
        return cls(None, columns, dict.fromkeys(COUNTS, 0), [])

    @property
    def summary(self) -> Summary:
        if self.found is None:
            raise InvalidError("too_few_rows", "There is no complete row with any weight.")
        return self.found

    def merge(self, other: "Folded") -> "Folded":
        found = (
            self.found.merge(other.found)
            if self.found and other.found
            else self.found or other.found
        )
        notices = self.notices if self.found else other.notices
        counts = {name: self.report[name] + other.report[name] for name in COUNTS}
        return Folded(found, self.columns, other.report | self.report | counts, notices)


def fold_tables(
    tables: Iterable[Table],
    options: SampleOptions,
    limits: Limits,
    columns: Columns | None = None,
    turn: Callable[[], AbstractContextManager[object]] = nullcontext,
    *,
    of_model: bool = False,
) -> Folded:
    """The first table settles the columns, unless they are given. `turn` is held for each step.

    Beside the columns `of_model`, any others are ignored.
    """
    report = dict[str, Any].fromkeys(COUNTS, 0)
    notices: list[tuple[str, str]] = []

    def samples() -> Iterator[Sample]:
        nonlocal columns, report
        for table in tables:
            table.first_row = report["rows_read"]
            renamed = table.number_repeated_names()
            if not of_model and any(labels.fault for labels in table.labels.values()):
                select_sample(table, options)  # raises it, unless the column is left out
            rows = select_sample(table, options, columns and columns.find_in(table))
            if not table.first_row:
                notices.extend([REPEATED_NAMES] * renamed + rows.notices())
            columns, said = columns or rows.columns, rows.report()
            said.pop("dropped_rows", None)  # there could be any number
            report = said | report | {name: report[name] + said[name] for name in COUNTS}
            width = len(columns.positions)
            limits.check(min(report["rows_read"], ROWS_PER_COLUMN * width), width, "summary")
            if len(rows.values) and (rows.weights is None or rows.weights.any()):
                yield rows.sample

    summary = None
    for sample in _gathered(samples()):
        with turn():
            more = Summary.of(sample)
            summary = summary.merge(more) if summary else more
    assert columns is not None  # every reader gives a table or an error
    return Folded(summary, columns, report, notices)


def _gathered(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Small samples joined, since a merge costs as much as summarizing several times p rows."""
    held: list[Sample] = []
    rows = 0
    for sample in samples:
        held.append(sample)
        rows += sample.rows
        if rows >= ROWS_PER_COLUMN * sample.width and rows * sample.width >= STEP_CELLS:
            sample, held, rows = Sample.joined(held), [], 0
            yield sample
    if held:
        yield Sample.joined(held)
