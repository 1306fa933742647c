"""What a method must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from pcaserve.engine.arrays import Floats
from pcaserve.engine.lda import Lda
from pcaserve.engine.monitor import ControlLimits
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import Projection
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Source
from pcaserve.engine.screening import Screening
from pcaserve.fields import Notice
from pcaserve.models.descriptions import MethodFields
from pcaserve.models.preparation import Preparation
from pcaserve.models.work import Cost
from pcaserve.tables.table import Label

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions

Shapes = dict[str, tuple[int, ...]]


class Rows(NamedTuple):
    """What a method learns from. `others` are normal rows that count only for the limits."""

    source: Source
    classes: Sequence[Label] = ()
    others: Floats | None = None


@dataclass(frozen=True)
class Method(ABC):
    """A way to find the axes and, as an instance, the axes that it found.

    What a model can do follows from its projection: a `Pca` can be undone, and an `Lda` classifies.
    """

    title: ClassVar[str]
    score_prefix: ClassVar[str]
    own_options: ClassVar[tuple[str, ...]] = ()  # refused with any method that doesn't list them
    needs_classes: ClassVar[bool] = False
    needs_all_rows: ClassVar[bool] = True

    projection: Projection
    limits: ControlLimits | None = None
    rotated_loadings: Floats | None = None

    @property
    def pca(self) -> Pca | None:
        return self.projection if isinstance(self.projection, Pca) else None

    @property
    def is_rotated(self) -> bool:
        """Whether the scores are. A file of format 1 has rotated loadings beside plain scores."""
        return self.rotated_loadings is not None and self.projection.score_map is not None

    @property
    def classifier(self) -> Lda | None:
        return self.projection if isinstance(self.projection, Lda) else None

    @property
    def shown(self) -> Projection:
        """The projection as a reply describes it."""
        return self.projection

    @property
    def axes(self) -> Floats:
        """The direction in z that each score stands for."""
        pattern = self.rotated_loadings if self.is_rotated else None
        return self.shown.components if pattern is None else pattern

    @classmethod
    def screen(cls, sample: Sample, options: ModelOptions) -> Screening | None:
        """Which rows to fit, if not all."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, rows: Rows, options: ModelOptions) -> Self: ...

    @abstractmethod
    def with_signs(self, signs: Floats) -> Self:
        """With each of its axes times 1 or −1."""

    @classmethod
    @abstractmethod
    def cost(cls, rows: int, columns: int, weight: float, options: ModelOptions) -> Cost:
        """What `fit` takes, for rows whose weights add up to `weight`."""

    @abstractmethod
    def describe(self, options: ModelOptions) -> MethodFields: ...

    def warnings(self, preparation: Preparation, options: ModelOptions) -> Iterator[Notice]:
        return iter(())

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """What the model file's `meta` must hold of it. The arrays are saved by their names."""

    @classmethod
    @abstractmethod
    def load(cls, parts: dict[str, Any]) -> Self:
        """From the file's options, `meta` and arrays, all by name."""

    def shapes(self) -> Shapes:
        """Those that its own arrays must have, in a file from elsewhere."""
        return {}

    def flaws(self) -> Iterator[str]:
        """What else can be wrong with such a file, once the shapes are right."""
        return iter(())
