"""What a step of `prepare` must do."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.errors import InvalidError, PlacedError, quoted


class Step(ABC):
    """A change to the rows before centring and scaling, written `name` or `name:number`.

    A model keeps its steps as they were written, among its options.
    """

    work_per_cell: ClassVar[float] = 30  # in multiply-adds
    can_be_undone: ClassVar[bool] = False
    mixes_columns: ClassVar[bool] = False  # so that one gap spoils its row
    needs_order: ClassVar[bool] = False  # of the columns, each beside its neighbours
    keeps_columns: ClassVar[bool] = True
    keeps_zeros = False  # so that sparse rows stay sparse
    lead = 0  # how many rows each result needs before its own

    def __init__(self, text: str, number: float | None) -> None:
        self.text = text
        self.name = text.partition(":")[0]
        self.configure(number)

    def configure(self, number: float | None) -> None:
        if number is not None:
            raise self.invalid("takes no number")

    @abstractmethod
    def apply(self, block: Floats) -> Floats:
        """On float64 rows, which it must not change. Gaps (NaN) stay gaps."""

    def apply_sparse(self, rows: Any) -> Any:
        """If it `keeps_zeros`. This serves a step that takes each cell alone."""
        try:
            return rows.with_cells(self.apply(rows.data[:, None]).ravel())
        except PlacedError as error:
            error.row, error.feature = rows.place(error.row)
            raise

    def undo(self, block: Floats) -> Floats:
        raise NotImplementedError

    def width_after(self, width: int) -> int:
        """It refuses a number of columns that it can't take."""
        return width

    def origins(self, width: int) -> Positions:
        """The column that each of its own comes from."""
        return np.arange(width)

    def names_after(self, names: list[str]) -> list[str]:
        return [names[at] for at in self.origins(len(names)).tolist()]

    def whole_number(self, number: float | None, least: int, most: int) -> int:
        if number is None or number % 1 or not least <= number <= most:
            raise self.invalid(f"must end in a whole number from {least} to {most:,}")
        return int(number)

    def invalid(self, what: str) -> InvalidError:
        return InvalidError("invalid_option", f"In prepare, {quoted(self.text)} {what}.")

    def need_columns(self, least: int, width: int) -> int:
        if width < least:
            raise InvalidError(
                "conflicting_options",
                f"The step {self.text} needs {least} columns of numbers, and gets {width}.",
            )
        return width


def outside_domain(wrong: Flags, what: str) -> PlacedError:
    """The first of these cells or, if they are a vector, of these rows."""
    first = int(wrong.argmax())
    if wrong.ndim == 1:
        return PlacedError("outside_domain", what, row=first)
    row, feature = divmod(first, wrong.shape[1])
    return PlacedError("outside_domain", what, row=row, feature=feature)
