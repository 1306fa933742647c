"""The options that decide what a model is, and that it keeps."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from pcaserve.engine.monitor import Alpha, LimitMethod
from pcaserve.engine.pca import PcaOptions
from pcaserve.errors import InvalidError
from pcaserve.fields import published_as
from pcaserve.models import steps
from pcaserve.models.methods import METHODS
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selection import SampleOptions

Extra = Literal["steps", "loadings", "contributions", "cos2", "suggestions"]
MethodName = Annotated[str, published_as(Literal[tuple(METHODS)])]


class ModelOptions(SampleOptions, PcaOptions):
    method: MethodName = Field("pca", description="`lda` needs `label`.")
    prepare: list[str] = Field(
        [],
        max_length=20,
        description="Steps before centring and scaling, in order, such as `log2:1`. The model keeps"
        f" them, and applies them to new rows. There are: {', '.join(steps.STEPS)}.",
    )
    rotation: Literal["varimax"] | None = Field(None, description="Also give `rotated_loadings`.")
    alpha: Alpha | None = Field(
        None, description="A false-alarm rate, for which the model gets limits on T² and SPE."
    )
    limit_method: LimitMethod | None = Field(
        None, description="How the limit on SPE is found; `cross_validated` by default."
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
        if METHODS[self.method].needs_classes and self.label is None:
            raise InvalidError(
                "invalid_classes", f"method={self.method} needs label, the column of classes."
            )
        if self.limit_method and self.alpha is None:
            raise InvalidError(
                "conflicting_options", "limit_method needs alpha, a false-alarm rate."
            )
        if self.updatable:
            self._check_summary_suffices("updatable=true")

    def check_for_parts(self, mode: str) -> None:
        """The same, for rows that come a part at a time."""
        self.check()
        self._check_summary_suffices(mode)
        if "steps" in self.include:
            raise _needs_all_rows("include=steps", mode)

    def _check_summary_suffices(self, mode: str) -> None:
        if METHODS[self.method].needs_all_rows:
            raise _needs_all_rows(f"method={self.method}", mode)
        if self.missing not in ("error", "drop"):
            raise _needs_all_rows(f"missing={self.missing} (drop doesn't)", mode)
        if self.applied_limit_method == "cross_validated":
            raise _needs_all_rows("limit_method=cross_validated (theoretical doesn't)", mode)

    @property
    def applied_limit_method(self) -> LimitMethod | None:
        return None if self.alpha is None else self.limit_method or "cross_validated"

    def applied(self) -> dict[str, Any]:
        """With the defaults filled in, and without what a subclass adds."""
        given = self.__dict__
        return {name: given[name] for name in _NAMES} | {
            "scaling": self.applied_scaling,
            "limit_method": self.applied_limit_method,
        }


class FileFitOptions(ReadOptions, ModelOptions):
    """How to read the rows, and what to fit to them."""


class FitOptions(FileFitOptions):
    scores: bool = Field(True, description="Return the scores of the posted rows.")


_NAMES = tuple(ModelOptions.model_fields)


def _needs_all_rows(option: str, mode: str) -> InvalidError:
    return InvalidError(
        "needs_all_rows", f"{option} needs all the rows at once, which {mode} rules out."
    )
