"""What is said of a model and of the rows under it, in a reply and to a caller in Python."""

from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field

from pcaserve.engine.adequacy import Adequacy
from pcaserve.engine.monitor import ControlLimits
from pcaserve.engine.scaling import Scaler
from pcaserve.engine.solvers import Solver
from pcaserve.engine.textbook import Steps
from pcaserve.fields import Booleans, Integers, Matrix, Scalar, Vector, doc
from pcaserve.models.supplementary import Relation
from pcaserve.tables.report import Remarks

Features = Annotated[list[str] | None, doc("The names of the analysed columns, after any steps.")]


class ScalerFields(TypedDict):
    features: Features
    mean: Annotated[Vector | None, doc("Subtracted only when centring. Null with `matrix`.")]
    std: Annotated[Vector | None, doc("Null in a model that was imported as arrays.")]
    scale: Annotated[Vector, doc("The divisor applied to each column.")]
    constant_features: Annotated[Integers, doc("Positions among the analysed columns.")]


def describe_scaler(scaler: Scaler, names: list[str] | None) -> ScalerFields:
    return {
        "features": names,
        "mean": scaler.mean,
        "std": scaler.std,
        "scale": scaler.scale,
        "constant_features": scaler.constant,
    }


class ModelSummary(TypedDict):
    id: Annotated[str | None, doc("Null if the model wasn't stored.")]
    method: str
    created_at: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    expires_at: str | None
    n_samples: Annotated[int | float, doc("The rows, or the sum of their weights.")]
    n_features: int
    n_components: int


class DamagedModel(TypedDict):
    id: str
    error: str


class Suggestions(TypedDict):
    """How many components each rule would keep."""

    kaiser: int
    broken_stick: int
    parallel: int
    mle: int


class MethodFields(TypedDict, total=False):
    loadings: Annotated[Matrix, doc("The components times √λ.")]
    rotated_loadings: Annotated[Matrix, doc("k × p. For promax, the pattern.")]
    rotated_variance: Vector
    component_correlations: Annotated[Matrix, doc("k × k, between promax's scores.")]
    communalities: Annotated[Vector, doc("The share of each column's variance that is kept.")]
    adequacy: Adequacy
    contributions: Annotated[Matrix, doc("k × p; each row sums to 1.")]
    cos2: Annotated[Matrix, doc("k × p: the share of each column's variance.")]
    suggestions: Suggestions
    limits: ControlLimits
    classes: list[Scalar]
    priors: Vector


class ModelDescription(ModelSummary, ScalerFields, MethodFields):
    options: Annotated[dict[str, Any], doc("As applied.")]
    solver: Annotated[Solver, doc("As used.")]
    components: Annotated[Matrix, doc("k × p. For PCA, unit vectors.")]
    explained_variance: Annotated[Vector, doc("The eigenvalues.")]
    explained_variance_ratio: Annotated[
        Vector | None, doc("Shares of the total variance, if known.")
    ]
    cumulative_variance_ratio: Vector | None
    singular_values: Vector


class Alignment(TypedDict):
    model: str | None
    cosines: Annotated[Vector, doc("Between each component and the reference's, afterwards.")]


class Training(Remarks, total=False):
    """What a fit says of the rows that it learned from. A stored model keeps none of it."""

    scores: Matrix
    row_contributions: Annotated[Matrix, doc("n × k; each column sums to 1.")]
    row_cos2: Annotated[Matrix, doc("n × k: the share of each row's length².")]
    steps: Steps
    outlying_rows: Annotated[Integers, doc("From 0, in the table as posted.")]
    alignment: Alignment
    supplementary: dict[str, Relation]


class Fit(ModelDescription, Training):
    pass


class Restored(Remarks):
    data: Matrix
    features: Features
    remaining_steps: NotRequired[Annotated[list[str], doc("Those that couldn't be undone.")]]


class Reconstruction(Restored):
    rmse: Annotated[float, doc("Over all cells, in the units of `data`.")]


class Prediction(Remarks):
    labels: list[Scalar]
    classes: Annotated[list[Scalar], doc("The order of the probabilities.")]
    probabilities: Matrix


class Cause(TypedDict):
    column: Annotated[int, doc("From 0, in the table as posted.")]
    column_name: str | None
    observed: Scalar
    expected: Annotated[Scalar, doc("The value with which the row would look most normal.")]
    share: Annotated[float, doc("How much of T²/limit + SPE/limit that would remove.")]


class Episode(TypedDict):
    """An unbroken run of rows over a limit. Rows count from 0 in the table as posted."""

    start: int
    raised: int
    end: int
    start_label: Scalar
    causes: Annotated[list[Cause], doc("Means over the rows from `start` to `raised`.")]


class Diagnosis(Remarks):
    t2: Vector
    spe: Vector
    limits: ControlLimits | None
    t2_alarm: Booleans | None
    spe_alarm: Booleans | None
    t2_contributions: NotRequired[Matrix]
    spe_contributions: NotRequired[Matrix]
    features: NotRequired[Features]
    causes: NotRequired[Annotated[list[list[Cause]], doc("For each row, likeliest first.")]]
    alarm: NotRequired[Annotated[Booleans, doc("Whether the row ends a `run` over a limit.")]]
    episodes: NotRequired[list[Episode]]
