"""The formats, and which of them a body is in. A format's module is imported on first use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from mmap import mmap
from typing import Protocol, cast

from pcaserve.errors import UnreadableError, UnsupportedError, quoted
from pcaserve.tables.options import ReadOptions
from pcaserve.tables.table import Frame, Limits, Table

# A large upload is an anonymous memory map: it slices, finds and lends its buffer as bytes do.
Body = bytes | bytearray | mmap
Chunks = Iterable[bytes | memoryview]


class Codec(Protocol):
    """What a format's module offers. Only formats in `WRITABLE` have `write`."""

    def read(self, body: Body, options: ReadOptions, limits: Limits) -> Table: ...

    def write(self, frame: Frame) -> Chunks: ...


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    media_types: tuple[str, ...]
    signature: re.Pattern[bytes]
    quick: bool = False  # a small body is little work: it can't expand, and imports nothing big

    @cached_property
    def codec(self) -> Codec:
        return cast(Codec, import_module(f"pcaserve.tables.{self.module}"))


JSON = Format(
    "json", "json", ("application/json",), re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]"), quick=True
)
NPY = Format("npy", "npy", ("application/x-npy",), re.compile(rb"\x93NUMPY"), quick=True)

# In the order in which their signatures are tried.
FORMATS = (JSON, NPY)
WRITABLE = {format.name: format for format in (NPY,)}

_BY_MEDIA_TYPE = {media_type: format for format in FORMATS for media_type in format.media_types}
_UNDECLARED = {"", "application/x-www-form-urlencoded", "application/octet-stream"}


def identify(body: Body, media_type: str) -> Format:
    """The format that `media_type` names or, where it says nothing, that the first bytes show."""
    if not body:
        raise UnreadableError("empty_body", "The body is empty. Post a table, such as [[1, 2]].")
    if media_type in _BY_MEDIA_TYPE:
        return _BY_MEDIA_TYPE[media_type]
    what = f"The content type {quoted(media_type)} isn't known"
    if media_type in _UNDECLARED:
        for format in FORMATS:
            if format.signature.match(body):
                return format
        what = "The body's first bytes match no known format"
    known = ", ".join(format.media_types[0] for format in FORMATS)
    raise UnsupportedError("unknown_format", f"{what}. Send one of: {known}.")
