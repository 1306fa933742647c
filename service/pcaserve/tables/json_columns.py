"""JSON by columns: `{"a": [1, 2]}`, or `{"a": {"0": 1, "1": 2}}` as pandas writes by default."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from types import NoneType
from typing import Any

from pcaserve.errors import InvalidError, PlacedError, quoted
from pcaserve.tables import json_cells, vectors
from pcaserve.tables.limits import Limits
from pcaserve.tables.notation import looks_numeric
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.table import Table


def are_columns(document: dict[str, Any], options: ReadOptions) -> bool:
    """Whether an object without `data` is a table, and not options or rows under another name."""
    if document.keys() <= {"columns", "index", *type(options).model_fields}:
        return False
    kinds = set(map(type, document.values()))
    if kinds == {list}:
        # One list may as well be a row, and words under `columns` are the names of other columns.
        if len(document) == 1 or str in map(type, document.get("columns", ())):
            return False
        first_cells = [column[0] for column in document.values() if column]
    elif kinds == {dict}:
        first_cells = [next(iter(column.values()), None) for column in document.values()]
    else:
        return False
    has_vectors = (options.vector or options.fitted_vector) in document
    return has_vectors or not any(isinstance(cell, list | dict) for cell in first_cells)


def read(
    data: dict[str, Any], names: json_cells.Names, options: ReadOptions, limits: Limits
) -> Table:
    if names is None:
        names = json_cells.checked_text(list(data))
    data = {name: data[name] for name in names if name in data}
    first_name, first = next(iter(data.items()), ("", []))
    for name, column in data.items():
        if type(column) is not type(first) or not isinstance(column, list | dict):
            what = "is unlike the others. Send a list for each column, and options beside data."
            raise PlacedError("not_a_table", what, column=names.index(name), column_name=name)

    position = vectors.find(options, names, len(names))
    if isinstance(first, dict):
        index = list(dict.fromkeys(chain.from_iterable(data.values())))[: options.max_rows]
        table = json_cells.empty_table(len(index), len(names), names, limits)
        table.index = json_cells.checked_text(index)
        data = {name: list(map(column.get, index)) for name, column in data.items()}
        if position is None:
            _refuse_rows(data, index)
    else:
        if options.max_rows:
            data = {name: column[: options.max_rows] for name, column in data.items()}
        rows = len(data.get(first_name, ()))
        for name, column in data.items():
            if len(column) != rows:
                what = (
                    f"has {len(column):,} cells, but {quoted(first_name)} has {rows:,}."
                    " Give every column the same length, with null for a gap."
                )
                raise PlacedError("ragged_row", what, column=names.index(name), column_name=name)
        table = json_cells.empty_table(rows, len(names), names, limits)
    table.is_keyed = True
    absent = [None] * len(table.values)
    columns = (data.get(name, absent) for name in names)
    if position is not None:
        reader = vectors.VectorReader(names, position, options, limits)
        return replace(json_cells.with_vectors(reader, columns, names), index=table.index)
    json_cells.fill_columns(table, columns, options)
    return table


def _refuse_rows(columns: dict[str, list[Any]], index: list[str]) -> None:
    """pandas' `orient="index"` has the shape of its default, and would be read transposed."""
    counts_up = all(name == str(at) for at, name in enumerate(columns))
    is_numbered = counts_up and not all(map(looks_numeric, index))
    # Most, not all: a gap can leave an object with cells of one type.
    are_mixed = 2 * sum(map(_is_mixed, columns.values())) > len(columns)
    are_records = are_mixed and not any(map(_is_mixed, zip(*columns.values(), strict=True)))
    if is_numbered or are_records:
        raise InvalidError(
            "not_a_table",
            'The outer keys look like rows, as with orient="index" in pandas, but they would be'
            ' read as columns. Send orient="split" or orient="records", which leave no doubt.',
        )


def _is_mixed(cells: Iterable[Any]) -> bool:
    kinds = set(map(type, cells)) - {NoneType}
    return len(kinds) > 1 and kinds != {int, float}
