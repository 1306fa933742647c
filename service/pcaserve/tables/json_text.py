"""Any JSON document to Python objects, with nothing lost or let through silently."""

import json
from collections import Counter
from typing import Any

import orjson

from pcaserve.errors import PlacedError, UnreadableError, quoted
from pcaserve.tables.sources import Body


def parse(body: Body) -> Any:
    """NaN and numbers out of range come through, to be refused by position."""
    body = body if isinstance(body, bytes | bytearray) else body[:]
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    else:
        # orjson lets a repeated key win silently; then there are more colons than keys.
        if body.count(b":") == _count_keys(document):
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
    except (ValueError, RecursionError):
        raise UnreadableError(
            "invalid_json", "The body isn't UTF-8, nests too deeply or has an overlong number."
        ) from None


def _infinite(_: str) -> float:
    return float("inf")  # even for NaN, which would pass for a missing cell


def _count_keys(document: Any) -> int:
    if isinstance(document, dict):
        data = document.get("data")
        return len(document) + (_count_keys(data) if isinstance(data, list) else 0)
    if isinstance(document, list):
        return sum(len(row) for row in document if type(row) is dict)
    return 0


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
