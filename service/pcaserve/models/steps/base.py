"""What a step of `prepare` must do."""

from abc import ABC, abstractmethod
from typing import ClassVar

from pcaserve.engine.arrays import Floats


class Step(ABC):
    """A change to the rows before centring and scaling, written `name` or `name:number`.

    A model keeps its steps as they were written, among its options.
    """

    work_per_cell: ClassVar[float]  # in multiply-adds

    @abstractmethod
    def __init__(self, name: str, number: float | None) -> None: ...

    @abstractmethod
    def apply(self, values: Floats) -> Floats:
        """A new array. Gaps (NaN) stay gaps."""

    @abstractmethod
    def undo(self, values: Floats) -> Floats: ...
