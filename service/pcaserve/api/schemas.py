"""The shapes of JSON bodies, for the OpenAPI document.

Replies are written straight from arrays and never pass through these; the tests hold them together.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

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


class Problem(Schema):
    type: str
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and the remedy, for people.")
    row: int | None = Field(None, description="From 0.")
    column: int | None = Field(None, description="From 0, in the table as posted.")
    column_name: str | None = None
    line: int | None = Field(None, description="From 1, in a text file.")


class Status(Schema):
    status: Literal["ok"]


class Notice(Schema):
    code: str
    message: str


class SetAside(Schema):
    column: int
    column_name: str | None
    reason: Literal["text", "row_names", "id", "label", "not_selected"]


class Input(Schema):
    """How the table was read."""

    rows_read: int
    rows_dropped: int
    columns_analysed: int
    columns_set_aside: list[SetAside]
    missing_cells: int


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
    method: Literal["pca"]
    created_at: str = Field(json_schema_extra={"format": "date-time"})
    n_samples: float
    n_features: int
    n_components: int


class DamagedModel(Schema):
    id: str
    error: str


class ModelPage(Schema):
    models: list[ModelSummary | DamagedModel]
    next: str | None


class Model(Scaler, ModelSummary):
    options: dict[str, Any] = Field(description="As applied.")
    solver: Literal["eigh", "svd", "truncated"] = Field(description="As used.")
    components: Matrix = Field(description="One unit vector a row.")
    explained_variance: Vector = Field(description="The eigenvalues.")
    explained_variance_ratio: Vector = Field(description="Shares of the total variance.")
    cumulative_variance_ratio: Vector
    singular_values: Vector


class Steps(Schema):
    z: Matrix
    covariance: Matrix = Field(description="Of z: the correlation matrix, if standardized.")
    eigenvalues: Vector = Field(description="One for each column.")
    projection_matrix: Matrix = Field(description="p × k: z times this gives the plain scores.")


class Fit(Answer, Model):
    scores: Matrix | None = None
    steps: Steps | None = None


class Scores(Answer):
    scores: Matrix


class Rows(Answer, Features):
    data: Matrix


class Standardized(Answer, Scaler):
    z: Matrix
