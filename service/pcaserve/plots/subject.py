"""What is drawn: a model, perhaps some rows, and the choice of components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcaserve.engine import interpretation, monitor, rotation
from pcaserve.engine.arrays import Floats, Positions
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import Projection
from pcaserve.errors import InvalidError
from pcaserve.models import learning
from pcaserve.models.model import Model
from pcaserve.plots import carried
from pcaserve.plots.wording import legible, percent, told_apart
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Label

# Squares and sums of anything smaller stay in range, here and in the plotting library.
LARGEST = 1e140
DEFAULT_RANKS = (1, 5, 10)
DEFAULT_RUN = 3
MOST_COLOURED_NAMES = 10
LONG_NAME_LENGTH = 80
DEFAULT_WIDTH = 560


@dataclass(frozen=True)
class Subject:
    """`x` and `y` count from 1. `label` and `names` are positions in the posted table."""

    model: Model
    rows: Selection | None = None
    label: int | None = None
    x: int | None = None
    y: int | None = None
    ranks: Sequence[int] | None = None
    names: int | None = None
    run: int = DEFAULT_RUN
    width: int = DEFAULT_WIDTH  # of a plot within its axes, in pixels
    fills_as_fitted: bool = False

    def __post_init__(self) -> None:
        for count in (self.x, self.y, *(self.ranks or ())):
            self.model.projection.leading(count)
        if self.x is not None and self.x == self.y:
            raise InvalidError("conflicting_options", "x and y must be different components.")

    @cached_property
    def projection(self) -> Projection:
        """As the model's reply has it. Without a total, shares are of the variance that is kept."""
        shown = self.model.method.shown
        if "explained_variance_ratio" not in self.model.unknown:
            return shown
        shares = shown.explained_variance / shown.explained_variance.sum()
        return replace(shown, explained_variance_ratio=shares)

    @property
    def dropped_shares(self) -> Floats:
        """Of the first components after the kept ones, as far as the model knows them."""
        shares = self.projection.dropped_ratio
        return np.zeros(0) if shares is None else shares

    @cached_property
    def short_names(self) -> list[str]:
        """Of the features."""
        return told_apart(self.model.preparation.labels)

    @cached_property
    def long_names(self) -> list[str]:
        """Of the features, for a table."""
        return told_apart(self.model.preparation.labels, LONG_NAME_LENGTH)

    @cached_property
    def short_column_names(self) -> list[str]:
        """Of the columns before any steps."""
        return told_apart(self.model.columns.labels)

    @property
    def is_pca(self) -> bool:
        return self.model.method.pca is not None

    @property
    def pca(self) -> Pca:
        return self.model.pca("This plot")

    @property
    def shown(self) -> list[int]:
        """The components on the axes, from 0: two, unless the model has only one."""
        if self.model.projection.n_components == 1:
            return [0]
        x = self.x or (2 if self.y == 1 else 1)
        return [x - 1, (self.y or (2 if x == 1 else 1)) - 1]

    @property
    def shown_ranks(self) -> list[int]:
        most = self.model.projection.n_components
        return sorted(set(self.ranks or (min(rank, most) for rank in DEFAULT_RANKS)))

    def axis_name(self, component: int) -> str:
        name = self.model.score_names(component + 1)[-1]
        return f"{name} ({percent(self._shares[component])})"

    @cached_property
    def _shares(self) -> Floats:
        found = self.projection
        if not self.model.method.is_rotated:
            return found.explained_variance_ratio
        share = found.explained_variance_ratio[0] / found.explained_variance[0]
        shares: Floats = rotation.variances(self.pca, self.loadings) * share
        return shares

    @property
    def component_names(self) -> list[str]:
        """Of the axes that have the eigenvalues, before any rotation."""
        prefix = self.model.method.score_prefix
        return [f"{prefix}{at + 1}" for at in range(self.model.projection.n_components)]

    @property
    def variance_name(self) -> str:
        if not self.is_pca:
            return "variance between classes"
        if "explained_variance_ratio" in self.model.unknown:
            return "kept variance"
        return "variance" if self.model.options.center else "sum of squares"

    @property
    def loadings(self) -> Floats:
        """k × p. A discriminant has only its coefficients."""
        method = self.model.method
        if method.is_rotated and method.rotated_loadings is not None:
            return method.rotated_loadings
        shown = self.projection
        return shown.loadings if isinstance(shown, Pca) else shown.components

    @property
    def correlations(self) -> Floats:
        """k × p: of each column with each score."""
        pca = self.pca
        return interpretation.column_correlations(pca, self.model.options.ddof, pca.score_map)

    @property
    def standardizer(self) -> Floats:
        """What turns the plain scores into those on the axes, with unit variance."""
        pca = self.pca
        mixture = np.eye(pca.n_components) if pca.score_map is None else pca.score_map
        standardizer: Floats = mixture / np.sqrt(mixture**2 @ pca.explained_variance)[:, None]
        return standardizer

    @cached_property
    def posted(self) -> Selection:
        """The rows as the method takes them: after the model's steps, and without gaps."""
        assert self.rows is not None
        rows = replace(self.rows)  # the steps may drop some
        if self.fills_as_fitted and rows.gaps is not None:
            values = self._filled_as_fitted(rows)
        else:
            values = self.model.prepared(rows)
        return replace(rows, values=values)

    def _filled_as_fitted(self, rows: Selection) -> Floats:
        fitted = self.model.preparation
        preparation, sample = learning.learn(rows, self.model.options)
        if learning.completed(preparation, sample).labels != fitted.labels:
            raise InvalidError(
                "conflicting_options",
                "missing=as_fitted is for the rows of the fit, and the step top finds other"
                " columns in these. Use missing=model or drop.",
            )
        return learning.narrowed(sample, fitted).values

    @cached_property
    def scores(self) -> Floats:
        return drawable(self.model.projection.transform(self.posted.values))

    @property
    def row_numbers(self) -> Positions:
        """From 0, in the table as posted."""
        return self.posted.row_numbers

    @cached_property
    def labels(self) -> Sequence[Label] | None:
        return None if self.label is None else self.posted.cells(self.label)

    @property
    def label_name(self) -> str:
        return carried.name_of(self.posted, self.label or 0)

    @cached_property
    def is_named_by_label(self) -> bool:
        """A label whose texts all differ names the rows, since colours couldn't tell them apart."""
        labels = self.labels or ()
        are_words = all(isinstance(label, str) for label in labels)
        return are_words and len(set(labels)) == len(labels) > MOST_COLOURED_NAMES

    @cached_property
    def row_names(self) -> Sequence[Label] | None:
        if self.names is not None:
            return self.posted.cells(self.names)
        return self.labels if self.is_named_by_label else self.posted.labels_of_rows()

    @cached_property
    def times(self) -> carried.Carried | None:
        return carried.times(self.posted)

    def time_of(self, row: int) -> str:
        cell = self.times.cells[row] if self.times else None
        return "" if cell is None else legible(cell, 32)

    def moment_of(self, row: int) -> str:
        """A row by its time, if it has one."""
        return self.time_of(row) or f"row {self.row_numbers[row]}"

    @cached_property
    def z(self) -> Floats:
        return drawable(self.model.projection.scaler.apply(self.posted.values))

    @cached_property
    def statistics(self) -> dict[str, Floats]:
        """T², and SPE unless it is only rounding, as when the model keeps every component."""
        pca = self.pca
        t2, spe = drawable(monitor.statistics(pca, self.posted.values))
        rounding = 1e-9 * pca.explained_variance[0] * max(1.0, float(t2.max()))
        if pca.residual_share or spe.max() > rounding:
            return {"T²": t2, "SPE": spe}
        return {"T²": t2}

    @property
    def limits(self) -> dict[str, float]:
        limits = self.model.method.limits
        return {"T²": limits.t2, "SPE": limits.spe} if limits else {}


def drawable(values: Floats) -> Floats:
    if not -LARGEST < float(values.min()) <= float(values.max()) < LARGEST:
        raise InvalidError(
            "out_of_range", "These values are too large to draw. Send the data in other units."
        )
    return values


def strongest(sizes: Floats, count: int) -> Positions:
    """The positions of the `count` largest magnitudes, largest first."""
    return np.argsort(-np.abs(sizes), kind="stable")[:count]
