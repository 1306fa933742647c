"""A text table, block by block: the first settles the dialect and the layout for the rest."""

import re
from collections.abc import Iterator
from itertools import chain

from pcaserve.errors import InvalidError
from pcaserve.tables.batches import mark_last
from pcaserve.tables.limits import Limits
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.sources import BodyFile, Source, count_byte
from pcaserve.tables.table import Table, no_rows
from pcaserve.tables.text import dialect, layout, notation, totals
from pcaserve.tables.text.blocks import QuotedBlocks
from pcaserve.tables.text.cells import Grid

BULK_BYTES = 1 << 16  # less isn't worth importing pyarrow for
SLOW_BYTES = 1 << 18  # how much becomes Python strings at once
MIN_HEAD_LINES = 8
_BLANK = b"\n\t ,;|"
_FILLED = re.compile(b"[^%b]" % _BLANK).search
_GLUED = re.compile(r'(?i)[a-z)\]"]-?\d+(\.\d+)?$|^-?\d+\.\d+"?[a-z]').search


def tables(file: Source, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    source = QuotedBlocks(file, options.encoding, limits)
    filled = (each for each in source if _FILLED(each[1]))  # an export may end in a million ,,,
    blocks = mark_last(filled, lambda a, b: (a[0], a[1] + b[1]), lambda b: not _tail_start(b[1]))
    first_line, lines, is_last, ended = _head(blocks, options.skip_rows or 0)
    declared = dialect.declared(lines[0])
    if declared:
        first_line, lines = first_line + 1, lines[1:]
    delimiter = options.delimiter or declared or dialect.detect(lines)
    rows = dialect.split(lines, first_line, delimiter)
    if not ended and len(lines) == 1 == first_line and rows.cells and options.header is None:
        _check_not_glued(rows.cells[0])
    numbers = notation.detect(chain.from_iterable(rows.cells), options, delimiter)
    found = layout.find(rows, numbers, options, delimiter, _only_names_quoted(lines, delimiter))
    rows = rows.after(found.start)
    encoding = source.encoding or "utf-8"
    grid = Grid(rows, found, numbers, limits, encoding=encoding, delimiter=delimiter)
    if table := grid.convert(rows, is_last):
        yield table
    del rows, lines
    for (line, block), is_last in blocks:
        grid.reading["encoding"] = source.encoding or encoding
        end = len(block)
        if is_last:
            end = source.cut(block[: _tail_start(block)])
        yield from _convert(block[:end], line, delimiter, grid, limits)
        if is_last:
            line += count_byte(block, b"\n", 0, end)
            tail = dialect.split(_lines(block[end:]), line, delimiter)
            if table := grid.convert(tail, True):
                yield table


def _tail_start(block: bytes) -> int:
    """Where the lines that may hold totals start, before any blank ones; 0 if there are no more."""
    at = len(block.rstrip(_BLANK))
    for _ in range(totals.MAX_FOOTER_ROWS):
        at = max(block.rfind(b"\n", 0, at), 0)
    return at and at + 1


def _convert(
    block: bytes, line: int, delimiter: str, grid: Grid, limits: Limits
) -> Iterator[Table]:
    if table := _in_bulk(block, line, delimiter, grid):
        yield table
        return
    # Most of a block with one odd line in it is still regular.
    for offset, piece in QuotedBlocks(BodyFile(block), "utf-8", limits, SLOW_BYTES):
        start = line + offset - 1
        table = _in_bulk(piece, start, delimiter, grid) or grid.convert(
            dialect.split(_lines(piece), start, delimiter), False
        )
        if table:
            yield table


def _in_bulk(block: bytes, line: int, delimiter: str, grid: Grid) -> Table | None:
    if len(block) <= BULK_BYTES:
        return None
    from pcaserve.tables.text import bulk

    return bulk.convert(block, line, delimiter, grid)


def _head(
    blocks: Iterator[tuple[tuple[int, bytes], bool]], skip: int
) -> tuple[int, list[str], bool, bool]:
    """Enough lines to judge by: the first's number, and whether the file and the line end there."""
    first_line = 1
    lines: list[str] = []
    for (line, block), is_last in blocks:
        if not any(map(str.strip, lines)):
            first_line, lines = max(line, skip + 1), []
        lines += _lines(block)[max(skip + 1 - line, 0) :]
        if lines and (is_last or (len(lines) >= MIN_HEAD_LINES and any(map(str.strip, lines)))):
            return first_line, lines, is_last, block.endswith(b"\n")
    raise no_rows()


def _lines(block: bytes) -> list[str]:
    return block.decode().rstrip("\x1a").removesuffix("\n").split("\n")  # DOS ends files with ^Z


def _only_names_quoted(lines: list[str], delimiter: str) -> bool:
    """R quotes names and no numbers, which tells the name "400" from the number."""
    if len(lines) < 2 or not lines[0].startswith('"'):
        return False
    first, second = (line.count('"') >= 2 * len(line.split(delimiter)) for line in lines[:2])
    return first and not second


def _check_not_glued(row: list[str]) -> None:
    """`curl -d` drops line ends, which glues the last name to the first number."""
    named = len(row) > 2 and not any(map(notation.looks_numeric, row[:2]))
    if named and any(map(notation.looks_numeric, row)) and any(map(_GLUED, row[1:])):
        raise InvalidError(
            "no_line_ends",
            "The body is one line in which names run into numbers. With curl, send files with"
            " --data-binary, not -d. If it is one row of data, set header=false.",
            line=1,
        )
