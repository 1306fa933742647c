"""Record batches to Tables. Sizes are checked before anything is expanded."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from pcaserve.engine.arrays import EPSILON, Floats
from pcaserve.errors import InvalidError, UnreadableError, quoted
from pcaserve.tables import vectors
from pcaserve.tables.batches import BATCH_CELLS, in_step, join, move
from pcaserve.tables.cells import is_meant_as_numbers, put_objects
from pcaserve.tables.columnar import arrays, metadata
from pcaserve.tables.columnar.floats import floats_in
from pcaserve.tables.columnar.labels import LabelReader
from pcaserve.tables.columnar.vectors import VectorConverter
from pcaserve.tables.limits import LABEL_BYTES, Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Labels, Table

MIN_BATCH_ROWS = 256  # fewer would make a wide table pay for its columns too often


@contextmanager
def refusing(code: str, format: str) -> Iterator[None]:
    """pyarrow's messages can quote cells, so none is passed on."""
    try:
        yield
    except pa.ArrowException, OSError, EOFError, ValueError, OverflowError, LookupError:
        raise UnreadableError(
            code,
            f"The body isn't valid {format}, or is cut short. Write it again; with curl, send"
            " files with --data-binary, not -d.",
        ) from None


def batch_rows(width: int) -> int:
    return max(BATCH_CELLS // width, MIN_BATCH_ROWS)


def whole(
    batches: Iterable[Any], schema: Any, rows: int, options: ReadOptions, limits: Limits
) -> Table:
    """The batches are said to have so many `rows`. The limits hold for all of them together."""
    roles = metadata.roles(schema)
    rows = min(rows, options.max_rows or rows)
    table = join(in_step(_tables(batches, schema, roles, rows, options, limits)), limits)
    row_numbers = roles.row_numbers[: options.max_rows]
    # Whoever drops rows with pyarrow leaves the old range behind, and pandas then ignores it too.
    if len(row_numbers) == len(table.values) and row_numbers != range(len(row_numbers)):
        limits.check_text(len(row_numbers) * LABEL_BYTES)
        table.index = list(row_numbers)
        table.is_indexed = True
    return table


def streamed(
    batches: Iterable[Any], schema: Any, options: ReadOptions, limits: Limits
) -> Iterator[Table]:
    """The limits hold for each part."""
    return in_step(_tables(batches, schema, metadata.roles(schema), None, options, limits))


def _tables(
    batches: Iterable[Any],
    schema: Any,
    roles: metadata.Roles,
    whole_rows: int | None,
    options: ReadOptions,
    limits: Limits,
) -> Iterator[Table]:
    if not len(schema):
        return
    converter = None
    offset = 0
    for batch in _first_rows(batches, options.max_rows):
        batch.validate(full=True)  # offsets and indices are otherwise trusted
        converter = converter or _converter_for(batch, schema, roles, options, limits)
        converter.check(whole_rows or batch.num_rows)
        step = batch_rows(converter.width)
        for start in range(0, batch.num_rows, step):
            if whole_rows is None:
                converter.labels.text_bytes = 0
            try:
                table = converter.convert(batch.slice(start, step))
            except InvalidError as error:
                raise move(error, offset) from None
            offset += len(table.values)
            yield table


def _converter_for(
    first: Any, schema: Any, roles: metadata.Roles, options: ReadOptions, limits: Limits
) -> _Converter | VectorConverter:
    position = vectors.find(options, schema.names, len(schema))
    if position is None:
        return _Converter(first, schema, roles, options, limits)
    return VectorConverter(schema, position, roles, options, limits)


def _first_rows(batches: Iterable[Any], max_rows: int | None) -> Iterator[Any]:
    """No batch is asked for after the last that is needed: its size may not have been checked."""
    rows = 0
    for batch in batches:
        if max_rows and rows + batch.num_rows >= max_rows:
            yield batch.slice(0, max_rows - rows)
            return
        if batch.num_rows:
            yield batch
        rows += batch.num_rows


class _Place(NamedTuple):
    source: int  # the column in the batch
    target: int  # its first column in the Table
    width: int = 1


class _Converter:
    """Knows where each Arrow column goes in the Table. A vector takes a column for each entry."""

    def __init__(
        self, first: Any, schema: Any, roles: metadata.Roles, options: ReadOptions, limits: Limits
    ) -> None:
        self.labels = LabelReader(options, limits)
        self._roles = roles
        self._limits = limits
        self._names: list[str] = []
        self._epsilons: list[float] = []  # 0 for a label
        # Plain floats are most of a table, and are copied together.
        self._float_sources: list[int] = []
        self._float_targets: list[int] = []
        self._numbers: list[_Place] = []
        self._vectors: list[_Place] = []
        self._labels: list[_Place] = []

        kinds = first.schema.types
        for source, name in enumerate(schema.names):
            self._add(first, source, name, kinds[source])

        self.width = len(self._names)
        # One bare vector is a matrix, as in an npy file.
        self._is_named = not (len(schema) == 1 and self._vectors)
        self._dtype = np.float64 if EPSILON in self._epsilons else np.float32
        own = float(np.finfo(self._dtype).eps)
        self._epsilon = np.maximum(self._epsilons, own) if max(self._epsilons) > own else None

    def check(self, rows: int) -> None:
        self._limits.check(rows, self.width)
        self._limits.check_text(rows * len(self._labels) * LABEL_BYTES)

    def convert(self, batch: Any) -> Table:
        table = Table(self._with_floats(batch), self._names if self._is_named else None)
        table.epsilon = self._epsilon
        table.is_indexed = bool(self._roles.index)
        for source, target, _ in self._numbers:
            values, positions = arrays.decoded(arrays.storage(batch.column(source)))
            table.values[:, target] = arrays.floats(values)[positions]
        for source, target, width in self._vectors:
            _fill_vectors(table, arrays.storage(batch.column(source)), target, width)
        for source, target, _ in self._labels:
            column = arrays.storage(batch.column(source))
            self._fill_labels(table, column, batch.field(source).name, target)
        return table

    def _add(self, first: Any, source: int, name: str, stored: Any) -> None:
        target = len(self._names)
        is_declared = name in self._roles.index or name in self._roles.labels
        if stored in arrays.PLAIN_FLOATS and not is_declared:
            self._float_sources.append(source)
            self._float_targets.append(target)
            self._add_numbers([name], stored)
            return
        column = first.column(source)
        kind = arrays.value_type(stored)
        if arrays.is_vector(kind):
            width = arrays.vector_width(column)
            self._limits.check(1, target + width)
            self._vectors.append(_Place(source, target, width))
            self._add_numbers([f"{name}_{entry}" for entry in range(width)], kind.value_type)
        elif arrays.is_number(kind) and not is_declared and not _is_long_id(name, column):
            self._numbers.append(_Place(source, target))
            self._add_numbers([metadata.shown_name(name)], kind)
        else:
            self._labels.append(_Place(source, target))
            self._names.append(metadata.shown_name(name))
            self._epsilons.append(0.0)

    def _add_numbers(self, names: list[str], kind: Any) -> None:
        self._names += names
        self._epsilons += [arrays.EPSILONS.get(kind, EPSILON)] * len(names)

    def _with_floats(self, batch: Any) -> Floats:
        """The table's values, with the plain columns of floats filled in."""
        if len(self._float_sources) == self.width:
            return floats_in(batch)
        shape = (batch.num_rows, self.width)
        if not self._float_sources:
            return np.empty(shape, self._dtype)
        values = np.empty(shape, self._dtype, order="F")
        values[:, self._float_targets] = floats_in(batch.select(self._float_sources))
        return values

    def _fill_labels(self, table: Table, column: Any, name: str, at: int) -> None:
        table.values[:, at] = np.nan
        kind = arrays.value_type(column.type)
        cells = self.labels.cells(column)
        if cells is None:
            what = f"holds {quoted(str(kind))}, not numbers or text."
            fault = table.fault("not_a_number", what, None, at)
            table.labels[at] = Labels([None] * len(column), fault=fault)
            return

        if name in self._roles.index:
            table.labels[at] = Labels(cells, "row_names")
        elif name in self._roles.labels:
            table.labels[at] = Labels(cells)
        elif types.is_boolean(kind):  # by the type, since a batch may have only gaps
            values, positions = arrays.decoded(column)
            table.values[:, at] = arrays.floats(values)[positions]
            table.labels[at] = Labels(cells, "boolean")
        elif arrays.is_text(kind) and _spells_numbers(cells):
            put_objects(table, at, cells)
        else:
            table.labels[at] = Labels(cells)


def _spells_numbers(cells: list[Any]) -> bool:
    counts = Counter(filter(None, cells))
    return bool(counts) and is_meant_as_numbers(counts)


def _is_long_id(name: str, column: Any) -> bool:
    """A float would round it."""
    if name not in ("id", "ID", "Id") or not types.is_integer(column.type):
        return False
    return bool(np.any(np.abs(arrays.floats(column[:BATCH_CELLS])) >= 2**53))


def _fill_vectors(table: Table, column: Any, start: int, width: int) -> None:
    lengths = arrays.floats(column.value_lengths())
    present = ~np.isnan(lengths)
    if (wrong := present & (lengths != width)).any():
        row = int(wrong.argmax())
        what = f"starts a list of {lengths[row]:.0f} numbers, not {width}. Give all one length."
        raise table.fault("ragged_row", what, row, start)
    arrays.copy_lists(column, present, table.values[:, start : start + width])
