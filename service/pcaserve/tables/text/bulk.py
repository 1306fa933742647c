"""A large block of regular lines, without its cells becoming Python strings.

It accepts or declines, and explains nothing: whatever it declines is read cell by cell. numpy finds
the cells and Arrow converts them, both without the GIL, so blocks are read side by side.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.tables.notation import Notation
from pcaserve.tables.text.blocks import Block
from pcaserve.tables.text.grid import Parsed, Spelled

LINE_END, QUOTE, COMMA, POINT, SPACE, TAB = b'\n",. \t'
Bytes = np.ndarray[Any, np.dtype[np.uint8]]


class Plan(NamedTuple):
    """What was known of the table when a block was handed out."""

    delimiter: str
    width: int
    kept: Sequence[int]  # the places of the columns that aren't empty
    spelled: frozenset[int]  # those among them that aren't plain numbers
    notation: Notation


def parse(block: Block, plan: Plan) -> Parsed | None:
    codes = np.frombuffer(
        block.text if block.text[-1] == LINE_END else block.text + b"\n", np.uint8
    )
    if plan.delimiter == " ":
        bounds = _between_spaces(codes, plan.width)
    else:
        bounds = _between_delimiters(codes, plan, b'"' in block.text)
    if bounds is None or len(bounds[0]) != block.lines * plan.width:
        return None
    starts, ends = (each.reshape(-1, plan.width) for each in bounds)
    is_number = ends > starts
    if len(plan.kept) < plan.width and np.delete(is_number, plan.kept, axis=1).any():
        return None
    spelled = {}
    for column in plan.spelled:
        place = plan.kept[column]
        spelled[column] = _spellings(codes, starts[:, place], ends[:, place], plan.delimiter)
        is_number[:, place] = False
    cells = _strings(_with_points(codes, plan.notation), *bounds, is_number.ravel())
    if (values := _floats(cells, plan.notation.gaps)) is None:
        return None
    values = values.reshape(-1, plan.width)
    return Parsed(values if len(plan.kept) == plan.width else values[:, plan.kept], spelled)


def _between_delimiters(
    codes: Bytes, plan: Plan, has_quotes: bool
) -> tuple[Positions, Positions] | None:
    """Where each cell starts and ends, within any quotes."""
    delimiter = ord(plan.delimiter)
    ends = np.flatnonzero((codes == delimiter) | (codes == LINE_END))
    if has_quotes:
        quotes = np.flatnonzero(codes == QUOTE)
        beside = np.r_[codes[quotes[::2] - 1], codes[quotes[1::2] + 1]]
        if len(quotes) % 2 or not np.isin(beside, (delimiter, LINE_END, QUOTE)).all():
            return None
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    if (codes[ends[plan.width - 1 :: plan.width]] != LINE_END).any():
        return None
    starts = np.r_[0, ends[:-1] + 1]
    if has_quotes:
        is_quoted = codes[starts] == QUOTE
        return starts + is_quoted, ends - is_quoted
    return starts, ends


def _between_spaces(codes: Bytes, width: int) -> tuple[Positions, Positions] | None:
    is_line_end = codes == LINE_END
    is_blank = is_line_end | (codes == SPACE) | (codes == TAB)
    edges = np.flatnonzero(np.diff(is_blank, prepend=True))
    starts, ends = edges[::2], edges[1::2]
    cells_so_far = np.searchsorted(starts, np.flatnonzero(is_line_end))
    if (np.diff(cells_so_far, prepend=0) != width).any():
        return None
    return starts, ends


def _with_points(codes: Bytes, notation: Notation) -> Bytes:
    """With the decimal mark as a point, and any other point as a comma, which Arrow refuses."""
    if notation.decimal == ".":
        return codes
    is_swapped = codes == POINT
    if notation.decimal == ",":
        is_swapped |= codes == COMMA
    swapped: Bytes = codes ^ (is_swapped.view(np.uint8) * np.uint8(COMMA ^ POINT))
    return swapped


def _strings(codes: Bytes, starts: Positions, ends: Positions, wanted: Flags | bool) -> Any:
    """The cells as a view of the text. Every second entry is a null, over what lies between."""
    offsets = np.empty(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, ends, ends[-1]
    valid = np.zeros(2 * len(starts), bool)
    valid[::2] = wanted
    buffers = [np.packbits(valid, bitorder="little"), offsets, codes]
    return pa.Array.from_buffers(pa.string(), len(valid), list(map(pa.py_buffer, buffers)))


def _floats(cells: Any, gaps: Collection[str]) -> Floats | None:
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
        is_gap = pc.is_in(cells, pa.array(gaps, pa.string()))
        try:
            numbers = pc.if_else(is_gap, None, cells).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    valid, data = numbers.buffers()
    values = np.frombuffer(data, np.float64, len(numbers))[::2].copy()
    if numbers.null_count > len(values):
        is_valid = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little").view(bool)
        values[~is_valid[: len(numbers) : 2]] = np.nan
    return values


def _spellings(codes: Bytes, starts: Positions, ends: Positions, delimiter: str) -> Spelled:
    coded = _strings(codes, starts, ends, True).dictionary_encode()
    spellings = coded.dictionary.to_pylist()
    if '"' in "".join(spellings):
        spellings = [_unquoted(each, delimiter) for each in spellings]
    return Spelled(spellings, np.frombuffer(coded.indices.buffers()[1], np.int32, len(coded))[::2])


def _unquoted(cell: str, delimiter: str) -> str:
    if delimiter != " ":
        return cell.replace('""', '"')
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
