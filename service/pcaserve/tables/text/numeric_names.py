"""Whether a first row of numbers names the columns, as wavelengths, tenors or years do."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

MIN_ROWS = 5  # fewer below it can't show that a row is unlike the rest
_is_heading = re.compile(
    r"(?i)(.*[ _.])?(names?|ids?|samples?|labels?|class|date|datum|fecha|time|period|code|country"
    r"|region|station|site|subject|gene|item|wavelength|spectrum|maturity|tenor)"
).fullmatch
_is_date = re.compile(r"\d{1,4}([-/.])\d\d?(\1\d{1,4})?\b|\d\d?:\d\d").match


class Row(NamedTuple):
    numbers: list[float]
    words: list[str]  # in the columns where the row in question has words


def judge(row: Row, below: list[Row], has_corner: bool) -> Literal["names", "data", "doubt"]:
    """`has_corner` says that the row's first cell is empty above a column of labels."""
    numbers = row.numbers
    if not numbers or len(set(numbers)) < len(numbers):
        return "data"
    others = [other.numbers for other in below if len(other.numbers) == len(numbers)]
    is_axis = any(test(numbers) and not any(map(test, others)) for test in _AXES)
    is_ordered = len(numbers) > 1 and _is_ordered(numbers)
    is_apart = len(others) >= MIN_ROWS and len(numbers) > 1 and _lies_apart(numbers, others)
    is_rounder = len(others) >= MIN_ROWS and _is_whole(numbers) and not any(map(_is_whole, others))
    for at, word in enumerate(row.words):
        column = [other.words[at] for other in below]
        if not _is_date(word) and len(column) > 1 and all(map(_is_date, column)):
            return "names"
        if _is_heading(word) and word not in column and (is_ordered or is_rounder):
            return "names"
    has_name = bool(row.words) or has_corner
    if is_ordered and is_apart and (has_name or len(numbers) > 2):
        return "names"
    if is_axis and (is_rounder or (has_name and (_is_years(numbers) or len(numbers) > 5))):
        return "names"
    is_odd = is_rounder and len(numbers) > 2 and (is_apart or (is_ordered and len(numbers) > 3))
    return "doubt" if is_axis or has_corner or is_odd else "data"


def _lies_apart(numbers: list[float], others: list[list[float]]) -> bool:
    """Whether nearly every number is far outside its column."""
    far = 0
    for number, column in zip(numbers, zip(*others, strict=True), strict=True):
        low, high = min(column), max(column)
        far += max(low - number, number - high) > 5 * (high - low)
    return far >= 0.8 * len(numbers)


def _is_whole(numbers: list[float]) -> bool:
    return all(map(float.is_integer, numbers))


def _is_ordered(numbers: list[float]) -> bool:
    return len({(b > a) - (b < a) for a, b in pairwise(numbers)}) == 1 and numbers[0] != numbers[1]


def _is_even(numbers: list[float]) -> bool:
    if len(numbers) < 4:
        return numbers == [0, 1, 2]
    step = numbers[1] - numbers[0]
    return all(abs(b - a - step) < 1e-3 * abs(step) for a, b in pairwise(numbers))


def _is_years(numbers: list[float]) -> bool:
    years = all(1800 <= x <= 2100 and x.is_integer() for x in numbers)
    steps = (abs(b - a) for a, b in pairwise(numbers))
    return years and len(numbers) > 1 and _is_ordered(numbers) and max(steps) <= 10


def _is_long_scale(numbers: list[float]) -> bool:
    """An instrument's wavelengths are in order, but seldom evenly spaced."""
    return len(numbers) >= 12 and _is_ordered(numbers)


_AXES = (_is_even, _is_years, _is_long_scale)
