"""JSON: rows, records or columns, bare or as `data` beside `columns`, `index` and options.

Numbers go to the bulk reader, `json_dense`, and whatever that declines to the explaining reader,
`json_cells`. `json_slices` cuts a long document up for both. Records may hold whole vectors
(`json_vectors`), as those of an embeddings API do (`json_reply`).
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, BinaryIO

import numpy as np

from pcaserve.errors import InvalidError, UnreadableError, UnsupportedError, quoted, suggestion
from pcaserve.tables import json_cells, json_columns, json_dense, json_reply, json_vectors
from pcaserve.tables.json_cells import Slice
from pcaserve.tables.json_slices import BYTES_PER_PARSED_BYTE, Slices
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body
from pcaserve.tables.table import Labels, Table

Envelope = dict[str, Any]  # `data` and the keys beside it

WHOLE_BYTES = 1 << 19  # a longer body is read in slices
_TABLE_KEYS = {"data", "columns", "index", "schema"}
_READING_KEYS = {"na_values", "max_rows", "vector"}
_FIT_KEYS = {"weights", "supplementary"}  # these keep a column beside a vector as numbers
_BRACE = ord("}")
_PLAIN = re.compile(rb'(\{"data": ?)?\[(?:(\[)|[-\d])')
_RECORDS = re.compile(rb'(\{"data": ?)?\[\{')
_COLUMN = re.compile(rb'"\s*:\s*\{|"(?<!"data")(?<!"columns")\s*:\s*\[\s*[^\s\[\]{]')
_EXAMPLE = (
    'Send {"data": …} with a list of rows, [[1, 2]], a list of records, [{"a": 1}],'
    ' or columns, {"a": [1, 2]}.'
)
_WRAP = 'If data is the name of a column, put all the columns inside another {"data": …}.'


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    if options.max_rows is None:
        table = _read_plain(body, limits) or _read_numbers(body, options, limits)
        if table:
            return table
    if len(body) > WHOLE_BYTES and (table := _read_sliced(body, options, limits)):
        return table
    limits.reserve(BYTES_PER_PARSED_BYTE * len(body))
    if len(body) < json_vectors.MIN_BYTES:
        return read_document(parse(body), options, limits)
    key = json_vectors.likely_key(body, options)
    return read_document(json_vectors.parse(body, key, limits), options, limits)


def read_document(document: Any, options: ReadOptions, limits: Limits) -> Table:
    envelope = _envelope(document, options)
    data, names, reading = envelope["data"], _names(envelope), _reading(envelope, options)
    if not isinstance(data, list | dict):
        raise InvalidError("not_a_table", f"The data isn't a list or an object. {_EXAMPLE}")
    if isinstance(data, dict) and _has_columns(data, reading):
        return _finish(json_columns.read(data, names, reading, limits), envelope, options)
    rows: Any = data if _has_rows(data) else [data]
    if json_reply.is_reply(envelope, rows[0]):
        return _finish_reply(json_reply.read(lambda: [Slice(rows)], limits), envelope, options)
    if (options.is_matrix or envelope.get("matrix")) and set(map(type, rows)) == {list}:
        rows = _squared(rows, limits)
    table = json_cells.read(lambda: [Slice(rows)], reading, limits, names)
    return _finish(table, envelope, options)


def _has_columns(data: dict[str, Any], options: ReadOptions) -> bool:
    """Or else it is one record, which may have a list as its vector."""
    if {list, dict}.isdisjoint(map(type, data.values())):
        return False
    vector = data.get(options.vector or options.fitted_vector or "")
    is_one_vector = isinstance(vector, list) and bool(vector) and type(vector[0]) in (int, float)
    return not (is_one_vector or isinstance(vector, str))


def _squared(rows: list[list[Any]], limits: Limits) -> list[list[Any]]:
    """A lower triangle, with gaps above it."""
    if any(len(later) != len(row) + 1 for row, later in pairwise(rows)):
        return rows
    limits.check(len(rows), width := len(rows[-1]))
    return [row + [None] * (width - len(row)) for row in rows]


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    slices = Slices(b"", limits, file)
    before = slices.before()
    if before is None and _COLUMN.search(slices.text):
        raise UnsupportedError(
            "not_streamable",
            "A stream must be a list of rows or of records: columns can't be read as they arrive."
            ' In pandas, write orient="records". Or post the body without stream.',
        )
    if before is None:
        raise InvalidError("not_a_table", "The body has no rows. Stream a list of rows or records.")
    slices.vector_key = json_vectors.likely_key(slices.text, options)
    first, parts = _with_first_row(slices)
    if json_reply.is_reply(before, first):
        yield json_reply.read(lambda: parts, limits)
        _refuse_late(json_reply.options_in(_envelope(slices.document(), options), options))
        return
    for table in json_cells.read_batches(parts, options, limits, _names(before)):
        _mark_primary_key(table, before)
        yield table
    in_time = {"data", "index"} | (before.keys() & _TABLE_KEYS)
    _refuse_late(_envelope(slices.document(), options).keys() - in_time)


def _with_first_row(slices: Slices) -> tuple[Any, Iterator[Slice]]:
    """The first row, and slices that still start with it."""
    parts = iter(slices)
    head = next(parts)
    return head.parsed()[0], chain([head], parts)


def _refuse_late(keys: Iterable[str]) -> None:
    for key in keys:
        remedy = f"put {key} before data" if key in _TABLE_KEYS else "give options in the query"
        detail = f"{quoted(key)} comes too late: in a stream, {remedy}."
        raise InvalidError("invalid_option", detail)


def _read_plain(body: Body, limits: Limits) -> Table | None:
    """A short list of numbers with nothing beside it. Most calls are this, so each step counts."""
    if len(body) > WHOLE_BYTES or not (opening := _PLAIN.match(body)):
        return None
    key, first_row = opening.groups()
    text: Any = body[len(key) : -1] if key else body[:]
    if json_dense.QUOTE in text or (key and body[-1] != _BRACE):
        return None
    table = json_dense.read_rows(text if first_row else b"[%b]" % text, limits)
    if table is None:
        return None
    rows, width = table.values.shape
    limits.check(rows, width)
    return table if first_row or rows == 1 else None


def _read_numbers(body: Body, options: ReadOptions, limits: Limits) -> Table | None:
    if _RECORDS.match(body) or not (found := Slices(body, limits).cut_out_numbers()):
        return None
    table, rest = found
    try:
        document = parse(rest)
    except UnreadableError:  # its position would be wrong without the numbers
        return None
    envelope = document if isinstance(document, dict) else {"data": document}
    if envelope.get("data") != []:  # what was cut out belonged to something else
        return None
    if "columns" in envelope and _reading(envelope, options).vector:  # which is yet to be refused
        return None
    if max_rows := _reading(envelope, options).max_rows:
        table.values = table.values[:max_rows].copy()
    return _finish(table, envelope, options)


def _read_sliced(body: Body, options: ReadOptions, limits: Limits) -> Table | None:
    slices = Slices(body, limits)
    before = slices.before()
    if before is None:
        return None

    vector_key = slices.vector_key = json_vectors.likely_key(body, options)
    if vector_key:
        first, parts = _with_first_row(slices)
        if json_reply.is_reply(before, first):
            reply = json_reply.read(lambda: parts, limits)
            return _finish_reply(reply, _envelope(slices.document(), options), options)

    def restart() -> Slices:
        nonlocal slices
        slices = Slices(body, limits)
        slices.vector_key = vector_key
        return slices

    def read_with(keys: Envelope) -> Table:
        return json_cells.read(restart, _reading(keys, options), limits, _names(keys))

    table = None
    try:
        table = read_with(before)
    except InvalidError:
        # A key after the rows may put the fault among rows that don't count, or explain it.
        excuses = [b'"max_rows"', b'"vector"', *([b'"columns"'] if vector_key else [])]
        if all(body.rfind(key) < 0 for key in excuses):
            raise
    envelope = _envelope(slices.document(), options)
    late = envelope.keys() - before.keys()
    if table is None or late & _READING_KEYS or (table.vector and late & _FIT_KEYS):
        table = read_with(envelope)  # what followed the rows changes how they are read
    elif "columns" in late and (
        table.names or vector_key or any(each.fault for each in table.labels.values())
    ):
        table = read_with(envelope)  # it chooses among keys, or names a fault's column
    return _finish(table, envelope, options)


def _envelope(document: Any, options: ReadOptions) -> Envelope:
    if isinstance(document, list):
        return {"data": document}
    if isinstance(document, dict) and "data" in document:
        return document | document["data"] if _is_envelope(document["data"]) else document
    if isinstance(document, dict) and json_columns.are_columns(document, options):
        return {"data": document}
    raise InvalidError("not_a_table", f"The body has no data. {_EXAMPLE}")


def _is_envelope(data: Any) -> bool:
    """pandas' `split` or `table` as `data`. A column that is named data holds no rows."""
    return isinstance(data, dict) and data.keys() <= _TABLE_KEYS and _has_rows(data.get("data"))


def _has_rows(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and isinstance(data[0], list | dict)


def _reading(envelope: Envelope, options: ReadOptions) -> ReadOptions:
    """With the options beside `data` that change how it is read. They are validated later."""
    if len(envelope) == 1:
        return options
    changes: dict[str, Any] = {}
    if isinstance(na_values := envelope.get("na_values"), list):
        changes["na_values"] = [*options.na_values, *map(str, na_values)]
    if type(max_rows := envelope.get("max_rows")) is int and max_rows > 0:
        changes["max_rows"] = max_rows
    if type(vector := envelope.get("vector")) in (str, int):
        changes["vector"] = str(vector)
    if type(weights := envelope.get("weights")) in (str, int):
        changes["weights"] = weights
    if isinstance(supplementary := envelope.get("supplementary"), list):
        changes["supplementary"] = supplementary
    return options.model_copy(update=changes) if changes else options


def _names(envelope: Envelope) -> list[str] | None:
    if (columns := envelope.get("columns")) is None:
        return None
    # pandas numbers the columns of a frame that has no names.
    if not isinstance(columns, list) or not (kinds := set(map(type, columns))) <= {str, int, float}:
        raise InvalidError("invalid_columns", "columns must be a list of names.")
    return json_cells.checked_text(columns if kinds == {str} else list(map(str, columns)))


def _finish(table: Table, envelope: Envelope, options: ReadOptions) -> Table:
    if len(envelope) == 1:
        return table
    rows, width = table.values.shape
    table.options = {key: value for key, value in envelope.items() if key not in _TABLE_KEYS}
    if rows == 1:
        _refuse_columns_beside_data(table, options)
    if table.vector is None and (names := _names(envelope)) is not None:
        json_cells.check_names(names, width)
        table.names = names
    if (index := envelope.get("index")) is not None:
        table.index = _checked_index(index, rows, _reading(envelope, options).max_rows)
    _mark_primary_key(table, envelope)
    return table


def _finish_reply(table: Table, envelope: Envelope, options: ReadOptions) -> Table:
    table.options = json_reply.options_in(envelope, options)
    return table


def _refuse_columns_beside_data(table: Table, options: ReadOptions) -> None:
    """Bare columns of which one is named `data` look like one row and unknown options."""
    known = type(options).model_fields
    for key, value in table.options.items():
        is_like_data = isinstance(value, list | dict) and len(value) == table.values.shape[1]
        if is_like_data and key not in known:
            detail = f"There is no option {quoted(key)}.{suggestion(key, list(known))} {_WRAP}"
            raise InvalidError("unknown_option", detail)


def _checked_index(index: Any, rows: int, max_rows: int | None) -> list[Any]:
    hint = f" {_WRAP}" if rows == 1 else ""
    index = index[:max_rows] if isinstance(index, list) else None
    if index is None or not set(map(type, index)) <= {str, int, float}:
        raise InvalidError("invalid_index", f"index must be a list of strings or numbers.{hint}")
    if len(index) != rows:
        raise InvalidError("invalid_index", f"index has {len(index)} labels for {rows} rows.{hint}")
    if float("inf") in index or float("-inf") in index:
        raise InvalidError("invalid_index", "index has a label that is NaN or infinite.")
    return json_cells.checked_text(index)


def _mark_primary_key(table: Table, envelope: Envelope) -> None:
    """pandas' `orient="table"` writes the index as columns, which its schema names."""
    schema = envelope.get("schema", {})
    if not isinstance(schema, dict):
        raise InvalidError("invalid_columns", "schema must be an object, as pandas writes it.")
    given = schema.get("primaryKey", [])
    keys = set(map(str, given if isinstance(given, list) else [given]))
    if not (keys and table.names):
        return
    for column in (at for at, name in enumerate(table.names) if name in keys):
        table.labels[column] = Labels(table.cells(column), "row_names")
        table.values[:, column] = np.nan
        table.is_indexed = True
        table.complete = False
