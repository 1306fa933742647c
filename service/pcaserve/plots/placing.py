"""Where names go, so that each clearly belongs to its point. All lengths are in pixels."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from pcaserve.engine.arrays import Flags, Floats, Positions
from pcaserve.plots.figure import Name, Panel

FONT_SIZE, LINE_HEIGHT = 11, 14
DISTANCES = (7, 17, 26, 38, 52, 68, 86, 106, 130, 160)
DIRECTIONS = 24
BUNCH_DISTANCE, FEWEST_IN_A_BUNCH = 22, 4
LIST_GAPS = (24, 36)
SHORTENINGS = (1, 0.9, 0.8, 0.7, 0.6)
# A name does without a leader only if no other point is this near to it.
CLEARANCE = 11
# What a place costs, in pixels of leader. No name is put on another.
LEADER, COVERING, CROSSING, COVERING_A_SHAFT, TURNING, FORBIDDEN = 12, 90, 120, 6, 8, 1e5
GRAZING = 20  # for a leader that runs over another point

_ACROSS: dict[int, Literal["left", "center", "right"]] = {1: "left", 0: "center", -1: "right"}
_UP: dict[int, Literal["bottom", "center", "top"]] = {1: "bottom", 0: "center", -1: "top"}

_angles = np.tile(np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False), len(DISTANCES))
_HEADINGS = np.column_stack([np.cos(_angles), np.sin(_angles)])
_LENGTHS = np.repeat(DISTANCES, DIRECTIONS)
_OFFSETS = _HEADINGS * _LENGTHS[:, None]
# A name lies beside the end of its offset or, if that points nearly up or down, beyond it.
_is_beside = np.abs(_HEADINGS[:, 0]) > 0.2
_SIDES = np.sign(_HEADINGS) * np.column_stack([_is_beside, ~_is_beside])


def text_width(text: str) -> float:
    """About that of DejaVu Sans, which is wider than most."""
    return FONT_SIZE * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW…%@" or letter >= "\u1100":
        return 1.0
    if letter in "fijlrtI.,:;'()- ":
        return 0.37
    return 0.72 if letter.isupper() else 0.62


def names(
    panel: Panel,
    points: Floats,
    texts: Sequence[str],
    colours: Sequence[str],
    *,
    are_tips: bool = False,
) -> list[Name]:
    """Each takes the best place that is left, the most crowded first. One may find none."""
    spots = _spots(panel, points)
    halves = np.array([(text_width(text) + 4, LINE_HEIGHT) for text in texts]).reshape(-1, 2) / 2
    plane = _Plane(np.array([panel.width, panel.height]), spots, halves, are_tips)
    for bunch in _bunches(spots) if are_tips else ():
        plane.place_as_list(bunch)
    for at in _crowded_first(spots):
        if at not in plane.places:
            plane.place(at)

    placed = []
    for at, (offset, side) in plane.places.items():
        x, y = points[at].tolist()
        dx, dy = offset.round(1).tolist()
        across, up = _ACROSS[int(side[0])], _UP[int(side[1])]
        has_leader = bool(np.hypot(dx, dy) > DISTANCES[0] + 1)
        placed.append(Name(texts[at], x, y, dx, dy, across, up, has_leader, colours[at]))
    return placed


def shortening(panel: Panel, tips: Floats, texts: Sequence[str]) -> float:
    """By what factor the arrows must shrink for a list of names to fit beyond each bunch."""
    widths = np.array([text_width(text) + 4 for text in texts])
    for factor in SHORTENINGS:
        spots = _spots(panel, tips * factor)
        room = np.minimum(spots[:, 0], panel.width - spots[:, 0]) - LIST_GAPS[0]
        if all(widths[bunch].max() < room[bunch].min() for bunch in _bunches(spots)):
            return factor
    return 1


def _spots(panel: Panel, points: Floats) -> Floats:
    low, high = np.array([panel.x.range, panel.y.range]).T
    spots: Floats = (points - low) / (high - low) * [panel.width, panel.height]
    return spots


class _Plane:
    """`halves` are half the size of each spot's name. A place is an offset and a side."""

    def __init__(self, size: Floats, spots: Floats, halves: Floats, are_tips: bool) -> None:
        self.size, self.spots, self.halves, self.are_tips = size, spots, halves, are_tips
        self.origin = size / 2
        along = np.linspace(0.3, 0.95, 14 if are_tips else 0)[:, None, None]
        self.shafts = (self.origin + along * (spots - self.origin)).reshape(-1, 2)
        self.places: dict[int, tuple[Floats, Floats]] = {}
        self.taken = _Taken()

    def place(self, at: int) -> None:
        spot, half = self.spots[at], self.halves[at]
        others = np.delete(self.spots, at, axis=0)
        has_leader = DISTANCES[0] < _LENGTHS
        middles = spot + _OFFSETS + _SIDES * half
        is_in_doubt = _within(others, middles, half + CLEARANCE).any(axis=1) & ~has_leader
        cost = self._cost(at, _OFFSETS, _SIDES) + LEADER * has_leader + FORBIDDEN * is_in_doubt
        if self.are_tips:
            outward = (spot - self.origin) / (np.hypot(*(spot - self.origin)) or 1)
            cost += TURNING * (1 - _HEADINGS @ outward)
        best = int(cost.argmin())
        if cost[best] < FORBIDDEN:
            self._take(at, _OFFSETS[best], _SIDES[best])

    def place_as_list(self, bunch: Positions) -> None:
        """One above the other, with leaders that fan out from the bunch."""
        spots = self.spots[bunch]
        lines = (np.arange(len(bunch)) - (len(bunch) - 1) / 2) * (LINE_HEIGHT + 1)
        beyond = lines.max() + np.ptp(spots[:, 1]) / 2 + 2 * LINE_HEIGHT
        lists, sides = [], []
        for sign, gap, shift in product((1, -1), LIST_GAPS, (0, 0.5, -0.5, 1, -1)):
            x = sign * ((sign * spots[:, 0]).max() + gap)
            y = spots[:, 1].mean() + shift * beyond + lines
            ends = np.column_stack([np.full(len(bunch), x), y])
            # No two leaders cross in the pairing that has the least length in all.
            _, order = linear_sum_assignment(np.linalg.norm(spots[:, None] - ends, axis=2))
            lists.append(ends[order] - spots)
            sides.append((sign, 0))
        offsets, side = np.array(lists), np.array(sides, float)
        costs = [self._cost(at, offsets[:, place], side) for place, at in enumerate(bunch)]
        best = int(np.sum(costs, axis=0).argmin())
        if all(cost[best] < FORBIDDEN for cost in costs):
            for at, offset in zip(bunch.tolist(), offsets[best], strict=True):
                self._take(at, offset, side[best])

    def _cost(self, at: int, offsets: Floats, sides: Floats) -> Floats:
        spot, half = self.spots[at], self.halves[at]
        others = np.delete(self.spots, at, axis=0)
        middles = spot + offsets + sides * half
        is_outside = ((middles < half) | (middles > self.size - half)).any(axis=1)
        cost: Floats = np.hypot(*offsets.T) + FORBIDDEN * is_outside
        cost += COVERING * _within(others, middles, half + 4).sum(axis=1)
        cost += COVERING_A_SHAFT * _within(self.shafts, middles, half + 2).sum(axis=1)
        strangers = others[np.hypot(*(others - spot).T) > BUNCH_DISTANCE / 2]
        for share in np.linspace(0.1, 1, 10):
            on_leaders = spot + share * offsets
            cost += GRAZING * _within(strangers, on_leaders, np.full(2, 4)).sum(axis=1)
        return cost + self.taken.cost(spot, spot + offsets, middles, half)

    def _take(self, at: int, offset: Floats, side: Floats) -> None:
        self.places[at] = (offset, side)
        spot, half = self.spots[at], self.halves[at]
        self.taken.add(spot, spot + offset, spot + offset + side * half, half)


class _Taken:
    """The names and the leaders that have their places."""

    def __init__(self) -> None:
        self.starts = self.ends = self.middles = self.halves = np.empty((0, 2))

    def add(self, start: Floats, end: Floats, middle: Floats, half: Floats) -> None:
        self.starts = np.vstack([self.starts, start])
        self.ends = np.vstack([self.ends, end])
        self.middles = np.vstack([self.middles, middle])
        self.halves = np.vstack([self.halves, half])

    def cost(self, start: Floats, ends: Floats, middles: Floats, half: Floats) -> Floats:
        """Of each candidate, whose leader runs from `start` to its end."""
        overlaps = _within(self.middles, middles, self.halves + half).any(axis=1)
        clashes = _cross(start, ends, self.starts, self.ends).sum(axis=1)
        for share in (0.25, 0.5, 0.75, 1):
            on_new_leaders = start + share * (ends - start)
            clashes += _within(self.middles, on_new_leaders, self.halves).sum(axis=1)
            on_old_leaders = self.starts + share * (self.ends - self.starts)
            clashes += _within(on_old_leaders, middles, half).sum(axis=1)
        cost: Floats = FORBIDDEN * overlaps + CROSSING * clashes
        return cost


def _bunches(spots: Floats) -> list[Positions]:
    """The groups of tips that are too close together for names around them."""
    _, groups = connected_components(_within(spots, spots, np.full(2, BUNCH_DISTANCE)))
    bunches = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    return [bunch for bunch in bunches if len(bunch) >= FEWEST_IN_A_BUNCH]


def _crowded_first(spots: Floats) -> list[int]:
    neighbours = _within(spots, spots, np.array([60, 30])).sum(axis=1)
    return list(np.argsort(-neighbours, kind="stable").tolist())


def _within(points: Floats, middles: Floats, half: Floats) -> Flags:
    """For each box and each point, whether the point is in the box."""
    across = np.abs(middles[:, None, 0] - points[:, 0]) < half[..., 0]
    up = np.abs(middles[:, None, 1] - points[:, 1]) < half[..., 1]
    within: Flags = across & up
    return within


def _cross(start: Floats, ends: Floats, other_starts: Floats, other_ends: Floats) -> Flags:
    """Two segments cross if each has the other's ends on opposite sides."""
    ends = ends[:, None]
    parts_others = _side(start, ends, other_starts) * _side(start, ends, other_ends) < 0
    is_parted = _side(other_starts, other_ends, start) * _side(other_starts, other_ends, ends) < 0
    return parts_others & is_parted


def _side(start: Floats, end: Floats, point: Floats) -> Floats:
    along, toward = end - start, point - start
    side: Floats = along[..., 0] * toward[..., 1] - along[..., 1] * toward[..., 0]
    return side
