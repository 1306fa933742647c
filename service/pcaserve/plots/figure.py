"""A plot as plain data: all that is decided about it, and nothing of who draws it.

Sizes are in CSS pixels. A mark with `rows` (positions among the rows drawn) or `texts` has one for
each of its points, which the page shows when that point is picked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pcaserve.engine.arrays import Floats, Positions

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the faint yellow.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00",
)  # fmt: skip
# Four more, since the dots of a crowd are too small to differ by shape.
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, "#000000", "#6A3D9A", "#999933", "#882255")
INK, GREY, PALE, FAINT = "#222222", "#8C8C8C", "#B8B8B8", "#DDDDDD"

Shape = Literal[
    "circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x",
    "triangle-left", "triangle-right", "pentagon", "hexagon",
]  # fmt: skip
Range = tuple[float, float]


@dataclass(frozen=True)
class Dots:
    x: Floats
    y: Floats
    colour: str
    size: float
    shape: Shape = "circle"
    opacity: float = 1
    rows: Positions | None = None
    texts: Sequence[str] | None = None
    kind: Literal["dots"] = "dots"


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    colour: str
    width: float = 1.5
    is_dashed: bool = False
    has_dots: bool = False
    rows: Positions | None = None
    texts: Sequence[str] | None = None
    kind: Literal["line"] = "line"


@dataclass(frozen=True)
class Bars:
    """Each runs from an axis to its point."""

    x: Floats
    y: Floats
    colours: Sequence[str]
    texts: Sequence[str]
    thickness: float = 0.7
    is_horizontal: bool = False
    kind: Literal["bars"] = "bars"


@dataclass(frozen=True)
class Arrows:
    """Each runs from the origin to its point."""

    x: Floats
    y: Floats
    colours: Sequence[str]
    texts: Sequence[str]
    kind: Literal["arrows"] = "arrows"


@dataclass(frozen=True)
class Band:
    """A stretch of the x axis, with a line and perhaps a short text at its start."""

    start: float
    end: float
    colour: str
    text: str = ""
    kind: Literal["band"] = "band"


@dataclass(frozen=True)
class Image:
    """It fills its panel, in the colours of the figure's scale."""

    cells: Floats
    kind: Literal["image"] = "image"


@dataclass(frozen=True)
class Name:
    """The text of the point (x, y). Its side `across`, `up` lies at (dx, dy) pixels from there."""

    text: str
    x: float
    y: float
    dx: float
    dy: float
    across: Literal["left", "center", "right"]
    up: Literal["bottom", "center", "top"]
    has_leader: bool
    colour: str
    kind: Literal["name"] = "name"


Mark = Dots | Line | Bars | Arrows | Band | Image | Name


@dataclass(frozen=True)
class Axis:
    """Without `ticks`, whoever draws it chooses them."""

    title: str
    range: Range
    ticks: Sequence[tuple[float, str]] | None = None
    unit: Literal["number", "count", "share", "time"] = "number"  # a time stands for its row
    is_log: bool = False
    has_grid: bool = False
    has_zero_line: bool = False
    is_upright: bool = False  # its ticks' texts are turned by a right angle


@dataclass(frozen=True)
class Panel:
    """The size is that within the axes. `opposite` is a second scale, at the top and the right."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    width: int
    height: int
    title: str = ""
    has_equal_scales: bool = False
    is_crowded: bool = False  # its dots are too many to be drawn as shapes
    opposite: Axis | None = None


@dataclass(frozen=True)
class Key:
    text: str
    colour: str
    shape: Shape = "square"


@dataclass(frozen=True)
class Legend:
    title: str
    keys: Sequence[Key]


@dataclass(frozen=True)
class Scale:
    """The `colours` are evenly spaced over the range."""

    title: str
    range: Range
    colours: Sequence[str]


@dataclass(frozen=True)
class Figure:
    """Panels that stand side by side, `across` in a line, have the same y axis."""

    panels: Sequence[Panel]
    across: int = 1
    legend: Legend | None = None
    scale: Scale | None = None
    notes: Sequence[str] = ()


def padded(values: Floats, share: float = 0.05) -> Range:
    """A range with room at both ends, even for a single value."""
    low, high = float(values.min()), float(values.max())
    room = share * (high - low)
    if room <= 1e-12 * abs(high):
        room = share * abs(high) or 1
    return low - room, high + room
