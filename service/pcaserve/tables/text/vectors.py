"""A text table in which one column holds each row's whole vector, as pgvector exports it.

The column's name shows the header and the delimiter, and no cell is judged by its value.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from pcaserve.errors import PlacedError
from pcaserve.tables import notation, vectors
from pcaserve.tables.batches import move
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Reading
from pcaserve.tables.table import Label, Table
from pcaserve.tables.text import dialect
from pcaserve.tables.text.dialect import SAMPLE_ROWS, Rows
from pcaserve.tables.text.grid import unescaped
from pcaserve.tables.text.layout import Layout, empty_columns
from pcaserve.tables.text.outline import Outline

NULL = "\\N"  # PostgreSQL's, outside CSV
_STAND_IN = "\0"
_LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
_is_integer = re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch


def delimiter_of(lines: list[str], options: ReadOptions) -> str:
    """The one beside the column's name. The commas within vectors say nothing."""
    if name := options.vector or options.fitted_vector:
        cell = rf' *"?{re.escape(name)}"? *'
        in_header = re.compile(rf"^{cell}([,;\t|])|([,;\t|]){cell}(?:\2|$)")
        for line in lines[:SAMPLE_ROWS]:
            if name in line and not name.isdecimal() and (found := in_header.search(line)):
                return found[1] or found[2]
    return dialect.detect([_LIST.sub("0", line) for line in lines[:SAMPLE_ROWS]], None)


def split(lines: list[str], first_line: int, delimiter: str) -> Rows:
    """As `dialect.split`, whose parser of quotes is slow on a long cell, and so is spared them."""
    text = "\n".join(lines)
    if _STAND_IN in text or '"' not in text:
        return dialect.split(lines, first_line, delimiter)
    pieces = text.split('"')
    lists = []
    for at in range(1, len(pieces) - 1, 2):  # those within quotes
        piece = pieces[at]
        if piece[:1] + piece[-1:] == "[]" and "\n" not in piece:
            lists.append(piece)
            pieces[at] = _STAND_IN
    rows = dialect.split('"'.join(pieces).split("\n"), first_line, delimiter)
    unused = iter(lists)
    for row in rows.cells:
        for at, cell in enumerate(row):
            if _STAND_IN in cell:
                start, *rest = cell.split(_STAND_IN)
                row[at] = start + "".join([next(unused) + after for after in rest])
    return rows


def find_layout(top: Rows, options: ReadOptions) -> tuple[Layout, int] | None:
    """With the vector's place among the kept columns. None if these are plain rows."""
    name = options.vector or options.fitted_vector
    if not name or not top.cells:
        return None
    sample = [[cell.strip() for cell in row] for row in top.cells[:SAMPLE_ROWS]]
    if options.vector and name.isdecimal() and not options.header:
        width = len(sample[0])
        layout = Layout(None, width, 0, [], range(width), [], False)
        position = vectors.find(options, None, width)
        if position is None:
            raise vectors.no_such_column(name, [])
        return layout, position
    header = _header(sample, name)
    if header is None:
        if options.vector and not all(map(notation.looks_numeric, sample[0])):
            raise vectors.no_such_column(name, sample[0])
        return None
    names, start = sample[header], header + 1
    empty = empty_columns(top.cells[start:], names, len(names), None)
    kept = [at for at in range(len(names)) if at not in empty]
    layout = Layout(names, len(names), start, list(top.lines[:header]), kept, [], False)
    return layout, kept.index(names.index(name))


def _header(rows: list[list[str]], name: str) -> int | None:
    """The first row with the name in it, unless that is a title above the real one."""
    named = [at for at, row in enumerate(rows) if name in row]
    if not named:
        return None
    is_title = sum(map(bool, rows[named[0]])) == 1 and len(named) > 1
    return named[1] if is_title else named[0]


def tables(
    top: Rows,
    rest: Iterable[Rows],
    found: tuple[Layout, int],
    reading: Reading,
    options: ReadOptions,
    limits: Limits,
) -> Iterator[Table]:
    layout, position = found
    names = layout.names and [layout.names[at] for at in layout.kept]
    keys = names or list(map(str, layout.kept))
    reading["header"] = names is not None
    outline = Outline(layout, options, reading)
    reader = vectors.VectorReader(names, position, options, limits)
    labels = _LabelReader(options, reading.get("delimiter"))
    offset = 0
    for part in chain([top.after(layout.start)], rest):
        rows = outline.data_in(part)
        if not rows.cells:
            continue
        columns = list(zip(keys, zip(*rows.cells, strict=True), strict=True))
        _, cells = columns.pop(position)
        others = [(name, labels.cells(name, column)) for name, column in columns]
        try:
            table = reader.from_cells([_unless_gap(cell) for cell in cells], others)
        except PlacedError as fault:
            fault.line = rows.lines[fault.row or 0]
            raise move(fault, offset) from None
        table.lines, table.reading = np.array(rows.lines), reading
        offset += len(rows.cells)
        yield table
        if outline.room == 0:
            return


def _unless_gap(cell: str) -> str | None:
    is_gap = len(cell) < 10 and cell.strip() in notation.GAPS  # spares hashing a long one
    return None if is_gap else cell


class _LabelReader:
    """A column that starts with whole numbers gives numbers, and any other its text."""

    def __init__(self, options: ReadOptions, delimiter: str | None) -> None:
        self._options, self._delimiter = options, delimiter
        self._numbers = vectors.needed_as_numbers(options)
        self._is_whole: dict[str, bool] = {}

    def cells(self, name: str, column: Sequence[str]) -> Sequence[Label]:
        texts = [cell.strip() for cell in column]
        if name in self._numbers:
            spelling = notation.of_table(texts, self._options, self._delimiter, None)
            numbers = list(map(spelling.number, texts))
            if None not in numbers:
                return numbers
        cells = [None if text in ("", NULL) else unescaped(text) for text in texts]
        if name not in self._is_whole:
            self._is_whole[name] = all(map(_is_integer, filter(None, cells)))
        if not self._is_whole[name]:
            return cells
        return [int(cell) if cell and _is_integer(cell) else cell for cell in cells]
