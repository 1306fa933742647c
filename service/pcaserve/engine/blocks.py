"""Work on a matrix in blocks of rows: small enough for the cache, spread over our own threads.

The cuts depend on the shape alone, so the number of CPUs never changes a result. Between two
blocks, the work may be stopped or have to wait its turn.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.threads import map_each
from pcaserve.scheduling.tasks import checkpoint

BLOCK_CELLS = 1 << 17
SPAN_CELLS = 1 << 19
MAX_SPANS = 8
FOLD = 64


def map_spans[T](
    work: Callable[[slice], T], rows: int, width: int, min_rows: int = 1
) -> Iterator[T]:
    """Run `work` on a few consecutive spans of rows, in parallel."""
    most = min(MAX_SPANS, rows * width // SPAN_CELLS, rows // min_rows)
    if most < 2:
        return iter((work(slice(0, rows)),))
    count = 1 << (most.bit_length() - 1)  # shares out evenly over 2, 4 or 8 CPUs
    return map_each(
        lambda at: work(slice(rows * at // count, rows * (at + 1) // count)), range(count)
    )


def blocks(span: slice, width: int, min_rows: int = 1) -> Iterator[slice]:
    step = max(min_rows, BLOCK_CELLS // width)
    if step > FOLD:
        step -= step % FOLD
    for at in range(span.start, span.stop, step):
        checkpoint()
        yield slice(at, min(at + step, span.stop))


def map_rows(
    work: Callable[[Floats], Floats], rows: Floats, width: int, min_rows: int = 1
) -> Floats:
    """`work(rows)`, of `width` columns, where each row of the result needs only its own row."""
    widest = max(width, rows.shape[1])
    if len(rows) * widest <= BLOCK_CELLS:
        return work(rows)
    result = np.empty((len(rows), width))

    def fill(span: slice) -> None:
        for block in blocks(span, widest, min_rows):
            result[block] = work(rows[block])

    list(map_spans(fill, len(rows), widest))
    return result


def sum_blocks(work: Callable[[slice], Floats], rows: int, width: int, min_rows: int) -> Floats:
    """The sum of `work` over blocks of rows. It must return a new array."""

    def sum_span(span: slice) -> Floats:
        return reduce(iadd, map(work, blocks(span, width, min_rows)))

    return reduce(iadd, map_spans(sum_span, rows, width, min_rows))


def sum_rows(work: Callable[[Floats], Floats], rows: Floats, min_rows: int) -> Floats:
    return sum_blocks(lambda block: work(rows[block]), len(rows), rows.shape[1], min_rows)


def by_column(operation: np.ufunc, block: Floats) -> Floats:
    """`operation.reduce` down the columns."""
    reduced: Floats = operation.reduce(operation.reduce(folded(block)).reshape(-1, block.shape[1]))
    return reduced


def folded(block: Floats) -> Floats:
    """numpy is slow on short rows, so where it can, this lays `FOLD` of them end to end as one."""
    rows, width = block.shape
    can_fold = rows > 256 and width < 128 and rows % FOLD == 0 and block.flags.c_contiguous
    return block.reshape(-1, FOLD * width) if can_fold else block
