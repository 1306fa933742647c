"""The matrix as an image, beside its approximations of low rank."""

import numpy as np
from matplotlib.figure import Figure

from pcaserve.engine.arrays import Positions
from pcaserve.plots.subject import Subject, drawable, legible, percent

MOST_LINES = 400
MOST_NAMES = 14
PANELS_ACROSS = 4


def images(figure: Figure, subject: Subject) -> None:
    pca, z, ranks = subject.pca, subject.z, subject.shown_ranks
    rows, columns = map(_evenly, z.shape)
    scores = z @ pca.components[: ranks[-1]].T
    total = float(np.vdot(z, z))
    kept = np.einsum("ij,ij->j", scores, scores).cumsum() / total if total else np.ones(ranks[-1])
    panels = {"Data": z[np.ix_(rows, columns)]} | {
        f"Rank {rank}: {percent(min(kept[rank - 1], 1))} kept": scores[rows, :rank]
        @ pca.components[:rank, columns]
        for rank in ranks
    }
    # Unscaled columns share a unit, as an image's do. Others compare only once they are scaled.
    if subject.model.options.applied_scaling == "none":
        level = pca.scaler.mean[columns] if pca.scaler.center else 0
        panels = {title: drawable(cells + level) for title, cells in panels.items()}
        colours, unit, low, high = "gray", "Value", panels["Data"].min(), panels["Data"].max()
    else:
        high = np.quantile(np.abs(panels["Data"]), 0.99) or 1  # an outlier would pale the rest
        colours, unit, low = "RdBu_r", "Scaled value", -high

    across = min(len(panels), PANELS_ACROSS)
    down = -(-len(panels) // across)
    height, width = z.shape
    names = subject.model.preparation.names if width <= MOST_NAMES else None
    figure.set_size_inches(8.6, 0.6 + (3.6 if names else 2.8) * down)
    pictorial = colours == "gray" and 0.5 <= height / width <= 2
    for at, (title, cells) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, at + 1)
        image = axes.imshow(
            cells,
            cmap=colours,
            vmin=low,
            vmax=high,
            extent=(-0.5, width - 0.5, height - 0.5, -0.5),
            aspect="equal" if pictorial else "auto",
            interpolation="nearest",
        )
        axes.set_title(title, size=9)
        axes.locator_params(integer=True, nbins=4)
        if names:
            axes.set_xticks(columns, [legible(name, 20) for name in names], rotation=90, size=7)
        else:
            axes.set_xlabel("Column")
        if at % across:
            axes.set_yticks([])
        else:
            axes.set_ylabel("Row" if subject.posted.kept is None else "Row, among those kept")
    extend = "neither" if colours == "gray" else "both"
    figure.colorbar(image, ax=figure.axes, label=unit, shrink=0.8, extend=extend)
    if panels["Data"].shape != z.shape:
        shown = f"{len(rows)} × {len(columns)} evenly spaced cells of {height:,} × {width:,}"
        figure.suptitle(shown, fontsize=10)


def _evenly(count: int) -> Positions:
    return np.linspace(0, count - 1, min(count, MOST_LINES)).round().astype(np.intp)
