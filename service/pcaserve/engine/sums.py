"""One pass over rows, which sums their deviations from an origin and the products of those."""

from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.blocks import BLOCK_CELLS, FOLD, blocks, folded
from pcaserve.engine.sample import Sample

NARROW = 12
SHORT_RUN = 16
_ONES: dict[int, Floats] = {8: np.ones(BLOCK_CELLS), 4: np.ones(BLOCK_CELLS, np.float32)}


class Sums:
    """Σd and Σddᵀ, or without `cross` its diagonal, for d = (x − origin) / unit.

    Each block is worked in the precision of `origin`, and added to totals in float64.
    """

    def __init__(self, origin: Floats, unit: Floats | None, cross: bool) -> None:
        self._origin, self._unit, self._cross = origin, unit, cross
        self._is_single = origin.itemsize == 4
        self._folded_origin: Floats | None = None
        self._lows: Any = None
        self._highs: Any = None
        self._careful_squares: Any = 0.0
        self.count = 0.0
        self.deviations: Any = np.float64(0)
        self.products: Any = np.float64(0)

    def add(self, sample: Sample, span: slice) -> None:
        width = len(self._origin)
        least = rows_for_product(width) if self._cross else 4
        room = None
        for group in blocks(span, width, least):
            rows = sample.values[group]
            if width < NARROW:  # numpy pays for each row, unless the columns are contiguous
                rows = np.asfortranarray(rows)
            if room is None:
                room = np.empty_like(rows, self._origin.dtype)
            deviations = room[: len(rows)]
            weights = None if sample.weights is None else sample.weights[group]
            for block in blocks(slice(0, len(rows)), width):
                self._shift(rows[block], deviations[block])
            self.count += float(len(rows) if weights is None else weights.sum())
            self.deviations += column_sums(deviations) if weights is None else weights @ deviations
            d = sample.weighted(deviations, group)
            self.products += d.T.dot(d) if self._cross else np.einsum("ij,ij->j", d, d)

    def range(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest x."""
        low, high = self._lows, self._highs
        if low.ndim == 2:
            low, high = low.min(axis=0), high.max(axis=0)
        return low.astype(np.float64, copy=False), high.astype(np.float64, copy=False)

    @property
    def slip(self) -> Floats | float:
        """How far float32 has put each column's Σd² out."""
        return self.products.diagonal() - self._careful_squares if self._is_single else 0.0

    def _shift(self, rows: Floats, deviations: Floats) -> None:
        """Fill in the rows' deviations, and take from both what else is needed while in cache."""
        origin = self._origin
        long_rows = folded(rows)
        is_folded = long_rows is not rows
        if self._unit is not None:
            deviations[:] = rows / self._unit - origin / self._unit
        elif is_folded:
            if self._folded_origin is None:
                self._folded_origin = np.tile(origin, FOLD)
            np.subtract(long_rows, self._folded_origin, out=folded(deviations))
        else:
            np.subtract(rows, origin, out=deviations)
        lows, highs = np.minimum.reduce(long_rows), np.maximum.reduce(long_rows)
        if is_folded:
            lows, highs = lows.reshape(FOLD, -1), highs.reshape(FOLD, -1)
        if self._lows is not None:
            lows, highs = np.minimum(self._lows, lows), np.maximum(self._highs, highs)
        self._lows, self._highs = lows, highs
        if self._is_single:
            self._careful_squares += _careful_squares(deviations)


def rows_for_product(width: int) -> int:
    """A wide product needs many rows at once, to outweigh adding it to the total."""
    return min(6 * width, 4096)


def column_sums(rows: Floats) -> Floats:
    """A product with ones is faster than `sum`."""
    return _ONES[rows.itemsize][: len(rows)].dot(rows)


def _careful_squares(rows: Floats) -> Floats:
    """Each column's, in float64 from runs so short that float32 loses next to nothing in them."""
    whole = len(rows) - len(rows) % SHORT_RUN
    runs = rows[:whole].reshape(SHORT_RUN, -1, rows.shape[1])
    squares = column_sums(np.einsum("ijk,ijk->jk", runs, runs).astype(np.float64))
    if whole < len(rows):
        squares += column_sums(np.square(rows[whole:], dtype=np.float64))
    return squares
