"""A text table, block by block: the first settles the dialect and the layout for the rest."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from pcaserve.errors import InvalidError
from pcaserve.tables import notation
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import BodyFile, Source
from pcaserve.tables.table import Table, no_rows
from pcaserve.tables.text import dialect, layout, totals
from pcaserve.tables.text.blocks import Block, QuotedBlocks
from pcaserve.tables.text.cells import Grid

SLOW_BYTES = 1 << 18  # how much becomes Python strings at once
MIN_HEAD_LINES = 8
_BLANK = b"\n\t ,;|"
_FILLED = re.compile(b"[^%b]" % _BLANK).search
_GLUED = re.compile(r'(?i)[a-z)\]"]-?\d+(\.\d+)?$|^-?\d+\.\d+"?[a-z]').search


def tables(file: Source, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    source = QuotedBlocks(file, options.encoding, limits)
    filled = (each for each in source if _FILLED(each.text))  # exports can end in a million ,,,
    blocks = _marking_last(filled)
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
    if is_last:
        return
    tail = Block(0, b"", 0)

    def above_tail() -> Iterator[Block]:
        nonlocal tail
        for block, is_last in blocks:
            grid.reading["encoding"] = source.encoding or encoding
            if is_last:
                end = source.cut(block.text[: _tail_start(block.text)])
                above = Block.of(block.line, block.text[:end])
                tail, block = Block.of(above.line + above.lines, block.text[end:]), above
            yield block

    yield from _convert(above_tail(), delimiter, grid)
    if table := grid.convert(_split(tail, delimiter), True):
        yield table


def _marking_last(blocks: Iterable[Block]) -> Iterator[tuple[Block, bool]]:
    """A short last block joins the one before, so that rows of totals are never cut apart."""
    held: list[Block] = []
    for block in blocks:
        held.append(block)
        if len(held) > 2:
            yield held.pop(0), False
    if len(held) == 2 and not _tail_start(held[1].text):
        held = [Block.of(held[0].line, held[0].text + held[1].text)]
    while held:
        yield held.pop(0), not held


def _tail_start(block: bytes) -> int:
    """Where the lines that may hold totals start, before any blank ones; 0 if there are no more."""
    at = len(block.rstrip(_BLANK))
    for _ in range(totals.MAX_FOOTER_ROWS):
        at = max(block.rfind(b"\n", 0, at), 0)
    return at and at + 1


def _convert(blocks: Iterable[Block], delimiter: str, grid: Grid) -> Iterator[Table]:
    from pcaserve.tables.text import bulk  # a small table isn't worth importing pyarrow for

    for block, table in bulk.convert(blocks, delimiter, grid):
        if table:
            yield table
            continue
        # Most of a block with one odd line in it is still regular.
        pieces = QuotedBlocks(BodyFile(block.text), "utf-8", grid.limits, SLOW_BYTES)
        placed = (piece._replace(line=block.line + piece.line - 1) for piece in pieces)
        for piece, table in bulk.convert(placed, delimiter, grid):
            if table := table or grid.convert(_split(piece, delimiter), False):
                yield table


def _split(block: Block, delimiter: str) -> dialect.Rows:
    return dialect.split(_lines(block.text), block.line, delimiter)


def _head(blocks: Iterator[tuple[Block, bool]], skip: int) -> tuple[int, list[str], bool, bool]:
    """Enough lines to judge by: the first's number, and whether the file and the line end there."""
    first_line = 1
    lines: list[str] = []
    for (line, block, _), is_last in blocks:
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
