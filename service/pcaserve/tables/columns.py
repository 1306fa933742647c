"""Which of a table's columns are analysed: chosen at a fit, and found again in new rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import Field

from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.options import Options
from pcaserve.tables.report import Reason
from pcaserve.tables.table import Table

Column = int | str

# id, Sample ID, sample_id, SampleID; a timestamp; and index, which heads a reply's row labels.
is_identifier = re.compile(
    r"(?s)(.*[ _.-])?(id|ID|Id|(?i:time_?stamp|date_?time))|.*[a-z](ID|Id)|index"
).fullmatch


class ColumnOptions(Options):
    features: list[Column] | None = Field(
        None,
        min_length=1,
        description="Analyse only these columns: names, or positions from 0 if there are no names.",
    )
    exclude: list[Column] = Field([], description="Leave these columns out.")
    label: Column | None = Field(None, description="The column with each row's class or colour.")


@dataclass(frozen=True)
class Columns:
    """The analysed columns: their `positions` among the `width` posted, and their `names`."""

    width: int
    positions: list[int]
    names: list[str] | None

    @cached_property
    def is_everything(self) -> bool:
        return self.positions == list(range(self.width))

    @cached_property
    def labels(self) -> list[str]:
        """The names or, without any, x0, x1, … by position."""
        return self.names or [f"x{at}" for at in self.positions]

    def find_in(self, table: Table) -> "Columns":
        """These columns in another table: by name if both sides have names, else by position."""
        width = table.values.shape[1]
        if self.names is not None and table.names is not None:
            if self.is_everything and table.names == self.names:
                return self
            at = {name: position for position, name in enumerate(table.names)}
            if absent := [name for name in self.names if name not in at]:
                raise InvalidError(
                    "missing_column",
                    f"The model needs the column {quoted(absent[0])}"
                    + (f" and {len(absent) - 1} more that" if absent[1:] else ", which")
                    + f" these rows lack.{suggestion(absent[0], table.names)}",
                    column_name=absent[0],
                )
            return Columns(width, [at[name] for name in self.names], self.names)
        if width == self.width:
            return self
        if width == len(self.positions):
            return Columns(width, list(range(width)), self.names)
        analysed = "" if self.is_everything else f", or just the {len(self.positions)} analysed"
        raise InvalidError(
            "wrong_width",
            f"The rows have {width} columns. The model takes the {self.width} that it was"
            f" fitted on{analysed}.",
        )


def choose(table: Table, options: ColumnOptions, roles: dict[int, Reason]) -> Columns:
    """The columns to analyse. `roles` has those that serve as labels or weights."""
    width = table.values.shape[1]
    left_out: dict[int, str] = dict.fromkeys(locate(table, options.exclude, "exclude"), "excluded")
    left_out |= roles
    if options.features is None:
        left_out |= carried(table)
        positions = [at for at in range(width) if at not in left_out]
    else:
        positions = list(dict.fromkeys(locate(table, options.features, "features")))
        if clash := [at for at in positions if at in left_out]:
            what = f"can't be both in features and the {left_out[clash[0]]} column."
            raise table.fault("conflicting_options", what, None, clash[0])
    if not positions:
        raise InvalidError(
            "no_numeric_columns",
            "No column of numbers is left to analyse. Text columns are taken as labels.",
        )
    names = None if table.names is None else [table.names[at] for at in positions]
    return Columns(width, positions, names)


def carried(table: Table) -> dict[int, Reason]:
    """The columns that describe rows rather than measure them, each with the reason."""
    reasons: dict[int, Reason] = {
        at: labels.reason
        for at, labels in table.labels.items()
        if labels.fault is None and labels.reason != "boolean"
    }
    names = table.names or ()
    reasons.update((at, "id") for at, name in enumerate(names) if is_identifier(name))
    return reasons


def locate(table: Table, columns: Sequence[Column], option: str) -> list[int]:
    """The positions of the columns that an option names."""
    if not columns:
        return []
    width = table.values.shape[1]
    names = table.names or list(map(str, range(width)))
    at = {name: position for position, name in enumerate(names)}
    wanted = list(_rejoined(list(map(str, columns)), at))
    for name in wanted:
        if name not in at:
            hint = f" Columns without names go by position, from 0 to {width - 1}."
            raise InvalidError(
                "unknown_column",
                f"{option} names {quoted(name)}, but there is no such column."
                + (hint if table.names is None else suggestion(name, names)),
                column_name=name[:200],
            )
    return [at[name] for name in wanted]


def _rejoined(pieces: list[str], known: dict[str, int]) -> Iterator[str]:
    """A list in a query is split at commas, even those within a name."""
    start = 0
    while start < len(pieces):
        ends = range(start + 1, min(start + 8, len(pieces)) + 1)
        end = next((end for end in ends if ",".join(pieces[start:end]) in known), start + 1)
        yield ",".join(pieces[start:end])
        start = end
