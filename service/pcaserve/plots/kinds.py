"""The plots that exist, and what each needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcaserve.errors import InvalidError, NotFoundError, quoted
from pcaserve.plots import arrows, control, loadings, points, reconstruction, scree
from pcaserve.plots.figure import Figure
from pcaserve.plots.subject import Subject


@dataclass(frozen=True)
class Kind:
    """`title` and `caption` are for the report and the page."""

    describe: Callable[[Subject], Figure]
    title: str
    caption: str
    needs_rows: bool = False
    needs_pca: bool = False
    needs_plane: bool = False

    def obstacle(self, subject: Subject) -> InvalidError | None:
        if self.needs_pca and not subject.is_pca:
            return InvalidError(
                "wrong_method", "This plot needs a PCA model. LDA has scree, loadings and scores."
            )
        if self.needs_plane and len(subject.shown) < 2:
            return InvalidError(
                "too_many_components",
                "This plot needs 2 components, but the model has 1. Fit a model with more.",
            )
        if self.needs_rows and subject.rows is None:
            return InvalidError(
                "needs_rows", "This plot shows rows, and a model keeps none. POST them to this URL."
            )
        return None

    def figure(self, subject: Subject) -> Figure:
        if error := self.obstacle(subject):
            raise error
        with np.errstate(all="ignore"):
            return self.describe(subject)


KINDS = {
    "scree": Kind(
        scree.scree,
        "Scree plot",
        "Each component's share, and the running total. Any after a bend add little.",
    ),
    "scores": Kind(
        points.scores,
        "Scores",
        "One point for each row. Rows that lie close are alike on these components.",
        needs_rows=True,
    ),
    "loadings": Kind(
        loadings.loadings,
        "Loadings",
        "How much each column has to do with a component. A component's overall sign is arbitrary.",
    ),
    "circle": Kind(
        arrows.circle,
        "Correlation circle",
        "Columns near the circle are well shown by these two components. Among them, a small angle"
        " means a positive correlation, and a right angle none.",
        needs_pca=True,
        needs_plane=True,
    ),
    "biplot": Kind(
        arrows.biplot,
        "Biplot",
        "Rows and columns together. A row that lies far along an arrow is high in that column.",
        needs_rows=True,
        needs_pca=True,
        needs_plane=True,
    ),
    "control": Kind(
        control.charts,
        "Control charts",
        "T² is how extreme a row is within the model. SPE is its squared distance from the model.",
        needs_rows=True,
        needs_pca=True,
    ),
    "reconstruction": Kind(
        reconstruction.images,
        "Reconstruction",
        "The table as an image, beside what its leading components keep of it.",
        needs_rows=True,
        needs_pca=True,
    ),
}


def named(name: str) -> Kind:
    if name not in KINDS:
        raise NotFoundError(
            "no_such_plot", f"There is no plot {quoted(name)}. There are: {', '.join(KINDS)}."
        )
    return KINDS[name]
