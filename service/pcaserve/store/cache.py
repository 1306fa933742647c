"""A worker's models in memory, bounded in bytes."""

from dataclasses import dataclass
from operator import attrgetter
from threading import Lock

import cachetools

from pcaserve.models.model import Model

# Beside its file's bytes, a model in use holds a copy of its components, and Python objects.
MEMORY_PER_FILE_BYTE = 3


@dataclass(slots=True)
class Entry:
    model: Model
    file_bytes: int
    trusted_until: float = 0  # on the monotonic clock

    @property
    def size(self) -> int:
        return MEMORY_PER_FILE_BYTE * self.file_bytes


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self._entries: cachetools.Cache[str, Entry] = cachetools.LRUCache(
            max_bytes, attrgetter("size")
        )
        self._lock = Lock()

    def peek(self, key: str) -> Entry | None:
        """This counts as no use, and so needs no lock. An entry in use is kept again each lease."""
        try:
            return cachetools.Cache.__getitem__(self._entries, key)
        except KeyError:
            return None

    def keep(self, key: str, entry: Entry) -> None:
        if entry.size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = entry

    def forget(self, key: str) -> None:
        with self._lock:
            self._entries.pop(key, None)
