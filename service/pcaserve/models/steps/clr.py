"""`clr`: the centred log-ratio of a composition, log(x + c) minus its row's mean."""

from pcaserve.engine.arrays import Floats
from pcaserve.models.steps.log import Log


class CentredLogRatio(Log):
    can_be_undone = False
    mixes_columns = True

    def apply(self, block: Floats) -> Floats:
        logarithms = super().apply(block)
        logarithms -= logarithms.mean(axis=1, keepdims=True)
        return logarithms

    def width_after(self, width: int) -> int:
        return self.need_columns(2, width)
