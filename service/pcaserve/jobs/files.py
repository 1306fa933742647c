"""The files that a job may read: those under one root, on a disk or in S3."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, BinaryIO, cast

from pcaserve.errors import InvalidError, quoted
from pcaserve.tables.formats import media_type_of

MAX_FILES = 100_000
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    """`name` is what the caller knows it by. A local file must still lie `within` when opened."""

    name: str
    location: str
    size: int
    within: str | None = None

    @property
    def media_type(self) -> str:
        return media_type_of(self.name)

    def open(self) -> BinaryIO:
        if self.location.startswith("s3://"):
            filesystem, path = _s3(self.location)
            return cast(BinaryIO, filesystem.open_input_file(path))
        file = Path(self.location).open("rb")  # noqa: SIM115 (the caller closes it)
        # A link may have been put in its place since the job was accepted.
        real = Path(self.location).resolve()
        if self.within and not (
            real.is_relative_to(self.within)
            and os.path.samestat(real.stat(), os.fstat(file.fileno()))
        ):
            file.close()
            raise _outside()
        return file


def find(root: str, source: str) -> list[File]:
    """The files that a path or a glob names under `root`. A folder means all below it."""
    parts = [part for part in source.split("/") if part not in ("", ".")]
    if (
        source.startswith("/")
        or ".." in parts
        or any(mark in source for mark in ("://", "\0", "\\"))
    ):
        raise _outside()
    found = _find_in_s3(root, parts) if root.startswith("s3://") else _find_on_disk(root, parts)
    if not found:
        raise InvalidError(
            "no_files", f"No file under the data root matches {quoted(source, 200)}."
        )
    if len(found) > MAX_FILES:
        raise InvalidError(
            "too_many_files", f"Over {MAX_FILES:,} files match. Fit parts, and merge."
        )
    return sorted(found, key=lambda file: file.name)


def _find_on_disk(root: str, parts: list[str]) -> list[File]:
    base = Path(root).expanduser().resolve()
    fixed = _fixed(parts)
    start = base.joinpath(*fixed)
    if not start.resolve().is_relative_to(base):
        raise _outside()
    # The walk follows no link to a folder, so it never lists anything outside.
    paths = [start] if os.path.isfile(start) else []  # noqa: PTH113 (false for an overlong name)
    paths += (Path(folder, name) for folder, _, names in os.walk(start) for name in names)
    found = {}
    for path in paths:
        if _matches(relative := path.relative_to(base).parts, parts):
            if not (real := path.resolve()).is_relative_to(base):
                raise _outside()
            if real.is_file():  # by its real path, so that a link doesn't count a file twice
                found[real] = File("/".join(relative), str(real), real.stat().st_size, str(base))
    return list(found.values())


def _find_in_s3(root: str, parts: list[str]) -> list[File]:
    from pyarrow import fs

    filesystem, base = _s3(root)
    start = "/".join([base, *_fixed(parts)])
    entries = [filesystem.get_file_info(start)]
    if not entries[0].is_file:
        entries = filesystem.get_file_info(
            fs.FileSelector(start, allow_not_found=True, recursive=True)
        )
    names = {entry.path.removeprefix(f"{base}/"): entry.size for entry in entries if entry.is_file}
    return [
        File(name, f"s3://{base}/{name}", size)
        for name, size in names.items()
        if _matches(tuple(name.split("/")), parts)
    ]


def _s3(url: str) -> tuple[Any, str]:
    """Credentials, region and endpoint come from the usual AWS_ variables."""
    from pyarrow import fs

    return fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL")), url.removeprefix(
        "s3://"
    ).rstrip("/")


def _fixed(parts: list[str]) -> list[str]:
    return parts[: next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), None)]


def _matches(path: tuple[str, ...], pattern: list[str]) -> bool:
    """Wildcards pass over names such as _SUCCESS and .part-0.crc, which Spark leaves about."""
    positions = {0}  # how much of the pattern the path so far may have used
    pattern = [*pattern, "**"]
    for name in path:
        for at, part in enumerate(pattern):
            if at in positions and part == "**":
                positions.add(at + 1)
        hidden = name.startswith((".", "_"))
        positions = {
            at + (part != "**")
            for at, part in enumerate(pattern)
            if at in positions and fnmatchcase(name, part) and (not hidden or part[0] == name[0])
        }
    return any(set(pattern[at:]) == {"**"} for at in positions)


def _outside() -> InvalidError:
    return InvalidError(
        "invalid_source",
        "source must be a path or a glob within the data root: no leading slash, no .., no URL,"
        " and no link that leads out.",
    )
