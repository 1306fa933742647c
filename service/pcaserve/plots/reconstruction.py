"""The matrix as an image, beside its approximations of low rank."""

import numpy as np

from pcaserve.engine.arrays import Floats, Positions
from pcaserve.plots.figure import Axis, Figure, Image, Panel, Scale
from pcaserve.plots.subject import Subject, drawable
from pcaserve.plots.wording import percent

MOST_LINES = 400
MOST_NAMES = 14
PANELS_ACROSS = 4
PANEL_WIDTH, PANEL_HEIGHT = 160, 220
GREYS = ("#000000", "#FFFFFF")
BLUE_TO_RED = ("#053061", "#4393C3", "#F7F7F7", "#D6604D", "#67001F")


def images(subject: Subject) -> Figure:
    height, width = subject.z.shape
    rows, columns = _evenly(height), _evenly(width)
    pictures = _approximations(subject, rows, columns)
    panel_height = PANEL_HEIGHT
    # Unscaled columns share a unit, as an image's do. Others compare only once they are scaled.
    if subject.model.options.applied_scaling == "none":
        scaler = subject.pca.scaler
        level = scaler.mean[columns] if scaler.center else 0
        pictures = {title: drawable(cells + level) for title, cells in pictures.items()}
        scale = Scale(
            "Value", (float(pictures["Data"].min()), float(pictures["Data"].max())), GREYS
        )
        if 0.5 <= height / width <= 2:  # it may well be a picture
            panel_height = PANEL_WIDTH * height // width
    else:
        high = float(np.quantile(np.abs(pictures["Data"]), 0.99)) or 1  # or an outlier pales all
        scale = Scale("Scaled value", (-high, high), BLUE_TO_RED)

    x = Axis("Column", (-0.5, width - 0.5), unit="count")
    if subject.model.preparation.names and width <= MOST_NAMES:
        x = Axis("", x.range, list(enumerate(subject.short_names)), is_upright=True)
    title = "Row" if subject.posted.kept is None else "Row, among those kept"
    y = Axis(title, (height - 0.5, -0.5), unit="count")
    panels = [
        Panel(x, y, [Image(cells)], PANEL_WIDTH, panel_height, title)
        for title, cells in pictures.items()
    ]
    notes = []
    if (len(rows), len(columns)) != (height, width):
        notes.append(f"{len(rows)} × {len(columns)} evenly spaced cells of {height:,} × {width:,}")
    return Figure(panels, PANELS_ACROSS, scale=scale, notes=notes)


def _approximations(subject: Subject, rows: Positions, columns: Positions) -> dict[str, Floats]:
    components, z, ranks = subject.pca.components, subject.z, subject.shown_ranks
    scores = z @ components[: ranks[-1]].T
    total = float(np.vdot(z, z))
    kept = np.einsum("ij,ij->j", scores, scores).cumsum() / total if total else np.ones(ranks[-1])
    pictures = {"Data": z[np.ix_(rows, columns)]}
    for rank in ranks:
        title = f"Rank {rank}: {percent(min(kept[rank - 1], 1))} kept"
        pictures[title] = scores[rows, :rank] @ components[:rank, columns]
    return pictures


def _evenly(count: int) -> Positions:
    return np.linspace(0, count - 1, min(count, MOST_LINES)).round().astype(np.intp)
