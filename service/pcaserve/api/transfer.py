"""Bodies from and to the ASGI server."""

import asyncio
import mmap
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from pcaserve.api.replies import Reply
from pcaserve.errors import TooLargeError
from pcaserve.settings import MB
from pcaserve.tables.formats import Body

SEND_BYTES = MB
MAP_BYTES = 8 * MB


async def read_body(headers: dict[bytes, bytes], receive: Receive, limit: int) -> Body:
    # Before the first read, so that a client waiting for "100 Continue" never uploads.
    if (declared := int(headers.get(b"content-length", 0))) > limit:
        raise _too_large(limit)
    body: bytearray | mmap.mmap = _reserve(declared) if declared > MAP_BYTES else bytearray()
    size = 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk: bytes = message.get("body", b"")
        if size + len(chunk) > limit:
            raise _too_large(limit)
        if not message.get("more_body") and not size:
            return chunk
        body[size : size + len(chunk)] = chunk  # joining a list would need the memory twice
        size += len(chunk)
        if not message.get("more_body"):
            return body


def _reserve(size: int) -> mmap.mmap:
    """Memory that costs nothing until it is written, and then faults in as huge pages."""
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # only some Linux kernels have them
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


async def send_reply(reply: Reply, send: Send) -> None:
    headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
    chunks = reply.chunks
    if reply.media_type:
        headers.append((b"content-type", reply.media_type.encode()))
    length = sum(map(len, chunks)) if isinstance(chunks, list | tuple) else None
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


def _too_large(limit: int) -> TooLargeError:
    return TooLargeError(
        "body_too_large",
        f"The body is over the limit of {limit / MB:g} MiB. Send fewer rows or a binary format,"
        " or raise --max-body-mb.",
    )
