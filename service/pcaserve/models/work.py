"""Roughly how many multiply-adds a step takes, so that it can be queued or refused beforehand."""

from pcaserve.engine.impute import Method
from pcaserve.engine.pca import PcaOptions
from pcaserve.engine.solvers import first_solver
from pcaserve.models.options import ModelOptions

SLOW_START = 1e7  # for steps that take milliseconds on the smallest table
DRAWING = 1e9  # whatever is drawn


def eigen(side: int) -> float:
    return 10 * side**3


def decomposition(rows: int, columns: int, options: PcaOptions) -> float:
    side = min(rows, columns)
    if first_solver(side, options.n_components) == "truncated":
        side //= 6
    return rows * columns * (side + 100) + eigen(side)


def fit(rows: int, columns: int, options: ModelOptions) -> float:
    total, side = decomposition(rows, columns, options), min(rows, columns)
    if options.alpha is not None:
        total = 7 * total + SLOW_START
    if options.select == "parallel" or "suggestions" in options.include:
        total += 20 * eigen(side) * columns / side + SLOW_START
    if options.rotation:
        total += 1000 * columns * (options.n_components or side) ** 2 + SLOW_START
    return total


def filling(rows: int, columns: int, method: Method) -> float:
    per_cell = {"mean": 50, "knn": 4 * rows + 2000, "iterative": 100 * min(rows, columns) + 1e5}
    return rows * columns * per_cell[method]
