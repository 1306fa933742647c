"""The files that a job may read: those under one root, on a disk or in S3."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from pcaserve.errors import ForbiddenError, InvalidError, quoted
from pcaserve.jobs import s3
from pcaserve.jobs.lakes import check_outside_tables
from pcaserve.tables.formats import media_type_of

MAX_FILES = 100_000
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    """A file as it was listed. `name` is what the caller knows it by.

    When it is read, it must have the same size and time and, on a disk, still lie `within`.
    """

    name: str
    location: str
    size: int
    modified: float
    within: str | None = None

    @property
    def media_type(self) -> str:
        return media_type_of(self.name)


def find(root: str, source: str) -> list[File]:
    """The files that a path or a glob names under `root`. A folder means all below it."""
    parts = [part for part in source.split("/") if part not in ("", ".")]
    if (
        source.startswith("/")
        or ".." in parts
        or any(mark in source for mark in ("://", "\0", "\\"))
    ):
        raise outside_root()
    if root.startswith("s3://"):
        try:
            found = _find_in_s3(root, parts)
        except OSError as error:
            raise s3.explained(error) from None
    else:
        found = _find_on_disk(root, parts)
    if not found:
        raise InvalidError(
            "no_files", f"No file under the data root matches {quoted(source, 200)}."
        )
    if len(found) > MAX_FILES:
        raise InvalidError(
            "too_many_files", f"Over {MAX_FILES:,} files match. Fit parts, and merge."
        )
    return sorted(found, key=lambda file: file.name)


def named(path: str) -> File:
    """One local file, wherever it lies."""
    file = _local_file(path, Path(path).resolve(), None)
    check_outside_tables({Path(file.location): path}, _list_folder)
    return file


def _find_on_disk(root: str, parts: list[str]) -> list[File]:
    base = Path(root).expanduser().resolve()
    fixed = _fixed(parts)
    start = base.joinpath(*fixed)
    if not start.resolve().is_relative_to(base):
        raise outside_root()
    # The walk follows no link to a folder, so it never lists anything outside.
    paths = [start] if os.path.isfile(start) else []  # noqa: PTH113 (false for an overlong name)
    paths += (Path(folder, name) for folder, _, names in os.walk(start) for name in names)
    found = {}
    for path in paths:
        if _matches(relative := path.relative_to(base).parts, parts):
            if not (real := path.resolve()).is_relative_to(base):
                raise outside_root()
            if real.is_file():  # by its real path, so that a link doesn't count a file twice
                found[real] = _local_file("/".join(relative), real, str(base))
    check_outside_tables({real: file.name for real, file in found.items()}, _list_folder)
    return list(found.values())


def _local_file(name: str, real: Path, within: str | None) -> File:
    status = real.stat()
    return File(name, str(real), status.st_size, status.st_mtime, within)


def _list_folder(folder: PurePath) -> list[str]:
    try:
        return [entry.name for entry in Path(folder).iterdir()]
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return []


def _find_in_s3(root: str, parts: list[str]) -> list[File]:
    filesystem, base = s3.connect(root)
    start = "/".join([base, *_fixed(parts)])
    entries = [filesystem.get_file_info(start)]
    if not entries[0].is_file:
        entries = s3.list_files(filesystem, start, recursive=True)
    found = []
    listed: dict[PurePath, list[str]] = defaultdict(list)
    for entry in entries:
        path, name = PurePosixPath(entry.path), entry.path.removeprefix(f"{base}/")
        listed[path.parent].append(path.name)
        if _matches(tuple(name.split("/")), parts):
            modified = s3.modified(filesystem, entry)
            found.append(File(name, f"s3://{entry.path}", entry.size, modified))

    def list_folder(folder: PurePath) -> list[str]:
        if folder.is_relative_to(start):
            return listed.get(folder, [])
        return _list_s3_folder(filesystem, folder)

    check_outside_tables({PurePosixPath(base, file.name): file.name for file in found}, list_folder)
    return found


def _list_s3_folder(filesystem: Any, folder: PurePath) -> list[str]:
    if len(folder.parts) == 1:  # that would be another bucket
        return []
    try:
        entries = s3.list_files(filesystem, str(folder), recursive=False)
    except OSError as error:
        if isinstance(s3.explained(error), ForbiddenError):  # credentials may be for one prefix
            return []
        raise
    return [entry.base_name for entry in entries]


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


def outside_root() -> InvalidError:
    return InvalidError(
        "invalid_source",
        "source must be a path or a glob within the data root: no leading slash, no .., no URL,"
        " and no link that leads out.",
    )
