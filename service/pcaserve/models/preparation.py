"""From the columns as posted to the features that a method sees: the steps, then the categories."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from pcaserve.engine.arrays import Floats, Positions, any_of, dense, finite, is_sparse, out_of_range
from pcaserve.engine.blocks import BLOCK_CELLS, blocks, map_rows, map_spans
from pcaserve.errors import InvalidError, PcaserveError, PlacedError
from pcaserve.models.steps.base import Step
from pcaserve.tables.columns import Columns
from pcaserve.tables.table import distinct_names

NOISE_ROWS = 3


@dataclass(frozen=True)
class Preparation:
    """Steps work on the numbers. Each category, which comes after them as the position of its
    level, becomes a column of 0 and 1 for each level.
    """

    columns: Columns
    steps: tuple[Step, ...] = ()

    @cached_property
    def is_idle(self) -> bool:
        return not (self.steps or self.columns.levels)

    @cached_property
    def keeps_zeros(self) -> bool:
        return not self.columns.levels and all(step.keeps_zeros for step in self.steps)

    @cached_property
    def lead(self) -> int:
        """How many rows each result needs before its own."""
        return sum(step.lead for step in self.steps)

    @cached_property
    def widths(self) -> list[int]:
        """Of the numbers, before each step and after the last."""
        start = len(self.columns.positions) - len(self.columns.levels)
        if self.steps and not start:
            raise InvalidError(
                "conflicting_options", "prepare works on numbers, and every column is a category."
            )
        return list(
            accumulate(self.steps, lambda width, step: step.width_after(width), initial=start)
        )

    @cached_property
    def indicators(self) -> int:
        return sum(map(len, self.columns.levels))

    @property
    def width(self) -> int:
        return self.widths[-1] + self.indicators

    def first(self, count: int) -> Preparation:
        return replace(self, steps=self.steps[:count])

    @cached_property
    def irreversible(self) -> Preparation:
        """What remains when the last steps have been undone, as far as they can be."""
        count = len(self.steps)
        while count and self.steps[count - 1].can_be_undone:
            count -= 1
        return self.first(count)

    @cached_property
    def labels(self) -> list[str]:
        """The features' names or, without any, x0, x1, … by the position that they come from."""
        if self.is_idle:
            return self.columns.labels
        names, categories = np.split(np.array(self.columns.labels, object), [self.widths[0]])
        labels = names.tolist()
        for step in self.steps:
            labels = step.names_after(labels)
        for name, levels in zip(categories, self.columns.levels, strict=True):
            labels += [f"{name}={level}" for level in levels]
        return distinct_names(labels)

    @property
    def names(self) -> list[str] | None:
        """None if the features are just the columns, and those have no names."""
        is_same = not self.columns.levels and all(step.keeps_columns for step in self.steps)
        return self.columns.names if is_same else self.labels

    @cached_property
    def origins(self) -> Positions:
        """The analysed column that each feature comes from."""
        origins = np.arange(self.widths[0])
        for step in self.steps:
            origins = origins[step.origins(len(origins))]
        counts = list(map(len, self.columns.levels))
        return np.concatenate([origins, self.widths[0] + np.arange(len(counts)).repeat(counts)])

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """An error about a feature is about the column that it comes from."""
        try:
            yield
        except PcaserveError as error:
            if error.feature is not None:
                error.feature = int(self.origins[error.feature])
            raise

    @np.errstate(all="ignore")
    def apply(self, values: Floats) -> Floats:
        """The features of all but the first `lead` rows. Each block goes through every step."""
        if is_sparse(values):
            return self._apply_sparse(values)
        count, widest = len(values) - self.lead, max(*self.widths, self.width)
        if count * widest <= BLOCK_CELLS:
            return self._apply_at_once(values)
        features = np.empty((count, self.width))

        def fill(span: slice) -> None:
            for block in blocks(span, widest, 4 * self.lead + 1):
                features[block] = self._apply_at_once(values[block.start : block.stop + self.lead])

        try:
            list(map_spans(fill, count, widest))
        except PlacedError:
            del features
            self._apply_at_once(values)  # its remedy must hold for every row, not just a block's
            raise
        return features

    @np.errstate(all="ignore")
    def undo(self, features: Floats) -> Floats:
        """Back to the features of `irreversible`."""
        if not (steps := self.steps[len(self.irreversible.steps) :]):
            return features

        def restore(block: Floats) -> Floats:
            numbers, indicators = np.hsplit(block, [self.widths[-1]])
            for step in reversed(steps):
                numbers = step.undo(numbers)
            return np.hstack([numbers, indicators])

        return finite(map_rows(restore, features, self.width), "restored data")

    @np.errstate(all="ignore")
    def noise(self, values: Floats, precision: Floats | float) -> Floats:
        """How far the rounding of what was sent moves each feature, tried on a few rows.

        Without this, `diff` would turn an even ramp into noise, and scaling that into a component.
        """
        count, gap = self.lead + NOISE_ROWS, np.full((1, values.shape[1]), np.nan)
        rows = np.concatenate([dense(values[:count]), gap, dense(values[-count:]), gap])
        nudges = np.empty(rows.shape)
        nudges[:] = precision
        nudges[:, self.widths[0] :] = 0
        nudges[::2] *= -1
        nudges[:, ::2] *= -1
        try:
            both = self._apply_at_once(np.concatenate([rows, rows + rows * nudges]))
        except PcaserveError:  # at the very edge of a step's domain
            return np.zeros(self.width)
        moved = np.abs(both[len(rows) :] - both[: len(rows) - self.lead])
        noise: Floats = np.fmax.reduce(moved, initial=0)
        return noise

    def _apply_at_once(self, values: Floats) -> Floats:
        levels = self.columns.levels
        numbers = np.asarray(values[:, : self.widths[0]] if levels else values, np.float64)
        for at, step in enumerate(self.steps):
            try:
                numbers = (
                    step.apply(numbers) if len(numbers) else np.empty((0, self.widths[at + 1]))
                )
            except PlacedError as error:
                raise self.first(at)._after_steps(error) from None
            if any_of(np.isinf(numbers)):
                raise out_of_range(f"result of {step.text}")
        if not levels:
            return numbers
        return np.hstack([numbers, *_indicators(values[self.lead :, self.widths[0] :], levels)])

    def _apply_sparse(self, rows: Floats) -> Floats:
        for at, step in enumerate(self.steps):
            try:
                rows = step.apply_sparse(rows)
            except PlacedError as error:
                raise self.first(at)._after_steps(error) from None
        finite(np.asarray(rows.data), "result of the steps")
        return rows

    def _after_steps(self, error: PlacedError) -> PlacedError:
        """An error about these steps' result, as one about their input."""
        if error.row is not None:
            error.row += self.lead
        if error.feature is not None:
            error.feature = int(self.origins[error.feature])
        if self.steps:
            error.hints.append(f"That is after {', '.join(step.text for step in self.steps)}.")
        return error


def _indicators(codes: Floats, levels: Sequence[Sequence[str]]) -> Iterator[Floats]:
    for column, names in zip(codes.T, levels, strict=True):
        indicators = (column[:, None] == np.arange(len(names))).astype(np.float64)
        indicators[np.isnan(column)] = np.nan
        yield indicators
