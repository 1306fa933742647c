"""JSON: a list of rows or of records, bare or as `data` beside `columns`, `index` and options."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from pcaserve.errors import InvalidError, UnreadableError, quoted
from pcaserve.tables import json_batches, json_cells, json_dense
from pcaserve.tables.json_dense import Matrix
from pcaserve.tables.json_slices import BYTES_PER_PARSED_BYTE, Slices
from pcaserve.tables.json_text import parse
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body, BodyFile
from pcaserve.tables.table import Table

_OPENING = re.compile(rb'(?:[ \t\r\n]*|\{"data":)\[')
_DATA = re.compile(rb'"data"[ \t\r\n]*:[ \t\r\n]*\[')
_TAIL_BYTES = 4096
_SPACE = b" \t\r\n"
_NOTHING_ELSE = (b'{"data":[]}', b'{"data": []}', b"[]")
_EXAMPLE = 'Send a list of rows, [[1, 2]], or of records, [{"a": 1}], bare or as {"data": …}.'


def read(body: Body, options: ReadOptions, limits: Limits) -> Table:
    if found := cut_out_numbers(body, limits):
        table, rest = found
        if rest in _NOTHING_ELSE:
            return table
        try:
            envelope = _envelope(parse(rest))
        except UnreadableError:  # its position would be wrong without the matrix
            pass
        else:
            if envelope["data"] == []:  # or else what was cut out belonged to something else
                return _finish(table, envelope)
    return _read_any(body, options, limits)


def read_batches(file: BinaryIO, options: ReadOptions, limits: Limits) -> Iterator[Table]:
    slices = Slices(file, limits)
    if not slices.has_rows:
        raise InvalidError("not_a_table", f"The body has no rows. {_EXAMPLE}")
    yield from json_batches.batches(slices, options, limits, _names(slices.before))
    early = slices.before.keys() & {"columns"}
    for key in _envelope(slices.envelope).keys() - early - {"data", "index"}:
        remedy = "put columns before data" if key == "columns" else "give options in the query"
        raise InvalidError(
            "invalid_option", f"{quoted(key)} comes too late: in a stream, {remedy}."
        )


def cut_out_numbers(body: Body, limits: Limits) -> tuple[Table, bytes] | None:
    """The first `data`, if it is all numbers, and the document with that list emptied.

    This way the cells never become Python floats.
    """
    end = len(body)
    if not (opening := _OPENING.match(body) or _DATA.search(body)):
        return None
    matrix = Matrix(opening.end())
    if end > json_dense.SLICE_BYTES:
        matrix.advance(body, limits)
    start = matrix.at
    # A matrix of numbers has no quote or brace in it, so it closes before the next one.
    if (found := body.find(b'"', start)) >= 0:
        end = found
    if (found := body.find(b"}", max(start, end - _TAIL_BYTES), end)) >= 0:
        end = found
    if (end := body.rfind(b"]", start, end)) < 0:
        return None
    if (last := body.rfind(b"]", start, end) + 1) and not body[last:end].strip(_SPACE):
        dense = matrix.finish(body, last, limits)
    elif not last and start == matrix.start:
        dense = json_dense.read_flat(body, start, end, limits)
    else:
        return None
    return dense and (Table(dense[0], complete=dense[1]), bytes(body[: matrix.start] + body[end:]))


def _read_any(body: Body, options: ReadOptions, limits: Limits) -> Table:
    if len(body) > 2 * json_dense.SLICE_BYTES and (table := _read_sliced(body, options, limits)):
        return table
    limits.reserve(BYTES_PER_PARSED_BYTE * len(body))
    return read_document(parse(body), options, limits)


def read_document(document: Any, options: ReadOptions, limits: Limits) -> Table:
    envelope = _envelope(document)
    data = envelope["data"]
    if not isinstance(data, list):
        raise InvalidError("not_a_table", f"The data isn't a list. {_EXAMPLE}")
    rows = data if data and isinstance(data[0], (list, dict)) else [data]
    table = json_batches.read(
        lambda: [(rows, None)], _with_gaps(options, envelope), limits, _names(envelope)
    )
    return _finish(table, envelope)


def _read_sliced(body: Body, options: ReadOptions, limits: Limits) -> Table | None:
    """Parsed whole, it would take many times its size, and hold the GIL for seconds."""
    slices = Slices(BodyFile(body), limits)

    def read_with(keys: dict[str, Any]) -> Table:
        return json_batches.read(parts, _with_gaps(options, keys), limits, _names(keys))

    def parts() -> Slices:
        nonlocal slices
        slices = Slices(BodyFile(body), limits)
        return slices

    if not slices.has_rows:
        return None
    table = read_with(slices.before)
    envelope = _envelope(slices.envelope)
    late = envelope.keys() - slices.before.keys()
    faulty = any(labels.fault for labels in table.labels.values())
    if "na_values" in late or ("columns" in late and (table.names or faulty)):
        table = read_with(envelope)  # what followed the rows changes how they are read
    return _finish(table, envelope)


def _with_gaps(options: ReadOptions, envelope: dict[str, Any]) -> ReadOptions:
    given = envelope.get("na_values")
    if not isinstance(given, list):
        return options
    return ReadOptions.model_construct(na_values=[*options.na_values, *map(str, given)])


def _envelope(document: Any) -> dict[str, Any]:
    if isinstance(document, list):
        return {"data": document}
    if isinstance(document, dict) and "data" in document:
        return document
    raise InvalidError("not_a_table", f"The body has no data. {_EXAMPLE}")


def _names(envelope: dict[str, Any]) -> list[str] | None:
    if (columns := envelope.get("columns")) is None:
        return None
    # pandas numbers the columns of a frame that has no names.
    if not isinstance(columns, list) or not (kinds := set(map(type, columns))) <= {str, int, float}:
        raise InvalidError("invalid_columns", "columns must be a list of names.")
    return json_cells.checked_text(columns if kinds == {str} else list(map(str, columns)))


def _finish(table: Table, envelope: dict[str, Any]) -> Table:
    rows, width = table.values.shape
    if (names := _names(envelope)) is not None:
        if len(names) != width:
            raise json_cells.wrong_names(names, width)
        table.names = names
    if (index := envelope.get("index")) is not None:
        if not isinstance(index, list) or not set(map(type, index)) <= {str, int, float}:
            raise InvalidError("invalid_index", "index must be a list of strings or numbers.")
        if len(index) != rows:
            raise InvalidError("invalid_index", f"index has {len(index)} labels for {rows} rows.")
        if float("inf") in index or float("-inf") in index:
            raise InvalidError("invalid_index", "index has a label that is NaN or infinite.")
        table.index = json_cells.checked_text(index)
    table.options = {k: v for k, v in envelope.items() if k not in ("data", "columns", "index")}
    return table
