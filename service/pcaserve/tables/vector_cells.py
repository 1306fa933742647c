"""Cells that each hold a whole vector: a list, text such as `[1,2,3]`, or base64 of float32."""

import binascii
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.errors import PlacedError, quoted
from pcaserve.tables import json_dense
from pcaserve.tables.json_numbers import NUMERIC, as_floats
from pcaserve.tables.limits import Limits

FLOAT32 = np.dtype("<f4")
BYTES_PER_CHARACTER = 30  # of text that is split into a Python string for each number
SLICE_BYTES = 1 << 18  # of text for the bulk reader, which is quickest within the cache
_BRACKETS = ("[]", "{}")  # PostgreSQL writes its own arrays in braces
_FORMS = "Send a list of numbers, text such as [1,2,3], or base64 of little-endian float32."


def decode(cells: Sequence[Any], limits: Limits) -> Sequence[Floats | None]:
    """The numbers in each cell, or None for a gap. A fault has its row."""
    if (in_bulk := _from_texts(cells, limits)) is not None:
        return in_bulk
    vectors = []
    for row, cell in enumerate(cells):
        try:
            vectors.append(_decode_one(cell, limits))
        except PlacedError as fault:
            fault.row = row
            raise
    return vectors


def _from_texts(cells: Sequence[Any], limits: Limits) -> list[Floats | None] | None:
    """In bulk, if all but the gaps are JSON lists of one length."""
    texts = [cell for cell in cells if cell is not None]
    if not texts or not all(type(text) is str and text[:1] + text[-1:] == "[]" for text in texts):
        return None
    vectors: list[Floats] = []
    step = max(1, SLICE_BYTES // len(texts[0]))
    for start in range(0, len(texts), step):
        lists = [text.encode(errors="replace") for text in texts[start : start + step]]
        table = json_dense.read_lists(lists, limits)
        if table is None:
            return None
        vectors.extend(table.values)
    rows = iter(vectors)
    return [None if cell is None else next(rows) for cell in cells]


def _decode_one(cell: Any, limits: Limits) -> Floats | None:
    if cell is None or isinstance(cell, np.ndarray):  # the bulk reader of JSON makes arrays
        return cell
    if isinstance(cell, list):
        return _from_list(cell)
    if not isinstance(cell, str):
        raise PlacedError("invalid_vector", f"is {quoted(cell)}, not a vector. {_FORMS}")
    text = cell.strip()
    if not text:
        return None
    return _from_text(text, limits) if text[0] in "[{" else _from_base64(text)


def _from_list(entries: list[Any]) -> Floats:
    if not set(map(type, entries)) <= NUMERIC:
        for at, entry in enumerate(entries):
            if isinstance(entry, bool) or not isinstance(entry, int | float | None):
                raise _not_a_number(entry, at)
    vector: Floats = as_floats([entries])[0]
    return vector


def _from_text(text: str, limits: Limits) -> Floats:
    if text[0] + text[-1] not in _BRACKETS:
        raise PlacedError("invalid_vector", "has no closing bracket. Was it cut short?")
    limits.reserve(BYTES_PER_CHARACTER * len(text))
    inner = text[1:-1].lower().replace("null", "nan")
    entries = inner.split("," if "," in inner else None)  # numpy prints only spaces between them
    if "_" not in inner:  # Python reads 1_0 as 10
        with suppress(ValueError):
            return np.array(entries, np.float64)
    at = next(at for at, entry in enumerate(entries) if not _is_number(entry))
    raise _not_a_number(entries[at].strip(), at)


def _from_base64(text: str) -> Floats:
    try:
        data = binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        what = f"is {quoted(text)}, which isn't valid base64. {_FORMS}"
        raise PlacedError("invalid_vector", what) from None
    if len(data) % FLOAT32.itemsize:
        what = f"is base64 of {len(data):,} bytes, but each float32 takes 4. {_FORMS}"
        raise PlacedError("invalid_vector", what)
    return np.frombuffer(data, FLOAT32)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text


def _not_a_number(entry: Any, at: int) -> PlacedError:
    return PlacedError("invalid_vector", f"has {quoted(entry)} as entry {at}, not a number.")
