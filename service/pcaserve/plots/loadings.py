"""The loadings: bars, or curves where the columns lie along a scale."""

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.plots.figure import BLUE, ORANGE, Axis, Bars, Figure, Key, Legend, Line, Panel, padded
from pcaserve.plots.header_scale import HeaderScale, scale_of
from pcaserve.plots.subject import Subject, drawable, strongest
from pcaserve.plots.wording import legible

MOST_BARS = 30
BAR_HEIGHT = 18


def loadings(subject: Subject) -> Figure:
    values = drawable(subject.loadings[subject.shown])
    title = "Loading" if subject.is_pca else "Coefficient"
    if scale := scale_of(subject.model.preparation.names or ()):
        return _curves(subject, values, title, scale)
    return _bars(subject, values, title)


def _curves(subject: Subject, values: Floats, title: str, scale: HeaderScale) -> Figure:
    lines, keys = [], []
    for component, curve, colour in zip(subject.shown, values, (BLUE, ORANGE), strict=False):
        name = subject.axis_name(component)
        texts = [f"{name}, {text}" for text in _texts(subject.model.preparation.labels, curve)]
        lines.append(
            Line(scale.places, curve, colour, 2, has_dots=len(curve) <= MOST_BARS, texts=texts)
        )
        keys.append(Key(name, colour))
    x = Axis(legible(scale.title), padded(scale.places, 0.02))
    y = Axis(title, padded(np.append(values, 0)), has_grid=True, has_zero_line=True)
    return Figure([Panel(x, y, lines, subject.width, 320)], legend=Legend("", keys))


def _bars(subject: Subject, values: Floats, title: str) -> Figure:
    names = subject.model.preparation.labels
    # By rank within each component, so that a weaker component's leading columns are there too.
    ranks = np.argsort(np.argsort(-np.abs(values), kind="stable")).min(axis=0)
    chosen = strongest(len(names) - ranks, MOST_BARS)
    chosen = chosen[np.argsort(-values[0, chosen], kind="stable")]
    reach = 1.05 * float(np.abs(values).max()) or 1
    x = Axis(title, (-reach, reach), has_grid=True, has_zero_line=True)
    ticks = [(line, subject.short_names[at]) for line, at in enumerate(chosen)]
    y = Axis("", (len(chosen) - 0.4, -0.6), ticks)
    width, height = subject.width * 9 // 20, BAR_HEIGHT * max(len(chosen), 3)
    panels = []
    for component, sizes in zip(subject.shown, values[:, chosen], strict=True):
        colours = [BLUE if size > 0 else ORANGE for size in sizes]
        texts = _texts([names[at] for at in chosen], sizes)
        bars = Bars(sizes, np.arange(len(chosen), dtype=float), colours, texts, is_horizontal=True)
        panels.append(Panel(x, y, [bars], width, height, subject.axis_name(component)))
    notes = [f"The {len(chosen)} leading columns of {len(names):,}"] * (len(chosen) < len(names))
    return Figure(panels, across=2, notes=notes)


def _texts(names: list[str], sizes: Floats) -> list[str]:
    return [f"{name}: {size:+.3g}" for name, size in zip(names, sizes, strict=True)]
