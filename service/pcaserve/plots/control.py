"""Control charts: T² and SPE, row by row, with their limits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.plots.canvas import BLUE, INK, RED
from pcaserve.plots.subject import Subject, percent

RUNS = 800
# A fault this many times the usual level would press everything else onto the axis.
MOST_LINEAR_RANGE = 15


def charts(figure: Figure, subject: Subject) -> None:
    statistics, limits = subject.statistics, subject.model.method.limits
    figure.set_size_inches(7.5, 0.8 + 2.1 * len(statistics))
    panels = figure.subplots(len(statistics), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(panels, statistics.items(), strict=True):
        limit = subject.limits.get(name)
        _chart(axes, name, subject.row_numbers, values, limit)
        if limits and limit is not None:
            over = int((values > limit).sum())
            title = (
                f"{over:,} of {len(values):,} rows ({percent(over / len(values))}) above the limit"
                f" of {limit:.4g}, set for {100 * limits.alpha:.3g}% false alarms"
            )
            axes.set_title(title, loc="left")
    if not limits:
        alone = "" if "SPE" in statistics else ", and no SPE: the model keeps every component"
        panels[0].set_title(f"No limits{alone or ': fit with alpha, or calibrate'}", loc="left")
    panels[-1].set_xlabel("Row")
    panels[-1].locator_params(axis="x", integer=True)


def _chart(axes: Axes, name: str, rows: Positions, values: Floats, limit: float | None) -> None:
    usual = limit or float(np.quantile(values, 0.9))
    kept = _extremes(values)
    rows, values = rows[kept], values[kept]
    axes.plot(rows, values, ".-" if len(rows) < 100 else "-", color=BLUE, linewidth=0.7)
    if limit is not None:
        over = values > limit
        axes.plot(rows[over], values[over], "o", color=RED, markersize=3, markeredgewidth=0)
        axes.axhline(limit, color=INK, linestyle="--", linewidth=1)
    if 0 < MOST_LINEAR_RANGE * usual < values.max():
        axes.set_yscale("log")
        axes.set_ylim(max(min(values.min(), usual / 2), usual / 1000), 2 * values.max())
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
        name += " (log scale)"
    else:
        axes.set_ylim(0, 1.08 * max(values.max(), usual) or 1)
    axes.set_ylabel(name)


def _extremes(values: Floats) -> Positions:
    """The least and the greatest of each short run: all that shows, and no spike is lost."""
    length = -(-len(values) // RUNS)
    runs = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    starts = np.arange(len(runs)) * length
    return np.unique([starts + runs.argmin(axis=1), starts + runs.argmax(axis=1)])
