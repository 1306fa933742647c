"""gzip around any format. ISA-L inflates about twice as fast as zlib."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from isal import igzip, isal_zlib

from pcaserve.errors import UnreadableError
from pcaserve.tables.sources import Body

MAGIC = b"\x1f\x8b"
_DAMAGE: Any = (igzip.BadGzipFile, EOFError, isal_zlib.error)


@contextmanager
def opened(file: BinaryIO) -> Iterator[BinaryIO]:
    try:
        yield igzip.IGzipFile(fileobj=file)  # type: ignore[no-untyped-call, misc]
    except _DAMAGE:
        raise UnreadableError(
            "invalid_gzip",
            "The body isn't valid gzip, or is cut short. With curl, send files with"
            " --data-binary, not -d.",
        ) from None


def pieces(body: Body, size: int) -> Iterator[bytes]:
    """The inflated body, at most `size` bytes at a time."""
    with opened(io.BytesIO(body)) as stream:
        while piece := stream.read(size):
            yield piece


def inner_type(media_type: str) -> str:
    return "" if "gzip" in media_type else media_type
