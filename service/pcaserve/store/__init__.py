"""Where models are kept."""

from pathlib import Path

from pcaserve.errors import UnavailableError
from pcaserve.store.base import Store
from pcaserve.store.directory import DirectoryStore


def open_store(location: str) -> Store:
    if "://" not in location:
        return DirectoryStore(Path(location).expanduser())
    if not location.startswith(("redis://", "rediss://", "unix://")):
        raise UnavailableError("store_unavailable", "A store is a directory or a redis:// URL.")
    from pcaserve.store.redis import RedisStore  # slow to import

    store = RedisStore(location)
    store.refuse_unsafe_settings()
    return store
