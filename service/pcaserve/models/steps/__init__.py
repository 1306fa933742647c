"""The steps of `prepare`."""

import math
from collections.abc import Sequence

from pcaserve.engine.arrays import Floats
from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.models.steps.base import Step
from pcaserve.models.steps.log import Log

STEPS: dict[str, type[Step]] = {
    "log": Log,
    "log2": Log,
    "log10": Log,
}


def parse(written: Sequence[str]) -> tuple[Step, ...]:
    return tuple(map(_parse_one, written))


def apply(steps: Sequence[Step], values: Floats) -> Floats:
    for step in steps:
        values = step.apply(values)
    return values


def undo(steps: Sequence[Step], values: Floats) -> Floats:
    for step in reversed(steps):
        values = step.undo(values)
    return values


def _parse_one(text: str) -> Step:
    name, colon, argument = text.partition(":")
    if name not in STEPS:
        hint = suggestion(name, list(STEPS)) or f" There are: {', '.join(STEPS)}."
        raise InvalidError("invalid_option", f"prepare has no step {quoted(name)}.{hint}")
    if not colon:
        return STEPS[name](name, None)
    try:
        number = float(argument)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidError("invalid_option", f"In prepare, {quoted(text)} must end in a number.")
    return STEPS[name](name, number)
