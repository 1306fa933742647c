"""Rows through a preparation. Under `diff` and `lags`, only neighbours in the table are joined."""

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.sample import Sample
from pcaserve.errors import InvalidError, PlacedError
from pcaserve.models.preparation import Preparation
from pcaserve.tables.selection import Selection


class Series:
    """One table, which may come in parts: it remembers the last rows of each for the next."""

    def __init__(self) -> None:
        self._values: Floats | None = None
        self._numbers = np.arange(0)

    def features(self, rows: Selection, preparation: Preparation) -> Floats:
        """A row that gives no result is dropped from `rows`."""
        if not (lead := preparation.lead):
            with rows:
                return preparation.apply(rows.values)
        held = len(self._numbers)
        values = rows.values if self._values is None else np.vstack([self._values, rows.values])
        numbers = np.concatenate([self._numbers, rows.table.first_row + rows.row_numbers])
        self._values, self._numbers = values[-lead:].copy(), numbers[-lead:]

        has_result = np.zeros(len(values), bool)
        has_result[lead:] = numbers[lead:] - numbers[:-lead] == lead
        # A row of gaps stands for those that were dropped, so that no step sees a false pair.
        breaks = np.flatnonzero(np.diff(numbers) > 1) + 1
        if len(breaks):
            values = np.insert(values, breaks, np.nan, axis=0)
        with rows:
            try:
                features = preparation.apply(values)
            except PlacedError as error:
                places = np.insert(np.arange(len(numbers)), breaks, 0)
                error.row = max(int(places[error.row]) - held, 0)
                raise
        rows.drop(~has_result[held:])
        return features[np.insert(has_result, breaks, False)[lead:]] if len(breaks) else features

    def sample(self, rows: Selection, preparation: Preparation) -> Sample | None:
        """None if no row gives a result."""
        if preparation.is_idle:
            return rows.sample
        precision, posted = rows.sample.precision, rows.values
        features = self.features(rows, preparation)
        if not len(features):
            return None
        noise = preparation.noise(posted, precision) if preparation.steps else None
        return Sample(features, rows.weights, noise=noise, indicators=preparation.indicators)


def too_short(preparation: Preparation) -> InvalidError:
    steps = ", ".join(step.text for step in preparation.steps if step.lead)
    return InvalidError(
        "too_few_rows",
        f"With {steps}, a result takes {preparation.lead + 1} rows in succession, without a gap."
        " Send the earlier rows too.",
    )
