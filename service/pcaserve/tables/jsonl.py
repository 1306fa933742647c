"""JSON Lines: a record or a list on each line."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from pcaserve.errors import InvalidError, PcaserveError, UnreadableError, quoted
from pcaserve.tables import json, json_cells
from pcaserve.tables.batches import in_step, join, move
from pcaserve.tables.formats import Body
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.table import Limits, Table
from pcaserve.tables.text.blocks import Blocks, BodyFile, Source

BLOCK_BYTES = 1 << 20


class _LateKeyError(InvalidError):
    """A key that first appears after the columns were settled."""


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    try:
        return join(in_step(_tables(BodyFile(body), options, limits)), limits)
    except _LateKeyError:  # unlike a stream, a body can be read again with all its keys known
        keys: dict[str, None] = {}
        for rows, _ in _rows(BodyFile(body), options, limits):
            keys |= dict.fromkeys(chain.from_iterable(r for r in rows if type(r) is dict))
            limits.check(1, len(keys))
    return join(in_step(_tables(BodyFile(body), options, limits, list(keys))), limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    return in_step(_tables(file, options, limits))


def _tables(
    file: Source, options: ReadOptions, limits: Limits, names: list[str] | None = None
) -> Iterator[Table]:
    first, offset, gaps = None, 0, set(options.na_values)
    for rows, lines in _rows(file, options, limits):
        first = rows[0] if first is None else first
        _check_alike(rows, lines, first, offset)
        if type(first) is dict:
            keys = list(dict.fromkeys(chain.from_iterable(rows)))
            names = json_cells.checked_text(names or keys)
            if late := set(keys).difference(names):
                raise _late_key(rows, lines, late)
            if not any(rows) and names:  # records without keys are rows of gaps
                rows[0] = {names[0]: None}
        if gaps:
            rows = [_blanked(row, gaps) for row in rows]
        try:
            table = json_cells.tabulate(rows, names, limits)
        except PcaserveError as error:
            raise move(_at_line(error, lines), offset) from None
        table.lines = np.array(lines, np.intp)
        for labels in table.labels.values():
            if labels.fault:
                _at_line(labels.fault, lines)
        offset += len(rows)
        yield table


def _rows(
    file: Source, options: ReadOptions, limits: Limits
) -> Iterator[tuple[list[Any], list[int]]]:
    for first_line, block in Blocks(file, options.encoding, limits, BLOCK_BYTES):
        rows, lines = [], []
        for line, text in enumerate(block.split(b"\n"), first_line):
            if text.strip():
                rows.append(_parse(text, line))
                lines.append(line)
        if rows:
            yield rows, lines


def _parse(text: bytes, line: int) -> Any:
    try:
        return json.parse(text)
    except PcaserveError as error:
        detail = f"Line {line}: {error.detail}"
        if isinstance(error, UnreadableError):
            detail = f"Line {line} isn't valid JSON. Put one whole record or list on each line."
        raise type(error)(error.code, detail, line=line) from None


def _check_alike(rows: list[Any], lines: list[int], first: Any, offset: int) -> None:
    kind = type(first)
    if kind not in (dict, list):
        raise InvalidError(
            "not_a_table", f"Line {lines[0]} must be a record or a list of cells.", line=lines[0]
        )
    for at, row in enumerate(rows):
        if type(row) is not kind or (kind is list and len(row) != len(first)):
            expected = "a record" if kind is dict else f"a list of {len(first)} cells"
            raise InvalidError(
                "ragged_row",
                f"Line {lines[at]} isn't {expected}, as the first is. Give every row the same"
                " form, with null for a missing cell.",
                row=offset + at,
                line=lines[at],
            )


def _late_key(rows: list[Any], lines: list[int], late: set[str]) -> _LateKeyError:
    line, key = next((n, k) for n, row in zip(lines, rows, strict=True) for k in row if k in late)
    return _LateKeyError(
        "ragged_row",
        f"Line {line} has the key {quoted(key)}, which the first rows lack."
        " In a stream, give the first record every key, with null for a missing cell.",
        line=line,
    )


def _blanked(row: Any, gaps: set[str]) -> Any:
    if type(row) is dict:
        return dict(zip(row, _blanked(list(row.values()), gaps), strict=True))
    return [None if type(cell) is str and cell in gaps else cell for cell in row]


def _at_line(fault: PcaserveError, lines: list[int]) -> PcaserveError:
    if fault.row is not None:
        fault.line = lines[fault.row]
        fault.detail = fault.detail.replace(f"Row {fault.row},", f"Line {fault.line},", 1)
        fault.args = (fault.detail,)
    return fault
