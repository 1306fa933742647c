"""A store in a directory, which the workers of one machine share."""

import errno
import fcntl
import heapq
import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcaserve.errors import UnavailableError
from pcaserve.store.base import disk_full, over_quota

ABANDONED_SECONDS = 3600


class DirectoryStore:
    is_local, lease_seconds = True, 0.001

    def __init__(self, root: Path) -> None:
        self.root, self._drafts = root.absolute(), root.absolute() / ".drafts"
        self._prefix = f"{self.root}{os.sep}"
        self._syncs = defaultdict[str, _SharedSync](_SharedSync)
        _make(self._drafts)
        for draft in self._drafts.iterdir():  # left by a crash; a young one may be in use
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    draft.unlink()

    def put(self, key: str, data: bytes) -> None:
        def publish(draft: str, path: str) -> None:
            with self._renaming():
                os.rename(draft, path)

        self._write(key, data, publish)

    def add(self, key: str, data: bytes, quota: int | None = None) -> bool:
        def publish(draft: str, path: str) -> None:
            if quota is None:
                self._move_unless_taken(draft, path)
            else:
                with _Tally(Path(path).parent) as tally:
                    if not self.has(key) and tally.recount_if_stale() + len(data) > quota:
                        raise over_quota(quota)
                    self._move_unless_taken(draft, path)
                    tally.change(len(data))

        return self._write(key, data, publish)

    def get(self, key: str, limit: int | None = None) -> bytes | None:
        path = self._prefix + key
        with _as_store_errors():
            try:
                return _read(path, limit)
            except OSError as error:
                if error.errno not in (errno.EIO, errno.ESTALE):
                    raise
            # On FUSE and NFS, replacing a file can fail a read of it that is under way.
            with self._renaming():
                return _read(path, limit)

    def has(self, key: str) -> bool:
        return os.access(self._prefix + key, os.F_OK)

    def delete(self, key: str) -> bool:
        path = self.root / key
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
            names = os.listdir(self.root / folder)
            return heapq.nlargest(count, (n for n in names if before is None or n < before))
        return []

    @contextmanager
    def lock(self, folder: str) -> Iterator[None]:
        with _as_store_errors():
            _make(self.root / folder)
            descriptor = _locked(self.root / folder)
        try:
            yield
        finally:
            os.close(descriptor)

    def check(self) -> None:
        if not os.access(self._drafts, os.W_OK):
            raise UnavailableError("store_unavailable", "The store's folder isn't writable.")

    def _move_unless_taken(self, draft: str, path: str) -> None:
        """A hard link does that in one step. A rename would replace, so it needs a look first."""
        try:
            os.link(draft, path)
        except FileExistsError, FileNotFoundError:
            raise
        except OSError:  # volumes without hard links refuse them with all sorts of codes
            with self._renaming():
                with suppress(FileNotFoundError):
                    os.stat(path)
                    raise FileExistsError(path) from None
                os.rename(draft, path)
        else:
            os.unlink(draft)

    @contextmanager
    def _renaming(self) -> Iterator[None]:
        """No other thread or process renames meanwhile."""
        descriptor = _locked(self._drafts)
        try:
            yield
        finally:
            os.close(descriptor)

    def _write(self, key: str, data: bytes, publish: Callable[[str, str], None]) -> bool:
        """The data reaches the disk before it gets its name, so no reader sees half of it."""
        draft, path = f"{self._drafts}{os.sep}{secrets.token_hex(8)}", self._prefix + key
        folder, is_new = os.path.dirname(path), True
        with _as_store_errors():
            try:
                _write_through(draft, data)
                try:
                    publish(draft, path)
                except FileNotFoundError:
                    _make(Path(folder))
                    publish(draft, path)
            except BaseException as error:
                Path(draft).unlink(missing_ok=True)
                if not isinstance(error, FileExistsError):
                    raise
                is_new = False
            self._syncs[folder].after_change(folder)
        return is_new


class _SharedSync:
    """One fsync of a folder serves every change that was made before it began."""

    def __init__(self) -> None:
        self._lock, self._begun = threading.Lock(), 0.0

    def after_change(self, folder: str) -> None:
        changed = time.monotonic()
        with self._lock:
            if self._begun <= changed:
                begun = time.monotonic()
                _sync(folder)
                self._begun = begun


class _Tally:
    """A folder's bytes, kept in a file beside it, under a lock.

    The figure is stamped with the folder's time of change. So a crash, a file removed by hand or
    a server without a quota only causes a recount.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder.with_suffix(".bytes")
        self._total: int | None = None

    def __enter__(self) -> _Tally:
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


def _read(path: str, limit: int | None) -> bytes | None:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return file.read(limit)
    return None


def _write_through(path: str, data: bytes) -> None:
    # Each system call waits for the GIL afterwards, so O_SYNC saves more than the fsync.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_SYNC, 0o600)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _sync(folder: Path | str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file shares have no fsync for folders
            raise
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
