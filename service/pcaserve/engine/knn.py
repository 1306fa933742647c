"""Filling gaps from the nearest rows, exactly, in memory that grows only with the table.

Distance is the mean squared difference over the columns that both rows have. One matrix product
gives it for a block of rows, but with rounding that could reorder close neighbours. So the product
only shortlists, and the shortlist is measured again from the differences themselves.
"""

import numpy as np

from pcaserve.engine.arrays import EPSILON, Flags, Floats, Positions, power_of_two
from pcaserve.engine.blocks import BLOCK_CELLS
from pcaserve.engine.scaling import Scaler
from pcaserve.engine.threads import map_each
from pcaserve.scheduling.tasks import checkpoint

BLOCK_DISTANCES = 1 << 20
GROUP = 16


def block_rows(rows: int, width: int) -> int:
    return max(16, min(256, BLOCK_DISTANCES // max(rows, width)))


def fill(values: Floats, gaps: Flags, scaler: Scaler, neighbors: int, *, by_row: bool) -> None:
    """Overwrite each gap that has a donor with the mean of its donors. Ties go to earlier rows."""
    search = _Search(values, gaps, scaler, min(neighbors, len(values)))
    receivers = np.flatnonzero(gaps.any(axis=1))
    step = block_rows(*values.shape)

    def fill_block(start: int) -> None:
        rows = receivers[start : start + step]
        distances = search.rough_distances(rows)
        owners, columns = np.nonzero(gaps[rows])
        shared = search.nearest(rows, distances) if by_row else None
        for at in range(0, len(owners), step):
            checkpoint()
            owner, column = owners[at : at + step], columns[at : at + step]
            if shared is None:
                candidates = distances[owner]
                np.copyto(candidates[:, : len(values)], np.inf, where=search.gaps_by_column[column])
                donors = search.nearest(rows[owner], candidates)
            else:
                donors = shared[owner]
            # Only gaps are written, and only other cells are used, so threads can't clash.
            gives = (donors >= 0) & ~gaps[donors, column[:, None]]
            count = gives.sum(axis=1)
            given = values[donors, column[:, None]]
            first = given[np.arange(len(given)), gives.argmax(axis=1)]
            means = first + np.where(gives, given - first[:, None], 0).sum(axis=1) / count
            values[rows[owner][count > 0], column[count > 0]] = means[count > 0]

    list(map_each(fill_block, range(0, len(receivers), step)))


class _Search:
    def __init__(self, values: Floats, gaps: Flags, scaler: Scaler, neighbors: int) -> None:
        self.neighbors = neighbors
        self.gaps_by_column = np.ascontiguousarray(gaps.T)
        scaler = scaler.divided_by(float(power_of_two((scaler.std / scaler.scale).max())))
        self.scale = scaler.scale
        self.cells = np.where(gaps, np.nan, np.where(scaler.varying, values, 0))
        padding = ((0, -len(values) % GROUP), (0, 0))  # rows of gaps, which are never near
        self.present = np.pad(~gaps, padding).astype(np.float32)
        z = np.pad(np.where(gaps, 0, scaler.apply_block(values)), padding)
        self.terms = np.hstack([self.present, z * z, z])
        self.rounding = 8 * (self.terms.shape[1] + 4) * EPSILON
        self.sizes = (z * z).sum(axis=1)

    def rough_distances(self, rows: Positions) -> Floats:
        present, squares, z = np.hsplit(self.terms[rows], 3)
        distances = np.hstack([squares, present, -2 * z]) @ self.terms.T
        distances /= self.present[rows] @ self.present.T
        np.fmin(distances, np.inf, out=distances)  # 0/0, for rows with no column in common
        distances[np.arange(len(rows)), rows] = np.inf
        return distances

    def nearest(self, rows: Positions, rough: Floats) -> Positions:
        """For each of `rows`, its neighbours among those at a finite distance, padded with −1."""
        # The k-th smallest of the groups' minima is no less than the k-th smallest of all.
        grouped = rough.reshape(len(rows), GROUP, -1)
        if grouped.shape[2] < 4 * self.neighbors:
            grouped = rough[:, None]
        minima = grouped.min(axis=1)
        bar = np.partition(minima, self.neighbors - 1, axis=1)[:, self.neighbors - 1]
        bar = np.minimum(
            bar + self.rounding * (np.abs(bar) + self.sizes[rows]), np.finfo(float).max
        )
        asker, group = np.nonzero(minima <= bar[:, None])
        hit, member = np.nonzero(grouped[asker, :, group] <= bar[asker, None])
        asker, donor = asker[hit], member * grouped.shape[2] + group[hit]

        order = np.lexsort((donor, self._distances(rows[asker], donor), asker))
        asker, donor = asker[order], donor[order]
        rank = np.arange(len(asker)) - np.searchsorted(asker, asker)
        near = rank < self.neighbors
        nearest = np.full((len(rows), self.neighbors), -1)
        nearest[asker[near], rank[near]] = donor[near]
        return nearest

    def _distances(self, first: Positions, second: Positions) -> Floats:
        distances = np.empty(len(first))
        step = max(1, BLOCK_CELLS // len(self.scale))
        for at in range(0, len(first), step):
            checkpoint()
            part = slice(at, at + step)
            differences = (self.cells[first[part]] - self.cells[second[part]]) / self.scale
            absent = np.isnan(differences)
            differences[absent] = 0
            shared = len(self.scale) - absent.sum(axis=1)
            distances[part] = (differences * differences).sum(axis=1) / shared
        return distances
