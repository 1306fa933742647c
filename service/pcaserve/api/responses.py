"""An endpoint's reply, and its way to the ASGI server."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import orjson
from starlette.types import Send

from pcaserve.tables.formats import Chunks

# orjson holds the GIL, and a whole reply can be many times the size of its arrays.
CHUNK_CELLS = 1 << 16
SEND_BYTES = 1 << 20


class Reply[Fields]:
    """`Fields` define it as JSON; `bytes` is for a file, and `None` for no content.

    `chunks` in a list or tuple go out with a length, and any others are streamed.
    """

    __slots__ = ("chunks", "headers", "status")

    def __init__(self, chunks: Chunks = (), media_type: str = "", status: int = 200) -> None:
        self.chunks = chunks
        self.status = status
        self.headers = [(b"content-type", media_type.encode())] if media_type else []

    def with_headers(self, headers: Mapping[str, str]) -> Reply[Fields]:
        self.headers += [(name.encode(), value.encode()) for name, value in headers.items()]
        return self

    def as_file(self, name: str, disposition: str = "inline") -> Reply[Fields]:
        """Without the description, /docs would show the bytes as text, and spoil them."""
        self.with_headers({"content-disposition": f'{disposition}; filename="{name}"'})
        return self.with_headers({"content-description": "File Transfer"})

    async def send(self, send: Send) -> None:
        chunks = self.chunks
        length = sum(map(len, chunks)) if isinstance(chunks, (list, tuple)) else None
        if length:
            self.headers.append((b"content-length", b"%d" % length))
        await send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        if length is not None and length <= SEND_BYTES:
            return await send({"type": "http.response.body", "body": b"".join(chunks)})
        for chunk in chunks:
            # The server copies what it can't write at once.
            for at in range(0, len(chunk), SEND_BYTES):
                piece = bytes(chunk[at : at + SEND_BYTES])
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                await asyncio.sleep(0)  # a quick reader would otherwise keep the loop to itself
        return await send({"type": "http.response.body", "body": b""})


def json_reply[Json: Mapping[str, Any]](fields: Json, *, small: bool = False) -> Reply[Json]:
    """`small` saves a look at every field, where the caller knows."""
    is_whole = small or not _is_large(fields)
    return Reply((dumps(fields),) if is_whole else _stream(fields), "application/json")


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, _contiguous, orjson.OPT_SERIALIZE_NUMPY)


def _contiguous(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        return np.ascontiguousarray(value)
    raise TypeError


def _is_large(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_is_large, value.values()))
    if isinstance(value, list):  # of labels, or of the inference protocol's one tensor
        return len(value) > CHUNK_CELLS or (len(value) == 1 and _is_large(value[0]))
    return isinstance(value, np.ndarray) and value.size > CHUNK_CELLS


def _stream(value: Any) -> Iterator[bytes]:
    if not _is_large(value):
        yield dumps(value)
    elif isinstance(value, dict):
        for at, (name, item) in enumerate(value.items()):
            yield (b"," if at else b"{") + dumps(name) + b":"
            yield from _stream(item)
        yield b"}"
    elif len(value) == 1:
        yield from chain([b"["], _stream(value[0]), [b"]"])
    else:
        step = max(1, CHUNK_CELLS * len(value) // getattr(value, "size", len(value)))
        for at in range(0, len(value), step):
            yield b"".join((b"," if at else b"[", memoryview(dumps(value[at : at + step]))[1:-1]))
        yield b"]"
