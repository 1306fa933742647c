"""The steps of `prepare`."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

from pcaserve.errors import InvalidError, quoted, suggestion
from pcaserve.models.steps.base import Step
from pcaserve.models.steps.clr import CentredLogRatio
from pcaserve.models.steps.derivative import Derivative
from pcaserve.models.steps.diff import Difference
from pcaserve.models.steps.lags import Lags
from pcaserve.models.steps.log import Log
from pcaserve.models.steps.snv import StandardNormalVariate
from pcaserve.models.steps.sqrt import Root
from pcaserve.models.steps.top import Top
from pcaserve.models.steps.total import Total

STEPS: dict[str, type[Step]] = {
    "total": Total,
    "log": Log,
    "log2": Log,
    "log10": Log,
    "sqrt": Root,
    "clr": CentredLogRatio,
    "snv": StandardNormalVariate,
    "derivative": Derivative,
    "derivative2": Derivative,
    "top": Top,
    "diff": Difference,
    "lags": Lags,
}


def parse(written: Sequence[str]) -> tuple[Step, ...]:
    return _parse(tuple(written)) if written else ()


@lru_cache(maxsize=64)
def _parse(written: tuple[str, ...]) -> tuple[Step, ...]:
    steps = tuple(map(_parse_one, written))
    for earlier, later in combinations(steps, 2):
        if later.needs_order and not earlier.keeps_columns:
            raise InvalidError(
                "conflicting_options",
                f"After {earlier.text}, neighbouring columns aren't neighbours. Put {later.text}"
                " before it.",
            )
    return steps


def _parse_one(text: str) -> Step:
    text = text.strip()
    name, colon, argument = text.partition(":")
    if name not in STEPS:
        hint = suggestion(name, list(STEPS)) or f" There are: {', '.join(STEPS)}."
        raise InvalidError("invalid_option", f"prepare has no step {quoted(name)}.{hint}")
    if not colon:
        return STEPS[name](text, None)
    try:
        number = float(argument)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidError("invalid_option", f"In prepare, {quoted(text)} must end in a number.")
    return STEPS[name](text, number)
