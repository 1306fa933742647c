"""A fit over files: summarize each, and merge the summaries in a tree."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from pcaserve.engine.arrays import all_finite
from pcaserve.engine.threads import threads_for_one
from pcaserve.errors import PcaserveError
from pcaserve.jobs.clusters import Cluster
from pcaserve.jobs.files import File
from pcaserve.jobs.opening import opened
from pcaserve.jobs.partitions import Partitions
from pcaserve.models import costs, fitting, steps, work
from pcaserve.models.folding import ROWS_PER_COLUMN, Folded, fold_tables, merged
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions
from pcaserve.scheduling import tasks
from pcaserve.scheduling.tasks import StoppedError
from pcaserve.tables.batches import join
from pcaserve.tables.columns import Columns
from pcaserve.tables.limits import Limits
from pcaserve.tables.parts import PartSelector
from pcaserve.tables.reading import at_most, read_batches
from pcaserve.tables.roles import MIN_ROWS
from pcaserve.tables.table import Table, no_rows

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Reader:
    """How each of a fit's files is read. `columns` is None until the first rows have shown them."""

    options: FileFitOptions
    limits: Limits
    partitions: Partitions
    columns: Columns | None = None

    def tables(self, file: File, stored: BinaryIO) -> Iterator[Table]:
        batches = read_batches(stored, file.media_type, self.options, self.limits, self.columns)
        return map(self.partitions.labelled, batches)

    def fold(self, tables: Iterator[Table]) -> Folded:
        return fold_tables(tables, self.options, self.limits, self.columns)


def fit_files(
    files: Sequence[File],
    options: FileFitOptions,
    limits: Limits,
    cluster: Cluster,
    watch: Callable[[float], object],
    reference: Model | None = None,
) -> Model:
    """`watch` hears the share done; it may raise."""
    watch(0)
    partitions = Partitions(files, options)
    reader = Reader(partitions.other_options(), limits, partitions)
    reader = replace(reader, columns=(columns := _columns(files, reader)))
    is_a_series = any(step.lead for step in steps.parse(options.prepare))
    if options.max_rows or is_a_series or (cluster.is_local and _is_too_wide_to_share(columns)):
        folded = _fold_in_order(files, reader, watch)
    else:
        with tasks.waiting():
            folded = _fold_all(files, reader, cluster, watch)
    tasks.reserve(costs.fit_summary(folded.summary, options).bytes)
    report = partitions.reported(folded.report, folded.columns.width)
    return fitting.fit_folded(replace(folded, report=report), reader.options, reference)


def _is_too_wide_to_share(columns: Columns) -> bool:
    """Whether a summary for each thread might not fit in memory."""
    width, job = len(columns.positions), tasks.current()
    each = work.folding(ROWS_PER_COLUMN * width, width, None).bytes
    return job is not None and (threads_for_one() + 2) * each > job.memory.budget


def _fold_in_order(
    files: Sequence[File], reader: Reader, watch: Callable[[float], object]
) -> Folded:
    """One file after another, as one table."""
    # Closing checks that the last file, if it is left partway, hasn't changed.
    with closing(_in_order(files, reader, watch)) as tables:
        try:
            return reader.fold(at_most(tables, reader.options.max_rows))
        except PcaserveError as error:
            if error.file is None:
                tables.throw(error)  # so that it names the file
            raise


def _fold_all(
    files: Sequence[File], reader: Reader, cluster: Cluster, watch: Callable[[float], object]
) -> Folded:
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
            return cluster.submit(merged, subtree(part[:half]), subtree(part[half:]))
        leaf = cluster.submit(fold_file, part[0], reader, note if cluster.is_local else None)
        leaves[part[0]] = leaf
        return leaf

    total = sum(file.size for file in files) or 1
    root = subtree(files)
    try:
        while not cluster.wait(root, POLL_SECONDS):
            for file in [file for file, leaf in leaves.items() if leaf.done()]:
                if error := cluster.error(leaves.pop(file)):
                    raise error
                read_bytes[file] = file.size
            watch(sum(read_bytes.values()) / total)
        leaves.clear()
        folded: Folded | None = cluster.result(root)
    finally:
        stopped = True
        cluster.cancel([root, *leaves.values()])
    if folded is None:
        raise no_rows()
    return folded


def _columns(files: Sequence[File], reader: Reader) -> Columns:
    """The first rows settle them for all, or as many as it takes to find a cell in each."""
    selector = PartSelector(reader.options, None)
    with closing(_in_order(files, reader)) as tables:
        try:
            for table in _first_joined(tables, reader.limits):
                selector.select(table)
                if selector.is_settled:
                    break
        except PcaserveError as error:
            if error.file is None:
                tables.throw(error)  # so that it names the file
            raise
    return selector.finish()[0]


def _in_order(
    files: Sequence[File], reader: Reader, watch: Callable[[float], object] = lambda _: None
) -> Generator[Table]:
    total, done = sum(file.size for file in files) or 1, 0
    for file in files:
        with _unless_empty(), opened(file) as stored:
            for table in reader.tables(file, stored):
                yield table
                watch((done + stored.tell()) / total)
        done += file.size


def _first_joined(tables: Iterator[Table], limits: Limits) -> Iterator[Table]:
    """Files of a few rows each show what their columns are only together."""
    head = list(islice(tables, 1))
    while head and sum(len(table.values) for table in head) < MIN_ROWS and _is_clean(head[0]):
        if (table := next(tables, None)) is None:
            break
        if not _is_clean(table) or _form(table) != _form(head[0]):
            tables = chain([table], tables)
            break
        head.append(table)
    return chain([join(head, limits)] if head else [], tables)


def _is_clean(table: Table) -> bool:
    """Whether it has no fault or gap, whose place would be lost in a join."""
    numbers = np.delete(table.values, list(table.labels), axis=1)
    return all_finite(numbers) and not any(each.fault for each in table.labels.values())


def _form(table: Table) -> object:
    return table.names, table.values.shape[1], table.labels.keys(), table.conventions.units


def fold_file(
    file: File, reader: Reader, note: Callable[[File, int], None] | None
) -> Folded | None:
    """None for a file without rows."""

    def tables(stored: BinaryIO) -> Iterator[Table]:
        for table in reader.tables(file, stored):
            if note:
                note(file, stored.tell())
            yield table

    with _unless_empty(), opened(file) as stored:
        folded = reader.fold(tables(stored))
        for suspect in folded.extremes.suspects.values() if folded.extremes else ():
            suspect.doubt.file = file.name
        return folded
    return None


@contextmanager
def _unless_empty() -> Iterator[None]:
    """A partition may well have a header and no rows, or no bytes at all."""
    try:
        yield
    except PcaserveError as error:
        if error.code not in ("empty_table", "empty_body"):
            raise
