"""A store in a directory, which the workers of one machine share."""

import errno
import fcntl
import heapq
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcaserve.errors import UnavailableError
from pcaserve.store.base import disk_full, over_quota

ABANDONED_SECONDS = 3600


class DirectoryStore:
    lease_seconds = 0.0

    def __init__(self, root: Path) -> None:
        self._root, self._drafts = root.absolute(), root.absolute() / ".drafts"
        self._prefix = f"{self._root}{os.sep}"
        _make(self._drafts)
        for draft in self._drafts.iterdir():  # left by a crash; a young one may be in use
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    draft.unlink()

    def put(self, key: str, data: bytes) -> None:
        with self._draft(key, data) as (draft, path):
            draft.replace(path)

    def add(self, key: str, data: bytes, quota: int | None = None) -> bool:
        with self._draft(key, data) as (draft, path), suppress(FileExistsError):
            if quota is None:
                os.link(draft, path)
                return True
            with _Tally(path.parent) as tally:
                if not path.exists() and tally.recount_if_stale() + len(data) > quota:
                    raise over_quota(quota)
                os.link(draft, path)
                tally.change(len(data))
            return True
        return False

    def get(self, key: str, limit: int | None = None) -> bytes | None:
        path = self._prefix + key
        with _as_store_errors(), suppress(FileNotFoundError), open(path, "rb") as file:  # noqa: PTH123
            return file.read(limit)
        return None

    def has(self, key: str) -> bool:
        return os.access(self._prefix + key, os.F_OK)

    def delete(self, key: str) -> bool:
        path = self._root / key
        with _as_store_errors(), suppress(FileNotFoundError):
            with _Tally(path.parent) as tally:
                size = path.stat().st_size
                path.unlink()
                tally.change(-size)
            _sync(path.parent)
            return True
        return False

    def names(self, folder: str, before: str | None, count: int) -> list[str]:
        with _as_store_errors(), suppress(FileNotFoundError):
            names = os.listdir(self._root / folder)  # noqa: PTH208 (Path objects are much slower)
            return heapq.nlargest(count, (n for n in names if before is None or n < before))
        return []

    @contextmanager
    def lock(self, folder: str) -> Iterator[None]:
        with _as_store_errors():
            _make(self._root / folder)
            descriptor = _locked(self._root / folder)
        try:
            yield
        finally:
            os.close(descriptor)

    def check(self) -> None:
        if not os.access(self._drafts, os.W_OK):
            raise UnavailableError("store_unavailable", "The store's folder isn't writable.")

    @contextmanager
    def _draft(self, key: str, data: bytes) -> Iterator[tuple[Path, Path]]:
        """The data on the disk, and the path to give it, so that no reader sees it half written."""
        draft, path = self._drafts / secrets.token_hex(8), self._root / key
        with _as_store_errors():
            try:
                _make(path.parent)
                with draft.open("xb", buffering=0) as file:
                    rest = memoryview(data)
                    while rest:
                        rest = rest[file.write(rest) :]
                    os.fsync(file)
                yield draft, path
            finally:
                draft.unlink(missing_ok=True)
            _sync(path.parent)


class _Tally:
    """A folder's bytes, kept in a file beside it, under a lock.

    The figure is stamped with the folder's time of change. So a crash, a file removed by hand or
    a server without a quota only causes a recount.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder.with_suffix(".bytes")
        self._total: int | None = None

    def __enter__(self) -> "_Tally":
        self._descriptor = _locked(self._folder)
        with suppress(OSError, ValueError):
            stamp, total = map(int, self._file.read_text().split())
            self._total = total if stamp == self._folder.stat().st_mtime_ns else None
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def recount_if_stale(self) -> int:
        if self._total is None:
            self._total = sum(entry.stat().st_size for entry in os.scandir(self._folder))
            self.change(0)
        return self._total

    def change(self, size: int) -> None:
        if self._total is not None:
            self._total += size
            with suppress(OSError):  # a full disk must not stop a delete
                self._file.write_text(f"{self._folder.stat().st_mtime_ns} {self._total}")


def _locked(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _make(folder: Path) -> None:
    if not folder.is_dir():
        _make(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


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
            raise disk_full() from error
        raise UnavailableError(
            "store_unavailable", f"The store can't be used: {error.strerror}."
        ) from error
