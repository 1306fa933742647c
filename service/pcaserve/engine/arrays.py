"""The engine's array types, and the check that no answer leaves it as infinity or NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcaserve.errors import InvalidError

Floats = NDArray[Any]  # float64, or float32 where that is what was sent
Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]

EPSILON = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)


def is_sparse(values: Floats) -> bool:
    """Rows may also be the SparseRows of engine/sparse.py."""
    return not isinstance(values, np.ndarray)


def dense(values: Any) -> Floats:
    result: Floats = values.toarray() if is_sparse(values) else values
    return result


def out_of_range(what: str) -> InvalidError:
    return InvalidError(
        "out_of_range",
        f"The {what} can't be held in a floating-point number. Send the data in other units.",
    )


# On a short array, these four take a fifth of the time of `any`, `all`, `max` and `min`.
def any_of(flags: Flags) -> bool:
    return 1 in flags.tobytes("A")


def all_finite(values: Floats) -> bool:
    return 0 not in np.isfinite(values).tobytes("A")


def largest(values: Floats) -> float:
    """NaN if there is any."""
    return values.item(values.argmax())


def smallest(values: Floats) -> float:
    return values.item(values.argmin())


def finite(values: Floats, what: str) -> Floats:
    if not all_finite(values):
        raise out_of_range(what)
    return values


def power_of_two(values: Floats | float) -> Floats:
    """The largest power of two not above each value. Dividing by one loses no bits."""
    return np.ldexp(0.5, np.frexp(values)[1])
