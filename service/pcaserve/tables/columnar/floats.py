"""Arrow's floats as numpy's. Apart from `arrays`, so that text needn't import pyarrow.compute."""

from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats


def floats_in(batch: Any) -> Floats:
    """A batch of floats as a matrix, still column by column, with NaN for null."""
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())
