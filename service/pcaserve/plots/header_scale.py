"""Whether columns' names are places on a scale, as wavelengths and tenors are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcaserve.engine.arrays import Floats

FEWEST_COLUMNS = 4
# Codes, such as those of genes, may be in order too, but their steps differ wildly.
MOST_UNEVENNESS = 400
YEARS = {"d": 1 / 365, "w": 7 / 365, "m": 1 / 12, "y": 1.0}

_split = re.compile(r"(-(?=\d)|\D*?)(\d{1,15}(?:[.,]\d+)?)(\D.*)?", re.DOTALL).fullmatch
_period = re.compile(r"(?i)[ _]?(d|days?|w|wk|weeks?|m|mo|months?|y|yr|years?)").fullmatch
_names_a_scale = re.compile(r"(?i)(x|nm|wl|wavelength|wavenumber|nir|mz|ppm)[ _.]?").fullmatch


@dataclass(frozen=True)
class HeaderScale:
    places: Floats
    title: str


def scale_of(names: Sequence[str]) -> HeaderScale | None:
    found = [match for name in names if (match := _split(name.strip()))]
    if len(found) < max(len(names), FEWEST_COLUMNS):
        return None
    signs = np.array([-1 if match[1] == "-" else 1 for match in found])
    numbers = signs * np.array([float(match[2].replace(",", ".")) for match in found])
    prefixes = {match[1].removeprefix("-") for match in found}
    units = [match[3] or "" for match in found]
    if len(prefixes) > 1:
        return None
    prefix = prefixes.pop()

    if len(set(units)) > 1:
        if not all(map(_period, units)):
            return None
        lengths = [YEARS[unit.strip(" _")[0].lower()] for unit in units]
        scale = HeaderScale(numbers * lengths, "Term in years")
    elif _only_count(prefix, units[0], numbers):
        return None
    else:
        scale = HeaderScale(numbers, units[0].strip(" _") or "Column")
    return scale if _is_in_order(scale.places) else None


def _only_count(prefix: str, unit: str, numbers: Floats) -> bool:
    """As those of Q1, Q2, Q3 do, and the 0, 1, 2 of a table that had no names."""
    if not prefix:
        return not unit and bool((numbers == np.arange(len(numbers))).all())
    if _period(unit) or unit.strip(" _") == "nm":
        return False
    return not _names_a_scale(prefix) or numbers.min() < 100


def _is_in_order(places: Floats) -> bool:
    steps = np.diff(places) * np.sign(places[-1] - places[0])
    return bool(steps.min() > 0 and steps.max() < MOST_UNEVENNESS * steps.min())
