"""Rows of which most cells are 0. They are centred and scaled without ever being made dense.

scipy is slow to import, so only code that has met such rows imports this.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from pcaserve.engine.arrays import EPSILON, Floats, Positions
from pcaserve.engine.moments import Moments, unit_for
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaling import Scaler
from pcaserve.engine.threads import map_each

PART_CELLS = 1 << 18
MAX_PARTS = 8
# A mean of so many standard deviations would cost digits if it were subtracted after a product.
FAR_MEAN = 30


class SparseRows(csr_array):
    """Sorted, without repeats, and with what other code asks of any rows."""

    def __len__(self) -> int:
        return int(self.shape[0])

    @property
    def nbytes(self) -> int:
        return int(self.data.nbytes + self.indices.nbytes + self.indptr.nbytes)

    def take(self, columns: Positions, axis: int) -> Any:
        return self[:, np.asarray(columns)]

    def with_cells(self, cells: Floats) -> Any:
        return SparseRows((cells, self.indices, self.indptr), self.shape)

    def by_row(self, values: Floats) -> Floats:
        """Each row's value, for each of its cells."""
        return np.repeat(values, np.diff(self.indptr))

    def place(self, cell: int) -> tuple[int, int]:
        return int(np.searchsorted(self.indptr, cell, "right")) - 1, int(self.indices[cell])

    def part(self, rows: slice) -> Any:
        """Without the copy that indexing makes."""
        start, stop = self.indptr[rows.start], self.indptr[rows.stop]
        part = SparseRows((rows.stop - rows.start, self.shape[1]))
        part.data, part.indices = self.data[start:stop], self.indices[start:stop]
        part.indptr = self.indptr[rows.start : rows.stop + 1] - start
        return part

    def spans(self) -> list[slice]:
        """A few runs of rows with about as many cells each. They depend on the rows alone."""
        count = 1 << max(
            min(MAX_PARTS, self.nnz // max(PART_CELLS, 8 * self.shape[1])).bit_length() - 1, 0
        )
        inner = np.searchsorted(self.indptr, np.arange(1, count) * self.nnz // count).tolist()
        edges = sorted({0, *inner, len(self)})
        return [slice(start, stop) for start, stop in pairwise(edges)]


def moments_of(sample: Sample) -> Moments:
    rows: Any = sample.values

    def of_span(span: slice) -> Moments:
        weights = None if sample.weights is None else sample.weights[span]
        return _moments_of_part(Sample(rows.part(span), weights, sample.epsilon))

    return reduce(Moments.merge, map_each(of_span, rows.spans()))


def _moments_of_part(sample: Sample) -> Moments:
    """In two passes, with the absent cells counted in."""
    rows: Any = sample.values
    count, width = rows.shape
    columns = rows.indices.astype(np.intp)
    stored = np.bincount(columns, minlength=width)
    low = np.where(stored < count, 0, np.inf)
    high = -low + 0.0
    np.minimum.at(low, columns, rows.data)
    np.maximum.at(high, columns, rows.data)
    weights = None if sample.weights is None else rows.by_row(sample.weights)
    total = float(count if sample.weights is None else sample.weights.sum())

    def sums(cells: Floats) -> Floats:
        return np.bincount(columns, cells if weights is None else cells * weights, width)

    present = stored if weights is None else np.bincount(columns, weights, width)
    absent = np.where(stored < count, np.maximum(total - present, 0), 0)
    unit = unit_for(low, high)
    cells = rows.data if (unit == 1).all() else rows.data / unit[columns]
    origin = np.where(high > low, sums(cells) / total, low)
    deviations = cells - origin[columns]
    offset = (sums(deviations) - absent * origin) / total
    scatter = sums(np.square(deviations, out=deviations)) + absent * origin * origin
    ulp = np.spacing(np.maximum(-low, high)) * (sample.precision / EPSILON)
    scatter = np.maximum(scatter - total * offset**2, 0)
    return Moments(total, low, high, np.abs(ulp), origin * unit, offset * unit, unit, scatter)


@dataclass(frozen=True)
class Centred:
    """z = cells − shift, where `shift` is the same in every row."""

    cells: Any
    shift: Floats

    @classmethod
    def of(cls, rows: Any, scaler: Scaler) -> Centred:
        shift = np.zeros(rows.shape[1])
        if scaler.center:
            is_far = far_columns(scaler)
            shift = (np.where(is_far, 0, scaler.mean) + scaler.mean_error) / scaler.scale
            if is_far.any():  # such a column has hardly any 0, so this adds few cells
                means = csr_array(np.where(is_far, scaler.mean, 0)[None])
                rows = SparseRows(rows - csr_array(np.ones((len(rows), 1))) @ means)
        is_scaled = (scaler.scale != 1).any()
        return cls(
            rows.with_cells(rows.data / scaler.scale[rows.indices]) if is_scaled else rows, shift
        )

    def times(self, matrix: Floats) -> Floats:
        product: Floats = self.cells @ matrix
        product -= self.shift @ matrix
        return product

    def squared_lengths(self) -> Floats:
        cells = self.cells
        changes = cells.data * (cells.data - 2 * self.shift[cells.indices])
        return np.maximum(cells.with_cells(changes).sum(axis=1) + self.shift @ self.shift, 0)


def far_columns(scaler: Scaler) -> Floats:
    return np.abs(scaler.mean) > FAR_MEAN * scaler.std


def product(rows: Any, scaler: Scaler, weights: Floats) -> tuple[Floats, Floats]:
    """z times the weights, and each row's |z|²."""
    weights = np.ascontiguousarray(weights)
    result, lengths = np.empty((len(rows), weights.shape[1])), np.empty(len(rows))

    def fill(span: slice) -> None:
        z = Centred.of(rows.part(span), scaler)
        result[span], lengths[span] = z.times(weights), z.squared_lengths()

    list(map_each(fill, list(_blocks(rows, weights.shape[1] + int(far_columns(scaler).sum())))))
    return result, lengths


def _blocks(rows: Any, cells_per_row: int) -> Iterator[slice]:
    step = max(1, 4 * PART_CELLS // (cells_per_row + rows.nnz // len(rows)))
    return (slice(at, min(at + step, len(rows))) for at in range(0, len(rows), step))
