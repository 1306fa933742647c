"""The bytes that readers start from: a whole body, or a file."""

import io
import sys
from mmap import mmap
from typing import Any, BinaryIO, Protocol

import numpy as np

# A large upload is an anonymous memory map: it slices, finds and lends its buffer as bytes do.
Body = bytes | bytearray | mmap

_SHORT_BYTES, _RARE_BYTES = 8192, 2048
_COUNT_STEP = 1 << 18


class Source(Protocol):
    def read(self, size: int, /) -> bytes: ...


class BodyFile:
    """A body as a file. `BytesIO` would copy all of one that isn't `bytes`."""

    def __init__(self, body: Body) -> None:
        self._rest = memoryview(body)

    def read(self, size: int, /) -> bytes:
        piece, self._rest = self._rest[:size], self._rest[size:]
        return bytes(piece)


def read_fully(file: Source, size: int) -> bytes:
    """A socket may give less than was asked for, which must not change how a table is read."""
    pieces = []
    while size > 0 and (piece := file.read(size)):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def count_byte(text: Body, byte: bytes, start: int = 0, end: int = sys.maxsize) -> int:
    """`bytes.count` is several times slower than `find` for a rare byte, and than numpy else."""
    if min(end, len(text)) - start < _SHORT_BYTES:
        return text[start:end].count(byte)
    count, at = 0, start
    while count < 8 + (at - start) // _RARE_BYTES:
        if not (at := text.find(byte, at, end) + 1):
            return count
        count += 1
    codes = np.frombuffer(text, np.uint8)[at:end]
    for at in range(0, len(codes), _COUNT_STEP):  # in slices that stay in the cache
        count += int(np.count_nonzero(codes[at : at + _COUNT_STEP] == byte[0]))
    return count


def peek(file: BinaryIO, size: int, *, seek: bool = True) -> tuple[bytes, BinaryIO]:
    """The first bytes, and a file that still starts with them."""
    head = file.read(size)
    if seek and file.seekable():
        file.seek(0)
        return head, file
    return head, io.BufferedReader(_Rejoined(head, file))


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))
