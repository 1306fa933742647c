"""What a reply says of the table that was posted."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired, TypedDict

from pcaserve.fields import Integers, Notice, Scalar, doc

Reason = Literal[
    "text",
    "row_names",
    "id",
    "row_number",
    "date",
    "time",
    "label",
    "weights",
    "supplementary",
    "not_selected",
]
MAX_LISTED_LINES = 1000


class Reading(TypedDict, total=False):
    """How a text table or a sheet was read."""

    encoding: Annotated[str, doc("The text's encoding.")]
    delimiter: Annotated[str, doc("The separator; a space means any run of them.")]
    decimal: Annotated[str, doc("The decimal mark.")]
    header: Annotated[bool, doc("Whether a row gave the columns' names.")]
    skipped_lines: Annotated[
        list[int], doc("Lines, from 1, taken as titles, units, comments or totals. Cut if long.")
    ]
    blank_lines: Annotated[
        list[int], doc("Lines of a text table that had only separators, and so gave no row.")
    ]
    empty_columns: Annotated[
        list[int], doc("Places in the file, from 0, of columns with no name and no cells.")
    ]
    sheet: Annotated[str, doc("The sheet that was read.")]
    other_sheets: Annotated[list[str], doc("The sheets that weren't.")]


class SetAside(TypedDict):
    column: int
    column_name: str | None
    reason: Reason


class Input(Reading):
    """How the table was read."""

    rows_read: int
    rows_dropped: int
    columns_analysed: int
    columns_set_aside: list[SetAside]
    missing_cells: int
    dropped_rows: NotRequired[Annotated[Integers, doc("From 0, among the rows read.")]]
    imputed_rows: NotRequired[Annotated[Integers, doc("The rows whose gaps were filled.")]]


class Remarks(TypedDict, total=False):
    warnings: list[Notice]
    input: Input
    index: Annotated[Sequence[Scalar], doc("Row labels, if the table had any.")]


def note_lines(
    reading: Reading, kind: Literal["skipped_lines", "blank_lines"], lines: Sequence[int]
) -> None:
    """In place, since all the parts of a table share what was found while reading it."""
    if lines and len(noted := reading.setdefault(kind, [])) < MAX_LISTED_LINES:
        noted[:] = sorted([*noted, *lines[:MAX_LISTED_LINES]])[:MAX_LISTED_LINES]


def summed(first: Input, later: Input) -> Input:
    """The report on two parts of one table. Rows aren't listed, since there could be any number."""
    both: Input = {**later, **first}
    if "skipped_lines" in later and len(later["skipped_lines"]) > len(both["skipped_lines"]):
        both["skipped_lines"] = later["skipped_lines"]
    both["rows_read"] += later["rows_read"]
    both["rows_dropped"] += later["rows_dropped"]
    both["missing_cells"] += later["missing_cells"]
    both.pop("dropped_rows", None)
    return both
