"""A worker's models in memory, bounded in bytes."""

from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from threading import Lock

from cachetools import LRUCache

from pcaserve.models.model import Model

# Beside its file's bytes, a model in use holds a copy of its components, and Python objects.
MEMORY_PER_FILE_BYTE = 3


@dataclass(slots=True)
class Entry:
    """`confirmed` is when the store was last asked, on the monotonic clock."""

    model: Model
    file_bytes: int
    confirmed: float

    @property
    def size(self) -> int:
        return MEMORY_PER_FILE_BYTE * self.file_bytes


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self._entries: LRUCache[str, Entry] = LRUCache(max_bytes, attrgetter("size"))
        self._lock = Lock()

    def get(self, key: str) -> Entry | None:
        with self._lock:
            try:
                return self._entries[key]
            except KeyError:
                return None

    def keep(self, key: str, entry: Entry) -> None:
        with self._lock, suppress(ValueError):  # larger than the whole cache
            self._entries[key] = entry

    def forget(self, key: str) -> None:
        with self._lock:
            self._entries.pop(key, None)
