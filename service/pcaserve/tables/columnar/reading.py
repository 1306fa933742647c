"""Record batches to Tables. Sizes are checked before anything is expanded."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from pcaserve.engine.arrays import EPSILON, Floats
from pcaserve.errors import InvalidError, UnreadableError, quoted
from pcaserve.tables.batches import BATCH_CELLS, move
from pcaserve.tables.columnar.floats import floats_in
from pcaserve.tables.limits import Limits
from pcaserve.tables.notation import looks_numeric
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Label, Labels, Table

LABELS_KEY = b"pcaserve.labels"  # in a reply: how many columns at the left are labels
MIN_BATCH_ROWS = 256  # fewer would make a wide table pay for its columns too often
_EPSILONS = {pa.float16(): 2.0**-10, pa.float32(): 2.0**-23}
_DIRECT = {pa.float32(), pa.float64()}


@contextmanager
def refusing(code: str, format: str) -> Iterator[None]:
    """pyarrow's messages can quote cells, so none is passed on."""
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, ValueError, OverflowError, LookupError):
        raise UnreadableError(
            code,
            f"The body isn't valid {format}, or is cut short. Write it again; with curl, send"
            " files with --data-binary, not -d.",
        ) from None


def tables(
    batches: Iterable[Any], schema: Any, options: ReadOptions, limits: Limits, whole: bool
) -> Iterator[Table]:
    """With `whole`, the limit on text holds for all the batches together."""
    plan, offset = None, 0
    for batch in batches:
        if not batch.num_rows or not batch.num_columns:
            continue
        batch.validate(full=True)  # offsets and indices are otherwise trusted
        plan = plan or _Plan(batch, schema, options, limits)
        step = max(BATCH_CELLS // plan.width, MIN_BATCH_ROWS)
        limits.check(batch.num_rows, plan.width)
        for start in range(0, batch.num_rows, step):
            plan.text_bytes *= whole
            try:
                table = plan.convert(batch.slice(start, step))
            except InvalidError as error:
                raise move(error, offset) from None
            offset += len(table.values)
            yield table


def is_number(kind: Any) -> bool:
    tests = (types.is_floating, types.is_integer, types.is_decimal, types.is_null)
    return any(test(kind) for test in tests)


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_vector(kind: Any) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and is_number(kind.value_type)


def value_type(kind: Any) -> Any:
    """What a column holds, under any encoding."""
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    encoded = isinstance(kind, pa.DictionaryType | pa.RunEndEncodedType)
    if encoded and not types.is_nested(kind.value_type):
        return kind.value_type
    return kind


class _Plan:
    """Where each Arrow column goes in the Table. A vector takes a column for each entry."""

    def __init__(self, first: Any, schema: Any, options: ReadOptions, limits: Limits) -> None:
        self.limits, self.gaps, self.text_bytes = limits, set(options.na_values), 0
        self.index, self.classes = _declared_labels(schema)
        self.direct: tuple[list[int], list[int]] = [], []  # positions in the batch and the Table
        self.others: list[tuple[int, int, int]] = []  # the same, and the width; 0 for labels
        names: list[str] = []
        epsilon: list[float] = []
        narrow = True
        for at, (name, stored) in enumerate(zip(schema.names, first.schema.types, strict=True)):
            kind, width, start = value_type(stored), 1, len(names)
            if stored in _DIRECT and name not in self.index and name not in self.classes:
                self.direct[0].append(at)
                self.direct[1].append(start)
                names.append(name)
            elif is_vector(kind):
                kind, width = kind.value_type, _vector_width(first.column(at))
                limits.check(1, start + width)
                self.others.append((at, start, width))
                names += [f"{name}_{entry}" for entry in range(width)]
            else:
                width = int(is_number(kind) and not self._is_label(name, first.column(at)))
                self.others.append((at, start, width))
                names.append("" if name.startswith("__index_level_") else name)
            narrow = narrow and (kind in _EPSILONS or not width)
            epsilon += [_EPSILONS.get(kind, EPSILON) if width else 0.0] * (width or 1)
        self.width, self.dtype = len(names), np.float32 if narrow else np.float64
        # One bare vector is a matrix, as in an npy file.
        self.names = None if len(schema) == 1 and is_vector(value_type(stored)) else names
        own = float(np.finfo(self.dtype).eps)
        self.epsilon = np.maximum(epsilon, own) if max(epsilon) > own else None

    def convert(self, batch: Any) -> Table:
        table = Table(self._direct_cells(batch), self.names, epsilon=self.epsilon)
        labels = {}
        for at, start, width in self.others:
            column = _storage(batch.column(at))
            if not width:
                table.values[:, start] = np.nan
                labels[start] = self._labels(table, column, batch.field(at).name, start)
            elif is_vector(column.type):
                _fill_vectors(table, column, start, width)
            else:
                values, positions = _decoded(column)
                table.values[:, start] = _floats(values)[positions]
        table.labels = labels
        return table

    def _direct_cells(self, batch: Any) -> Floats:
        """The table's values, with the plain columns of floats filled in."""
        if not self.others:
            return floats_in(batch)
        values = np.empty((batch.num_rows, self.width), self.dtype, "F" if self.direct[0] else "C")
        if self.direct[0]:
            values[:, self.direct[1]] = floats_in(batch.select(self.direct[0]))
        return values

    def _is_label(self, name: str, column: Any) -> bool:
        if name in ("id", "ID", "Id") and types.is_integer(column.type):
            return bool(np.any(np.abs(_floats(column[:BATCH_CELLS])) >= 2**53))  # too long to hold
        return name in self.index or name in self.classes

    def _labels(self, table: Table, column: Any, name: str, at: int) -> Labels:
        values, positions = _decoded(column)
        kind = values.type
        if is_text(kind):
            self.text_bytes += int(_lengths(values)[positions].sum())
            self.limits.check_text(self.text_bytes)
        distinct = _as_labels(values)
        if distinct is None:
            what = f"holds {quoted(str(kind))}, not numbers or text."
            return Labels([None] * len(column), fault=table.fault("not_a_number", what, None, at))
        if self.gaps:
            distinct = [None if cell in self.gaps else cell for cell in distinct]
        cells: list[Label] = np.array(distinct, object)[positions].tolist()
        if name in self.index:
            return Labels(cells, "row_names")
        if is_text(kind) and name not in self.classes:
            numeric = np.array([bool(c and looks_numeric(c)) for c in distinct])[positions]
            if numeric.any() and 2 * numeric.sum() >= len(cells) - cells.count(None):
                strays = (row for row, cell in enumerate(cells) if cell and not numeric[row])
                row = next(strays, int(numeric.argmax()))
                what = (
                    f"is the text {quoted(cells[row])}, in a column of numbers stored as text."
                    " Store them as numbers."
                )
                return Labels(cells, fault=table.fault("not_a_number", what, row, at))
        return Labels(cells)


def _declared_labels(schema: Any) -> tuple[set[str], set[str]]:
    """The columns that the writer marked as its index, and as classes or other labels."""
    metadata = schema.metadata or {}
    with suppress(ValueError, LookupError, TypeError):  # these are hints, and anyone can write them
        if LABELS_KEY in metadata:
            return set(), set(schema.names[: int(metadata[LABELS_KEY])])
        pandas = orjson.loads(metadata[b"pandas"])
        classes = {c["field_name"] for c in pandas["columns"] if c["pandas_type"] == "categorical"}
        worded = {field.name for field in schema if is_text(value_type(field.type))}
        return {name for name in pandas["index_columns"] if type(name) is str}, classes & worded
    return set(), set()


def _storage(column: Any) -> Any:
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _decoded(column: Any) -> tuple[Any, Any]:
    """The values that a column uses, and where each row's is. Repeats are never copied."""
    if value_type(column.type) == column.type:
        return column, slice(None)
    if isinstance(column, pa.RunEndEncodedArray):
        rows = np.arange(column.offset, column.offset + len(column))
        runs = np.searchsorted(_floats(column.run_ends), rows, side="right")
        return column.values[runs[0] : runs[-1] + 1], runs - runs[0]
    used = pc.dictionary_encode(column.indices, null_encoding="encode")
    values = column.dictionary
    if values.type == pa.string_view():  # which has no `take`; its entries may overlap
        if _lengths(values).sum() > 4 * values.get_total_buffer_size():
            raise ValueError
        values = values.cast(pa.large_string())
    return values.take(used.dictionary), np.from_dlpack(used.indices)


def _floats(column: Any) -> Floats:
    if column.type not in _DIRECT:
        if types.is_decimal(column.type):  # the direct cast is off in the last place
            column = column.cast(pa.string())
        column = column.cast(pa.float64(), safe=False)
    return floats_in(pa.RecordBatch.from_arrays([column], [""]))[:, 0]


def _lengths(text: Any) -> Floats:
    if text.type == pa.string_view():  # each view is four integers, of which the first is a length
        views = np.frombuffer(text.buffers()[1], np.uint32, 4 * len(text), 16 * text.offset)
        return views[::4]
    return np.nan_to_num(_floats(pc.binary_length(text)))


def _as_labels(values: Any) -> list[Any] | None:
    kind = values.type
    if types.is_floating(kind):
        return [x if abs(x) < np.inf else None for x in _floats(values).tolist()]
    if is_text(kind) or types.is_boolean(kind) or types.is_integer(kind) or types.is_null(kind):
        return list(values.to_pylist())
    if types.is_timestamp(kind):
        with suppress(pa.ArrowInvalid):  # without a fraction, where none has one
            values = values.cast(pa.timestamp("s", kind.tz))
        text = values.cast(pa.string()).to_pylist()
        return [cell and cell.replace(" ", "T").removesuffix("T00:00:00") for cell in text]
    if (types.is_temporal(kind) and not types.is_interval(kind)) or types.is_decimal(kind):
        return list(values.cast(pa.string()).to_pylist())
    return None


def _vector_width(column: Any) -> int:
    column = _storage(column)
    if types.is_fixed_size_list(column.type):
        return int(column.type.list_size) or 1
    lengths = column.value_lengths().drop_null()
    return (len(lengths) and int(lengths[0].as_py())) or 1


def _fill_vectors(table: Table, column: Any, start: int, width: int) -> None:
    lengths = _floats(column.value_lengths())
    present = ~np.isnan(lengths)
    if (wrong := present & (lengths != width)).any():
        row = int(wrong.argmax())
        what = f"starts a list of {lengths[row]:.0f} numbers, not {width}. Give all one length."
        raise table.fault("ragged_row", what, row, start)
    target = table.values[:, start : start + width]
    target[~present] = np.nan
    if present.any():
        rows = slice(None) if present.all() else present
        target[rows] = _floats(column.flatten()).reshape(-1, width)
