"""The options that decide what a model is, and that it keeps."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from pcaserve.engine.monitor import Alpha, LimitMethod
from pcaserve.engine.pca import PcaOptions
from pcaserve.engine.rotation import Rotation
from pcaserve.errors import InvalidError
from pcaserve.fields import published_as
from pcaserve.models import combinations, steps
from pcaserve.models.methods import METHODS
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selection import CategoryOptions

Extra = Literal[
    "steps", "loadings", "contributions", "cos2", "suggestions", "adequacy", "communalities"
]
MethodName = Annotated[str, published_as(Literal[tuple(METHODS)])]


class ModelOptions(CategoryOptions, PcaOptions):
    method: MethodName = Field(
        "pca", description="`robust` fits the bulk of the rows; `lda` needs `label`."
    )
    prepare: list[str] = Field(
        [],
        max_length=20,
        description="Steps before centring and scaling, in order, such as `log2:1`. The model keeps"
        f" them, and applies them to new rows. There are: {', '.join(steps.STEPS)}.",
    )
    matrix: Literal["correlation", "covariance"] | None = Field(
        None, description="The table is this matrix, whole or one triangle. Needs `n_samples`."
    )
    n_samples: int | None = Field(
        None, ge=2, lt=2**53, description="How many rows the `matrix` came from."
    )
    rotation: Rotation | None = Field(
        None,
        description="Rotate the kept components, and their scores. Needs `n_components`,"
        " `variance` or `select`.",
    )
    alpha: Alpha | None = Field(
        None, description="A false-alarm rate, for which the model gets limits on T² and SPE."
    )
    limit_method: LimitMethod | None = Field(
        None, description="How the limit on SPE is found; `cross_validated` by default."
    )
    outliers: Literal["drop", "keep"] | None = Field(
        None,
        description="With `alpha`: whether gross rows are left out of the model and its limits, as"
        " they are by default.",
    )
    include: list[Extra] = Field([], description="More to return.")
    updatable: bool = Field(False, description="Keep what `update` and `merge` need.")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        steps.parse(self.prepare)
        allowed = METHODS[self.method].own_options
        for other, method in METHODS.items():
            for name in self.model_fields_set.intersection(method.own_options).difference(allowed):
                if getattr(self, name) != ModelOptions.model_fields[name].default:
                    raise InvalidError(
                        "wrong_method", f"{name} is for method={other}, not method={self.method}."
                    )
        return self

    def check(self) -> None:
        """What can be judged only when the options from every place are together."""
        if self.model_fields_set:
            combinations.check(self)

    def check_for_parts(self, mode: str) -> None:
        """The same, for rows that come a part at a time."""
        self.check()
        combinations.check_for_parts(self, mode)

    @property
    def applied_limit_method(self) -> LimitMethod | None:
        return None if self.alpha is None else self.limit_method or "cross_validated"

    @property
    def applied_outliers(self) -> str | None:
        return None if self.alpha is None or self.method != "pca" else self.outliers or "drop"

    def applied(self) -> dict[str, Any]:
        """With the defaults filled in, and without what a subclass adds."""
        given = self.__dict__
        return {name: given[name] for name in _NAMES} | {
            "scaling": self.applied_scaling,
            "limit_method": self.applied_limit_method,
            "outliers": self.applied_outliers,
        }


class FileFitOptions(ReadOptions, ModelOptions):
    """How to read the rows, and what to fit to them."""

    align_to: str | None = Field(
        None, description="A model, by its id or an alias, whose axes the new ones are to follow."
    )
    align: Literal["signs", "rotate"] | None = Field(
        None,
        description="Flip each component that points the other way (the default), or turn the kept"
        " components onto the reference's.",
    )


class FitOptions(FileFitOptions):
    scores: bool = Field(True, description="Return the scores of the posted rows.")


_NAMES = tuple(ModelOptions.model_fields)
