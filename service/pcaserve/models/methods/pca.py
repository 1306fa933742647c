"""`method=pca`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcaserve.engine import interpretation, monitor, pca
from pcaserve.engine.scaled import Source
from pcaserve.errors import quoted
from pcaserve.fields import Notice
from pcaserve.models import work
from pcaserve.models.descriptions import MethodFields, Suggestions
from pcaserve.models.methods.base import Method, Shapes
from pcaserve.models.record import built, checked
from pcaserve.tables.columns import Columns
from pcaserve.tables.table import Label

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions


@dataclass(frozen=True)
class PcaMethod(Method):
    title = "Principal component analysis"
    score_prefix = "PC"
    own_options = (
        "variance", "select", "center", "whiten", "unit_length", "rotation", "alpha", "include",
        "updatable",
    )  # fmt: skip
    needs_all_rows = False

    projection: pca.Pca
    suggestions: Suggestions | None = None

    @classmethod
    def fit(cls, source: Source, classes: Sequence[Label], options: "ModelOptions") -> Self:
        projection = pca.fit(source, options)
        limits = rotated = suggestions = None
        if options.alpha is not None and (how := options.applied_limit_method):
            limits = monitor.limits(projection, source, options, options.alpha, how)
        if options.rotation:
            rotated = interpretation.varimax(projection.loadings)
        if "suggestions" in options.include:
            suggestions = checked(Suggestions, pca.suggestions(source, options))
        return cls(projection, limits, rotated, suggestions)

    @classmethod
    def cost(cls, rows: int, columns: int, weight: float, options: "ModelOptions") -> work.Cost:
        cost = work.decomposition(rows, columns, options)
        if options.alpha is not None:  # each fold has a copy of most rows
            folds = work.Cost(6 * cost.work).plus(work.copies(1.5, rows, columns + 8))
            cost = cost.plus(folds).plus(work.SLOW_START)
        if options.limit_method == "theoretical" or {"suggestions", "steps"} & {*options.include}:
            cost = cost.then(work.decomposition(rows, columns, pca.PcaOptions()))
        if options.select == "parallel" or "suggestions" in options.include:
            cost = cost.plus(work.parallel_analysis(weight, columns))
        if options.rotation:
            k = options.n_components or min(rows, columns)
            turning = work.Cost(1000 * columns * k**2).plus(work.copies(8, k, columns))
            cost = cost.plus(turning).plus(work.SLOW_START)
        return cost

    def describe(self, options: "ModelOptions") -> MethodFields:
        fields = MethodFields()
        if "loadings" in options.include:
            fields["loadings"] = self.projection.loadings
        if "contributions" in options.include:
            fields["contributions"] = self.projection.components**2
        if "cos2" in options.include:
            fields["cos2"] = interpretation.column_correlations(self.projection, options.ddof) ** 2
        if self.limits is not None:
            fields["limits"] = self.limits
        if self.rotated_loadings is not None:
            fields["rotated_loadings"] = self.rotated_loadings
        if self.suggestions is not None:
            fields["suggestions"] = self.suggestions
        return fields

    def warnings(self, columns: Columns, options: "ModelOptions") -> Iterator[Notice]:
        if options.applied_scaling != "none":
            return
        if found := interpretation.dominant_column(self.projection, options.ddof):
            column, share = found
            yield Notice(
                code="dominant_column",
                message=f"The column {quoted(columns.labels[column])} has {share:.1%} of the"
                " variance, so PC1 is little else. If the columns have different units, use"
                " scaling=standard.",
            )

    def save(self) -> dict[str, Any]:
        return {"limits": self.limits, "suggestions": self.suggestions}

    @classmethod
    def load(cls, parts: dict[str, Any]) -> Self:
        limits, suggestions = parts["limits"], parts["suggestions"]
        return cls(
            built(pca.Pca, parts),
            None if limits is None else checked(monitor.ControlLimits, limits),
            parts.get("rotated_loadings"),
            None if suggestions is None else checked(Suggestions, suggestions),
        )

    def shapes(self) -> Shapes:
        return {"rotated_loadings": self.projection.components.shape}

    def flaws(self) -> Iterator[str]:
        components, limits = self.projection.components, self.limits
        k, p = components.shape
        if k > p or not np.allclose(components @ components.T, np.eye(k), atol=1e-6):
            yield "the components aren't orthonormal"
        if self.projection.explained_variance_ratio.sum() > 1 + 1e-6:
            yield "the components explain more than all the variance"
        if limits and not (min(limits.t2, limits.spe) >= 0 and 0 < limits.alpha < 1):
            yield "a limit has an impossible value"
