"""`method=lda`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcaserve.engine import lda, pca
from pcaserve.engine.arrays import Floats
from pcaserve.engine.sample import Sample
from pcaserve.models import work
from pcaserve.models.descriptions import MethodFields
from pcaserve.models.methods.base import Method, Rows, Shapes
from pcaserve.models.record import built, checked

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions


@dataclass(frozen=True)
class LdaMethod(Method):
    title = "Linear discriminant analysis"
    score_prefix = "LD"
    needs_classes = True

    projection: lda.Lda

    @classmethod
    def fit(cls, rows: Rows, options: ModelOptions) -> Self:
        assert isinstance(rows.source, Sample)
        return cls(lda.fit(rows.source, rows.classes, options))

    def with_signs(self, signs: Floats) -> Self:
        found = self.projection
        every = np.pad(signs, (0, len(found.discriminants) - len(signs)), constant_values=1)
        flipped = replace(
            found,
            components=found.components * signs[:, None],
            discriminants=found.discriminants * every[:, None],
            centroids=found.centroids * every,
        )
        return replace(self, projection=flipped)

    @classmethod
    def cost(cls, rows: int, columns: int, weight: float, options: ModelOptions) -> work.Cost:
        whitened = work.copies(3, rows, min(rows, columns) + 2)
        return work.decomposition(rows, columns, pca.PcaOptions()).plus(whitened)

    def describe(self, options: ModelOptions) -> MethodFields:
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
