"""A fit over files: summarize each, and merge the summaries in a tree."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO

from pcaserve.errors import PcaserveError, UnreadableError
from pcaserve.jobs.clusters import Cluster
from pcaserve.jobs.files import File
from pcaserve.models import fitting
from pcaserve.models.folding import Folded, fold_tables
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.streaming import read_batches
from pcaserve.tables.table import Table, no_rows

POLL_SECONDS = 0.1


class StoppedError(Exception):
    """Nobody wants this fit any more."""


def fit_files(
    files: Sequence[File],
    options: FileFitOptions,
    limits: Limits,
    cluster: Cluster,
    watch: Callable[[float], object],
) -> Model:
    """`watch` hears the share done; it may raise."""
    watch(0)
    columns = _columns(files, options, limits)

    read_bytes, stopped = dict.fromkeys(files, 0), False

    def note(file: File, position: int) -> None:
        if stopped:
            raise StoppedError
        read_bytes[file] = position

    leaves: dict[File, Any] = {}

    def subtree(part: Sequence[File]) -> Any:
        """Depth first, so that summaries are merged as they come instead of piling up."""
        if len(part) > 1:
            half = len(part) // 2
            return cluster.submit(_merged, subtree(part[:half]), subtree(part[half:]))
        leaf = cluster.submit(
            fold_file, part[0], options, limits, columns, note if cluster.is_local else None
        )
        leaves[part[0]] = leaf
        return leaf

    total = sum(file.size for file in files) or 1
    root = subtree(files)
    try:
        while not cluster.wait(root, POLL_SECONDS):
            for file in [file for file, leaf in leaves.items() if leaf.done()]:
                if error := leaves.pop(file).exception():
                    raise error
                read_bytes[file] = file.size
            watch(sum(read_bytes.values()) / total)
        leaves.clear()
        folded: Folded | None = root.result()
    finally:
        stopped = True
        cluster.cancel([root, *leaves.values()])
    if folded is None:
        raise no_rows()
    return fitting.fit_folded(folded, options)


def _columns(files: Sequence[File], options: FileFitOptions, limits: Limits) -> Columns:
    """The first rows settle them for all."""
    for file in files:
        with _unless_empty(), _opened(file) as opened:
            head = islice(read_batches(opened, file.media_type, options, limits), 1)
            return fold_tables(head, options, limits).columns
    raise no_rows()


def fold_file(
    file: File,
    options: FileFitOptions,
    limits: Limits,
    columns: Columns,
    note: Callable[[File, int], None] | None,
) -> Folded | None:
    """None for a file without rows."""

    def tables(opened: BinaryIO) -> Iterator[Table]:
        for table in read_batches(opened, file.media_type, options, limits):
            if note:
                note(file, opened.tell())
            yield table

    with _unless_empty(), _opened(file) as opened:
        return fold_tables(tables(opened), options, limits, columns)
    return None


def _merged(first: Folded | None, later: Folded | None) -> Folded | None:
    return first.merge(later) if first and later else first or later


@contextmanager
def _unless_empty() -> Iterator[None]:
    """A partition may well have a header and no rows."""
    try:
        yield
    except PcaserveError as error:
        if error.code != "empty_table":
            raise


@contextmanager
def _opened(file: File) -> Iterator[BinaryIO]:
    """Whatever goes wrong names the file."""
    try:
        with file.open() as opened:
            yield opened
    except PcaserveError as error:
        error.file = file.name
        raise
    except OSError as error:  # its own text would show the server's paths
        cause = error.strerror or "the storage failed"
        raise UnreadableError("unreadable_file", f"{file.name} can't be read: {cause}.") from None
