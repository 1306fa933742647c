"""Any JSON document to Python objects, with nothing lost or let through silently."""

import json
from collections import Counter
from typing import Any

import orjson

from pcaserve.errors import PlacedError, UnreadableError, quoted
from pcaserve.tables.sources import Body, count_byte


def parse(body: Body) -> Any:
    """NaN and numbers out of range come through, to be refused by position."""
    body = body if isinstance(body, bytes | bytearray) else body[:]
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    else:
        # orjson lets a repeated key win silently; then there are more colons than keys.
        # A list's or a record's own count usually settles that, without a look at each value.
        colons = count_byte(body, b":")
        if colons == _count_keys(document, 0) or colons == _count_keys(document, 2):
            return document
    try:
        return json.loads(body, object_pairs_hook=_without_repeats, parse_constant=_infinite)
    except json.JSONDecodeError as error:
        raise UnreadableError(
            "invalid_json",
            f"The body isn't valid JSON: {error.msg.lower()} at line {error.lineno},"
            f" character {error.colno}.",
            line=error.lineno,
        ) from None
    except ValueError, RecursionError:
        raise UnreadableError(
            "invalid_json", "The body isn't UTF-8, nests too deeply or has an overlong number."
        ) from None


def _infinite(_: str) -> float:
    return float("inf")  # even for NaN, which would pass for a missing cell


def _count_keys(value: Any, depth: int) -> int:
    """Only where a table has keys. To count too few just costs a second parse."""
    if type(value) is list:
        has_records = value and type(value[0]) is dict
        return sum(len(row) for row in value if type(row) is dict) if has_records else 0
    if type(value) is not dict:
        return 0
    count = len(value)
    if depth:
        for inner in value.values():
            if type(inner) in (list, dict):
                count += _count_keys(inner, depth - 1)
    return count


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        for key, value in pairs:
            if counts[key] > 1 and (value != merged[key] or key == "data"):
                raise PlacedError(
                    "duplicate_key", f"has the key {quoted(key)} twice. Give it once."
                )
    return merged
