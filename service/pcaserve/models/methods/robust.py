"""`method=robust`: a PCA of the bulk of the rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pcaserve.engine.sample import Sample
from pcaserve.engine.screening import Screening, of_the_bulk
from pcaserve.models import work
from pcaserve.models.methods.pca import PcaMethod

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions


@dataclass(frozen=True)
class RobustMethod(PcaMethod):
    title = "Robust principal component analysis"
    own_options = ("variance", "select", "whiten", "unit_length", "rotation", "alpha", "include")
    needs_all_rows = True

    @classmethod
    def screen(cls, sample: Sample, options: ModelOptions) -> Screening:
        return of_the_bulk(sample, options)

    @classmethod
    def cost(cls, rows: int, columns: int, weight: float, options: ModelOptions) -> work.Cost:
        return super().cost(rows, columns, weight, options).plus(work.screening(rows, columns))
