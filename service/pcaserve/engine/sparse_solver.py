"""The leading singular values and right vectors of z, from products with sparse rows alone."""

from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats
from pcaserve.engine.krylov import leading_eigenpairs
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Scaled
from pcaserve.engine.sparse import Centred, SparseRows
from pcaserve.engine.threads import map_each
from pcaserve.errors import InvalidError

STEP = 8  # vectors at a time: fewer products than a large block, and quicker than one by one
MOST_PRODUCTS = 20_000


class _Part(NamedTuple):
    """Some rows, by column in both directions: scipy's product is a third quicker that way."""

    span: slice
    cells: Any
    transposed: Any
    left: Floats

    @classmethod
    def of(cls, cells: Any, left: Floats, span: slice) -> _Part:
        part = cells.part(span)
        return cls(span, part.tocsc(), part.T, left[span])


class _Tall:
    """z or its transpose, whichever has more rows, as cells − left · rightᵀ."""

    def __init__(self, z: Scaled) -> None:
        assert isinstance(z.source, Sample)
        centred, weights = Centred.of(z.source.values, z.scaler), z.source.weights
        cells, left = centred.cells, np.ones(z.rows)
        if z.scaler.constant.size:
            cells = cells[:, z.varying]
        right = centred.shift[z.varying]
        if weights is not None:
            left = np.sqrt(weights)
            cells = cells.with_cells(cells.data * cells.by_row(left))
        self.is_transposed = z.rows < z.width
        if self.is_transposed:
            cells, left, right = SparseRows(cells.T.tocsr()), right, left
        self.side, self._right = cells.shape[1], right
        self._length = len(cells)
        self._parts = list(map_each(lambda span: _Part.of(cells, left, span), cells.spans()))

    def times(self, vectors: Floats) -> Floats:
        """Both sides have a vector in each row."""
        columns, result = np.ascontiguousarray(vectors.T), np.empty((len(vectors), self._length))

        def fill(part: _Part) -> None:
            result[:, part.span] = self._times(part, columns).T

        list(map_each(fill, self._parts))
        return result

    def gram_times(self, vectors: Floats) -> Floats:
        columns = np.ascontiguousarray(vectors.T)

        def both_ways(part: _Part) -> tuple[Floats, Floats]:
            middle = self._times(part, columns)
            return part.transposed @ middle, part.left @ middle

        products, levels = zip(*map_each(both_ways, self._parts), strict=True)
        return reduce(iadd, products).T - np.outer(sum(levels), self._right)

    def _times(self, part: _Part, columns: Floats) -> Floats:
        product: Floats = part.cells @ columns
        product -= np.einsum("i,j->ij", part.left, self._right @ columns)
        return product


def singular_pairs(z: Scaled, wanted: int, trusted_share: float) -> tuple[Floats, Floats]:
    """Fewer than `wanted` if no more exist.

    Squares lose the small values. So those that can be trusted are set aside, and the search goes
    on in what remains, where the next are the largest.
    """
    tall = _Tall(z)
    squares, vectors = np.empty(0), np.empty((0, tall.side))

    def cleared(block: Floats) -> Floats:
        return block - block @ vectors.T @ vectors if len(vectors) else block

    while len(squares) < wanted:
        largest = squares.max(initial=0)
        found = leading_eigenpairs(
            lambda block: cleared(tall.gram_times(cleared(block))),
            tall.side,
            wanted - len(squares),
            MOST_PRODUCTS,
            STEP,
            largest,
        )
        if found is None:
            raise InvalidError("no_convergence", "The components don't settle. Ask for fewer.")
        values, more = found
        rounding = largest * 64 * EPSILON**2 * max(z.rows, z.width)
        if not (count := np.count_nonzero(values > max(trusted_share * values[0], rounding))):
            break
        squares = np.concatenate([squares, values[:count]])
        vectors = np.vstack([vectors, cleared(more[:count])])
    if tall.is_transposed and len(squares):  # these are left vectors: v = zᵀu / σ
        vectors = tall.times(vectors / np.sqrt(squares)[:, None])
    return squares, vectors
