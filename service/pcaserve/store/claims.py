"""Idempotency keys: the first request with a key decides the id, and its retries get the same."""

import hashlib
import time

import orjson

from pcaserve.errors import InvalidError
from pcaserve.store import expiry
from pcaserve.store.base import Store

REMEMBERED_SECONDS = 24 * 3600


def claim(store: Store, tenant: str, key: bytes, request: str, new_id: str) -> tuple[str, float]:
    """The id and the time of the first request with this key. `request` is a digest of it."""
    name = f"{tenant}/claims/{hashlib.sha256(key).hexdigest()}"
    while (found := store.get(name)) is None:
        now = time.time()
        expiry.schedule(store, name, now + REMEMBERED_SECONDS)
        store.add(name, orjson.dumps({"request": request, "id": new_id, "time": now}))
    first = orjson.loads(found)
    if first["request"] != request:
        raise InvalidError(
            "idempotency_key_reused",
            "This Idempotency-Key came with a different request before. Use a new key.",
        )
    return first["id"], first["time"]
