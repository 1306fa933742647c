"""`snv`, the standard normal variate: each row minus its mean, over its standard deviation."""

import numpy as np

from pcaserve.engine.arrays import EPSILON, Floats, any_of, out_of_range
from pcaserve.models.steps.base import Step, outside_domain


class StandardNormalVariate(Step):
    mixes_columns = True

    def apply(self, block: Floats) -> Floats:
        width = block.shape[1]
        deviations: Floats = block - block[:, :1]  # exact for a flat row, and spares the digits
        sizes = np.einsum("ij->i", np.abs(deviations))
        if any_of(np.isinf(sizes)):
            raise out_of_range("spread of a row")
        if any_of(wrong := sizes <= 4 * EPSILON * width * np.abs(block[:, 0])):
            raise outside_domain(wrong, "is flat, so snv has no spread to divide by. Leave it out.")
        deviations -= np.einsum("ij->i", deviations)[:, None] / width
        deviations /= sizes[:, None]  # so that the squares stay in range
        deviations *= np.sqrt((width - 1) / np.vecdot(deviations, deviations))[:, None]
        return deviations

    def width_after(self, width: int) -> int:
        return self.need_columns(2, width)
