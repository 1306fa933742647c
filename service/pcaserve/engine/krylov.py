"""The leading eigenpairs of a large symmetric operator, by block Lanczos with thick restarts."""

from collections.abc import Callable

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats

SEED = 0
BLOCKS = 18
TOLERANCE = 1e-11


def block_size(wanted: int) -> int:
    """More than `wanted`, so that a repeated eigenvalue is found as often as it occurs."""
    return (wanted + 11) // 8 * 8


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats], size: int, wanted: int, budget: int
) -> tuple[Floats, Floats] | None:
    """The `wanted` largest eigenvalues of A, with their vectors as columns.

    The basis grows by a block at a time until every |Av − λv| is negligible. A full one is cut
    back to its best third. None if this takes more than `budget` products of A with a vector.
    """
    random = np.random.default_rng(SEED)
    step = min(size, block_size(wanted))
    capacity = BLOCKS * step if size >= (BLOCKS + 1) * step else size
    basis, images = np.empty((2, capacity, size))  # a vector to a row
    projected, used = np.zeros((capacity, capacity)), 0
    block = _orthonormal_to(basis[:0], random.standard_normal((step, size)), random)
    for number in range(budget // step):
        new, used = slice(used, used + len(block)), used + len(block)
        basis[new], images[new] = block, multiply(np.ascontiguousarray(block.T)).T
        projected[new, :used] = images[new] @ basis[:used].T  # `eigh` reads the lower triangle
        if number < BLOCKS or used + step > capacity:
            values, rotation = np.linalg.eigh(projected[:used, :used])
            values, rotation = values[::-1], rotation.T[::-1].copy()
            vectors, largest = rotation[:wanted] @ basis[:used], values[:wanted]
            residuals = rotation[:wanted] @ images[:used] - vectors * largest[:, None]
            allowed = TOLERANCE * largest + 64 * EPSILON * largest[0]
            if used == size or (np.linalg.norm(residuals, axis=1) <= allowed).all():
                return largest, vectors.T
        block = _orthonormal_to(basis[:used], images[new][: size - used], random)
        if used + len(block) > capacity:
            best, used = rotation[: capacity // 3], capacity // 3
            basis[:used] = best @ basis[: best.shape[1]]
            images[:used] = best @ images[: best.shape[1]]
            projected[:used, :used] = np.diag(values[:used])
    return None


def _orthonormal_to(basis: Floats, block: Floats, random: np.random.Generator) -> Floats:
    def cleared(block: Floats) -> tuple[Floats, Floats]:
        columns, triangle = np.linalg.qr((block - block @ basis.T @ basis).T)
        return columns.T, np.abs(triangle.diagonal())

    # Twice is enough, unless a vector lay wholly in the basis: then a random one takes its place.
    while True:
        block, lengths = cleared(cleared(block)[0])
        if not (lost := lengths < 1e-3).any():
            return block
        block[lost] = random.standard_normal((int(lost.sum()), block.shape[1]))
