"""A file of any length, in any format that can be read a part at a time, as a run of Tables."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO

from pcaserve.errors import UnsupportedError
from pcaserve.tables import formats, gzip
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import peek
from pcaserve.tables.table import Table

HEAD_BYTES = 1 << 20  # enough to hold the first line of JSON Lines


def read_batches(
    file: BinaryIO, media_type: str, options: ReadOptions, limits: Limits
) -> Iterator[Table]:
    head, file = peek(file, HEAD_BYTES)
    with ExitStack() as stack:
        if head.startswith(gzip.MAGIC):
            head, file = peek(stack.enter_context(gzip.opened(file)), HEAD_BYTES, seek=False)
            media_type = gzip.inner_type(media_type)
        format = None if media_type.startswith("multipart/") else formats.identify(head, media_type)
        if format in (None, formats.XLSX) or (format == formats.PARQUET and not file.seekable()):
            raise UnsupportedError(
                "not_streamable",
                "Forms, workbooks and uploaded Parquet can't be read as they arrive."
                " Stream CSV, JSON, JSON Lines, npy or Arrow: curl -X POST -T FILE.",
            )
        assert format is not None
        yield from format.codec.read_batches(file, options, limits)
