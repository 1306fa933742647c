"""S3: the connection, and its failures in words."""

import os
import random
import re
import time
from functools import cache
from typing import Any

from pcaserve.errors import ForbiddenError, PcaserveError, UnavailableError
from pcaserve.scheduling import tasks

ATTEMPTS = 6  # of each request; the pauses between them double, and add up to 31 s at most
MIN_READ_BYTES = 4096  # more than any error document has


def connect(url: str) -> tuple[Any, str]:
    """A filesystem, and the URL's path in it. The usual AWS_ variables set it up."""
    filesystem = _filesystem(os.environ.get("AWS_ENDPOINT_URL"), ATTEMPTS)
    return filesystem, url.removeprefix("s3://").rstrip("/")


@cache
def _filesystem(endpoint: str | None, attempts: int) -> Any:
    """One for the process: making or dropping one can stop every thread while requests are out."""
    from pyarrow import fs

    retries = fs.AwsStandardS3RetryStrategy(max_attempts=attempts)
    return fs.S3FileSystem(endpoint_override=endpoint, retry_strategy=retries)


def read(source: Any, size: int) -> bytes:
    """The next bytes of an open object.

    pyarrow receives an error document into the buffer meant for the bytes. If it doesn't fit, the
    cause is lost and the request isn't retried. So a short read is widened, and an object that is
    too small for that is retried here.
    """
    position, length = source.tell(), source.size()
    end = length if size < 0 else min(position + size, length)
    if end <= position:
        return b""
    start = max(min(position, length - MIN_READ_BYTES), 0)
    data = _read_at(source, start, max(end - start, MIN_READ_BYTES))
    source.seek(end)
    return data[position - start : end - start]


def _read_at(source: Any, start: int, size: int) -> bytes:
    for retry in range(ATTEMPTS - 1):
        try:
            return bytes(source.read_at(size, start))
        except OSError as error:
            if "Failed to flush response stream" not in str(error):
                raise
        with tasks.waiting():
            time.sleep(random.uniform(0, 2**retry))
        tasks.checkpoint()
    return bytes(source.read_at(size, start))


def list_files(filesystem: Any, folder: str, *, recursive: bool) -> list[Any]:
    from pyarrow import fs

    selector = fs.FileSelector(folder, allow_not_found=True, recursive=recursive)
    return [entry for entry in filesystem.get_file_info(selector) if entry.is_file]


def modified(filesystem: Any, entry: Any) -> float:
    """A listed time with one or two decimals, as rclone writes some, reaches us as 0."""
    nanoseconds = entry.mtime_ns or filesystem.get_file_info(entry.path).mtime_ns or 0
    return float(nanoseconds / 1e9)


def explained(error: OSError) -> PcaserveError:
    """pyarrow gives the cause only as text, which also has paths that callers mustn't see."""
    found = re.search(r"AWS Error (.*?) during", str(error))
    cause = found[1] if found else ""
    if re.search("ACCESS_DENIED|ACCESS_KEY|SIGNATURE|TOKEN|status 40[13]|Token", cause):
        return ForbiddenError(
            "data_denied",
            "S3 denied access. Check that the credentials are valid, and may list and get objects.",
        )
    if re.search("SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|status (429|503)", cause):
        return UnavailableError(
            "data_throttled",
            f"S3 is throttling requests, and refused {ATTEMPTS} attempts."
            " Try again later, or with fewer workers.",
        )
    return UnavailableError(
        "data_unavailable", "S3 can't be reached, or failed to answer. Try again later."
    )
