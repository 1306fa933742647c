"""The leading eigenpairs of a large symmetric operator, by block Lanczos with thick restarts."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import iadd

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats
from pcaserve.engine.blocks import blocks, map_spans
from pcaserve.scheduling.tasks import checkpoint

SEED = 0
TOLERANCE = 1e-11
NEAR = 1e3  # times the tolerance: from here on, every block may be the last
SAME = 1e-7  # eigenvalues this close may be one, repeated

Multiply = Callable[[Floats], Floats]  # from vectors as rows to their products, as rows


def block_size(wanted: int) -> int:
    """More than `wanted`, so that a repeated eigenvalue is found as often as it occurs."""
    return (wanted + 11) // 8 * 8


def basis_size(wanted: int, step: int) -> int:
    return max(4 * wanted + 4 * step, min(18 * step, 300), 120)


def leading_eigenpairs(
    multiply: Multiply,
    size: int,
    wanted: int,
    budget: int,
    step: int = 0,
    removed: float = 0,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, Floats] | None:
    """The `wanted` largest eigenvalues of A, with their vectors as rows.

    None if this takes more than `budget` products of A with a vector. A small `step` takes fewer,
    but finds an eigenvalue only that many times, so one that comes so often calls for a large one.
    `removed` is the largest eigenvalue that was taken out of A, whose rounding remains.
    """
    search = partial(_lanczos, multiply, size, wanted, budget, removed, tolerance)
    found = search(step or block_size(wanted))
    if found is None or not 0 < step < wanted:
        return found
    values = found[0][found[0] > SAME * found[0][0]]
    is_repeated = values[step - 1 :] > (1 - SAME) * values[: max(len(values) - step + 1, 0)]
    return search(block_size(wanted)) if is_repeated.any() else found


def _lanczos(
    multiply: Multiply,
    size: int,
    wanted: int,
    budget: int,
    removed: float,
    tolerance: float,
    step: int,
) -> tuple[Floats, Floats] | None:
    """The basis grows by a block at a time until every |Av − λv| is negligible."""
    random = np.random.default_rng(SEED)
    step, capacity = min(step, size), basis_size(wanted, step)
    capacity = size if capacity + step > size else capacity
    basis, projected = np.empty((capacity, size)), np.zeros((capacity, capacity))
    block = _orthonormal_to(basis[:0], random.standard_normal((step, size)), random)
    used = coupled = 0  # a block's products have large parts only along those from `coupled` on
    next_check = wanted
    for _ in range(budget // step + 1):
        checkpoint()
        new, used = slice(used, used + len(block)), used + len(block)
        basis[new], rest = block, np.ascontiguousarray(multiply(block))
        projected[new] = 0  # `eigh` reads the lower triangle
        length = np.linalg.norm(rest)
        for start in (coupled, 0):
            projected[new, start:used] += _take_out(basis[start:used], rest)
        columns, triangle = np.linalg.qr(rest.T)
        coupled, is_full = new.start, used + min(step, size - used) > capacity
        if used >= next_check or is_full or used == size:
            values, rotation = np.linalg.eigh(projected[:used, :used])
            values, rotation = values[::-1], rotation.T[::-1].copy()
            residuals = np.linalg.norm(rotation[:wanted, new] @ triangle.T, axis=1)
            largest = abs(values[0])
            rounding = 64 * EPSILON * max(largest, math.sqrt(largest) * math.sqrt(removed))
            allowed = tolerance * np.abs(values[:wanted]) + rounding
            if used == size or (residuals <= allowed).all():
                return values[:wanted], rotation[:wanted] @ basis[:used]
            is_near = (residuals <= NEAR * allowed).all()
            next_check = used + (0 if is_near else used // 6)
        block = np.ascontiguousarray(columns.T[: size - used])
        if (
            len(block) < step
            or np.abs(triangle.diagonal()).min() <= 1e-3 * np.linalg.norm(triangle) + 1e-10 * length
        ):
            block = _orthonormal_to(basis[:used], block, random)
        if is_full:  # cut back to the best part
            kept = wanted + (capacity - wanted) // 3
            for part in blocks(slice(0, size), used, 256):
                basis[:kept, part] = rotation[:kept] @ basis[:used, part]
            projected[:kept, :kept] = np.diag(values[:kept])
            used, coupled, next_check = kept, 0, kept + (capacity - kept) // 2
    return None


def _take_out(basis: Floats, block: Floats) -> Floats:
    """Subtract the block's parts along the basis, and return them."""
    shape = basis.shape[1], len(basis) // 2
    parts: Floats = reduce(iadd, map_spans(lambda span: block[:, span] @ basis[:, span].T, *shape))

    def subtract(span: slice) -> None:
        block[:, span] -= parts @ basis[:, span]

    list(map_spans(subtract, *shape))
    return parts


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
