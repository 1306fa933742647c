"""JSON records of numbers, all spelled like the first one, straight from bytes into an array.

Their keys are blanked out, which leaves rows for the dense reader. Like that, this accepts or
declines, and explains nothing.
"""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import orjson

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.tables import json_dense
from pcaserve.tables.limits import Limits

MIN_BYTES = 1 << 14  # less is quicker as Python objects

# A key with the punctuation around it, and then the start of a number or of null.
_LEAD_IN = re.compile(rb'[{,][ \t\r\n]*"[^"]*"[ \t\r\n]*:(?=[ \t\r\n]*[-\dn])')


class Records(NamedTuple):
    keys: list[str]
    values: Floats


def read(text: bytes, limits: Limits) -> Records | None:
    """The records `{…}, {…}`."""
    if len(text) < MIN_BYTES:
        return None
    first = text[: text.find(b"}") + 1]
    lead_ins = _LEAD_IN.findall(first)
    try:
        keys = list(orjson.loads(first))
    except orjson.JSONDecodeError:
        return None
    if not keys or not len(keys) == len(lead_ins) == first.count(b":"):
        return None

    rows = bytearray(text)
    codes = np.frombuffer(rows, np.uint8)
    colons = np.flatnonzero(codes == ord(":"))
    if len(colons) % len(keys):
        return None
    starts = colons.reshape(-1, len(keys)) - np.array([len(each) - 1 for each in lead_ins])
    ends = np.append(starts[1:, 0] - (text.find(b"{", len(first)) - len(first)), len(text)) - 1
    if not _blank(rows, starts, lead_ins):
        return None
    if (ends < starts[:, -1]).any() or (codes[ends] != ord("}")).any():
        return None
    codes[starts[:, 0]], codes[ends] = ord("["), ord("]")
    dense = json_dense.read_rows(rows, limits)
    return Records(keys, dense[0]) if dense and dense[0].shape == starts.shape else None


def _blank(text: bytearray, starts: Positions, lead_ins: list[bytes]) -> bool:
    """Leave a comma in place of each lead-in. False if one isn't where it should be."""
    by_length = defaultdict(list)
    for column, lead_in in enumerate(lead_ins):
        by_length[len(lead_in)].append(column)
    for length, columns in by_length.items():
        pieces = np.ndarray(len(text) - length + 1, f"V{length}", text, strides=(1,))
        places = starts[:, columns].ravel()
        expected = b"".join([lead_ins[column] for column in columns]) * len(starts)
        if places[-1] >= len(pieces) or pieces[places].tobytes() != expected:
            return False
        pieces[places] = b",".ljust(length)
    return True
