"""`method=lda`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pcaserve.engine import lda, pca
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Source
from pcaserve.models import work
from pcaserve.models.descriptions import MethodFields
from pcaserve.models.methods.base import Method, Shapes
from pcaserve.models.record import built, checked
from pcaserve.tables.table import Label

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions


@dataclass(frozen=True)
class LdaMethod(Method):
    title = "Linear discriminant analysis"
    score_prefix = "LD"
    needs_classes = True

    projection: lda.Lda

    @classmethod
    def fit(cls, source: Source, classes: Sequence[Label], options: "ModelOptions") -> Self:
        assert isinstance(source, Sample)
        return cls(lda.fit(source, classes, options))

    @classmethod
    def cost(cls, rows: int, columns: int, weight: float, options: "ModelOptions") -> work.Cost:
        whitened = work.copies(3, rows, min(rows, columns) + 2)
        return work.decomposition(rows, columns, pca.PcaOptions()).plus(whitened)

    def describe(self, options: "ModelOptions") -> MethodFields:
        return MethodFields(classes=self.projection.classes, priors=self.projection.priors)

    def save(self) -> dict[str, Any]:
        return {"classes": self.projection.classes}

    @classmethod
    def load(cls, parts: dict[str, Any]) -> Self:
        classes = checked(list[str | bool | int | float], parts["classes"])
        return cls(built(lda.Lda, parts | {"classes": classes}))

    def shapes(self) -> Shapes:
        classes = len(self.projection.classes)
        axes = self.projection.discriminants.shape[:1]
        return {
            "priors": (classes,),
            "discriminants": (*axes, self.projection.components.shape[1]),
            "centroids": (classes, *axes),
        }

    def flaws(self) -> Iterator[str]:
        if self.projection.priors.min() <= 0:
            yield "priors has an impossible value"
