"""Control charts: T² and SPE, row by row, with their limits and the episodes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.plots import episodes
from pcaserve.plots.episodes import Episode
from pcaserve.plots.figure import (
    BLUE,
    INK,
    ORANGE,
    RED,
    Axis,
    Band,
    Dots,
    Figure,
    Line,
    Mark,
    Panel,
    padded,
)
from pcaserve.plots.placing import text_width
from pcaserve.plots.subject import Subject
from pcaserve.plots.wording import legible, percent

RUNS = 800
# A fault this many times the usual level would press everything else onto the axis.
MOST_LINEAR_RANGE = 15
MOST_NOTED_EPISODES = 6
NUMBER_WIDTH = 16


def charts(subject: Subject) -> Figure:
    found, count = episodes.longest(subject)
    noted = sorted(found, key=lambda episode: -episode.length)[:MOST_NOTED_EPISODES]
    x = _rows_axis(subject)
    bands = _bands(subject, found, noted, x)
    panels = [_chart(subject, name, x, bands) for name in subject.statistics]

    if limits := subject.model.method.limits:
        notes = [f"The limits are set for {100 * limits.alpha:.3g}% false alarms."]
    elif "SPE" in subject.statistics:
        notes = ["No limits: fit with alpha, or calibrate"]
    else:
        notes = ["No limits, and no SPE: the model keeps every component"]
    if count:
        notes[0] += f" Shaded: {subject.run} or more rows in succession above one."
    notes += [_note(subject, episode) for episode in found if episode in noted]
    if count > len(noted):
        notes.append(f"These are the {len(noted)} longest episodes of {count:,}.")
    return Figure(panels, notes=notes)


def _chart(subject: Subject, name: str, x: Axis, bands: Sequence[Band]) -> Panel:
    statistic, limit = subject.statistics[name], subject.limits.get(name)
    rows = _extremes(statistic)
    numbers, values = subject.row_numbers[rows].astype(float), statistic[rows]
    usual = limit or float(np.quantile(statistic, 0.9))
    y = _statistic_axis(name, values, usual)
    marks: list[Mark] = [
        *bands,
        Line(numbers, values, BLUE, 1, has_dots=len(rows) < 100, rows=rows),
    ]
    if limit is None:
        return Panel(x, y, marks, subject.width, 170)
    is_over = values > limit
    marks.append(Dots(numbers[is_over], values[is_over], RED, 4))
    marks.append(Line(np.array(x.range), np.full(2, limit), INK, 1.2, is_dashed=True))
    over = int((statistic > limit).sum())
    title = (
        f"{over:,} of {len(statistic):,} rows ({percent(over / len(statistic))}) above {limit:.4g}"
    )
    return Panel(x, y, marks, subject.width, 170, title)


def _statistic_axis(name: str, values: Floats, usual: float) -> Axis:
    least, most = float(values.min()), float(values.max())
    if 0 < MOST_LINEAR_RANGE * usual < most:
        bottom = max(min(least, usual / 2), usual / 1000)
        return Axis(f"{name} (log scale)", (bottom, 3 * most), is_log=True)
    return Axis(name, (0, 1.15 * max(most, usual) or 1))


def _rows_axis(subject: Subject) -> Axis:
    """Rows are evenly spaced, so that times can be in any notation."""
    numbers = subject.row_numbers
    axis = Axis("Row", padded(numbers.astype(float), 0.02), unit="count")
    if subject.times is None:
        return axis
    room = text_width(subject.time_of(0)) * 1.1 + 30
    count = int(np.clip(subject.width // room, 2, 7))
    wanted = np.linspace(numbers[0], numbers[-1], 2 * count + 1)[1::2]
    rows = np.unique(np.searchsorted(numbers, wanted)).tolist()
    ticks = [(int(numbers[row]), subject.time_of(row)) for row in rows]
    return replace(axis, title=legible(subject.times.name), ticks=ticks, unit="time")


def _bands(
    subject: Subject, found: Sequence[Episode], noted: Sequence[Episode], x: Axis
) -> list[Band]:
    """A number is left out where it would run into the one before."""
    room = NUMBER_WIDTH * (x.range[1] - x.range[0]) / subject.width
    bands, free_from = [], -np.inf
    for episode in found:
        start, end = subject.row_numbers[[episode.first, episode.last]].tolist()
        text = ""
        if episode in noted and start >= free_from:
            text = str(episode.number)
            free_from = start + room
        bands.append(Band(start, end, ORANGE, text))
    return bands


def _note(subject: Subject, episode: Episode) -> str:
    causes = ", ".join(name for name, _ in episode.causes)
    start = subject.moment_of(episode.first)
    return f"Episode {episode.number}, from {start} for {episode.length:,} rows: {causes}"


def _extremes(values: Floats) -> Positions:
    """The least and the greatest of each short run: all that shows, and no spike is lost."""
    length = -(-len(values) // RUNS)
    runs = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    starts = np.arange(len(runs)) * length
    return np.unique([starts + runs.argmin(axis=1), starts + runs.argmax(axis=1)])
