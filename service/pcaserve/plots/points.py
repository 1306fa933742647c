"""Rows as points, coloured by their label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.plots import placing
from pcaserve.plots.figure import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    Axis,
    Dots,
    Figure,
    Key,
    Legend,
    Panel,
    Range,
    Scale,
    Shape,
    padded,
)
from pcaserve.plots.subject import LARGEST, Subject
from pcaserve.plots.wording import legible, told_apart
from pcaserve.tables.table import Label

SHAPES: Sequence[Shape] = get_args(Shape)
MOST_GROUPS = len(SHAPES) - 1
MOST_SHAPED_POINTS = 1500
MOST_NAMED_POINTS = 60
# Beyond this ratio of spreads, equal scales would flatten the cloud to a line.
MOST_ELONGATION = 5
VIRIDIS = (
    "#440154", "#48186A", "#472D7B", "#424086", "#3B528B", "#33638D", "#2C728E", "#26828E",
    "#21918C", "#1FA088", "#28AE80", "#3FBC73", "#5EC962", "#84D44B", "#ADDC30", "#D8E219",
)  # fmt: skip


def scores(subject: Subject) -> Figure:
    points = subject.scores[:, subject.shown]
    has_names = len(points) <= MOST_NAMED_POINTS and subject.row_names is not None
    room = 0.1 if has_names else 0.05
    height = max(subject.width * (9 if has_names else 7) // 10, 320)
    if len(subject.shown) == 1:
        points = np.column_stack([subject.row_numbers, points])
        x = Axis("Row", padded(points[:, 0], room), unit="count")
        y = Axis(subject.axis_name(0), padded(points[:, 1], room), has_zero_line=True)
        panel = Panel(x, y, [], subject.width, height)
    else:
        panel = _around(subject, points, room, height)
    figure = scatter(panel, subject, points)
    if not has_names:
        return figure

    (panel,) = figure.panels
    texts = told_apart(("" if name is None else name for name in subject.row_names or ()), 18)
    names = placing.names(panel, points, texts, [INK] * len(texts))
    notes = [f"There is room for {len(names)} of {len(texts)} names."] * (len(names) < len(texts))
    return replace(figure, panels=[replace(panel, marks=[*panel.marks, *names])], notes=notes)


def plane(subject: Subject, x: Range, y: Range, height: int) -> Panel:
    """An empty panel of the two components."""
    across, up = map(subject.axis_name, subject.shown)
    x_axis = Axis(across, x, has_zero_line=True)
    y_axis = Axis(up, y, has_zero_line=True)
    return Panel(x_axis, y_axis, [], subject.width, height, has_equal_scales=True)


def _around(subject: Subject, points: Floats, room: float, height: int) -> Panel:
    ranges = np.array([padded(column, room) for column in points.T])
    spreads = np.ptp(points, axis=0)
    is_round = bool(1e-20 < spreads.max() < MOST_ELONGATION * spreads.min())
    if is_round:
        size = np.array([subject.width, height])
        halves = (np.ptp(ranges, axis=1) / size).max() * size / 2
        middles = ranges.mean(axis=1)
        ranges = np.column_stack([middles - halves, middles + halves])
    x, y = map(tuple, ranges.tolist())
    title = "" if is_round else "The two axes have different scales"
    return replace(plane(subject, x, y, height), has_equal_scales=is_round, title=title)


def scatter(panel: Panel, subject: Subject, points: Floats) -> Figure:
    """The panel with a dot for each row, and the key to their colours."""
    is_crowded = len(points) > MOST_SHAPED_POINTS
    size = float(np.clip(210 / len(points) ** 0.5, 2, 7))
    opacity = 0.5 if is_crowded else 0.85

    def dots(rows: Positions, colour: str, shape: Shape = "circle") -> Dots:
        return Dots(points[rows, 0], points[rows, 1], colour, size, shape, opacity, rows)

    labels, legend, scale = subject.labels, None, None
    if labels is None or subject.is_named_by_label:
        marks = [dots(np.arange(len(points)), BLUE)]
    elif (amounts := _amounts(labels)) is not None:
        low, high = float(np.nanmin(amounts)), float(np.nanmax(amounts))
        scale = Scale(legible(subject.label_name), (low, high), VIRIDIS)
        # In a few shades, since a colour of its own for each point is slow.
        shades = np.round((amounts - low) / (high - low or 1) * (len(VIRIDIS) - 1))
        marks = [dots(np.flatnonzero(np.isnan(amounts)), GREY)]
        marks += [dots(np.flatnonzero(shades == at), shade) for at, shade in enumerate(VIRIDIS)]
    else:
        marks, keys = [], []
        for at, (name, rows) in enumerate(_groups(labels)):
            colour = GREY if name is None else COLOURS[at]
            marks.append(dots(rows, colour, SHAPES[at]))
            keys.append(Key("(other or none)" if name is None else name, colour, SHAPES[at]))
        legend = Legend(legible(subject.label_name), keys)
    marks = [mark for mark in marks if len(mark.x)]
    panel = replace(panel, marks=[*marks, *panel.marks], is_crowded=is_crowded)
    return Figure([panel], legend=legend, scale=scale)


def _amounts(labels: Sequence[Label]) -> Floats | None:
    """The labels as numbers, if they are a quantity rather than classes."""
    distinct = set(labels) - {None}
    if len(distinct) <= MOST_GROUPS:
        return None
    numeric = all(isinstance(each, int | float) and abs(each) < LARGEST for each in distinct)
    return np.array(labels, dtype=float) if numeric else None


def _groups(labels: Sequence[Label]) -> list[tuple[str | None, Positions]]:
    """The commonest labels, sorted so that colours don't depend on the rows' order; then None."""
    counts = Counter(label for label in labels if label is not None)
    names = [name for name, _ in counts.most_common(MOST_GROUPS)]
    names.sort(key=lambda name: (isinstance(name, str), name))
    position: dict[Label, int] = {name: at for at, name in enumerate(names)}
    codes = np.array([position.get(label, len(names)) for label in labels])
    texts = [*told_apart(names), None]
    groups = [(text, np.flatnonzero(codes == at)) for at, text in enumerate(texts)]
    return [(text, rows) for text, rows in groups if len(rows)]
