"""A request with an `Idempotency-Key`: the first one's reply is kept, and its retries get that."""

from itertools import chain
from typing import Any

import orjson

from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply
from pcaserve.errors import NotFoundError
from pcaserve.scheduling import tasks
from pcaserve.settings import MB
from pcaserve.store.claims import Claim

KEPT_REPLY_BYTES = 64 * MB


def claim(request: ApiRequest, key: bytes, fresh_id: str) -> Claim:
    return request.models.claims.claim(key, request.route_path, request.fingerprint(), fresh_id)


def to_keep(request: ApiRequest, reply: Reply[Any]) -> bytes | None:
    """A line of JSON with the headers, and then the body. The reply can still be sent."""
    chunks, size = [], 0
    rest = iter(reply.chunks)
    for chunk in rest:
        chunks.append(bytes(chunk))
        size += len(chunk)
        tasks.reserve(2 * size, "reply")
        if size > KEPT_REPLY_BYTES:
            reply.chunks = chain(chunks, rest)
            return None
    reply.chunks = chunks
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    return b"".join([orjson.dumps([request.header(b"accept"), headers]), b"\n", *chunks])


async def earlier_reply(request: ApiRequest, key: bytes) -> Reply[Any] | None:
    """None if the work must be done: no try has finished, or its reply wasn't kept."""
    models = request.models
    first = await request.wait_for(models.claims.find, key)
    if first is None or not first.is_done:
        return None
    if not await request.wait_for(models.has, first.id):
        await _check(request, first)
        raise NotFoundError(
            "model_not_found",
            f"This Idempotency-Key made {first.id}, which has since been deleted or has expired."
            " To fit again, use a new key.",
        )
    kept = await request.wait_for(models.claims.reply, first.id)
    if kept is None:
        return None
    await request.hold(len(kept))
    start = kept.index(b"\n") + 1
    accept, headers = orjson.loads(kept[:start])
    if accept != request.header(b"accept"):
        return None
    await _check(request, first)
    reply: Reply[Any] = Reply([memoryview(kept)[start:]])
    return created(request, reply.with_headers(headers), first.id)


def created(request: ApiRequest, reply: Reply[Any], model_id: str) -> Reply[Any]:
    reply.status = 201
    location = request.path_to(f"/v1/models/{model_id}")
    return reply.with_headers({"location": location, "model-id": model_id})


async def _check(request: ApiRequest, first: Claim) -> None:
    await request.skim()
    first.check(request.route_path, request.fingerprint())
