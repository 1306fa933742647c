"""A panel's marks, on matplotlib's axes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from pcaserve.plots.figure import Arrows, Band, Bars, Dots, Image, Line, Name, Panel, Scale, Shape
from pcaserve.plots.placing import FONT_SIZE

POINTS_PER_PIXEL = 0.75
# Groups take turns, or in a crowd the last would hide the others.
TURNS = 8
MARKERS: dict[Shape, str] = {
    "circle": "o", "square": "s", "triangle-up": "^", "diamond": "D", "triangle-down": "v",
    "cross": "P", "x": "X", "triangle-left": "<", "triangle-right": ">", "pentagon": "p",
    "hexagon": "h",
}  # fmt: skip


def draw(axes: Axes, panel: Panel, scale: Scale | None) -> None:
    _dots(axes, [mark for mark in panel.marks if isinstance(mark, Dots)], panel.is_crowded)
    for mark in panel.marks:
        match mark:
            case Line():
                _line(axes, mark)
            case Bars():
                _bars(axes, mark)
            case Arrows():
                _arrows(axes, mark)
            case Band():
                _band(axes, mark)
            case Name():
                _name(axes, mark)
            case Image() if scale:
                _image(axes, mark, panel, scale)


def colouring(scale: Scale) -> ScalarMappable:
    colours = LinearSegmentedColormap.from_list("", list(scale.colours))
    return ScalarMappable(Normalize(*scale.range), colours)


def _dots(axes: Axes, groups: Sequence[Dots], is_crowded: bool) -> None:
    turns = TURNS if is_crowded and len(groups) > 1 else 1
    for turn in range(turns):
        for dots in groups:
            axes.plot(
                dots.x[turn::turns],
                dots.y[turn::turns],
                color=dots.colour,
                marker=MARKERS[dots.shape],
                linestyle="",
                markersize=dots.size * POINTS_PER_PIXEL,
                markeredgewidth=0,
                alpha=dots.opacity,
                rasterized=is_crowded,
                in_layout=False,
                zorder=2.1,
            )


def _line(axes: Axes, line: Line) -> None:
    axes.plot(
        line.x,
        line.y,
        color=line.colour,
        linewidth=line.width * POINTS_PER_PIXEL,
        linestyle="--" if line.is_dashed else "-",
        marker="o" if line.has_dots else "",
        markersize=3.5,
        in_layout=False,
    )


def _bars(axes: Axes, bars: Bars) -> None:
    """As one collection, since a thousand rectangles of their own are slow."""
    places, lengths = (bars.y, bars.x) if bars.is_horizontal else (bars.x, bars.y)
    along = places[:, None] + np.array([-1, -1, 1, 1]) * bars.thickness / 2
    out = lengths[:, None] * np.array([0, 1, 1, 0])
    corners = np.stack([out, along] if bars.is_horizontal else [along, out], axis=-1)
    shapes = PolyCollection(
        list(corners), facecolors=bars.colours, edgecolors="face", linewidths=0.3
    )
    axes.add_collection(shapes, autolim=False)


def _arrows(axes: Axes, arrows: Arrows) -> None:
    origin = np.zeros(len(arrows.x))
    axes.quiver(
        origin, origin, arrows.x, arrows.y, angles="xy", scale_units="xy", scale=1, width=0.0025,
        headwidth=6, headlength=7, headaxislength=6, color=arrows.colours, zorder=3,
    )  # fmt: skip


def _band(axes: Axes, band: Band) -> None:
    axes.axvspan(band.start, band.end, color=band.colour, alpha=0.15, linewidth=0)
    axes.axvline(band.start, color=band.colour, linewidth=1, zorder=1)
    if band.text:
        place = axes.get_xaxis_transform()
        axes.text(band.start, 0.99, f" {band.text}", transform=place, va="top", size=8)


def _name(axes: Axes, name: Name) -> None:
    leader = {
        "arrowstyle": "-",
        "color": name.colour,
        "linewidth": 0.5,
        "shrinkA": 0,
        "shrinkB": 1.5,
        "patchA": None,
        "relpos": (_SHARES[name.across], _SHARES[name.up]),
    }
    axes.annotate(
        name.text,
        (name.x, name.y),
        (name.dx * POINTS_PER_PIXEL, name.dy * POINTS_PER_PIXEL),
        textcoords="offset points",
        ha=name.across,
        va=name.up,
        color=name.colour,
        size=FONT_SIZE * POINTS_PER_PIXEL,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.6},
        arrowprops=leader if name.has_leader else None,
        zorder=4,
        in_layout=False,
    )


_SHARES = {"left": 0, "bottom": 0, "center": 0.5, "right": 1, "top": 1}


def _image(axes: Axes, image: Image, panel: Panel, scale: Scale) -> None:
    axes.imshow(
        image.cells,
        cmap=colouring(scale).cmap,
        norm=Normalize(*scale.range),
        extent=(*panel.x.range, *panel.y.range),
        aspect="auto",
        interpolation="nearest",
    )
