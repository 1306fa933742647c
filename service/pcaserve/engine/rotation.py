"""Turning the kept components so that each column loads on few of them, as psych's `principal`."""

from dataclasses import replace
from typing import Literal

import numpy as np

from pcaserve.engine.arrays import Floats, largest
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import unit_rows
from pcaserve.engine.solvers import oriented
from pcaserve.errors import InvalidError
from pcaserve.scheduling.tasks import checkpoint

Rotation = Literal["varimax", "promax"]

MAX_SWEEPS = 5000
PROMAX_POWER = 4


def rotate(pca: Pca, rotation: Rotation) -> tuple[Pca, Floats]:
    """The model with scores of unit variance on the new axes, and their loadings."""
    unit = largest(np.abs(pca.loadings))  # so that fourth powers stay in range
    pattern = varimax(pca.loadings / unit)
    if rotation == "promax":
        pattern = promax(pattern)
        pattern = oriented(pattern[np.argsort(-variances(pca, pattern * unit), kind="stable")])
    return with_pattern(pca, pattern * unit), pattern * unit


def with_pattern(pca: Pca, pattern: Floats) -> Pca:
    """The scores f are those for which the pattern P gives the same row: Pᵀf = Vᵀt."""
    return replace(pca, score_map=np.linalg.inv(pca.components @ pattern.T))


def correlations(pca: Pca, pattern: Floats) -> Floats:
    """Between the rotated scores."""
    weights = np.linalg.inv(pca.components @ pattern.T) * np.sqrt(pca.explained_variance)
    matrix = weights @ weights.T
    np.fill_diagonal(matrix, 1)
    return matrix


def variances(pca: Pca, pattern: Floats) -> Floats:
    """What each rotated component accounts for. They add up to the kept variance."""
    return (correlations(pca, pattern) @ pattern * pattern).sum(axis=1)


def promax(loadings: Floats) -> Floats:
    """Hendrickson and White's oblique pattern: the nearest to a power of the varimax loadings."""
    target = unit_rows(loadings * np.abs(loadings) ** (PROMAX_POWER - 1))
    turn = np.linalg.lstsq(loadings.T, target.T)[0]
    if np.linalg.cond(turn) > 1e7:
        raise InvalidError(
            "no_convergence", "Under promax, two components become one. Keep fewer components."
        )
    return (turn * np.linalg.norm(np.linalg.inv(turn), axis=1)).T @ loadings


def varimax(loadings: Floats) -> Floats:
    """Kaiser's rotation, with his normalization; the rotated components by falling variance.

    Pairs of components are turned in their plane to the best angle. Unlike the usual iteration on
    an SVD, this doesn't stall when it starts from a symmetric worst case.
    """
    count, width = loadings.shape
    normalized = unit_rows(loadings.T).T
    used = max(1, int(normalized.any(axis=0).sum()))
    state = np.hstack([normalized, np.eye(count)])  # the right part gathers the rotation
    for _ in range(MAX_SWEEPS):
        settled = True
        for first, second in _rounds(count):
            checkpoint()
            pairs = state[first] + 1j * state[second]
            squares = pairs[:, :width] ** 2
            pull = (squares**2).sum(axis=1) - squares.sum(axis=1) ** 2 / used
            pull[(np.abs(pull.imag) < 1e-12 * used) & (pull.real > -1e-12 * used)] = 1
            angles = np.angle(pull) / 4
            settled &= not angles.any()
            pairs *= np.exp(-1j * angles)[:, None]
            state[first], state[second] = pairs.real, pairs.imag
        if settled:
            rotated = state[:, width:] @ loadings
            return oriented(rotated[np.argsort(-(rotated**2).sum(axis=1), kind="stable")])
    raise InvalidError("no_convergence", "The rotation doesn't settle. Keep fewer components.")


def _rounds(count: int) -> list[tuple[Floats, Floats]]:
    """Every pair once, in rounds of disjoint pairs."""
    first = np.arange(count)
    partners = ((total - first) % count for total in range(count))
    return [(first[first < second], second[first < second]) for second in partners]
