"""Opening a file so that all its bytes are of one version, and faults of storage are told apart."""

import io
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, cast

from pcaserve.errors import ConflictError, PcaserveError, UnreadableError
from pcaserve.jobs import s3
from pcaserve.jobs.files import File, outside_root


@contextmanager
def opened(file: File) -> Iterator[BinaryIO]:
    """Whatever goes wrong names the file. What was read holds only once this has been left."""
    kind = _S3Object if file.location.startswith("s3://") else _LocalFile
    try:
        with kind(file) as stored:
            version = stored.version()
            try:
                yield cast(BinaryIO, stored)
            finally:
                # Also after an error, since a mix of two versions looks like a damaged file.
                if stored.version() != version:
                    raise _changed()
    except PcaserveError as error:
        error.file = file.name
        raise


class _Stored(io.RawIOBase):
    """A file whose reads fail with our own errors. Readers would take an OSError for damage."""

    _source: Any = None

    @abstractmethod
    def version(self) -> object:
        """What any write alters. Raises if this is no longer the file that was listed."""

    @abstractmethod
    def _read(self, size: int) -> bytes: ...

    @abstractmethod
    def _explained(self, error: OSError) -> PcaserveError: ...

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise _changed() from None
        except OSError as error:
            raise self._explained(error) from None

    def read(self, size: int = -1) -> bytes:
        with self._explaining():
            return self._read(size)

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._source.seek(offset, whence))

    def tell(self) -> int:
        return int(self._source.tell())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if self._source is not None:
            self._source.close()
        super().close()


class _LocalFile(_Stored):
    def __init__(self, file: File) -> None:
        self._file = file
        with self._explaining():
            self._source = Path(file.location).open("rb")  # noqa: SIM115 (see close)

    def version(self) -> object:
        file = self._file
        with self._explaining():
            # A link may have been put in its place since the job was accepted.
            real = Path(file.location).resolve()
            if file.within and not real.is_relative_to(file.within):
                raise outside_root()
            status = os.fstat(self._source.fileno())
            is_in_place = os.path.samestat(real.stat(), status)
        if not is_in_place or (status.st_size, status.st_mtime) != (file.size, file.modified):
            raise _changed()
        return status.st_ctime_ns  # which a writer can't set back, as it can the other time

    def _read(self, size: int) -> bytes:
        return cast(bytes, self._source.read(size))

    def _explained(self, error: OSError) -> PcaserveError:
        cause = error.strerror or "the storage failed"  # its full text would show the path
        return UnreadableError("unreadable_file", f"The file can't be read: {cause}.")


class _S3Object(_Stored):
    """Each read is a request of its own, which gets whatever the object holds at that moment."""

    def __init__(self, file: File) -> None:
        self._file = file
        with self._explaining():
            self._filesystem, self._path = s3.connect(file.location)
            self._source = self._filesystem.open_input_file(self._path)

    def version(self) -> object:
        with self._explaining(), self._filesystem.open_input_file(self._path) as current:
            size, headers = current.size(), current.metadata()
        modified = datetime.fromisoformat(headers["Last-Modified"].decode()).timestamp()
        # A listing has no ETag, and its times may be finer than this header's whole seconds.
        if size != self._file.size or abs(modified - self._file.modified) > 1:
            raise _changed()
        return headers.get("ETag"), modified

    def _read(self, size: int) -> bytes:
        return s3.read(self._source, size)

    def _explained(self, error: OSError) -> PcaserveError:
        return s3.explained(error)


def _changed() -> ConflictError:
    return ConflictError(
        "file_changed",
        "The file was replaced, changed or deleted during the fit."
        " Start again when nothing is writing to it.",
    )
