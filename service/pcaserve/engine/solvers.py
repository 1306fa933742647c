"""Three routes to the singular values and right vectors of z, and the choice between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats, any_of
from pcaserve.engine.blocks import map_rows, sum_rows
from pcaserve.engine.krylov import TOLERANCE, block_size, leading_eigenpairs
from pcaserve.engine.scaled import Scaled
from pcaserve.scheduling.tasks import checkpoint

Solver = Literal["eigh", "svd", "truncated"]

# An eigenvalue of zᵀz carries an error of a few ε times the largest. Above this share of the
# largest, its root is good to 1e-8 with two digits to spare.
TRUSTED_SHARE = 1e-6
TIE = 1e-9


@dataclass(frozen=True)
class Spectrum:
    """Squared singular values, descending, and their vectors, one a row.

    All are accurate and none is rounding noise. Unless `complete`, more that are wanted may exist.
    """

    solver: Solver
    squares: Floats
    vectors: Floats
    complete: bool
    later_squares: Floats | None = None  # past those wanted, if the solver has them anyway


def first_solver(shorter_side: int, wanted: int | None) -> Solver:
    """What `auto` starts with: iteration pays only for a small part of a big matrix."""
    few = wanted is not None and shorter_side >= max(500, 48 * block_size(wanted))
    return "truncated" if few else "eigh"


def spectra(z: Scaled, solver: Solver, wanted: int | None, patient: bool) -> Iterator[Spectrum]:
    """What `solver` finds and then, if that isn't enough, what each more thorough one finds.

    An impatient iteration gives up once it has cost about as much as `eigh` will.
    """
    wanted = min(wanted or z.max_rank, z.max_rank)
    if z.is_sparse:
        from pcaserve.engine.sparse_solver import singular_pairs

        yield _spectrum(
            z, "truncated", *singular_pairs(z, wanted, TRUSTED_SHARE), wanted, complete=True
        )
        return
    found = None
    if solver == "truncated":
        found = _by_iteration(z, wanted, 50 if patient else 1)
    if solver != "svd":
        yield found or _by_eigh(z, wanted)
    checkpoint()
    yield _by_svd(z, wanted)


def _by_eigh(z: Scaled, wanted: int) -> Spectrum:
    squares, vectors = np.linalg.eigh(z.gram)
    found = _from_eigenpairs(z, "eigh", squares[::-1][:wanted], vectors[:, ::-1][:, :wanted])
    return (
        found
        if wanted == z.max_rank
        else replace(found, later_squares=squares[::-1][wanted : z.max_rank])
    )


def _by_iteration(z: Scaled, wanted: int, patience: int) -> Spectrum | None:
    side, products = min(z.matrix.shape), 0

    def multiply(vectors: Floats) -> Floats:
        nonlocal products
        products += len(vectors)
        block = np.ascontiguousarray(vectors.T)
        if products > side // 16:  # a flat spectrum: forming zᵀz will now pay
            return map_rows(lambda rows: rows @ block, z.gram, len(vectors), 64).T
        # Both products use the same rows while they are in the cache.
        block = block.astype(z.tall.dtype, copy=False)
        return sum_rows(
            lambda rows: ((rows @ block).T @ rows).astype(float, copy=False), z.tall, 64
        )

    pairs = leading_eigenpairs(
        multiply, side, wanted, patience * side, tolerance=1e-7 if z.is_single else TOLERANCE
    )
    return pairs and _from_eigenpairs(z, "truncated", pairs[0], pairs[1].T)


def _by_svd(z: Scaled, wanted: int) -> Spectrum:
    factor = z.factor()
    # LAPACK is quicker on the tall orientation.
    vectors, values, _ = np.linalg.svd(factor.T, full_matrices=False)
    real = values > values[0] * EPSILON * 8 * math.sqrt(max(z.rows, z.width))
    count = min(int(real.sum()), z.max_rank)
    return _spectrum(z, "svd", values[:count] ** 2, vectors.T[:count], wanted, complete=True)


def _from_eigenpairs(z: Scaled, solver: Solver, squares: Floats, columns: Floats) -> Spectrum:
    count = int(np.count_nonzero(squares > TRUSTED_SHARE * squares[0]))
    squares, columns = squares[:count], columns[:, :count]
    if len(columns) != z.width:  # these are left vectors: v = zᵀu / σ
        left = columns / np.sqrt(squares)
        columns = map_rows(lambda rows: rows @ left, z.matrix.T, count, 512)
    return _spectrum(z, solver, squares, columns.T, count, complete=count == z.max_rank)


def _spectrum(
    z: Scaled, solver: Solver, squares: Floats, vectors: Floats, wanted: int, *, complete: bool
) -> Spectrum:
    """Drop what the input's own rounding explains, and give constant columns their zeros."""
    noise = z.input_noise
    along = np.einsum("ij,ij,j->i", vectors, vectors, noise * noise)
    if any_of(rounding := squares <= z.moments.count * along):
        squares, vectors = squares[~rounding], vectors[~rounding]
    squares, vectors = squares[:wanted], oriented(vectors[:wanted])
    if z.scaler.constant.size:
        vectors, narrow = np.zeros((len(squares), len(z.scaler.mean))), vectors
        vectors[:, z.varying] = narrow
    return Spectrum(solver, squares, vectors, complete)


def oriented(vectors: Floats) -> Floats:
    """Each row with its largest entry positive: the first, among near ties."""
    vectors = np.ascontiguousarray(vectors)
    return map_rows(_oriented_block, vectors, vectors.shape[1])


def _oriented_block(vectors: Floats) -> Floats:
    size = np.abs(vectors)
    leader = (size >= np.maximum.reduce(size, axis=1, keepdims=True) * (1 - TIE)).argmax(axis=1)
    signs = np.copysign(1.0, vectors[np.arange(len(vectors)), leader])
    return vectors * signs[:, None] + 0.0  # adding zero turns −0.0 into 0.0
