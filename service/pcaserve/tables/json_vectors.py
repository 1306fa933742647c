"""The bulk reader for records that each hold a long list: it becomes an array, not Python floats.

The lists are cut out of the text and go to `json_dense` together. What is left is short, and is
parsed as usual. Anything irregular is parsed whole, so a wrong guess at the key costs only time.
"""

import re
from typing import Any

import orjson

from pcaserve.errors import UnreadableError
from pcaserve.tables import json_dense, json_reply, json_text
from pcaserve.tables.limits import Limits
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.sources import Body

MIN_BYTES = 1 << 12  # less is quicker as Python objects
_EDGE_BYTES = 1 << 12  # options stand before the rows or after them
_OPTION = re.compile(rb'"vector"\s*:\s*"(\w{1,100})"')


def likely_key(text: Body, options: ReadOptions) -> str | None:
    """The key of the vectors, as far as it can be told without parsing."""
    head, tail = text[:_EDGE_BYTES], text[-_EDGE_BYTES:]
    beside = _OPTION.search(head) or _OPTION.search(tail)
    named = options.vector or (beside[1].decode() if beside else options.fitted_vector)
    if named and orjson.dumps(named) in head:
        return named
    return json_reply.KEY if orjson.dumps(json_reply.KEY) in head else named


def parse(text: Body, key: str | None, limits: Limits) -> Any:
    """A list of records, or a document with one as its `data`."""
    try:
        document = parse_in_bulk(text, key, limits)
    except UnreadableError:  # its position would be wrong without the lists
        document = None
    return json_text.parse(text) if document is None else document


def parse_in_bulk(text: Body, key: str | None, limits: Limits) -> Any:
    """None where it declines. It raises only for text that isn't JSON."""
    if key is None or len(text) < MIN_BYTES:
        return None
    lists, rest = _cut_out_lists(text, key)
    if not lists:
        return None
    document = json_text.parse(rest)
    records = document.get("data") if isinstance(document, dict) else document
    if not isinstance(records, list) or set(map(type, records)) != {dict}:
        return None
    emptied = [record for record in records if record.get(key) == []]
    if len(emptied) != len(lists):  # some belonged to an object within a record, or beside `data`
        return None
    table = json_dense.read_lists(lists, limits)
    if table is None:
        return None
    for record, vector in zip(emptied, table.values, strict=True):
        record[key] = vector
    return document


def _cut_out_lists(text: Body, key: str) -> tuple[list[memoryview], bytes]:
    """The lists under this key, and the text with each of them emptied. Nothing if one nests."""
    opening = re.compile(re.escape(orjson.dumps(key)) + rb"\s*:\s*\[")
    view = memoryview(text)
    lists, rest, end = [], [], 0
    while found := opening.search(text, end):
        start = found.end()
        rest.append(view[end:start])
        end = text.find(b"]", start)
        if end < 0 or text.find(b"[", start, end) >= 0 or text.find(b'"', start, end) >= 0:
            return [], b""
        lists.append(view[start - 1 : end + 1])
    return lists, b"".join([*rest, view[end:]]) if lists else b""
