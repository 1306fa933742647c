"""A route's answer: its encoding as JSON, and its way to the ASGI server."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import orjson
from starlette.types import Scope, Send

from pcaserve.tables.formats import Chunks

# orjson holds the GIL, and a whole reply can be many times the size of its arrays.
CHUNK_CELLS = 1 << 16
SEND_BYTES = 1 << 20
SEND_WHOLE = "pcaserve.send_whole"  # our own server has this in a scope's state


@dataclass(slots=True)
class Reply:
    """`chunks` in a list or tuple go out with a length; any others are streamed.

    `commit` stores a new model. It is awaited once nothing else can fail, and before anything is
    sent.
    """

    chunks: Chunks = ()
    status: int = 200
    media_type: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    commit: Callable[[], Awaitable[None]] | None = None


def send_at_once(reply: Reply, scope: Scope) -> bool:
    """Whether the server took the reply whole, which is quicker than ASGI's two messages."""
    chunks, send_whole = reply.chunks, scope.get("state", {}).get(SEND_WHOLE)
    is_usual = reply.status < 300 and reply.media_type and scope["method"] == "POST"
    if not (send_whole and is_usual and type(chunks) is tuple and len(chunks) == 1):
        return False
    if len(body := chunks[0]) > SEND_BYTES:
        return False
    head = f"content-type: {reply.media_type}\r\ncontent-length: {len(body)}\r\n"
    for name, value in reply.headers.items():
        if not value.isprintable():
            return False
        head += f"{name}: {value}\r\n"
    return bool(send_whole(reply.status, head.encode(), body))


async def send_reply(reply: Reply, send: Send) -> None:
    headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
    chunks = reply.chunks
    if reply.media_type:
        headers.append((b"content-type", reply.media_type.encode()))
    length = sum(map(len, chunks)) if isinstance(chunks, (list, tuple)) else None
    if length:
        headers.append((b"content-length", b"%d" % length))
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    if length is not None and length <= SEND_BYTES:
        return await send({"type": "http.response.body", "body": b"".join(chunks)})
    for chunk in chunks:
        for at in range(0, len(chunk), SEND_BYTES):  # the server copies what it can't write at once
            piece = bytes(chunk[at : at + SEND_BYTES])
            await send({"type": "http.response.body", "body": piece, "more_body": True})
            await asyncio.sleep(0)  # a quick reader would otherwise keep the loop to itself
    return await send({"type": "http.response.body"})


def json_reply(fields: dict[str, Any], *, small: bool = False) -> Reply:
    """`small` saves a look at every field, where the caller knows."""
    whole = small or not _is_large(fields)
    return Reply((dumps(fields),) if whole else _stream(fields), 200, "application/json")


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
