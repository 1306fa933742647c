"""Replies as CSV. Text tables are read in `text`."""

import math
import re

import numpy as np
import orjson

from pcaserve.tables.formats import Chunks
from pcaserve.tables.table import Frame, Label
from pcaserve.tables.text.grid import FORMULA_MARKS

CHUNK_CELLS = 1 << 15
_CELLS_PER_LABEL = 16  # a label takes as long to write as this many numbers
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?").fullmatch
# A spreadsheet may split at a semicolon or a tab, and run what follows.
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^[ #\[{]').search


def write(frame: Frame) -> Chunks:
    names = [*frame.labels, *frame.names]
    # Quotes on all names tell a reader that a header such as 400,410 is one.
    quote = any(map(_NUMBER, names))
    yield ",".join([_cell(name, quote) for name in names]).encode() + b"\n"
    step = CHUNK_CELLS // (len(frame.names) + _CELLS_PER_LABEL * len(frame.labels)) or 1
    for start in range(0, len(frame.values), step):
        values = frame.values[start : start + step]
        text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
        rows = text[2:-2].replace(b"null", b"NaN").split(b"],[")
        labels = [
            [_cell(label).encode() for label in column[start : start + step]]
            for column in frame.labels.values()
        ]
        yield b"\n".join(map(b",".join, zip(*labels, rows, strict=True))) + b"\n"


def _cell(label: Label, quote: bool = False) -> str:
    if label is None or (isinstance(label, float) and math.isnan(label)):
        return ""
    text = str(label)
    is_formula = text.startswith(FORMULA_MARKS) or text.lstrip().startswith(FORMULA_MARKS)
    if is_formula and not _NUMBER(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if quote or _NEEDS_QUOTES(text) else text
