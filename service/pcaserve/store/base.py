"""What a store must do. Keys are paths such as `tenant/models/name`, made only of checked parts."""

from contextlib import AbstractContextManager
from typing import Protocol

from pcaserve.errors import StoreFullError


class Store(Protocol):
    """Every change is whole and durable before it returns."""

    is_local: bool
    """Whether a short read is quick enough for the event loop."""

    lease_seconds: float
    """How long workers trust an answer, since asking is a large part of a small transform.

    A delete or a move waits as long before it is acknowledged.
    """

    def put(self, key: str, data: bytes) -> None: ...

    def add(self, key: str, data: bytes, quota: int | None = None) -> bool:
        """`put`, unless the key exists, and only if its folder then holds at most `quota` bytes."""

    def get(self, key: str, limit: int | None = None) -> bytes | None: ...

    def has(self, key: str) -> bool: ...

    def delete(self, key: str) -> bool: ...

    def names(self, folder: str, before: str | None, count: int) -> list[str]:
        """The last `count` names in the folder that sort before `before`, descending."""

    def lock(self, folder: str) -> AbstractContextManager[object]:
        """Held by one thread of one replica at a time."""

    def check(self) -> None:
        """Raise unless the store can be written to."""


def over_quota(quota: int) -> StoreFullError:
    return StoreFullError(
        "quota_exceeded",
        f"This model would take the stored ones past their quota of {quota:,} bytes."
        " Delete some, or fit with store=false.",
    )


def disk_full() -> StoreFullError:
    return StoreFullError("store_full", "The store has no room left. Delete models, or make room.")
