"""One Arrow array: what it holds, and its values as floats or labels."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from pcaserve.engine.arrays import Flags, Floats
from pcaserve.tables.columnar.floats import floats_in

PLAIN_FLOATS = {pa.float32(), pa.float64()}
EPSILONS = {pa.float16(): 2.0**-10, pa.float32(): 2.0**-23}  # of those coarser than float64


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


def storage(column: Any) -> Any:
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def decoded(column: Any) -> tuple[Any, Any]:
    """The values that a column uses, and where each row's is. Repeats are never copied."""
    if value_type(column.type) == column.type:
        return column, slice(None)
    if isinstance(column, pa.RunEndEncodedArray):
        rows = np.arange(column.offset, column.offset + len(column))
        runs = np.searchsorted(floats(column.run_ends), rows, side="right")
        return column.values[runs[0] : runs[-1] + 1], runs - runs[0]
    used = pc.dictionary_encode(column.indices, null_encoding="encode")
    values = column.dictionary
    if values.type == pa.string_view():  # which has no `take`; its entries may overlap
        if text_lengths(values).sum() > 4 * values.get_total_buffer_size():
            raise ValueError
        values = values.cast(pa.large_string())
    return values.take(used.dictionary), np.from_dlpack(used.indices)


def floats(column: Any) -> Floats:
    if column.type not in PLAIN_FLOATS:
        if types.is_decimal(column.type):  # the direct cast is off in the last place
            column = column.cast(pa.string())
        column = column.cast(pa.float64(), safe=False)
    return floats_in(pa.RecordBatch.from_arrays([column], [""]))[:, 0]


def copy_lists(column: Any, present: Flags, target: Floats) -> None:
    """Lists as long as the target's rows. A row whose list isn't `present` gets gaps."""
    target[~present] = np.nan
    if present.any():
        rows = slice(None) if present.all() else present
        target[rows] = floats(column.flatten()).reshape(-1, target.shape[1])


def text_lengths(text: Any) -> Floats:
    if text.type == pa.string_view():  # each view is four integers, of which the first is a length
        views = np.frombuffer(text.buffers()[1], np.uint32, 4 * len(text), 16 * text.offset)
        return views[::4]
    return np.nan_to_num(floats(pc.binary_length(text)))


def as_labels(values: Any) -> list[Any] | None:
    """Dates become ISO text. None is for a type that makes no label, such as a struct."""
    kind = values.type
    if types.is_floating(kind):
        return [x if abs(x) < np.inf else None for x in floats(values).tolist()]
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


def vector_width(column: Any) -> int:
    """The length of the first list, and at least 1."""
    column = storage(column)
    if types.is_fixed_size_list(column.type):
        return int(column.type.list_size) or 1
    lengths = column.value_lengths().drop_null()
    return max(int(lengths[0].as_py()), 1) if len(lengths) else 1
