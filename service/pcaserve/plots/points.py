"""Rows as points, coloured by their label."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.plots.canvas import BLUE, COLOURS, FAINT, GREY
from pcaserve.plots.subject import LARGEST, Subject, drawable, legible
from pcaserve.tables.table import Label

MARKERS = "os^DvPX<>ph"
MOST_GROUPS = len(MARKERS) - 1
MOST_VECTOR_POINTS = 1500
# Groups take turns, or in a crowd the last would hide the others.
TURNS = 8
SHADES = 32
# Beyond this ratio of spreads, equal scales would flatten the cloud to a line.
MOST_ELONGATION = 5


def scores(figure: Figure, subject: Subject) -> None:
    shown = subject.shown
    points = drawable(subject.model.projection.transform(subject.posted.values, max(shown) + 1))
    points = points[:, shown]
    figure.set_size_inches(7.5, 5.2)
    axes = figure.subplots()
    if len(shown) == 1:
        axes.set(xlabel="Row", ylabel=subject.axis_name(0))
        axes.locator_params(axis="x", integer=True)
        scatter(axes, subject, np.column_stack([subject.row_numbers, points]))
        return
    name_plane(axes, subject)
    scatter(axes, subject, points)
    spreads = np.ptp(points, axis=0)
    if 1e-20 < spreads.max() < MOST_ELONGATION * spreads.min():
        axes.set_aspect("equal", adjustable="datalim")
    else:
        axes.set_title("The two axes have different scales", loc="left")


def name_plane(axes: Axes, subject: Subject) -> None:
    x, y = map(subject.axis_name, subject.shown)
    axes.set(xlabel=x, ylabel=y)
    axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    axes.axvline(0, color=FAINT, linewidth=0.8, zorder=0)


def scatter(axes: Axes, subject: Subject, points: Floats) -> None:
    labels = subject.labels
    if labels is None:
        _dots(axes, points, [(np.arange(len(points)), BLUE, "o")])
    elif (amounts := _amounts(labels)) is not None:
        _shaded(axes, points, amounts, legible(subject.label_name))
    else:
        groups = _groups(labels)
        colours = cycle(COLOURS)
        styles = [
            (members, GREY if name is None else next(colours), marker)
            for (name, members), marker in zip(groups, MARKERS, strict=False)
        ]
        _dots(axes, points, styles)
        axes.figure.legend(
            [Line2D([], [], color=c, marker=marker, linestyle="") for _, c, marker in styles],
            ["(other or none)" if name is None else legible(name) for name, _ in groups],
            title=legible(subject.label_name),
            loc="outside right center",
        )


def _dots(
    axes: Axes, points: Floats, styles: Sequence[tuple[Positions, str | Floats, str]]
) -> None:
    crowded = len(points) > MOST_VECTOR_POINTS
    turns = TURNS if crowded and len(styles) > 1 else 1
    for turn in range(turns):
        for members, colour, marker in styles:
            x, y = points[members[turn::turns]].T
            axes.plot(
                x,
                y,
                color=colour,
                marker=marker,
                linestyle="",
                markersize=float(np.clip(160 / len(points) ** 0.5, 1.5, 5)),
                markeredgewidth=0,
                alpha=0.5 if crowded else 0.8,
                rasterized=crowded,
                in_layout=False,
            )


def _amounts(labels: Sequence[Label]) -> Floats | None:
    """The labels as numbers, if they are a quantity rather than classes."""
    distinct = set(labels) - {None}
    if len(distinct) <= MOST_GROUPS:
        return None
    numeric = all(isinstance(each, int | float) and abs(each) < LARGEST for each in distinct)
    return np.array(labels, dtype=float) if numeric else None


def _shaded(axes: Axes, points: Floats, amounts: Floats, name: str) -> None:
    """In a few shades, since a colour of its own for each point is slow."""
    low, high = np.nanmin(amounts), np.nanmax(amounts)
    scale = axes.scatter([], [], c=[], cmap="viridis", vmin=low, vmax=high)
    steps = np.round((amounts - low) / (high - low or 1) * SHADES)
    shades = scale.cmap(np.linspace(0, 1, SHADES + 1))
    styles = [(np.flatnonzero(steps == at), shade, "o") for at, shade in enumerate(shades)]
    _dots(axes, points, [(np.flatnonzero(np.isnan(amounts)), GREY, "o"), *styles])
    axes.figure.colorbar(scale, ax=axes, label=name, shrink=0.7)


def _groups(labels: Sequence[Label]) -> list[tuple[Label, Positions]]:
    """The commonest labels, sorted so that colours don't depend on the rows' order; then None."""
    counts = Counter(label for label in labels if label is not None)
    names = [name for name, _ in counts.most_common(MOST_GROUPS)]
    names.sort(key=lambda name: (isinstance(name, str), name))
    position: dict[Label, int] = {name: at for at, name in enumerate(names)}
    codes = np.array([position.get(label, len(names)) for label in labels])
    groups = [(name, np.flatnonzero(codes == at)) for at, name in enumerate([*names, None])]
    return [(name, members) for name, members in groups if len(members)]
