"""The scree plot."""

from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.plots.figure import (
    BLUE,
    FAINT,
    PALE,
    RED,
    Axis,
    Bars,
    Figure,
    Key,
    Legend,
    Line,
    Mark,
    Panel,
)
from pcaserve.plots.subject import Subject
from pcaserve.plots.wording import percent

MOST_ON_ONE_SCALE = 30
MOST_ON_A_LINEAR_AXIS = 100
NAMED_BAR_WIDTH, NUMBERED_BAR_WIDTH = 42, 22
REST = "Rest"
ROUNDING = 1e-9


def scree(subject: Subject) -> Figure:
    kept, dropped = subject.projection.explained_variance_ratio, subject.dropped_shares
    shares = np.concatenate([kept, dropped])
    names = [f"{subject.model.method.score_prefix}{at + 1}" for at in range(len(shares))]
    colours = [BLUE] * len(kept) + [PALE] * len(dropped)
    keys = [Key("Kept", BLUE), *([Key("Dropped", PALE)] if len(dropped) else [])]
    totals = shares.cumsum()
    total_texts = [
        f"Up to {name}: {percent(total)}" for name, total in zip(names, totals, strict=True)
    ]
    running = Line(_numbers(totals), totals, RED, texts=total_texts)

    notes = []
    rest = 1 - float(totals[-1])
    if rest > ROUNDING and len(dropped):
        notes.append(f"The components after {names[-1]} have {percent(rest)} together.")
    elif rest > ROUNDING:
        shares = np.append(shares, rest)
        names.append(REST)
        colours.append(FAINT)
        keys.append(Key("The rest together", FAINT))
    keys.append(Key("Cumulative", RED, "circle"))

    texts = [f"{name}: {percent(share)}" for name, share in zip(names, shares, strict=True)]
    bars = Bars(_numbers(shares), shares, colours, texts)
    x = _components(names, shares, subject.width)
    y = Axis(f"Share of {subject.variance_name}", (0, 1.04), unit="share", has_grid=True)
    title = f"{len(kept):,} kept, with {percent(kept.sum())} in all"
    if len(shares) <= MOST_ON_ONE_SCALE:
        marks: list[Mark] = [bars, replace(running, has_dots=True)]
        panels = [Panel(x, y, marks, subject.width, 280, title)]
    else:  # small shares would vanish on the total's scale
        own_scale = replace(y, range=(0, 1.05 * float(shares.max())))
        panels = [
            Panel(x, own_scale, [replace(bars, thickness=1)], subject.width, 200, title),
            Panel(x, replace(y, title="Cumulative"), [running], subject.width, 130),
        ]
    return Figure(panels, legend=Legend("", keys), notes=notes)


def _numbers(shares: Floats) -> Floats:
    return np.arange(1.0, len(shares) + 1)


def _components(names: list[str], shares: Floats, width: int) -> Axis:
    extent = (0.5, len(names) + 0.5)
    if len(names) * NAMED_BAR_WIDTH <= width:
        ticks = [(at + 1, f"{name}\n{percent(shares[at])}") for at, name in enumerate(names)]
        return Axis("", extent, ticks)
    if len(names) * NUMBERED_BAR_WIDTH <= width:
        ticks = [(at + 1, "…" if name == REST else str(at + 1)) for at, name in enumerate(names)]
        return Axis("Component", extent, ticks)
    if len(names) > MOST_ON_A_LINEAR_AXIS:  # the bend would be pressed against the axis
        return Axis("Component (log scale)", extent, is_log=True)
    return Axis("Component", extent, unit="count")
