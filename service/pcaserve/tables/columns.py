"""Which of a table's columns are analysed: chosen at a fit, and found again in new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import Field

from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.options import Options
from pcaserve.tables import roles
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Reason
from pcaserve.tables.table import FROM_A_PROGRAM, Conventions, Table, VectorColumn

Column = int | str

_VECTOR_HINT = " If one column holds each row's whole vector, name it with vector."


class ColumnOptions(Options):
    features: list[Column] | None = Field(
        None,
        min_length=1,
        description="Analyse only these columns: names, or positions from 0 if there are no names.",
    )
    exclude: list[Column] = Field([], description="Leave these columns out.")
    label: Column | None = Field(None, description="The column with each row's class or colour.")


class Carried(NamedTuple):
    """A column of numbers that was judged to describe the rows."""

    position: int
    name: str | None
    role: roles.Role


@dataclass(frozen=True)
class Columns:
    """The analysed columns: their `positions` among the `width` posted, and their `names`.

    The rest is what was settled about that table, so that later rows are read alike.
    """

    width: int
    positions: list[int]
    names: list[str] | None
    carried: Sequence[Carried] = ()
    conventions: Conventions = FROM_A_PROGRAM
    na_values: Sequence[str] = ()
    levels: Sequence[Sequence[str]] = ()  # of the last few, which are categories
    vector: str | None = None  # the posted column whose entries these are

    @cached_property
    def is_everything(self) -> bool:
        return self.positions == list(range(self.width))

    @cached_property
    def labels(self) -> list[str]:
        """The names or, without any, x0, x1, … by position."""
        return self.names or [f"x{at}" for at in self.positions]

    def only(self, features: Sequence[int]) -> Columns:
        names = self.names and [self.names[at] for at in features]
        return replace(self, positions=[self.positions[at] for at in features], names=names)

    def reading[Reading: ReadOptions](self, options: Reading) -> Reading:
        """The options, with what helps to read later rows alike."""
        if self.vector:
            options = self._with_vector(options)
        return options.also_missing(self.na_values) if self.na_values else options

    def _with_vector[Reading: ReadOptions](self, options: Reading) -> Reading:
        """Calls with one query share their options, and a copy each would slow a one-row call."""
        latest: tuple[Reading, Reading] | None = self.__dict__.get("_latest")
        if latest is None or latest[0] is not options:
            latest = options, options.model_copy(update={"fitted_vector": self.vector})
            self.__dict__["_latest"] = latest
        return latest[1]

    def find_in(self, table: Table) -> Columns:
        """These columns in another table: by name if both sides have names, else by position."""
        width = table.values.shape[1]
        if table.vector:
            return self._in_vector(table.vector, width)
        if self.vector is not None:
            return self._entries.find_in(table)
        if self.names is not None and table.names is not None:
            found = self._by_name(self.names, table.names)
        elif table.is_keyed and width > 1:
            raise InvalidError(
                "no_column_names",
                "The model's columns have no names, and the keys of a JSON object have no order."
                f" Send each row as a list.{_VECTOR_HINT}",
            )
        elif width == self.width:
            found = self
        elif width == len(self.positions):
            found = Columns(width, list(range(width)), self.names, levels=self.levels)
        else:
            analysed = "" if self.is_everything else f", or just the {len(self.positions)} analysed"
            raise InvalidError(
                "wrong_width",
                f"The rows have {width} columns. The model takes the {self.width} that it was"
                f" fitted on{analysed}.{_VECTOR_HINT if table.names and not self.names else ''}",
            )
        if table.labels or table.conventions is not FROM_A_PROGRAM:
            self._check_units(table, found)
        return found

    def _in_vector(self, vector: VectorColumn, width: int) -> Columns:
        """A vector stands for a plain row, whatever its column is called."""
        count = len(self.positions)
        if vector.width == count:
            positions = list(range(count))
        elif vector.width == self.width and self.vector is None:
            positions = self.positions
        else:
            detail = f"The vectors have {vector.width:,} numbers, and the model takes {count:,}."
            raise InvalidError("wrong_width", detail)
        return Columns(width, positions, self.names, levels=self.levels)

    @cached_property
    def _entries(self) -> Columns:
        """A vector's entries, without the labels that stood beside it."""
        return Columns(len(self.positions), list(range(len(self.positions))), None)

    def _by_name(self, wanted: list[str], names: Sequence[str]) -> Columns:
        if self.is_everything and names == wanted:
            return self
        places = places_of(wanted, names)
        if absent := [name for name, at in zip(wanted, places, strict=True) if at is None]:
            raise InvalidError(
                "missing_column",
                f"The model needs the column {quoted(absent[0])}"
                + (f" and {len(absent) - 1} more that" if absent[1:] else ", which")
                + f" these rows lack.{suggestion(absent[0], names)}",
                column_name=absent[0],
            )
        carried = [each for each in self.carried if each.name in names]
        carried = [each._replace(position=names.index(each.name)) for each in carried]
        positions = [at for at in places if at is not None]
        return Columns(len(names), positions, wanted, carried, levels=self.levels)

    def _check_units(self, table: Table, found: Columns) -> None:
        """5 beside 5% could be either, and true is no number."""
        before, now = self.conventions.units, table.units()
        are_both_text = self.conventions.delimiter and table.conventions.delimiter
        numbers = self.positions[: len(self.positions) - len(self.levels)]
        for old, new in zip(numbers, found.positions, strict=False) if before or now else ():
            was, unit = before.get(old), now.get(new)
            may_differ = not are_both_text or (unit is None and was != "%")
            if was == unit or (may_differ and unit != "boolean"):
                continue
            if len(rows := np.flatnonzero(~np.isnan(table.values[:, new]))):
                what = f"has {_in_words(unit)}, but that column had {_in_words(was)} before."
                raise table.fault("mixed_units", f"{what} Write all alike.", int(rows[0]), new)


def choose(
    table: Table,
    options: ColumnOptions,
    serving: Mapping[int, Reason] | None = None,
    *,
    doubts: bool = True,
) -> Columns:
    """The columns to analyse. Those `serving` as labels or weights are left out."""
    width = table.values.shape[1]
    left_out: dict[int, str] = dict.fromkeys(locate(table, options.exclude, "exclude"), "excluded")
    left_out |= serving or {}
    if table.vector:
        return _of_vector(table, table.vector, options, left_out)
    carried: list[Carried] = []
    is_literal = options.if_present("literal")
    categories = _categories(table, options, left_out)
    if options.features is None:
        left_out |= dict.fromkeys(categories, "categorical")
        for at, role in () if is_literal else roles.judged(table):
            if role and at not in left_out:
                carried.append(Carried(at, table.names[at] if table.names else None, role))
            elif doubts and at not in left_out:
                raise _may_be_codes(table, at)
            left_out[at] = "carried"
        left_out |= worded(table)
        positions = [at for at in range(width) if at not in left_out]
    else:
        positions = list(dict.fromkeys(locate(table, options.features, "features")))
        positions = [at for at in positions if at not in categories]
        if clash := [at for at in positions if at in left_out]:
            what = f"can't be both in features and the {left_out[clash[0]]} column."
            raise table.fault("conflicting_options", what, None, clash[0])
    if not (positions := positions + categories):
        raise no_numbers()
    names = None if table.names is None else [table.names[at] for at in positions]
    na_values = options.if_present("na_values", ())
    conventions = conventions_of(table)
    if is_literal:
        conventions = replace(conventions, literal=True)
    return Columns(width, positions, names, carried, conventions, na_values, [()] * len(categories))


def _of_vector(
    table: Table, vector: VectorColumn, options: ColumnOptions, left_out: Mapping[int, str]
) -> Columns:
    """All its entries. They have no names, so that the model takes vectors in any form."""
    chooses = options.features or options.if_present("categorical")
    if chooses or any(at < vector.width for at in left_out):
        raise InvalidError(
            "conflicting_options",
            "A vector is analysed whole and alone, so features and categorical don't apply, and no"
            " option can name one of its entries.",
        )
    width, entries = table.values.shape[1], list(range(vector.width))
    na_values = options.if_present("na_values", ())
    return Columns(width, entries, None, na_values=na_values, vector=vector.name)


def _categories(table: Table, options: ColumnOptions, left_out: Mapping[int, str]) -> list[int]:
    """One that is also supplementary has no part in the fit. The label may well be a category."""
    if not (named := options.if_present("categorical")):
        return []
    aside = locate(table, options.if_present("supplementary"), "supplementary")
    categories = [
        at for at in dict.fromkeys(locate(table, named, "categorical")) if at not in aside
    ]
    for at in categories:
        if at >= table.values.shape[1]:
            what = "is in the sample sheet, whose columns can only be label or supplementary."
            raise table.fault("conflicting_options", what, None, at)
        if left_out.get(at, "label") != "label":
            what = f"can't be both categorical and the {left_out[at]} column."
            raise table.fault("conflicting_options", what, None, at)
    return categories


def conventions_of(table: Table) -> Conventions:
    units = table.units() if table.labels else None
    return replace(table.conventions, units=units) if units else table.conventions


def worded(table: Table) -> dict[int, Reason]:
    """The columns of text, each with the reason to set it aside."""
    return {
        at: labels.reason
        for at, labels in table.labels.items()
        if labels.fault is None and labels.reason != "boolean"
    }


def no_numbers() -> InvalidError:
    return InvalidError(
        "no_numeric_columns",
        "No column of numbers is left to analyse. Text columns are taken as labels.",
    )


def locate(table: Table, columns: Sequence[Column], option: str) -> list[int]:
    """The positions of the columns that an option names."""
    if not columns:
        return []
    width = table.values.shape[1]
    names = table.names or list(map(str, range(width)))
    if option in ("label", "supplementary", "categorical"):
        names = [*names, *table.sheet_names]
    wanted = list(_rejoined(list(map(str, columns)), set(names)))
    places = places_of(wanted, names)
    if None in places:
        name = wanted[places.index(None)]
        hint = f" Columns without names go by position, from 0 to {width - 1}."
        raise InvalidError(
            "unknown_column",
            f"{option} names {quoted(name)}, but there is no such column."
            + (hint if table.names is None else suggestion(name, names)),
            column_name=name[:200],
        )
    return [at for at in places if at is not None]


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each name is. Failing that, 900.0 is the same column as 900."""
    at = {name: place for place, name in enumerate(names)}
    places = list(map(at.get, wanted))
    if None not in places:
        return places
    taken = set(wanted)
    spare = {_as_number(name): place for name, place in at.items() if name not in taken}
    return [at[name] if name in at else spare.pop(_as_number(name), None) for name in wanted]


def _as_number(name: str) -> float | str:
    try:
        return name if "_" in name else float(name.replace(",", "."))
    except ValueError:
        return name


def _rejoined(pieces: list[str], known: set[str]) -> Iterator[str]:
    """A list in a query is split at commas, even those within a name."""

    def ends_of_names(start: int) -> list[int]:
        ends = range(start + 1, min(start + 8, len(pieces)) + 1)
        return [end for end in ends if ",".join(pieces[start:end]) in known]

    start = 0
    while start < len(pieces):
        ends = ends_of_names(start) or [start + 1]
        # Beside a column "mass", "mass, dry" is still one name, since " dry" is none.
        end = next((end for end in ends if end == len(pieces) or ends_of_names(end)), ends[0])
        yield ",".join(pieces[start:end])
        start = end


def _may_be_codes(table: Table, column: int) -> InvalidError:
    what = (
        "has long whole numbers that all differ, like the codes of records. If they are, leave it"
        " out with exclude or label; if they are measurements, set literal=true."
    )
    doubt = table.fault("ambiguous_column", what, None, column)
    return doubt.settled_by({"exclude": [table.key_of(column)]}, {"literal": True})


def _in_words(unit: str | None) -> str:
    return {None: "plain numbers", "boolean": "booleans"}.get(unit, f"numbers with {unit}")
