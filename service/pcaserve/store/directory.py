"""A store in a directory, which the workers of one machine share."""

import errno
import heapq
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcaserve.errors import StoreFullError, UnavailableError

ABANDONED_SECONDS = 3600


class DirectoryStore:
    def __init__(self, root: Path) -> None:
        self._models, self._drafts = root / "models", root / "drafts"
        for folder in (root, self._models, self._drafts):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _sync(root)
        _sync(root.parent)
        self._prefix = f"{self._models}{os.sep}"
        for draft in self._drafts.iterdir():  # left by a crash; a young one may be in use
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    draft.unlink()

    def put(self, key: str, data: bytes) -> None:
        """Whole or not at all, and on the disk before this returns."""
        draft = self._drafts / secrets.token_hex(8)
        with _as_store_errors():
            try:
                with draft.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self._prefix + key)
            except OSError:
                draft.unlink(missing_ok=True)
                raise
            _sync(self._models)

    def get(self, key: str, limit: int = -1) -> bytes | None:
        with _as_store_errors(), suppress(FileNotFoundError), (self._models / key).open("rb") as f:
            return f.read(limit)
        return None

    def has(self, key: str) -> bool:
        return os.access(self._prefix + key, os.F_OK)

    def delete(self, key: str) -> bool:
        with _as_store_errors(), suppress(FileNotFoundError):
            (self._models / key).unlink()
            _sync(self._models)
            return True
        return False

    def keys(self, before: str | None, count: int) -> list[str]:
        with _as_store_errors():
            names = os.listdir(self._models)  # noqa: PTH208 (Path objects are ten times slower)
        return heapq.nlargest(count, (name for name in names if before is None or name < before))

    def check(self) -> None:
        if not all(os.access(folder, os.W_OK) for folder in (self._models, self._drafts)):
            raise UnavailableError("store_unavailable", "The store's folder isn't writable.")


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StoreFullError(
                "store_full", "The store's disk is full. Delete models, or make room."
            ) from error
        raise UnavailableError(
            "store_unavailable", f"The store can't be used: {error.strerror}."
        ) from error
