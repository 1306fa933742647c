"""What a schema's metadata says of its columns: pandas' index and classes, and a reply's labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson
import pyarrow as pa

from pcaserve.tables.columnar import arrays

_LABELS_KEY = b"pcaserve.labels"  # in a reply: how many columns at the left are labels
_PANDAS_KEY = b"pandas"
_UNNAMED_INDEX = "__index_level_"
_PANDAS_TYPES = {  # the logical type and numpy's, for each type of label
    pa.string(): ("unicode", "object"),
    pa.bool_(): ("bool", "bool"),
    pa.int64(): ("int64", "int64"),
    pa.float64(): ("float64", "float64"),
}


@dataclass
class Roles:
    index: set[str] = field(default_factory=set)  # the columns that store a pandas index
    labels: set[str] = field(default_factory=set)  # others that are labels, whatever they hold
    row_numbers: range = range(0)  # a RangeIndex, which takes no column


def roles(schema: Any) -> Roles:
    """These are hints, and anyone can write them, so what makes no sense is ignored."""
    stored = schema.metadata or {}
    found = Roles()
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        found = _pandas_roles(orjson.loads(stored[_PANDAS_KEY]), schema)
    with suppress(ValueError, LookupError):
        count = int(stored[_LABELS_KEY])
        found.labels.update(schema.names[:count])
    return found


def for_reply(label_count: int, index: Sequence[tuple[Any, str | None]]) -> dict[bytes, bytes]:
    """`index` has each level's field, and its name in pandas."""
    metadata = {_LABELS_KEY: str(label_count).encode()}
    if index:
        pandas = {
            "index_columns": [level.name for level, _ in index],
            "column_indexes": [],
            "columns": [_pandas_column(level, name) for level, name in index],
        }
        metadata[_PANDAS_KEY] = orjson.dumps(pandas)
    return metadata


def unnamed_index(level: int) -> str:
    return f"{_UNNAMED_INDEX}{level}__"


def shown_name(name: str) -> str:
    return "" if name.startswith(_UNNAMED_INDEX) else name


def _pandas_roles(pandas: Any, schema: Any) -> Roles:
    found = Roles()
    for level in pandas["index_columns"]:
        if isinstance(level, str):
            if schema.get_all_field_indices(level):
                found.index.add(level)
        elif level["kind"] == "range":
            row_numbers = range(level["start"], level["stop"], level["step"])
            if len(row_numbers):  # an OverflowError if no table could be so long
                found.row_numbers = row_numbers
    for column in pandas["columns"]:
        if column["pandas_type"] == "categorical" and _holds_text(schema, column["field_name"]):
            found.labels.add(column["field_name"])
    return found


def _holds_text(schema: Any, name: str) -> bool:
    at = schema.get_field_index(name)
    return bool(at >= 0 and arrays.is_text(arrays.value_type(schema.field(at).type)))


def _pandas_column(level: Any, name: str | None) -> dict[str, Any]:
    pandas_type, numpy_type = _PANDAS_TYPES[level.type]
    return {
        "name": name,
        "field_name": level.name,
        "pandas_type": pandas_type,
        "numpy_type": numpy_type,
        "metadata": None,
    }
