"""JSON Lines: a record or a list on each line."""

import sys
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, BinaryIO

import orjson

from pcaserve.errors import PcaserveError, UnreadableError
from pcaserve.tables import json_cells, json_dense, json_vectors
from pcaserve.tables.json_cells import Slice
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body, BodyFile, Source
from pcaserve.tables.table import Table
from pcaserve.tables.text.blocks import Blocks

BLOCK_BYTES = 1 << 20


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    return json_cells.read(lambda: _slices(BodyFile(body), options, limits), options, limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    return json_cells.read_batches(_slices(file, options, limits), options, limits)


def _slices(file: Source, options: ReadOptions, limits: Limits) -> Iterator[Slice]:
    left = options.max_rows or sys.maxsize
    for first_line, block, _ in Blocks(file, options.encoding, limits, BLOCK_BYTES):
        numbered = enumerate(block.split(b"\n"), first_line)
        texts = {line: bare for line, text in numbered if (bare := text.strip())}
        if len(texts) > left:  # later lines needn't even be JSON
            texts = dict(islice(texts.items(), left))
        if not texts:
            continue
        left -= len(texts)
        rows = _in_bulk(texts.values(), options.vector or options.fitted_vector, limits)
        yield Slice(rows or [_parse(text, line) for line, text in texts.items()], list(texts))


def _in_bulk(lines: Collection[bytes], key: str | None, limits: Limits) -> Table | list[Any] | None:
    """None unless each line gives one row. `key` is that of any vectors."""
    if not {line[:1] + line[-1:] for line in lines} <= {b"[]", b"{}"}:
        return None
    text = b"[%b]" % b",".join(lines)
    if key and orjson.dumps(key) in text:
        try:
            records = json_vectors.parse_in_bulk(text, key, limits)
        except PcaserveError:  # which has yet to be traced to its line
            return None
        return records if records and len(records) == len(lines) else None
    table = json_dense.read(text, limits)
    return table if table and len(table.values) == len(lines) else None


def _parse(text: bytes, line: int) -> Any:
    try:
        return parse(text)
    except UnreadableError:
        detail = f"Line {line} isn't valid JSON. Put one whole record or list on each line."
        raise UnreadableError("invalid_json", detail, line=line) from None
    except PcaserveError as error:
        error.line = line
        raise
