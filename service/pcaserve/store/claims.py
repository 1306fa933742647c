"""Idempotency keys: the first request with a key decides the id, and its retries get the same."""

import hashlib
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import orjson

from pcaserve.errors import InvalidError, StoreFullError
from pcaserve.store import expiry
from pcaserve.store.base import Store

REMEMBERED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Claim:
    request: str  # a digest of it
    id: str
    time: float
    route: str | None = None
    is_done: bool = False

    def check(self, route: str, request: str) -> None:
        if self.request != request or self.route not in (route, None):
            raise InvalidError(
                "idempotency_key_reused",
                "This Idempotency-Key came with a different request before. Use a new key.",
            )


class Claims:
    """One tenant's."""

    def __init__(self, store: Store, tenant: str, quota: int | None) -> None:
        self._store, self._tenant, self._quota = store, tenant, quota

    def find(self, key: bytes) -> Claim | None:
        found = self._store.get(self._name(key))
        return None if found is None else Claim(**orjson.loads(found))

    def claim(self, key: bytes, route: str, request: str, new_id: str) -> Claim:
        """That of the first request with this key."""
        while (first := self.find(key)) is None:
            claim = Claim(request, new_id, time.time(), route)
            expiry.schedule(self._store, self._name(key), claim.time + REMEMBERED_SECONDS)
            self._store.add(self._name(key), orjson.dumps(asdict(claim)))
        first.check(route, request)
        return first

    def finish(self, key: bytes, claim: Claim, reply: bytes | None, ttl: float | None) -> None:
        """Note that the model is stored, and keep its reply if there is room."""
        name, seconds = (
            self._reply_name(claim.id),
            min(ttl or REMEMBERED_SECONDS, REMEMBERED_SECONDS),
        )
        with suppress(StoreFullError):
            self._store.put(self._name(key), orjson.dumps(asdict(replace(claim, is_done=True))))
            if reply is not None:
                expiry.schedule(self._store, name, claim.time + seconds)
                self._store.add(name, reply, self._quota)

    def reply(self, model_id: str) -> bytes | None:
        return self._store.get(self._reply_name(model_id))

    def forget_reply(self, model_id: str) -> None:
        """It holds the model's numbers, and so goes with it."""
        self._store.delete(self._reply_name(model_id))

    def _name(self, key: bytes) -> str:
        return f"{self._tenant}/claims/{hashlib.sha256(key).hexdigest()}"

    def _reply_name(self, model_id: str) -> str:
        return f"{self._tenant}/replies/{model_id}"
