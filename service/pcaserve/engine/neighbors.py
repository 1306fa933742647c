"""Each row's nearest other rows, by exact search. Of rows equally near, the earlier comes first."""

from typing import Literal

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats, Positions, power_of_two
from pcaserve.engine.blocks import blocks, map_rows
from pcaserve.engine.projection import unit_rows
from pcaserve.engine.threads import map_each
from pcaserve.scheduling import tasks

Metric = Literal["cosine", "euclidean"]

MAX_QUERIES = 1000
BLOCK_DISTANCES = 1 << 18
MIN_BLOCK_QUERIES = 48  # with fewer, a product spends its time fetching the rows
GROUPS_PER_NEIGHBOR = 200  # so that two of the nearest rows are seldom in one group
TIE = 64 * EPSILON  # distances this close, for the size of their rows, differ only by rounding


def choose_queries(rows: int) -> Positions:
    """Every row or, of many, the same sample each time."""
    if rows <= MAX_QUERIES:
        return np.arange(rows)
    return np.random.default_rng(0).choice(rows, MAX_QUERIES, replace=False)


def block_queries(rows: int) -> int:
    return max(MIN_BLOCK_QUERIES, BLOCK_DISTANCES // rows)


def group_count(rows: int, count: int) -> int:
    return min(rows, GROUPS_PER_NEIGHBOR * count)


def nearest(rows: Floats, queries: Positions, count: int, metric: Metric) -> Positions:
    """For each query, the positions of `count` other rows, in no particular order."""
    space = _Space(rows, metric)
    step = block_queries(len(rows))
    parts = [queries[start : start + step] for start in range(0, len(queries), step)]
    return np.vstack(list(map_each(lambda part: space.nearest(part, count), parts)))


def recall(wanted: Positions, found: Positions) -> float:
    """The share of each query's `wanted` rows that were `found`, on average."""
    both = np.sort(np.hstack([wanted, found]), axis=1)
    repeats = both[:, 1:] == both[:, :-1]
    return int(np.count_nonzero(repeats)) / wanted.size


class _Space:
    """The rows as points whose Euclidean distances are in the order that the metric gives."""

    def __init__(self, rows: Floats, metric: Metric) -> None:
        self._points = _directions(rows) if metric == "cosine" else _centred(rows)
        self._squares = np.vecdot(self._points, self._points)
        # Between directions, distance² = 2 − 2 cos. A row of zeros has cosine 0 with every row,
        # as if it had length 1 along an axis of its own.
        self._own_axis = np.zeros(len(rows))
        if metric == "cosine":
            self._own_axis[self._squares == 0] = 1
            self._squares += self._own_axis

    def nearest(self, queries: Positions, count: int) -> Positions:
        """One product rules out most rows. Those that it can't tell apart are measured directly."""
        tasks.checkpoint()
        # |x|² − 2 q·x is the squared distance, less the |q|² that all of a query's rows share.
        estimates = (-2 * self._points[queries]) @ self._points.T
        estimates += self._squares
        estimates[np.arange(len(queries)), queries] = np.inf
        cutoffs = _bound_on_least(estimates, count)
        sizes = 2 * self._squares[queries] + np.abs(cutoffs)
        rounding = 16 * (self._points.shape[1] * EPSILON + TIE) * sizes
        found = np.empty((len(queries), count), np.intp)
        for at, query in enumerate(queries):
            candidates = np.flatnonzero(estimates[at] <= cutoffs[at] + rounding[at])
            is_settled = len(candidates) == count
            found[at] = candidates if is_settled else self._nearest_of(candidates, query, count)
        return found

    def _nearest_of(self, candidates: Positions, query: int, count: int) -> Positions:
        squares = self._own_axis[candidates] + self._own_axis[query]
        for block in blocks(slice(0, len(candidates)), self._points.shape[1]):
            differences = self._points[candidates[block]] - self._points[query]
            squares[block] += np.vecdot(differences, differences)
        distances = np.sqrt(squares)
        cutoff = np.partition(distances, count - 1)[count - 1]
        margin = TIE * (np.sqrt(self._squares[query]) + cutoff)
        is_nearer = distances < cutoff - margin
        is_tied = ~is_nearer & (distances <= cutoff + margin)
        return np.concatenate([candidates[is_nearer], candidates[is_tied]])[:count]


def _bound_on_least(values: Floats, count: int) -> Floats:
    """For each row, a value that its `count` least don't exceed, and that few others are under.

    Among the least of each of many groups, it is found much sooner than among all the values.
    """
    rows, width = values.shape
    groups = group_count(width, count)
    grouped = values[:, : width - width % groups].reshape(rows, -1, groups)
    return np.partition(grouped.min(axis=1), count - 1, axis=1)[:, count - 1]


def _directions(rows: Floats) -> Floats:
    return map_rows(lambda block: unit_rows(block.astype(np.float64)), rows, rows.shape[1])


def _centred(rows: Floats) -> Floats:
    """Near the origin and within ±4, so that squares keep their digits and stay in range."""
    points = rows.astype(np.float64, order="C")
    points /= power_of_two(max(points.max(), -points.min()))
    sample = points[:: len(points) // 100 + 1]
    points -= np.median(sample, axis=0)  # one far row would drag a mean away from the rest
    return points
