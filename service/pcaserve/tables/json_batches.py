"""JSON rows that are parsed a part at a time, as Tables: for large documents and for JSON Lines."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.errors import PcaserveError, PlacedError, quoted
from pcaserve.tables import json_cells, json_dense, json_records
from pcaserve.tables.batches import in_step, join, move
from pcaserve.tables.json_records import Records
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Table

TURN_SECONDS = 0.005

# Parsed rows, or an array if they were all numbers.
Rows = list[Any] | Floats | Records
Part = tuple[Rows, list[int] | None]  # with the line of each, where lines mean something


class _LateKeyError(PlacedError):
    """A key that first appears after the columns were settled."""


def as_numbers(text: bytes, limits: Limits) -> Floats | Records | None:
    """Rows or records with commas between them, if they can go straight into an array."""
    if b'"' in text:
        return json_records.read(text, limits)
    dense = json_dense.read_rows(text, limits)
    return dense and dense[0]


def length(rows: Rows) -> int:
    return len(rows.values if isinstance(rows, Records) else rows)


def read(
    parts: Callable[[], Iterable[Part]],
    options: ReadOptions,
    limits: Limits,
    names: list[str] | None = None,
) -> Table:
    try:
        return join(batches(parts(), options, limits, names), limits)
    except _LateKeyError:  # unlike a stream, a body can be read again with all its keys known
        keys: dict[str, None] = {}
        for rows, _ in parts():
            keys |= dict.fromkeys(chain.from_iterable(r for r in _samples(rows) if type(r) is dict))
            limits.check(1, len(keys))
    return join(batches(parts(), options, limits, list(keys)), limits)


def batches(
    parts: Iterable[Part], options: ReadOptions, limits: Limits, names: list[str] | None = None
) -> Iterator[Table]:
    """`names`, if given, name the cells of lists and choose among the keys of records."""
    return in_step(_tables(parts, set(options.na_values), limits, names))


def _tables(
    parts: Iterable[Part], gaps: set[str], limits: Limits, names: list[str] | None
) -> Iterator[Table]:
    first, offset, chosen = None, 0, names is not None
    pause_at = time.monotonic() + TURN_SECONDS
    for rows, lines in parts:
        sample = _samples(rows)
        if time.monotonic() > pause_at:
            # numpy drops and retakes the GIL so often that a thread waiting for it could starve.
            time.sleep(1e-5)
            pause_at = time.monotonic() + TURN_SECONDS
        first = sample[0] if first is None else first
        _check_alike(sample, lines, first, offset)
        if type(first) is dict and not chosen:
            names = _keys(sample, lines, names, offset)
        if type(first) is list and names is not None and len(names) != len(first):
            raise json_cells.wrong_names(names, len(first))
        if isinstance(rows, Records):
            table = Table(_by_name(rows, names or [], limits), names)
        elif isinstance(rows, np.ndarray):
            table = Table(rows, names)
        else:
            try:
                table = json_cells.tabulate(
                    [_blanked(r, gaps) for r in rows] if gaps else rows, names, limits
                )
            except PcaserveError as error:
                raise move(_at_line(error, lines), offset) from None
        table.lines = None if lines is None else np.array(lines, np.intp)
        for labels in table.labels.values():
            if labels.fault:
                _at_line(labels.fault, lines)
        offset += len(table.values)
        yield table


def _samples(rows: Rows) -> list[Any]:
    """The rows as Python objects or, where all are known to be alike, just the first."""
    if isinstance(rows, Records):
        return [dict.fromkeys(rows.keys)]
    return rows[:1].tolist() if isinstance(rows, np.ndarray) else rows


def _by_name(records: Records, names: list[str], limits: Limits) -> Floats:
    if records.keys == names:
        return records.values
    limits.check(len(records.values), len(names))
    if not names:
        raise json_cells.no_cells()
    at = {key: position for position, key in enumerate(records.keys)}
    values = records.values.take([at.get(name, 0) for name in names], axis=1)
    values[:, [name not in at for name in names]] = np.nan  # an absent key is a gap
    return values


def _check_alike(rows: list[Any], lines: list[int] | None, first: Any, offset: int) -> None:
    kind = type(first)
    if kind not in (dict, list):
        raise _fault(PlacedError, "not_a_table", "must be a record or a list.", 0, lines, offset)
    if set(map(type, rows)) == {kind} and (kind is dict or set(map(len, rows)) == {len(first)}):
        return
    at = next(
        at
        for at, row in enumerate(rows)
        if type(row) is not kind or (kind is list and len(row) != len(first))
    )
    expected = "a record" if kind is dict else f"a list of {len(first)} cells"
    what = f"isn't {expected}, as the first is. Give every row the same form, with null for a gap."
    raise _fault(PlacedError, "ragged_row", what, at, lines, offset)


def _keys(
    rows: list[Any], lines: list[int] | None, known: list[str] | None, offset: int
) -> list[str]:
    if known is None:
        return json_cells.checked_text(list(dict.fromkeys(chain.from_iterable(rows))))
    if late := set().union(*rows).difference(known):
        at, key = next((at, key) for at, row in enumerate(rows) for key in row if key in late)
        what = (
            f"has the key {quoted(key)}, which the first rows lack."
            " In a stream, give the first record every key, with null for a missing cell."
        )
        raise _fault(_LateKeyError, "ragged_row", what, at, lines, offset)
    return known


def _fault(
    kind: type[PlacedError], code: str, what: str, at: int, lines: list[int] | None, offset: int
) -> PlacedError:
    return kind(code, what, row=offset + at, line=None if lines is None else lines[at])


def _blanked(row: Any, gaps: set[str]) -> Any:
    if type(row) is dict:
        return dict(zip(row, _blanked(list(row.values()), gaps), strict=True))
    return [None if type(cell) is str and cell in gaps else cell for cell in row]


def _at_line(fault: PcaserveError, lines: list[int] | None) -> PcaserveError:
    if fault.row is not None and lines is not None:
        fault.line = lines[fault.row]
    return fault
