"""Blocks of rows, gathered into one array."""

import numpy as np

from pcaserve.engine.arrays import Floats

ROOM_CELLS = 1 << 25


class Stack:
    """Each block is copied as it comes, so that the next can use its memory."""

    def __init__(self, first: Floats, expected_rows: int = 0) -> None:
        self._room, self._expected = first, expected_rows
        self.rows, self.width = first.shape

    @property
    def values(self) -> Floats:
        return self._room[: self.rows]

    def add(self, block: Floats) -> None:
        rows = self.rows + len(block)
        if rows > len(self._room):
            # Room that is never written to costs no memory.
            plenty = max(4 * rows, ROOM_CELLS // self.width)
            size = self._expected if rows <= self._expected else plenty
            values, self._room = self.values, np.empty((size, self.width), self._room.dtype)
            self._room[: self.rows] = values
        self._room[self.rows : rows] = block
        self.rows = rows
