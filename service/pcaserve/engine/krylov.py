"""The leading eigenpairs of a large symmetric operator, by block Lanczos."""

from collections.abc import Callable

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats

SEED = 0
TOLERANCE = 1e-11


def block_size(wanted: int) -> int:
    """More than `wanted`, so that a repeated eigenvalue is found as often as it occurs."""
    return (wanted + 11) // 8 * 8


def leading_eigenpairs(
    multiply: Callable[[Floats], Floats], size: int, wanted: int, max_basis: int
) -> tuple[Floats, Floats] | None:
    """The `wanted` largest eigenvalues of A, with their vectors as columns.

    The basis grows by a block at a time until every |Av − λv| is negligible. None if that would
    take more than `max_basis` vectors, as it does where the spectrum is flat.
    """
    random = np.random.default_rng(SEED)
    basis = images = np.empty((size, 0))
    projected = np.empty((0, 0))
    block = random.standard_normal((size, min(size, block_size(wanted))))
    while basis.shape[1] + block.shape[1] <= max_basis:
        block = _orthonormal_to(basis, block, random)
        image = multiply(block)
        coupling = basis.T @ image
        projected = np.block([[projected, coupling], [coupling.T, block.T @ image]])
        basis, images = np.hstack([basis, block]), np.hstack([images, image])

        values, rotation = np.linalg.eigh(projected)
        values, rotation = values[::-1][:wanted], rotation[:, ::-1][:, :wanted].copy()
        vectors = basis @ rotation
        residuals = np.linalg.norm(images @ rotation - vectors * values, axis=0)
        remaining = size - basis.shape[1]
        if not remaining or (residuals <= TOLERANCE * values + 64 * EPSILON * values[0]).all():
            return values, vectors
        block = image[:, :remaining]
    return None


def _orthonormal_to(basis: Floats, block: Floats, random: np.random.Generator) -> Floats:
    # Twice is enough, unless a vector lay wholly in the basis: then a random one takes its place.
    block = np.linalg.qr(block - basis @ (basis.T @ block)).Q
    while True:
        block, triangle = np.linalg.qr(block - basis @ (basis.T @ block))
        lost = np.abs(triangle.diagonal()) < 1e-3
        if not lost.any():
            return block
        block[:, lost] = random.standard_normal((len(block), int(lost.sum())))
        block = np.linalg.qr(block - basis @ (basis.T @ block)).Q
