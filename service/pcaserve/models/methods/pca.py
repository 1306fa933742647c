"""`method=pca`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from pcaserve.engine import cross_validation, interpretation, monitor, pca, rotation
from pcaserve.engine.adequacy import Adequacy, adequacy
from pcaserve.engine.arrays import Floats
from pcaserve.engine.sample import Sample
from pcaserve.engine.screening import Screening, without_gross_rows
from pcaserve.errors import quoted
from pcaserve.fields import Notice
from pcaserve.models import work
from pcaserve.models.descriptions import MethodFields, Suggestions
from pcaserve.models.methods.base import Method, Rows, Shapes
from pcaserve.models.preparation import Preparation
from pcaserve.models.record import built, checked

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions


ORTHONORMAL = 1e-4  # components from elsewhere may have been float32, or printed
MLE_WITH_SCALING = Notice(
    code="mle_with_scaling",
    message="select=mle assumes equal noise in every column, which scaling undoes, so it tends to"
    " keep too many components. Use select=cv.",
)


@dataclass(frozen=True)
class PcaMethod(Method):
    title = "Principal component analysis"
    score_prefix = "PC"
    own_options: ClassVar[tuple[str, ...]] = (
        "variance", "select", "center", "whiten", "unit_length", "rotation", "alpha", "include",
        "updatable", "matrix", "outliers",
    )  # fmt: skip
    needs_all_rows = False

    projection: pca.Pca
    suggestions: Suggestions | None = None
    adequacy: Adequacy | None = None
    turn: Floats | None = None  # from the components to axes like another model's

    @cached_property
    def shown(self) -> pca.Pca:
        found = self.projection
        if self.turn is None:
            return found
        mixture = self.turn**2
        return replace(
            found,
            components=self.turn @ found.components,
            explained_variance=mixture @ found.explained_variance,
            explained_variance_ratio=mixture @ found.explained_variance_ratio,
            singular_values=np.sqrt(mixture @ found.singular_values**2),
        )

    def turned(self, turn: Floats) -> Self:
        found = replace(self.projection, score_map=turn / self.projection.score_scale)
        return replace(self, projection=found, turn=turn)

    def with_signs(self, signs: Floats) -> Self:
        found, flips = self.projection, signs[:, None]
        if self.is_rotated and self.rotated_loadings is not None:
            pattern = self.rotated_loadings * flips
            return replace(
                self, projection=rotation.with_pattern(found, pattern), rotated_loadings=pattern
            )
        return replace(self, projection=replace(found, components=found.components * flips + 0.0))

    @classmethod
    def screen(cls, sample: Sample, options: ModelOptions) -> Screening | None:
        return without_gross_rows(sample, options) if options.applied_outliers == "drop" else None

    @classmethod
    def fit(cls, rows: Rows, options: ModelOptions) -> Self:
        source = rows.source
        projection = pca.fit(source, options)
        limits = rotated = suggestions = None
        if options.alpha is not None and (how := options.applied_limit_method):
            limits = monitor.limits(projection, source, options, options.alpha, how, rows.others)
        if options.rotation:
            projection, rotated = rotation.rotate(projection, options.rotation)
        if "suggestions" in options.include:
            suggestions = checked(Suggestions, pca.suggestions(source, options))
        measures = adequacy(source) if "adequacy" in options.include else None
        return cls(projection, limits, rotated, suggestions, measures)

    @classmethod
    def cost(cls, rows: int, columns: int, weight: float, options: ModelOptions) -> work.Cost:
        cost = work.decomposition(rows, columns, options)
        if options.alpha is not None:  # each fold has a copy of most rows
            folds = work.Cost(6 * cost.work).plus(work.copies(1.5, rows, columns + 8))
            cost = cost.plus(folds).plus(work.SLOW_START)
        if options.applied_outliers == "drop":
            cost = cost.then(work.screening(rows, columns)).plus(work.Cost(cost.work))
        if options.select == "cv":
            folds = work.Cost(2 * cross_validation.FOLDS * cost.work)
            cost = cost.plus(folds).plus(work.copies(4, rows, columns)).plus(work.SLOW_START)
        if "adequacy" in options.include:
            cost = cost.plus(work.SLOW_START)
        needs_every_component = {"suggestions", "steps", "adequacy"}.intersection(options.include)
        if options.limit_method == "theoretical" or needs_every_component:
            cost = cost.then(work.decomposition(rows, columns, pca.PcaOptions()))
        if options.select == "parallel" or "suggestions" in options.include:
            cost = cost.plus(work.parallel_analysis(weight, columns))
        if options.rotation:
            k = options.n_components or min(rows, columns)
            turning = work.Cost(1000 * columns * k**2).plus(work.copies(8, k, columns))
            cost = cost.plus(turning).plus(work.SLOW_START)
        return cost

    def describe(self, options: ModelOptions) -> MethodFields:
        fields = MethodFields()
        if "loadings" in options.include:
            fields["loadings"] = self.shown.loadings
        if "contributions" in options.include:
            fields["contributions"] = self.shown.components**2
        if "cos2" in options.include:
            fields["cos2"] = (
                interpretation.column_correlations(self.projection, options.ddof, self.turn) ** 2
            )
        if self.limits is not None:
            fields["limits"] = self.limits
        if self.rotated_loadings is not None:
            fields["rotated_loadings"] = pattern = self.rotated_loadings
            fields["rotated_variance"] = rotation.variances(self.projection, pattern)
            if options.rotation == "promax":
                fields["component_correlations"] = rotation.correlations(self.projection, pattern)
        if "communalities" in options.include:
            fields["communalities"] = interpretation.communalities(self.projection, options.ddof)
        if self.adequacy is not None:
            fields["adequacy"] = self.adequacy
        if self.suggestions is not None:
            fields["suggestions"] = self.suggestions
        return fields

    def warnings(self, preparation: Preparation, options: ModelOptions) -> Iterator[Notice]:
        if self.adequacy and self.adequacy["kmo"] is None:
            cause = self._why_singular(preparation)
            message = f"The correlation matrix is singular, so adequacy is null: {cause}."
            yield Notice(code="singular_correlations", message=message)
        if options.applied_scaling != "none":
            if options.select == "mle":
                yield MLE_WITH_SCALING
            return
        if found := interpretation.dominant_column(self.projection, options.ddof):
            column, share = found
            yield Notice(
                code="dominant_column",
                message=f"The column {quoted(preparation.labels[column])} has {share:.1%} of the"
                " variance, so PC1 is little else. If the columns have different units, use"
                " scaling=standard.",
            )

    def _why_singular(self, preparation: Preparation) -> str:
        found = self.projection
        if found.n_features < 2:
            return "there is only one column"
        if found.n_samples <= found.n_features:
            return "there are no more rows than columns"
        if preparation.indicators:
            return "the levels of a category add up to 1"
        if (found.scaler.std == 0).any():
            return "a column is constant"
        return "a column is a combination of others, as a total is"

    def save(self) -> dict[str, Any]:
        return {"limits": self.limits, "suggestions": self.suggestions, "adequacy": self.adequacy}

    @classmethod
    def load(cls, parts: dict[str, Any]) -> Self:
        limits, suggestions = parts["limits"], parts["suggestions"]
        return cls(
            built(pca.Pca, parts),
            None if limits is None else checked(monitor.ControlLimits, limits),
            parts.get("rotated_loadings"),
            None if suggestions is None else checked(Suggestions, suggestions),
            checked(Adequacy, parts["adequacy"]) if parts.get("adequacy") else None,
            parts.get("turn"),
        )

    def shapes(self) -> Shapes:
        k, p = self.projection.components.shape
        dropped = (np.size(self.projection.dropped_ratio),)  # type: ignore[arg-type]
        return {
            "rotated_loadings": (k, p),
            "score_map": (k, k),
            "turn": (k, k),
            "dropped_ratio": dropped,
        }

    def flaws(self) -> Iterator[str]:
        components, limits = self.projection.components, self.limits
        k, p = components.shape
        if k > p or not np.allclose(components @ components.T, np.eye(k), atol=ORTHONORMAL):
            yield "the components aren't orthonormal"
        if self.projection.explained_variance_ratio.sum() > 1 + 1e-6:
            yield "the components explain more than all the variance"
        turns = [self.projection.score_map, self.turn]
        turns += [] if self.rotated_loadings is None else [self.rotated_loadings @ components.T]
        if any(turn is not None and np.linalg.cond(turn) > 1e15 for turn in turns):
            yield "the rotation can't be undone"
        if limits and not (min(limits.t2, limits.spe) >= 0 and 0 < limits.alpha < 1):
            yield "a limit has an impossible value"
