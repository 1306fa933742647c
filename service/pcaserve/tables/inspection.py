"""How a table would be read, with each doubt as a choice."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np

from pcaserve.errors import PcaserveError
from pcaserve.fields import Notice, Remedies, Scalar, doc
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Input, Reason
from pcaserve.tables.selection import IDENTIFYING, Selection

PREVIEW_ROWS, PREVIEW_CELLS = 10, 100_000
MAX_DOUBTS = 8  # each means another reading


class ColumnReading(TypedDict):
    name: Annotated[str | None, doc("Null where columns go by position.")]
    role: Literal["feature", "label", "excluded"]
    reason: Annotated[
        Reason | Literal["numbers", "booleans", "categories"], doc("Why it has that role.")
    ]
    missing: Annotated[int, doc("How many of its cells are gaps.")]


class Doubt(Notice):
    remedies: Remedies
    line: NotRequired[int]
    column: NotRequired[int]


class Inspection(TypedDict):
    input: Input
    columns: list[ColumnReading]
    preview: Annotated[list[list[Scalar]], doc("The first rows, as read.")]
    sheets: list[str]
    sample_sheet: Annotated[list[str], doc("The columns that a sample sheet adds.")]
    doubts: Annotated[list[Doubt], doc("The other fields are as if each had its first remedy.")]
    warnings: list[Notice]


def inspect[Options: ReadOptions](
    select: Callable[[Options], Selection], options: Options
) -> Inspection:
    """`select` reads the table as a fit does, but leaves its gaps."""
    doubts: list[Doubt] = []
    while True:
        try:
            return _described(select(options), doubts)
        except PcaserveError as error:
            if not error.remedies:
                raise
            doubt = Doubt(code=error.code, message=error.detail, remedies=error.remedies)
            if error.line is not None:
                doubt["line"] = error.line
            if error.column is not None:
                doubt["column"] = error.column
            # A column with many kinds of stray cell is one doubt, not many.
            is_repeat = any(_is_alike(doubt, earlier) for earlier in doubts)
            leaving = [remedy for remedy in error.remedies if "exclude" in remedy]
            options = _with(options, (leaving if is_repeat and leaving else error.remedies)[0])
            doubts.append(doubt)
            if len(doubts) > MAX_DOUBTS:
                raise


def _is_alike(doubt: Doubt, other: Doubt) -> bool:
    return (doubt["code"], doubt.get("column")) == (other["code"], other.get("column"))


def _with[Options: ReadOptions](options: Options, remedy: Mapping[str, Any]) -> Options:
    changes = {
        name: [*getattr(options, name), *value] if isinstance(value, list) else value
        for name, value in remedy.items()
    }
    return options.model_copy(update=changes)


def _described(rows: Selection, doubts: list[Doubt]) -> Inspection:
    table, aside = rows.table, rows.set_aside()
    width = table.values.shape[1]
    missing = np.isnan(table.values).sum(axis=0)
    if rows.gaps is not None:
        missing[rows.columns.positions] = rows.gaps.sum(axis=0)
    categories = rows.columns.positions[len(rows.columns.positions) - len(rows.columns.levels) :]
    columns: list[ColumnReading] = []
    for at in range(width):
        labels, reason = table.labels.get(at), aside.get(at)
        is_label = reason in (*IDENTIFYING, "label", "supplementary")
        column = ColumnReading(
            name=None if table.names is None else table.names[at],
            role="feature" if reason is None else "label" if is_label else "excluded",
            reason=reason
            or ("categories" if at in categories else "booleans" if labels else "numbers"),
            missing=labels.cells.count(None) if labels else int(missing[at]),
        )
        columns.append(column)
    top = table.only(np.arange(min(len(table.values), PREVIEW_ROWS, PREVIEW_CELLS // width + 1)))
    if rows.gaps is not None:
        row, feature = rows.gaps[: len(top.values)].nonzero()
        top.values[row, np.array(rows.columns.positions)[feature]] = np.nan
    return Inspection(
        input=rows.report(),
        columns=columns,
        preview=list(map(list, zip(*map(top.cells, range(width)), strict=True))),
        sheets=list(table.sheets),
        sample_sheet=list(table.sheet_names),
        doubts=doubts,
        warnings=rows.all_warnings(),
    )
