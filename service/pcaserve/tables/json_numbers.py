"""Parsed JSON numbers as floats."""

import math
import sys
from types import NoneType
from typing import Any

import numpy as np

from pcaserve.engine.arrays import Floats

NUMERIC = {float, int, NoneType}  # by exact type: numpy would also take `true` and "2"


def as_floats(rows: list[Any]) -> Floats:
    """Null becomes NaN."""
    try:
        return np.array(rows, dtype=np.float64)
    except OverflowError:  # an integer of over 308 digits
        limit = sys.float_info.max
        return as_floats([[math.inf if c and abs(c) > limit else c for c in row] for row in rows])
