"""A text table, block by block: the first settles the dialect and the layout for the rest."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from pcaserve.engine.threads import map_ahead
from pcaserve.errors import InvalidError
from pcaserve.tables import notation
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.report import Reading
from pcaserve.tables.sources import BodyFile, Source
from pcaserve.tables.table import Table, no_rows
from pcaserve.tables.text import arff, dialect, vectors
from pcaserve.tables.text.blocks import Block, QuotedBlocks
from pcaserve.tables.text.grid import Grid, Parsed

BULK_BYTES = 1 << 16  # less is quicker cell by cell
SLOW_BYTES = 1 << 18  # how much becomes Python strings at once
MIN_HEAD_LINES = 8
_FILLED = re.compile(rb"[^\n\t ,;|]").search
_GLUED = re.compile(r'(?i)[a-z)\]"]-?\d+(\.\d+)?$|^-?\d+\.\d+"?[a-z]').search


def tables(
    file: Source, options: ReadOptions, limits: Limits, known: Columns | None
) -> Iterator[Table]:
    source = QuotedBlocks(file, options.encoding, limits)
    blocks = iter(source)
    head = _head(blocks, options.skip_rows or 0)
    labels: list[int] = []
    if arff.is_arff(head.text):
        blocks, labels = arff.as_csv(chain([head], blocks))
        head = _head(blocks, 0)
        options = options.model_copy(update={"delimiter": ",", "header": True, "skip_rows": 0})
    elif dialect.is_quoted_whole(head.text):
        head, blocks = dialect.unquoted_whole(head), map(dialect.unquoted_whole, blocks)

    first_line, lines = head.line, _lines(head)
    if declared := dialect.declared(lines[0]):
        first_line, lines = first_line + 1, lines[1:]
    if options.vector or options.fitted_vector:
        delimiter = options.delimiter or declared or vectors.delimiter_of(lines, options)
        top = vectors.split(lines, first_line, delimiter)
        if found := vectors.find_layout(top, options):
            reading = Reading(delimiter=delimiter, encoding=source.encoding or "utf-8")
            rest = (vectors.split(_lines(block), block.line, delimiter) for block in blocks)
            yield from vectors.tables(top, rest, found, reading, options, limits)
            reading["encoding"] = source.encoding or "utf-8"
            return
    delimiter = options.delimiter or declared or dialect.detect(lines, known)
    rows = dialect.split(lines, first_line, delimiter)
    if b"\n" not in head.text and first_line == 1 and rows.cells and options.header is None:
        _check_not_glued(rows.cells[0])
    grid = Grid(rows, options, limits, known, delimiter, dialect.quotes_names(lines, delimiter))
    grid.make_labels(labels)
    grid.reading["encoding"] = source.encoding or "utf-8"
    if table := grid.convert(rows.after(grid.start)):
        yield table
    del head, rows, lines

    filled = (block for block in blocks if _FILLED(block.text))  # exports can end in a million ,,,
    if not grid.is_full and (second := next(filled, None)):
        yield from _rest(chain([second], filled), delimiter, grid)
    grid.reading["encoding"] = source.encoding or "utf-8"
    grid.finish()


def _rest(blocks: Iterable[Block], delimiter: str, grid: Grid) -> Iterator[Table]:
    for block, parsed in _in_bulk(blocks, delimiter, grid):
        if table := parsed and grid.accept(parsed, range(block.line, block.line + block.lines)):
            yield table
            continue
        # Most of a block with one odd line in it is still regular.
        pieces = QuotedBlocks(BodyFile(block.text), "utf-8", grid.limits, SLOW_BYTES)
        placed = (piece._replace(line=block.line + piece.line - 1) for piece in pieces)
        for piece, parsed in _in_bulk(placed, delimiter, grid):
            table = parsed and grid.accept(parsed, range(piece.line, piece.line + piece.lines))
            if table := table or grid.convert(dialect.split(_lines(piece), piece.line, delimiter)):
                yield table
            if grid.is_full:
                return


def _in_bulk(
    blocks: Iterable[Block], delimiter: str, grid: Grid
) -> Iterator[tuple[Block, Parsed | None]]:
    from pcaserve.tables.text import bulk  # a small table isn't worth importing pyarrow for

    def parse(task: tuple[Block, bulk.Plan]) -> tuple[Block, Parsed | None]:
        block, plan = task
        return block, bulk.parse(block, plan) if len(block.text) > BULK_BYTES else None

    def plan() -> bulk.Plan:
        return bulk.Plan(delimiter, grid.width, grid.kept, frozenset(grid.spelled), grid.notation)

    return map_ahead(parse, ((block, plan()) for block in blocks))


def _head(blocks: Iterator[Block], skip: int) -> Block:
    """Enough lines to judge by, after the first `skip`."""
    head = Block(skip + 1, b"", 0)
    for block in blocks:
        if block.line + block.lines <= skip + 1:
            continue
        if block.line <= skip:
            block = Block.of(skip + 1, block.text.split(b"\n", skip + 1 - block.line)[-1])
        head = Block.of(head.line, head.text + block.text) if _FILLED(head.text) else block
        if head.lines >= MIN_HEAD_LINES and _FILLED(head.text):
            break
    if not _FILLED(head.text):
        raise no_rows()
    return head


def _lines(block: Block) -> list[str]:
    text = block.text.decode().rstrip("\x1a")  # DOS ends files with ^Z
    return text.removesuffix("\n").split("\n")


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
