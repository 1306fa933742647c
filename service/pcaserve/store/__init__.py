"""Where models are kept."""

from pathlib import Path

from pcaserve.errors import UnavailableError
from pcaserve.store.base import Store
from pcaserve.store.directory import DirectoryStore


def open_store(location: str) -> Store:
    if "://" not in location:
        return _open_directory(Path(location).expanduser())
    if not location.startswith(("redis://", "rediss://", "unix://")):
        raise UnavailableError("store_unavailable", "A store is a directory or a redis:// URL.")
    from pcaserve.store.redis import RedisStore  # slow to import

    store = RedisStore(location)
    store.refuse_unsafe_settings()
    return store


def _open_directory(root: Path) -> Store:
    try:
        return DirectoryStore(root)
    except OSError as error:
        raise UnavailableError(
            "store_unavailable",
            f"Models can't be kept in {root}: {error.strerror}."
            " Give --store a writable directory or a redis:// URL.",
        ) from error
