"""Columns as arrows: the correlation circle and the biplot."""

import math
from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.plots import placing
from pcaserve.plots.figure import GREY, INK, PALE, Arrows, Axis, Dots, Figure, Line, Mark, Panel
from pcaserve.plots.points import MOST_SHAPED_POINTS, plane, scatter
from pcaserve.plots.subject import Subject, drawable, strongest

MOST_ARROWS = 15
CIRCLE_REACH = 1.4
# Neighbours differ, and a name has its arrow's colour. All are dark enough for small text.
ARROW_COLOURS = (INK, "#A63603", "#54278F", "#00664B", "#08519C")


def circle(subject: Subject) -> Figure:
    tips = subject.correlations[subject.shown].T
    angles = np.linspace(0, 2 * np.pi, 181)
    marks: list[Mark] = [Line(np.cos(angles), np.sin(angles), GREY, 1)]
    others = np.setdiff1d(np.arange(len(tips)), _longest(tips))
    if len(others):
        x, y = tips[others].T
        marks.append(Dots(x, y, PALE, 4, texts=_texts(subject, tips, others)))
    shortening = _shortening(subject, _square(subject, CIRCLE_REACH), tips)
    panel = _square(subject, CIRCLE_REACH / shortening)
    panel = replace(panel, marks=marks, is_crowded=len(others) > MOST_SHAPED_POINTS)
    return _with_arrows(Figure([panel]), subject, tips, 1)


def biplot(subject: Subject) -> Figure:
    """Gabriel's: points t/√λ and arrows v√λ, whose products are z's approximation in this plane.

    The arrows are stretched by one factor to fill the picture, and have their own axes.
    """
    pca, shown = subject.pca, subject.shown
    tips = drawable(subject.loadings[shown].T)
    points = drawable(subject.z @ (subject.standardizer[shown] @ pca.components).T)
    reach = 1.08 * max(float(np.abs(points).max()), 1.0)
    panel = _square(subject, reach)
    stretch = 0.68 * reach / float(np.abs(tips).max())
    stretch *= _shortening(subject, panel, tips * stretch)
    ticks = [(loading * stretch, f"{loading:g}") for loading in _round_numbers(reach / stretch)]
    panel = replace(
        panel,
        x=replace(panel.x, title=f"{panel.x.title}, standardized score"),
        y=replace(panel.y, title=f"{panel.y.title}, standardized score"),
        opposite=Axis("Loading (arrows)", (-reach, reach), ticks),
    )
    return _with_arrows(scatter(panel, subject, points), subject, tips, stretch)


def _square(subject: Subject, reach: float) -> Panel:
    """Angles mean something only if both axes have one scale."""
    return plane(subject, (-reach, reach), (-reach, reach), subject.width)


def _shortening(subject: Subject, panel: Panel, tips: Floats) -> float:
    chosen = _longest(tips)
    return placing.shortening(panel, tips[chosen], [subject.short_names[at] for at in chosen])


def _round_numbers(reach: float) -> list[float]:
    """Zero, and two to four on each side."""
    power = 10.0 ** math.floor(math.log10(reach / 2))
    step = max(factor * power for factor in (1, 2, 5) if factor * power <= reach / 1.99)
    count = int(reach / step)
    return [at * step for at in range(-count, count + 1)]


def _longest(tips: Floats) -> Positions:
    lengths = np.hypot(*tips.T)
    chosen = strongest(lengths, MOST_ARROWS)
    visible: Positions = chosen[lengths[chosen] > 0]
    return visible


def _with_arrows(figure: Figure, subject: Subject, tips: Floats, stretch: float) -> Figure:
    chosen = _longest(tips)
    chosen = chosen[np.argsort(np.arctan2(tips[chosen, 1], tips[chosen, 0]), kind="stable")]
    colours = [ARROW_COLOURS[at % len(ARROW_COLOURS)] for at in range(len(chosen))]
    ends = tips[chosen] * stretch
    (panel,) = figure.panels
    arrows = Arrows(ends[:, 0], ends[:, 1], colours, _texts(subject, tips, chosen))
    texts = [subject.short_names[at] for at in chosen]
    names = placing.names(panel, ends, texts, colours, are_tips=True)
    notes = []
    if len(tips) > MOST_ARROWS:
        notes.append(f"The {len(chosen)} longest arrows of {len(tips):,}")
    if len(names) < len(chosen):
        notes.append(f"There is room for {len(names)} of {len(chosen)} names.")
    panel = replace(panel, marks=[*panel.marks, arrows, *names])
    return replace(figure, panels=[panel], notes=notes)


def _texts(subject: Subject, tips: Floats, columns: Positions) -> list[str]:
    names = subject.model.preparation.labels
    return [f"{names[at]}: {tips[at, 0]:+.3g}, {tips[at, 1]:+.3g}" for at in columns]
