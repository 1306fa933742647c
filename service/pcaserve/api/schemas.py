"""The definitions of replies, beside those of a model in `models/descriptions.py`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from numpy.typing import NDArray

from pcaserve.fields import Fault, Integers, Matrix, Vector, doc, published_as
from pcaserve.models.descriptions import DamagedModel, Features, ModelSummary, ScalerFields
from pcaserve.tables.report import Remarks


class Problem(Fault):
    type: str
    title: str
    status: int
    error: NotRequired[Annotated[str, doc("Under `/v2` only: the same as `detail`.")]]


class Status(TypedDict):
    status: Literal["ok"]


class ModelPage(TypedDict):
    models: Sequence[ModelSummary | DamagedModel]
    next: str | None


class Alias(TypedDict):
    name: str
    model: str


class Aliases(TypedDict):
    aliases: list[Alias]


class Scores(Remarks):
    scores: Matrix


class Imputed(Remarks):
    data: Matrix
    features: Features
    imputed: Annotated[
        NDArray[Any], published_as(list[list[int]]), doc("The row and column of each filled cell.")
    ]


class Standardized(Remarks, ScalerFields):
    z: Matrix


class Normalized(Remarks):
    normalized: Matrix
    features: Features
    min: Vector
    max: Vector
    constant_features: Integers


class Covariance(Remarks):
    covariance: Matrix
    features: Features
    mean: Vector


class Pair(TypedDict):
    a: int
    b: int
    a_name: str | None
    b_name: str | None
    r: float


class Correlation(Remarks):
    correlation: Matrix
    features: Features
    constant_features: Integers
    redundant_pairs: Annotated[list[Pair], doc("Strongest first.")]


class Eigen(Remarks):
    eigenvalues: Annotated[Vector, doc("Descending.")]
    eigenvectors: Annotated[Matrix, doc("One a row.")]
    features: Features


class Svd(Remarks):
    u: Matrix
    singular_values: Vector
    vt: Matrix
    explained_variance_ratio: Vector
    features: Features
    approximation: NotRequired[Annotated[Matrix, doc("In the original units.")]]
