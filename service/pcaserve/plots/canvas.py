"""The look of every plot, and the one place where a figure becomes bytes."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from pcaserve.plots.subject import Subject

Draw = Callable[[Figure, Subject], None]

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the faint yellow.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00",
)  # fmt: skip
INK, GREY, FAINT = "#222222", "#8C8C8C", "#DDDDDD"
DPI = 130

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
    "svg.fonttype": "none",  # text stays text, and the viewer finds the glyphs
    "svg.hashsalt": "pcaserve",  # the same request gives the same bytes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": FAINT,
    "legend.frameon": False,
}

# matplotlib's settings and font caches belong to the process.
_lock = threading.Lock()


@contextmanager
def drawn(draw: Draw, subject: Subject) -> Iterator[Figure]:
    with _lock, matplotlib.rc_context(_STYLE), np.errstate(all="ignore"):
        figure = Figure(figsize=(7.5, 4.5), layout="constrained")
        draw(figure, subject)
        yield figure


def render(draw: Draw, subject: Subject, format: str) -> bytes:
    file = io.BytesIO()
    with drawn(draw, subject) as figure:
        figure.savefig(file, format=format, dpi=DPI, metadata={"Date": None, "Creator": None})
    return file.getvalue()
