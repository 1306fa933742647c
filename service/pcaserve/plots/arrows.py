"""Columns as arrows: the correlation circle and the biplot."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox

from pcaserve.engine.arrays import Floats
from pcaserve.plots.canvas import GREY, INK
from pcaserve.plots.points import name_plane, scatter
from pcaserve.plots.subject import Subject, drawable, legible, strongest

MOST_ARROWS = 15
# A name's size, where the plot runs from −1 to 1.
LETTER, LINE = 0.03, 0.07


def circle(figure: Figure, subject: Subject) -> None:
    tips = subject.correlations[subject.shown].T
    figure.set_size_inches(6.4, 6)
    axes = _square(figure, subject, 1.3)
    axes.add_patch(Circle((0, 0), 1, fill=False, color=GREY))
    if len(tips) > MOST_ARROWS:
        x, y = tips.T
        axes.plot(x, y, ".", color=GREY, markersize=3, rasterized=len(tips) > 1000)
    _arrows(axes, tips, subject.model.preparation.labels, 1.3)


def biplot(figure: Figure, subject: Subject) -> None:
    """Gabriel's: points t/√λ and arrows v√λ, whose products are z's approximation in this plane.

    The arrows are stretched by one factor to fill the picture, and have their own axes.
    """
    pca, shown = subject.pca, subject.shown
    tips = drawable(subject.loadings[shown].T)
    points = drawable(subject.z @ (subject.standardizer[shown] @ pca.components).T)
    reach = 1.08 * max(float(np.abs(points).max()), 1.0)
    stretch = 0.7 * reach / float(np.abs(tips).max())
    figure.set_size_inches(6.6 if subject.label is None else 7.8, 6.4)
    axes = _square(figure, subject, reach)
    axes.set_xlabel(f"{axes.get_xlabel()}, standardized score")
    axes.set_ylabel(f"{axes.get_ylabel()}, standardized score")
    scatter(axes, subject, points)
    _arrows(axes, tips * stretch, subject.model.preparation.labels, reach)
    both_ways = (lambda at: at / stretch, lambda loading: loading * stretch)
    axes.secondary_xaxis("top", functions=both_ways).set_xlabel("Loading (arrows)")
    axes.secondary_yaxis("right", functions=both_ways)


def _square(figure: Figure, subject: Subject, reach: float) -> Axes:
    """Angles mean something only if both axes have one scale."""
    figure.set_layout_engine("compressed")
    axes = figure.subplots()
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    name_plane(axes, subject)
    return axes


def _arrows(axes: Axes, tips: Floats, names: Sequence[str], reach: float) -> None:
    lengths = np.hypot(*tips.T)
    chosen = [at for at in strongest(lengths, MOST_ARROWS) if lengths[at] > 0]
    if not chosen:
        return
    if len(tips) > MOST_ARROWS:
        axes.set_title(f"The {len(chosen)} longest arrows of {len(tips):,}", loc="left")
    origin = np.zeros(len(chosen))
    x, y = tips[chosen].T
    axes.quiver(
        origin, origin, x, y, angles="xy", scale_units="xy", scale=1, width=0.0025,
        headwidth=6, headlength=7, headaxislength=6, color=INK, zorder=3,
    )  # fmt: skip
    texts = [legible(names[at], 22) for at in chosen]
    for text, tip, box in zip(
        texts, tips[chosen], _places(tips[chosen] / reach, texts), strict=True
    ):
        low, high = box.get_points() * reach
        nearest = tip.clip(low, high)
        if np.hypot(*(nearest - tip)) > 0.5 * LINE * reach:
            axes.plot(*np.array([tip, nearest]).T, ":", color=GREY, linewidth=0.8)
        middle = (low + high) / 2
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}
        axes.text(
            middle[0], middle[1], text, ha="center", va="center", size=8, bbox=backing, zorder=4
        ).set_in_layout(False)


def _places(tips: Floats, texts: Sequence[str]) -> Iterator[Bbox]:
    """For each name, the box nearest its tip that covers no other name and the least of arrows."""
    steps = np.mgrid[-6:7, -16:17].reshape(2, -1).T * [LINE, LINE / 2]
    shafts = (np.linspace(0.2, 1, 17)[:, None, None] * tips).reshape(-1, 2)
    taken: list[tuple[Floats, Floats]] = []
    for tip, text in zip(tips, texts, strict=True):
        letters = sum(1 if letter < "\u1100" else 1.7 for letter in text)
        half = np.array([LETTER * (letters + 1), LINE]) / 2
        beyond = tip + np.tanh(3 * tip / np.hypot(*tip)) * (half + 0.005)
        middles = (beyond + steps).clip(half - 1, 1 - half)
        cost = np.hypot(*(middles - beyond).T)
        cost += 0.08 * (np.abs(middles[:, None] - shafts) < half).all(axis=2).sum(axis=1)
        for other, other_half in taken:
            cost += 100 * (np.abs(middles - other) < half + other_half).all(axis=1)
        best = middles[cost.argmin()]
        taken.append((best, half))
        yield Bbox([best - half, best + half])
