"""`diff`: each row minus the one before."""

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.models.steps.base import Step


class Difference(Step):
    work_per_cell = 10
    lead = 1

    def apply(self, block: Floats) -> Floats:
        return np.subtract(block[1:], block[:-1])
