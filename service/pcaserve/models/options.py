"""The options that decide what a model is, and that it keeps."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pcaserve.engine.monitor import Alpha, LimitMethod
from pcaserve.engine.pca import PcaOptions
from pcaserve.errors import InvalidError
from pcaserve.tables.selection import SampleOptions

Extra = Literal["steps", "loadings", "contributions", "cos2", "suggestions"]

PCA_ONLY = (
    "variance", "select", "center", "whiten", "unit_length", "rotation", "alpha", "include",
    "updatable",
)  # fmt: skip


class ModelOptions(SampleOptions, PcaOptions):
    method: Literal["pca", "lda"] = Field("pca", description="`lda` needs `label`.")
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
        if self.method == "lda":
            for name in PCA_ONLY:
                if getattr(self, name) != ModelOptions.model_fields[name].default:
                    raise InvalidError("wrong_method", f"{name} is for PCA, not for method=lda.")
        return self

    def check(self) -> None:
        """What can be judged only when the options from every place are together."""
        if self.method == "lda" and self.label is None:
            raise InvalidError("invalid_classes", "method=lda needs label, the column of classes.")
        if self.limit_method and self.alpha is None:
            raise InvalidError(
                "conflicting_options", "limit_method needs alpha, a false-alarm rate."
            )
        if self.updatable:
            self.check_summary_suffices("updatable=true")

    def check_summary_suffices(self, mode: str) -> None:
        """Refuse what can't be had without all the rows at once."""
        needs = {
            "method=lda": self.method == "lda",
            f"missing={self.missing} (drop doesn't)": self.missing not in ("error", "drop"),
            "limit_method=cross_validated (theoretical doesn't)": self.applied_limit_method
            == "cross_validated",
            "include=steps": "steps" in self.include and not mode.startswith("updatable"),
        }
        for option, given in needs.items():
            if given:
                raise InvalidError(
                    "needs_all_rows",
                    f"{option} needs all the rows at once, which {mode} rules out.",
                )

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


_NAMES = tuple(ModelOptions.model_fields)
