"""Roughly how many multiply-adds the engine's routines take."""

from pcaserve.engine.impute import Method
from pcaserve.engine.pca import PcaOptions
from pcaserve.engine.solvers import first_solver

SLOW_START = 1e7  # for steps that take milliseconds on the smallest table
DRAWING = 1e9  # whatever is drawn


def eigen(side: int) -> float:
    return 10 * side**3


def decomposition(rows: int, columns: int, options: PcaOptions) -> float:
    side = min(rows, columns)
    if first_solver(side, options.n_components) == "truncated":
        side //= 6
    return rows * columns * (side + 100) + eigen(side)


def filling(rows: int, columns: int, method: Method) -> float:
    per_cell = {"mean": 50, "knn": 4 * rows + 2000, "iterative": 100 * min(rows, columns) + 1e5}
    return rows * columns * per_cell[method]
