"""Weka's ARFF, rewritten as CSV. Every line keeps its number."""

import re
from collections.abc import Iterator
from itertools import chain

from pcaserve.errors import InvalidError
from pcaserve.tables.table import no_rows
from pcaserve.tables.text.blocks import Block

_QUOTED = rb"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rb"(?im)^[ \t]*@attribute\s+(%b|[^\s{]+)\s*(\S+)" % _QUOTED)
_DATA = re.compile(rb"(?im)^[ \t]*@data\b.*")
_QUOTED_OR_COMMENT = re.compile(rb"%b|%%.*" % _QUOTED)
_NUMERIC_TYPE = re.compile(rb"(?i)numeric|real|integer").match
_SPARSE_ROW = re.compile(rb"(?m)^[ \t]*\{").search

is_arff = re.compile(rb"(?i)(?:\s|%.*)*+@relation\s").match


def as_csv(blocks: Iterator[Block]) -> tuple[Iterator[Block], list[int]]:
    """The blocks from the names on, and the columns that aren't declared as numbers."""
    attributes: list[tuple[bytes, bytes]] = []
    for block in blocks:
        data = _DATA.search(block.text)
        attributes += _ATTRIBUTE.findall(block.text, 0, data.start() if data else len(block.text))
        if data:
            names = b",".join(_in_quotes(name) for name, _ in attributes)
            line = block.line + block.text.count(b"\n", 0, data.start())
            first = _rewritten(Block.of(line, block.text[data.end() :]))
            labels = [at for at, (_, kind) in enumerate(attributes) if not _NUMERIC_TYPE(kind)]
            return chain([Block.of(line, names + first.text)], map(_rewritten, blocks)), labels
    raise no_rows()


def _rewritten(block: Block) -> Block:
    if b"{" in block.text and (sparse := _SPARSE_ROW(block.text)):
        line = block.line + block.text.count(b"\n", 0, sparse.start())
        message = f"Line {line} is a sparse ARFF row. Save the file with every cell, or as CSV."
        raise InvalidError("not_a_table", message, line=line)
    if not any(mark in block.text for mark in b"'\"%"):
        return block
    return block._replace(text=_QUOTED_OR_COMMENT.sub(_cell_or_nothing, block.text))


def _cell_or_nothing(found: re.Match[bytes]) -> bytes:
    return b"" if found[0].startswith(b"%") else _in_quotes(found[0])


def _in_quotes(cell: bytes) -> bytes:
    if cell.startswith((b"'", b'"')):
        cell = re.sub(rb"\\(.)", rb"\1", cell[1:-1])
    return b'"%b"' % cell.replace(b'"', b'""')
