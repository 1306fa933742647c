"""Blocks of rows, gathered into one array."""

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.blocks import blocks
from pcaserve.engine.threads import map_each
from pcaserve.tables.memory import LARGE_BYTES, buffers

ROOM_CELLS = 1 << 25  # room that is never written to costs no memory


class Stack:
    """Each block is copied as it comes, so that the next can use its memory."""

    def __init__(self, first: Floats) -> None:
        self._room = first
        self.rows, self.width = first.shape

    @property
    def values(self) -> Floats:
        return self._room[: self.rows]

    def add(self, block: Floats, expected_rows: int = 0) -> None:
        rows = self.rows + len(block)
        if rows > len(self._room):
            plenty = max(4 * rows, ROOM_CELLS // self.width)
            self._grow(expected_rows if rows <= expected_rows else plenty)
        target = self._room[self.rows : rows]
        if block.flags.c_contiguous:
            target[:] = block
        else:  # turning columns into rows is slow enough to share out
            parts = list(blocks(slice(0, len(block)), self.width, 64))
            list(map_each(lambda part: np.copyto(target[part], block[part]), parts))
        self.rows = rows

    def _grow(self, rows: int) -> None:
        values = self.values
        size = rows * self.width * values.itemsize
        buffer = buffers.take(size) if size > LARGE_BYTES else np.empty(size, np.uint8).data
        self._room = np.frombuffer(buffer, values.dtype).reshape(rows, self.width)
        self._room[: self.rows] = values
