"""Columns of labels, taken out of a block of lines so that only numbers remain."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pcaserve.engine.arrays import Positions

PADDING = b"\r"  # JSON skips it, and no block has any

Codes = NDArray[Any]
Text = dict[int, tuple[list[str], Codes]]  # each column's spellings, and which each row has


def cut_out(
    text: bytes, delimiter: str, shape: tuple[int, int], places: dict[int, int]
) -> tuple[bytes, Text] | None:
    """The text with a padded 0 over each label, and the labels under the keys of `places`.

    None unless the separators alone give the cells this shape.
    """
    rows, width = shape
    codes = np.frombuffer(bytearray(text.removesuffix(b"\n")) + b"\n", np.uint8)
    ends = np.flatnonzero((codes == ord(delimiter)) | (codes == ord("\n")))
    line_ends = ends[width - 1 :: width]
    if len(ends) != rows * width or (codes[line_ends] != ord("\n")).any():
        return None
    labels = {}
    for column, place in places.items():
        starts = 1 + (ends[place - 1 :: width] if place else np.r_[-1, line_ends[:-1]])
        spellings, which = spellings_in(_lift(codes, starts, ends[place::width] - starts))
        spellings = [s[1:-1] if len(s) > 1 and s[0] == s[-1] == '"' else s for s in spellings]
        if '"' in "".join(spellings):
            return None
        labels[column] = spellings, which
    return codes.tobytes(), labels


def spellings_in(coded: Any) -> tuple[list[str], Codes]:
    return coded.dictionary.to_pylist(), np.from_dlpack(coded.indices)


def _lift(codes: Codes, starts: Positions, lengths: Positions) -> Any:
    """These cells as an Arrow dictionary. They are overwritten in `codes`."""
    offsets = np.r_[0, lengths.cumsum()]
    every_byte = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(codes[every_byte])]
    codes[every_byte], codes[starts[lengths > 0]] = ord(PADDING), ord("0")
    return pa.Array.from_buffers(pa.large_string(), len(starts), buffers).dictionary_encode()
