"""What an operator needs of a row's statistics: lasting alarms, and the columns behind them."""

from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import Flags, Floats, Positions, dense
from pcaserve.engine.blocks import blocks
from pcaserve.engine.causes import Index
from pcaserve.fields import Notice, Scalar
from pcaserve.models.descriptions import Cause, Episode
from pcaserve.models.preparation import Preparation
from pcaserve.models.series import Series
from pcaserve.scheduling import tasks
from pcaserve.tables.selection import Selection

MOST_CAUSES = 3
BYTES_PER_CAUSE = 500


def lasting(is_over: Flags, numbers: Positions, run: int) -> tuple[Flags, Positions, Positions]:
    """The rows that end `run` such rows in succession; and where each such run starts and ends."""
    follows = np.zeros(len(is_over), bool)
    follows[1:] = is_over[1:] & is_over[:-1] & (np.diff(numbers) == 1)
    positions = np.arange(len(is_over))
    first = np.maximum.accumulate(np.where(follows, 0, positions))
    alarm = is_over & (positions - first + 1 >= run)
    (ends,) = np.nonzero(alarm & ~np.append(follows[1:], False))
    return alarm, first[ends], ends


class Explainer:
    """Causes, in terms of the table as posted.

    `posted` are the rows before the steps, and `rows` those that gave the `features`.
    """

    def __init__(
        self,
        index: Index,
        preparation: Preparation,
        posted: Selection,
        rows: Selection,
        features: Floats,
    ) -> None:
        self._index, self._preparation = index, preparation
        self._posted, self._rows, self._features = posted, rows, features
        # Values can be followed back only through the steps after any that mixes columns.
        mixing = [at for at, step in enumerate(preparation.steps) if step.mixes_columns]
        self._first_stage = max(mixing, default=-1) + 1
        self._stages: dict[int, Floats] = {}

    def notices(self) -> list[Notice]:
        steps = ", ".join(step.text for step in self._preparation.steps[: self._first_stage])
        message = f"The causes' values are as they were after {steps}."
        return [Notice(code="steps_remain", message=message)] if steps else []

    def by_row(self, is_over: Flags) -> list[list[Cause]]:
        (alarms,) = np.nonzero(is_over)
        tasks.reserve(len(alarms) * MOST_CAUSES * BYTES_PER_CAUSE, "causes")
        causes: list[list[Cause]] = [[] for _ in is_over]
        for block in blocks(slice(0, len(alarms)), self._features.shape[1]):
            rows = alarms[block]
            for row, found in zip(rows.tolist(), self._causes(rows[:, None]), strict=True):
                causes[row] = found
        return causes

    def episodes(self, starts: Positions, ends: Positions, run: int) -> list[Episode]:
        """The causes are of the rows up to the alarm, before the fault has spread."""
        tasks.reserve(len(starts) * (MOST_CAUSES + 1) * BYTES_PER_CAUSE, "episodes")
        numbers, labels = self._rows.row_numbers.tolist(), self._rows.labels_of_rows()
        causes: list[list[Cause]] = []
        for block in blocks(slice(0, len(starts)), run * self._features.shape[1]):
            causes += self._causes(starts[block, None] + np.arange(run))
        return [
            Episode(
                start=numbers[start],
                raised=numbers[start + run - 1],
                end=numbers[end],
                start_label=None if labels is None else labels[start],
                causes=found,
            )
            for start, end, found in zip(starts.tolist(), ends.tolist(), causes, strict=True)
        ]

    def _causes(self, sets: Positions) -> list[list[Cause]]:
        """For each set of rows, the columns with the largest mean share, and their mean values."""
        count, size = sets.shape
        shares, corrected = self._index.corrections(self._features[sets.ravel()])
        if (gaps := self._rows.gaps) is not None:  # a cell that was filled in showed nothing
            shares[gaps[self._rows.row_numbers[sets.ravel()], : shares.shape[1]]] = 0
        shares = shares.reshape(count, size, -1).mean(axis=1)
        corrected = corrected.reshape(count, size, -1)
        leading = np.argsort(-shares, axis=1, kind="stable")[:, :MOST_CAUSES]
        owners, places = np.nonzero(np.take_along_axis(shares, leading, axis=1) > 1e-9)
        columns = leading[owners, places]
        observed, expected = self._values(sets[owners], columns, corrected, owners)
        positions, names = self._rows.columns.positions, self._rows.columns.names
        causes: list[list[Cause]] = [[] for _ in range(count)]
        found = zip(
            owners.tolist(), columns.tolist(), shares[owners, columns].tolist(), strict=True
        )
        for at, (owner, column, share) in enumerate(found):
            causes[owner].append(
                {
                    "column": positions[column],
                    "column_name": names[column] if names else None,
                    "observed": observed[at],
                    "expected": expected[at],
                    "share": share,
                }
            )
        return causes

    @np.errstate(all="ignore")
    def _values(
        self, rows: Positions, columns: Positions, corrected: Floats, owners: Positions
    ) -> tuple[list[Scalar], list[Scalar]]:
        """What each column had in its set of `rows`, and what would have been normal."""
        preparation = self._preparation
        present, first = np.unique(preparation.origins, return_index=True)
        features = first[np.searchsorted(present, columns)]  # under lags, that of the row itself
        is_number = columns < preparation.widths[0]
        observed, expected = np.zeros((2, len(columns)), object)

        own, at = rows[is_number], features[is_number, None]
        now = self._features[own, at]
        wanted = corrected[owners[is_number, None], np.arange(rows.shape[1]), at]
        for stage in reversed(range(self._first_stage, len(preparation.steps))):
            step = preparation.steps[stage]
            at = step.origins(preparation.widths[stage])[at]
            before = self._stage(stage)[own, at]
            wanted = step.undo(wanted) if step.can_be_undone else before + (wanted - now)
            now = before
        observed[is_number], expected[is_number] = now.mean(axis=1), wanted.mean(axis=1)

        for cause in np.flatnonzero(~is_number).tolist():
            levels = preparation.columns.levels[columns[cause] - preparation.widths[0]]
            span = slice(features[cause], features[cause] + len(levels))
            observed[cause] = levels[int(self._features[rows[cause], span].mean(axis=0).argmax())]
            expected[cause] = levels[int(corrected[owners[cause], :, span].mean(axis=0).argmax())]
        return observed.tolist(), expected.tolist()

    def _stage(self, count: int) -> Floats:
        """The rows after so many steps."""
        if count not in self._stages:
            rows = replace(self._posted)
            tasks.reserve(self._features.nbytes * (len(self._stages) + 2), "stages")
            values = Series().features(rows, self._preparation.first(count))
            self._stages[count] = dense(values)[
                np.searchsorted(rows.row_numbers, self._rows.row_numbers)
            ]
        return self._stages[count]
