"""What the engine's routines take, in multiply-adds and in bytes beside their input."""

from typing import NamedTuple

from pcaserve.engine import bulk, knn, krylov, neighbors
from pcaserve.engine.blocks import BLOCK_CELLS, MAX_SPANS
from pcaserve.engine.impute import Method
from pcaserve.engine.pca import PcaOptions
from pcaserve.engine.solvers import first_solver
from pcaserve.engine.summary import Summary
from pcaserve.engine.threads import threads_for_one

FLOAT = 8
VECTORS = 50  # of one number a column: means, ranges and the like, for each span of rows
WORK_PER_DISTANCE = 100  # to choose the least of them, in multiply-adds


class Cost(NamedTuple):
    """`rows` and `columns` are those of the largest matrix that is made."""

    work: float
    bytes: float = 0
    rows: int = 0
    columns: int = 0

    def plus(self, other: Cost) -> Cost:
        """With work whose memory is held at the same time."""
        larger = other if other.rows * other.columns > self.rows * self.columns else self
        return Cost(self.work + other.work, self.bytes + other.bytes, larger.rows, larger.columns)

    def then(self, other: Cost) -> Cost:
        """With work that comes before or after it."""
        return self.plus(other)._replace(bytes=max(self.bytes, other.bytes))


NOTHING = Cost(0)
SLOW_START = Cost(1e7)  # for steps that take milliseconds on the smallest table
DRAWING = Cost(1e9, 100 << 20)  # whatever is drawn; the first time, that loads the library


def copies(count: float, rows: int, columns: int) -> Cost:
    return Cost(count * rows * columns, count * rows * columns * FLOAT)


def in_blocks(rows: int, columns: int, min_rows: int) -> Cost:
    """A pass over rows, in which each thread has a few copies of its block."""
    cells = min(rows * columns, threads_for_one() * max(min_rows * columns, BLOCK_CELLS))
    return Cost(0, (4 * cells + VECTORS * columns) * FLOAT)


def eigen(side: int) -> Cost:
    return Cost(10 * side**3, 5 * side**2 * FLOAT)


def decomposition(rows: int, columns: int, options: PcaOptions) -> Cost:
    """The memory is that of the SVD, to which any other solver may have to hand over."""
    side = min(rows, columns)
    is_truncated = first_solver(side, options.n_components) == "truncated"
    depth = side // 6 if is_truncated else side
    cells = 8 * side**2 + VECTORS * columns
    if rows <= 2 * columns:  # z and LAPACK's three copies, or z, the vectors and those kept
        kept = min(options.n_components or side, side)
        cells += max(4 * rows, 2 * rows + 4 * kept) * columns
    else:
        spans = min(MAX_SPANS, rows // (8 * columns) + 1)
        in_qr = min(rows * columns, threads_for_one() * max(9 * columns**2, BLOCK_CELLS))
        cells += spans * columns**2 + 4 * in_qr
        if is_truncated or options.solver == "truncated":
            cells += rows * columns
    return Cost(rows * columns * (depth + 100) + 10 * depth**3, cells * FLOAT)


def sparse_decomposition(rows: int, columns: int, cells: int, k: int) -> Cost:
    side, products = min(rows, columns), 20 * k + 200
    basis = min(side, krylov.basis_size(k, krylov.block_size(k) // 4))
    floats = (basis + 3 * k) * side + 5 * basis**2 + 3 * k * columns + 2 * cells
    return Cost(products * (20 * cells + 4 * basis * side), floats * FLOAT)


def screening(rows: int, columns: int) -> Cost:
    """The search for the bulk of the rows, and the copies of those that are kept."""
    fit = decomposition(min(rows, bulk.FIT_ROWS), columns, PcaOptions())
    passes = Cost((bulk.PASSES + 1) * fit.work + 500 * rows * columns, fit.bytes)
    return passes.plus(copies(3, rows, columns + 6)).plus(SLOW_START)


def parallel_analysis(count: float, columns: int) -> Cost:
    """Its random tables have as many rows as the weights add up to."""
    side = int(min(count, columns))
    cells = threads_for_one() * (3 * side * columns + 2 * side**2)
    return Cost(200 * side**2 * columns, cells * FLOAT).plus(SLOW_START)


def summarizing(rows: int, columns: int) -> Cost:
    """Of so many rows at once, or the merge of two summaries with so many between them."""
    side = min(rows, columns)
    cells = 5 * rows * columns if rows <= 8 * columns else 40 * side**2
    return Cost(2 * rows * columns * side, cells * FLOAT).plus(in_blocks(rows, columns, 1))


def folding(rows: int, columns: int, summary: Summary | None) -> Cost:
    """Of rows that are held until they are added to a summary."""
    stacked = min(rows, columns) + (len(summary.factor) if summary else 0)
    merging = summarizing(stacked, columns).plus(copies(1, stacked, columns))
    return summarizing(rows, columns).then(merging).plus(copies(2, rows, columns))


def filling(rows: int, columns: int, method: Method) -> Cost:
    cells = rows * columns
    if method == "mean":
        return copies(2, rows, columns).plus(Cost(50 * cells)).plus(in_blocks(rows, columns, 64))
    if method == "iterative":
        fit = decomposition(rows, columns, PcaOptions())
        return copies(8, rows, columns).plus(Cost(100 * fit.work + 1e5 * cells, fit.bytes))
    block = min(rows, knn.block_rows(rows, columns)) * (rows + columns)
    searching = Cost(cells * (4 * rows + 2000), 8 * block * threads_for_one() * FLOAT)
    return copies(10, rows, columns).plus(searching).plus(in_blocks(rows, columns, 64))


def nearest_rows(rows: int, queries: int, count: int, widths: list[int]) -> Cost:
    """For each query's `count` nearest rows, once at each width."""
    at_once = min(queries, threads_for_one() * neighbors.block_queries(rows))
    comparing = Cost(queries * rows * sum(width + WORK_PER_DISTANCE for width in widths))
    groups = neighbors.group_count(rows, count)
    return comparing.plus(copies(1, at_once, rows + 2 * groups)).plus(copies(6, queries, count))
