"""The shapes of JSON bodies, for the OpenAPI document.

Replies are written straight from arrays and never pass through these; the tests hold them together.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pcaserve.tables.options import Reading

Vector = list[float]
Matrix = list[list[float]]
Label = str | float | bool | None

EXAMPLE: dict[str, Any] = {
    "columns": ["height", "weight", "age"],
    "data": [[170, 65, 31], [182, 84, 45], [165, 59, 52], [175, 77, 28], [190, 88, 39]],
}
NEW_ROWS = {"data": [{"height": 178, "weight": 72, "age": 36}]}


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Posted(Schema):
    data: list[list[Label]] | list[dict[str, Label]] | list[Label] = Field(
        description="Rows, records, or one flat row. `null` is a missing cell."
    )
    columns: list[str | float] | None = Field(None, description="A name for each column.")
    index: list[str | float] | None = Field(None, description="A label for each row.")


class Fault(Schema):
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and the remedy, for people.")
    row: int | None = Field(None, description="From 0.")
    column: int | None = Field(None, description="From 0, in the table as posted.")
    column_name: str | None = None
    line: int | None = Field(None, description="From 1, in a text file.")


class Problem(Fault):
    type: str
    title: str
    status: int
    error: str | None = Field(None, description="Under `/v2` only: the same as `detail`.")


class Status(Schema):
    status: Literal["ok"]


class Notice(Schema):
    code: str
    message: str


class SetAside(Schema):
    column: int
    column_name: str | None
    reason: Literal["text", "row_names", "id", "label", "weights", "not_selected"]


class Input(Schema, Reading):
    """How the table was read."""

    rows_read: int
    rows_dropped: int
    columns_analysed: int
    columns_set_aside: list[SetAside]
    missing_cells: int
    dropped_rows: list[int] | None = Field(None, description="From 0, among the rows read.")
    imputed_rows: list[int] | None = Field(None, description="The rows whose gaps were filled.")


class Answer(Schema):
    warnings: list[Notice] = []
    input: Input | None = None
    index: list[Label] | None = Field(None, description="Row labels, if the table had any.")


class Features(Schema):
    features: list[str] | None = Field(description="The names of the analysed columns.")


class Scaler(Features):
    mean: Vector = Field(description="Of each column; subtracted only when centring.")
    std: Vector
    scale: Vector = Field(description="The divisor applied to each column.")
    constant_features: list[int] = Field(description="Positions among the analysed columns.")


class ModelSummary(Schema):
    id: str | None = Field(description="Null if the model wasn't stored.")
    method: Literal["pca", "lda"]
    created_at: str = Field(json_schema_extra={"format": "date-time"})
    expires_at: str | None
    n_samples: int | float = Field(description="The rows, or the sum of their weights.")
    n_features: int
    n_components: int


class DamagedModel(Schema):
    id: str
    error: str


class ModelPage(Schema):
    models: list[ModelSummary | DamagedModel]
    next: str | None


class Limits(Schema):
    t2: float
    spe: float
    alpha: float
    method: Literal["cross_validated", "theoretical", "calibrated"]


class Suggestions(Schema):
    """How many components each rule would keep."""

    kaiser: int
    broken_stick: int
    parallel: int
    mle: int


class Model(Scaler, ModelSummary):
    options: dict[str, Any] = Field(description="As applied.")
    solver: Literal["eigh", "svd", "truncated"] = Field(description="As used.")
    components: Matrix = Field(description="k × p. For PCA, unit vectors.")
    explained_variance: Vector = Field(description="The eigenvalues.")
    explained_variance_ratio: Vector = Field(description="Shares of the total variance.")
    cumulative_variance_ratio: Vector
    singular_values: Vector
    loadings: Matrix | None = Field(None, description="The components times √λ.")
    rotated_loadings: Matrix | None = None
    contributions: Matrix | None = Field(None, description="k × p; each row sums to 1.")
    cos2: Matrix | None = Field(None, description="k × p: the share of each column's variance.")
    suggestions: Suggestions | None = None
    limits: Limits | None = None
    classes: list[Label] | None = None
    priors: Vector | None = None


class Steps(Schema):
    z: Matrix
    covariance: Matrix = Field(description="Of z: the correlation matrix, if standardized.")
    eigenvalues: Vector = Field(description="One for each column.")
    projection_matrix: Matrix = Field(description="p × k: z times this gives the plain scores.")


class Fit(Answer, Model):
    scores: Matrix | None = None
    row_contributions: Matrix | None = Field(None, description="n × k; each column sums to 1.")
    row_cos2: Matrix | None = Field(None, description="n × k: the share of each row's length².")
    steps: Steps | None = None


class Scores(Answer):
    scores: Matrix


class Rows(Answer, Features):
    data: Matrix


class Standardized(Answer, Scaler):
    z: Matrix


class Reconstruction(Rows):
    rmse: float = Field(description="Over all cells, in the original units.")


class Prediction(Answer):
    labels: list[Label]
    classes: list[Label] = Field(description="The order of the probabilities.")
    probabilities: Matrix


class Diagnosis(Answer):
    t2: Vector
    spe: Vector
    limits: Limits | None
    t2_alarm: list[bool] | None
    spe_alarm: list[bool] | None
    t2_contributions: Matrix | None = None
    spe_contributions: Matrix | None = None
    features: list[str] | None = None


class Normalized(Answer, Features):
    normalized: Matrix
    min: Vector
    max: Vector
    constant_features: list[int]


class Covariance(Answer, Features):
    covariance: Matrix
    mean: Vector


class Pair(Schema):
    a: int
    b: int
    a_name: str | None
    b_name: str | None
    r: float


class Correlation(Answer, Features):
    correlation: Matrix
    constant_features: list[int]
    redundant_pairs: list[Pair] = Field(description="Strongest first.")


class Eigen(Answer, Features):
    eigenvalues: Vector = Field(description="Descending.")
    eigenvectors: Matrix = Field(description="One a row.")


class Svd(Answer, Features):
    u: Matrix
    singular_values: Vector
    vt: Matrix
    explained_variance_ratio: Vector
    approximation: Matrix | None = Field(None, description="In the original units.")


class Imputed(Rows):
    imputed: list[list[int]] = Field(description="The row and column of each filled cell.")


class Alias(Schema):
    name: str
    model: str


class Aliases(Schema):
    aliases: list[Alias]


class Job(Schema):
    id: str
    status: Literal["running", "succeeded", "failed", "cancelled"]
    progress: float = Field(description="From 0 to 1.")
    model: str | None = Field(description="The model's id, once the job has succeeded.")
    error: Fault | None
    input: Input | None
    warnings: list[Notice]
