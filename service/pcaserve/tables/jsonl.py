"""JSON Lines: a record or a list on each line."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from pcaserve.errors import PcaserveError, UnreadableError
from pcaserve.tables import json_batches
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body, BodyFile, Source
from pcaserve.tables.table import Table
from pcaserve.tables.text.blocks import Blocks

BLOCK_BYTES = 1 << 20


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    return json_batches.read(lambda: _parts(BodyFile(body), options, limits), options, limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    return json_batches.batches(_parts(file, options, limits), options, limits)


def _parts(file: Source, options: ReadOptions, limits: Limits) -> Iterator[json_batches.Part]:
    for first_line, block, _ in Blocks(file, options.encoding, limits, BLOCK_BYTES):
        numbered = enumerate(block.split(b"\n"), first_line)
        if not (texts := {line: bare for line, text in numbered if (bare := text.strip())}):
            continue
        rows = None
        if {text[:1] + text[-1:] for text in texts.values()} <= {b"[]", b"{}"}:
            rows = json_batches.as_numbers(b",".join(texts.values()), limits)
        if rows is not None and json_batches.length(rows) == len(texts):
            yield rows, list(texts)
        else:
            yield [_parse(text, line) for line, text in texts.items()], list(texts)


def _parse(text: bytes, line: int) -> Any:
    try:
        return parse(text)
    except UnreadableError:
        detail = f"Line {line} isn't valid JSON. Put one whole record or list on each line."
        raise UnreadableError("invalid_json", detail, line=line) from None
    except PcaserveError as error:
        error.line = line
        raise
