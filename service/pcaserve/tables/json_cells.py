"""The explaining reader: slices of parsed JSON to Tables, with every fault at its place.

The type of each cell is checked, because numpy would take `true` and "2" for numbers.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson

from pcaserve.errors import InvalidError, PlacedError, UnreadableError, quoted
from pcaserve.tables import vectors
from pcaserve.tables.batches import in_step, join, move
from pcaserve.tables.cells import put_objects
from pcaserve.tables.json_numbers import NUMERIC, as_floats
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Label, Table
from pcaserve.tables.vectors import VectorReader

TURN_SECONDS = 0.005
_NESTED = {list, dict, np.ndarray}  # a long list may have been parsed as an array

Names = Sequence[str] | None  # they name the cells of lists, and choose among the keys of records


class Slice(NamedTuple):
    rows: list[Any] | Table  # a Table if the bulk reader took them
    lines: list[int] | None = None  # of each row, where lines mean something

    def parsed(self) -> list[Any]:
        """The rows or, if they are known to be alike, one of their form."""
        if not isinstance(self.rows, Table):
            return self.rows
        names = self.rows.names
        return [dict.fromkeys(names)] if names else [[None] * self.rows.values.shape[1]]


class _LateKeyError(PlacedError):
    """A key that first appears after the columns were settled."""


def read(
    slices: Callable[[], Iterable[Slice]], options: ReadOptions, limits: Limits, names: Names = None
) -> Table:
    try:
        return join(read_batches(slices(), options, limits, names), limits)
    except _LateKeyError:  # unlike a stream, a body can be read again with all its keys known
        keys: dict[str, None] = {}
    for part in _first_rows(slices(), options.max_rows):
        records = (row for row in part.parsed() if type(row) is dict)
        keys |= dict.fromkeys(chain.from_iterable(records))
        limits.check(1, len(keys))
    return join(read_batches(slices(), options, limits, checked_text(list(keys))), limits)


def read_batches(
    slices: Iterable[Slice], options: ReadOptions, limits: Limits, names: Names = None
) -> Iterator[Table]:
    return in_step(_tables(_first_rows(slices, options.max_rows), options, limits, names))


def fill_columns(table: Table, columns: Iterable[Sequence[Any]], options: ReadOptions) -> None:
    gaps = set(options.na_values)
    for column, cells in enumerate(columns):
        kinds = set(map(type, cells))
        if kinds & _NESTED:
            raise _nested(table, cells, column)
        if gaps and str in kinds:
            cells = [None if type(cell) is str and cell in gaps else cell for cell in cells]
            kinds = set(map(type, cells))
        if any(issubclass(kind, str | bool) for kind in kinds):
            put_objects(table, column, checked_text(list(cells)))
        else:
            table.values[:, column] = as_floats([cells])


def with_vectors(reader: VectorReader, columns: Iterable[Sequence[Any]], names: Names) -> Table:
    named = [(names[at] if names else str(at), cells) for at, cells in enumerate(columns)]
    _, cells = named.pop(reader.position)
    return reader.from_cells(cells, [(name, _as_labels(column)) for name, column in named])


def empty_table(rows: int, width: int, names: Names, limits: Limits) -> Table:
    if not rows or not width:
        raise InvalidError("empty_table", "The data has no cells. Send at least one row.")
    limits.check(rows, width)
    return Table(np.empty((rows, width)), names)


def check_names(names: Names, width: int) -> None:
    if names is not None and len(names) != width:
        detail = f"columns has {len(names)} names for rows of {width} cells."
        raise InvalidError("invalid_columns", detail)


def checked_text(values: list[Any]) -> list[Any]:
    """JSON can spell half of a surrogate pair, or a huge integer, which no reply could hold."""
    try:
        orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise UnreadableError("invalid_json", f"A name or label is unusable: {error}.") from None
    return values


def _nested(table: Table, cells: Sequence[Any], column: int) -> PlacedError:
    row = next(at for at, cell in enumerate(cells) if type(cell) in _NESTED)
    fault = table.fault("not_a_number", "is a list or an object, not a number.", row, column)
    if table.names and row == 0 and type(cells[row]) is not dict:
        fault.hints.append("If it is the row's whole vector, name its column with vector.")
        fault.settled_by({"vector": table.names[column][:200]})
    return fault


def _as_text(cell: Any) -> str:
    return orjson.dumps(cell, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _as_labels(cells: Sequence[Any]) -> list[Label]:
    """A list or an object, such as a record's metadata, travels as its JSON text."""
    labels = checked_text(list(cells))
    if not _NESTED.isdisjoint(map(type, labels)):
        return [_as_text(cell) if type(cell) in _NESTED else cell for cell in labels]
    return labels


def _first_rows(slices: Iterable[Slice], wanted: int | None) -> Iterator[Slice]:
    left = wanted or sys.maxsize
    for part in slices:
        rows, lines = part
        count = len(rows.values if isinstance(rows, Table) else rows)
        if count < left:
            yield part
            left -= count
            continue
        rows = Table(rows.values[:left], rows.names) if isinstance(rows, Table) else rows[:left]
        yield Slice(rows, lines and lines[:left])
        return


def _tables(
    slices: Iterable[Slice], options: ReadOptions, limits: Limits, names: Names
) -> Iterator[Table]:
    first, offset, is_chosen = None, 0, names is not None
    reader = None
    pause_at = time.monotonic() + TURN_SECONDS
    for part in slices:
        if time.monotonic() > pause_at:
            # numpy drops and retakes the GIL so often that a thread waiting for it could starve.
            time.sleep(1e-5)
            pause_at = time.monotonic() + TURN_SECONDS
        rows = part.parsed()
        first = first if offset else rows[0]
        try:
            _check_alike(rows, first)
            if type(first) is list:
                check_names(names, len(first))
            elif not is_chosen:
                names = _keys(rows, names)
            if not offset and (at := vectors.find(options, names, len(rows[0]))) is not None:
                reader = VectorReader(names, at, options, limits)
            if reader:
                table = with_vectors(reader, _columns(part, names, limits), names)
            elif isinstance(part.rows, Table):
                table = _by_name(part.rows, names, limits)
            else:
                table = _tabulate(rows, names, options, limits)
        except PlacedError as fault:
            raise move(_at_line(fault, part.lines), offset) from None
        if part.lines is not None:
            table.lines = np.array(part.lines, np.intp)
            for labels in table.labels.values():
                if labels.fault:
                    _at_line(labels.fault, part.lines)
        table.is_keyed = type(first) is dict
        offset += len(table.values)
        yield table


def _check_alike(rows: list[Any], first: Any) -> None:
    kind = type(first)
    if kind not in (dict, list):
        raise PlacedError("not_a_table", "must be a record or a list.", row=0)
    if set(map(type, rows)) == {kind} and (kind is dict or set(map(len, rows)) == {len(first)}):
        return
    expected = "a record" if kind is dict else f"a list of {len(first)} cells"
    what = f"isn't {expected}, as the first is. Give every row the same form, with null for a gap."
    for at, row in enumerate(rows):
        if type(row) is not kind or (kind is list and len(row) != len(first)):
            raise PlacedError("ragged_row", what, row=at)


def _keys(records: list[Any], known: Names) -> Sequence[str]:
    if known is None:
        return checked_text(list(dict.fromkeys(chain.from_iterable(records))))
    if late := set().union(*records).difference(known):
        at, key = next((at, key) for at, row in enumerate(records) for key in row if key in late)
        what = (
            f"has the key {quoted(key)}, which the first rows lack."
            " In a stream, give the first record every key, with null for a missing cell."
        )
        raise _LateKeyError("ragged_row", what, row=at)
    return known


def _columns(part: Slice, names: Names, limits: Limits) -> Iterable[Sequence[Any]]:
    if isinstance(part.rows, Table):  # numbers and nulls alone, so these rows have no vector
        numbers = _by_name(part.rows, names, limits)
        return map(numbers.cells, range(numbers.values.shape[1]))
    rows = part.rows
    if names and type(rows[0]) is dict:
        limits.check(len(rows), len(names))
        rows = _record_cells(rows, names)
    return zip(*rows, strict=True)


def _by_name(numbers: Table, names: Names, limits: Limits) -> Table:
    if names is None or numbers.names in (None, names):
        limits.check(*numbers.values.shape)
        return Table(numbers.values, names)
    table = empty_table(len(numbers.values), len(names), names, limits)
    places = {key: at for at, key in enumerate(numbers.names or ())}
    table.values = numbers.values.take([places.get(name, 0) for name in names], axis=1)
    table.values[:, [name not in places for name in names]] = np.nan  # an absent key is a gap
    return table


def _tabulate(rows: list[Any], names: Names, options: ReadOptions, limits: Limits) -> Table:
    table = empty_table(len(rows), len(rows[0] if names is None else names), names, limits)
    if names and type(rows[0]) is dict:
        rows = _record_cells(rows, names)
    if set(map(type, chain.from_iterable(rows))) <= NUMERIC:
        table.values = as_floats(rows)
    else:
        fill_columns(table, zip(*rows, strict=True), options)
    return table


def _record_cells(records: list[dict[str, Any]], names: Sequence[str]) -> list[Any]:
    if len(names) > 1:
        try:
            return list(map(itemgetter(*names), records))
        except KeyError:
            pass
    return [list(map(record.get, names)) for record in records]  # an absent key is a gap


def _at_line(fault: InvalidError, lines: list[int] | None) -> InvalidError:
    if fault.row is not None and lines is not None:
        fault.line = lines[fault.row]
    return fault
