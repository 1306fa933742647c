"""A figure as an image, by matplotlib."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure as Sheet
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from pcaserve.plots import canvas_marks
from pcaserve.plots.canvas_marks import MARKERS, POINTS_PER_PIXEL
from pcaserve.plots.figure import FAINT, GREY, PALE, Axis, Figure, Panel
from pcaserve.plots.placing import LINE_HEIGHT, text_width

DPI = 130
PIXELS_PER_INCH = 96
GAP_ACROSS, TITLE_ROOM, TICK_ROOM = 18, 30, 26

_WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Arial Unicode MS")
_INSTALLED = {font.name for font in fontManager.ttflist}
_STYLE: Any = {
    # Named, the last font gives a placeholder for any character, and no warning.
    "font.family": [
        "DejaVu Sans",
        *(name for name in _WIDE_FONTS if name in _INSTALLED),
        "sans-serif",
        "Last Resort High-Efficiency",
    ],
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,  # $x_1$ is a name
    "text.usetex": False,
    "text.hinting": "no_hinting",  # so that a text has one width in every format
    "svg.fonttype": "none",  # text stays text, and the viewer finds the glyphs
    "svg.hashsalt": "pcaserve",  # the same request gives the same bytes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 9.5,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": FAINT,
    "legend.frameon": False,
}

# matplotlib's settings and font caches belong to the process.
_lock = threading.Lock()


def render(figure: Figure, format: str) -> bytes:
    """The image grows around the panels to hold every text, so that none is cut."""
    file = io.BytesIO()
    with drawn(figure) as sheet:
        bounds = sheet.get_tightbbox().padded(0.12)
        metadata = {"Date": None, "Creator": None}
        sheet.savefig(file, format=format, dpi=DPI, bbox_inches=bounds, metadata=metadata)
    return file.getvalue()


@contextmanager
def drawn(figure: Figure) -> Iterator[Sheet]:
    """Each panel gets just the size that it asks for, for which its names were placed."""
    with _lock, matplotlib.rc_context(_STYLE), np.errstate(all="ignore"):
        first = figure.panels[0]
        across = min(figure.across, len(figure.panels))
        down = -(-len(figure.panels) // across)
        below = _room_below(first.x)
        width = across * (first.width + GAP_ACROSS) - GAP_ACROSS
        line_heights = [panel.height + below + TITLE_ROOM for panel in figure.panels[::across]]
        height = sum(line_heights)
        sheet = Sheet(figsize=(width / PIXELS_PER_INCH, height / PIXELS_PER_INCH), dpi=DPI)
        for at, panel in enumerate(figure.panels):
            line, place = divmod(at, across)
            left = place * (panel.width + GAP_ACROSS)
            bottom = sum(line_heights[line + 1 : down]) + below
            box = (left / width, bottom / height, panel.width / width, panel.height / height)
            _panel(sheet.add_axes(box), panel, figure, is_leftmost=place == 0)

        beside = 1 + (60 if first.opposite else 14) / width
        _key(sheet, figure, beside, width)
        for at, note in enumerate(figure.notes):
            sheet.text(0, -(at * 1.2 * LINE_HEIGHT + 6) / height, note, va="top", size=8.5)
        yield sheet


def _room_below(axis: Axis) -> float:
    if axis.is_upright:
        return TICK_ROOM + max(text_width(text) for _, text in axis.ticks or ())
    return TICK_ROOM + 1.3 * LINE_HEIGHT


def _panel(axes: Axes, panel: Panel, figure: Figure, is_leftmost: bool) -> None:
    if panel.x.is_log:
        axes.set_xscale("log")
    if panel.y.is_log:
        axes.set_yscale("log")
    axes.set(xlim=panel.x.range, ylim=panel.y.range, autoscale_on=False)
    _axis(axes.xaxis, panel.x, panel.width // 70)
    if is_leftmost:
        _axis(axes.yaxis, panel.y, panel.height // 40)
    else:
        axes.set_yticks([])
    if panel.x.has_zero_line:
        axes.axvline(0, color=PALE, linewidth=0.6, zorder=0.9)
    if panel.y.has_zero_line:
        axes.axhline(0, color=PALE, linewidth=0.6, zorder=0.9)
    if panel.opposite:
        _axis(axes.secondary_xaxis("top").xaxis, panel.opposite, 0)
        _axis(axes.secondary_yaxis("right").yaxis, panel.opposite, 0)
    axes.set_title(panel.title, loc="left", y=1)
    canvas_marks.draw(axes, panel, figure.scale)


def _axis(ruler: Ruler, axis: Axis, most_ticks: int) -> None:
    ruler.set_label_text(axis.title)
    if axis.has_grid:
        ruler.grid(True)
    if axis.ticks is not None:
        ruler.set_ticks([place for place, _ in axis.ticks], [text for _, text in axis.ticks])
    elif axis.is_log:
        ruler.set_major_formatter("{x:g}")
        ruler.set_minor_locator(NullLocator())
    else:
        is_count = axis.unit == "count"
        ruler.set_major_locator(MaxNLocator(max(most_ticks, 4), steps=[1, 2, 5], integer=is_count))
    if axis.unit == "share":
        ruler.set_major_formatter(PercentFormatter(1))
    if axis.is_upright:
        ruler.set_tick_params(labelrotation=90, labelsize=7.5)


def _key(sheet: Sheet, figure: Figure, left: float, width: int) -> None:
    if legend := figure.legend:
        size = 8 * POINTS_PER_PIXEL
        handles = [
            Line2D([], [], color=key.colour, marker=MARKERS[key.shape], ms=size, linestyle="")
            for key in legend.keys
        ]
        texts = [key.text for key in legend.keys]
        place = (left, 0.55)
        sheet.legend(
            handles,
            texts,
            title=legend.title,
            loc="center left",
            bbox_to_anchor=place,
            borderaxespad=0,
            alignment="left",
        )
    if scale := figure.scale:
        axes = sheet.add_axes((left, 0.4, 12 / width, 0.45))
        sheet.colorbar(canvas_marks.colouring(scale), cax=axes, label=scale.title)
