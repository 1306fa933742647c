"""The stored models, behind this worker's cache."""

from contextlib import suppress
from operator import itemgetter
from threading import Lock
from typing import Any

from cachetools import LRUCache

from pcaserve.errors import DamagedError, NotFoundError, quoted
from pcaserve.store import model_file
from pcaserve.store.directory import DirectoryStore
from pcaserve.store.model import MODEL_ID, Model

# Beside its file's bytes, a model in use holds a copy of its components, and Python objects.
MEMORY_PER_FILE_BYTE = 3


class Models:
    def __init__(self, store: DirectoryStore, cache_bytes: int) -> None:
        self._store = store
        self._cache: LRUCache[str, tuple[Model, int]] = LRUCache(cache_bytes, itemgetter(1))
        self._lock = Lock()

    def add(self, model: Model) -> None:
        self._store.put(f"{model.id}.npy", model_file.encode(model))

    def cached(self, model_id: str) -> Model | None:
        """Models never change, so the store need only confirm that this one wasn't deleted."""
        with self._lock:
            entry = self._cache.get(model_id)
        return entry[0] if entry and self._store.has(f"{model_id}.npy") else None

    def load(self, model_id: str) -> Model:
        data = self._store.get(_key(model_id))
        if data is None:
            raise _not_found(model_id)
        try:
            model = model_file.decode(data)
        except DamagedError as error:
            error.detail += " Restore it from a backup, or delete it and fit again."
            raise
        with self._lock, suppress(ValueError):  # larger than the whole cache
            self._cache[model_id] = model, MEMORY_PER_FILE_BYTE * len(data)
        return model

    def delete(self, model_id: str) -> None:
        if not self._store.delete(_key(model_id)):
            raise _not_found(model_id)
        with self._lock:
            self._cache.pop(model_id, None)

    def page(self, after: str | None, count: int) -> tuple[list[dict[str, Any]], str | None]:
        """Summaries, newest first, and the id that the next page comes after."""
        keys = self._store.keys(after, count + 1)
        ids = [key.removesuffix(".npy") for key in keys]
        summaries = [self._summary(id) for id in ids[:count] if MODEL_ID.fullmatch(id)]
        return list(filter(None, summaries)), ids[count - 1] if len(ids) > count else None

    def _summary(self, model_id: str) -> dict[str, Any] | None:
        head = self._store.get(_key(model_id), model_file.HEAD_BYTES)
        try:
            return None if head is None else model_file.read_summary(head)
        except DamagedError as error:
            return {"id": model_id, "error": error.detail}


def _key(model_id: str) -> str:
    if not MODEL_ID.fullmatch(model_id):
        raise _not_found(model_id)
    return f"{model_id}.npy"


def _not_found(model_id: str) -> NotFoundError:
    return NotFoundError(
        "model_not_found",
        f"There is no model {quoted(model_id, 60)}. GET /v1/models lists those that exist.",
    )
