"""Short forms of numbers and of callers' text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

NAME_LENGTH = 24
HEAD_LENGTH = 6
LEAD_IN = 4  # how much is kept before a difference, so that it can be read
MOST_DIFFERENCES = 3


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-9 else f"{share:.1%}"


def legible(value: object, limit: int = NAME_LENGTH) -> str:
    """A caller's text on one short line. The cut is in the middle, since ends say the most."""
    text = str(value)
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit - 1 - limit // 2) :]}"
    return _printable(text)


def told_apart(values: Iterable[object], limit: int = NAME_LENGTH) -> list[str]:
    """As `legible`, but names that would look alike keep the places where they differ."""
    names = list(map(str, values))
    short = {name: legible(name, limit) for name in names}
    differences: dict[str, list[int]] = defaultdict(list)
    for _ in range(MOST_DIFFERENCES):
        for group in _look_alikes(short):
            place = _first_difference(group)
            for name in group:
                differences[name].append(place)
                short[name] = _around(name, differences[name], limit)
    for group in _look_alikes(short):
        for number, name in enumerate(group, 1):
            short[name] += f" #{number}"
    return [short[name] for name in names]


def _look_alikes(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _first_difference(names: list[str]) -> int:
    """Of names that aren't all the same."""
    return next(at for at, letters in enumerate(zip_longest(*names)) if len(set(letters)) > 1)


def _around(name: str, places: Sequence[int], limit: int) -> str:
    """The name's head, and a piece at each of the places."""
    length = max((limit - HEAD_LENGTH - 1) // len(places) - 1, LEAD_IN + 2)
    text, end = name[:HEAD_LENGTH], HEAD_LENGTH
    for place in places:
        start = max(place - LEAD_IN, end)
        if start > end:
            text += "…"
        end = start + length
        text += name[start:end]
    return _printable(text + "…" if end < len(name) else text)


def _printable(text: str) -> str:
    """XML forbids control characters."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)
