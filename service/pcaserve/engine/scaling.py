"""Centring and scaling: from rows in their own units to z, and back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pcaserve.engine.arrays import (
    TINY,
    Flags,
    Floats,
    Positions,
    any_of,
    finite,
    largest,
    out_of_range,
    smallest,
)
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.moments import Moments, products, summarize
from pcaserve.engine.sample import Sample
from pcaserve.options import Options

Scaling = Literal["standard", "none", "minmax", "pareto"]
Ddof = Annotated[
    int, Field(ge=0, le=1, description="Variances and covariances are divided by n − `ddof`.")
]

# A column whose range is at most this many units in the last place differs only by rounding.
CONSTANT_ULPS = 4.0

DIVISORS: dict[Scaling, Callable[[Moments, Floats], Floats]] = {
    "standard": lambda _, std: std,
    "none": lambda _, std: np.ones(len(std)),
    "minmax": lambda moments, _: moments.high - moments.low,
    "pareto": lambda _, std: np.sqrt(std),
}


class ScalingOptions(Options):
    scaling: Scaling | None = Field(
        None,
        description="What each column is divided by: its standard deviation (`standard`, the"
        " default when centring), 1 (`none`, the default otherwise), its range (`minmax`) or the"
        " root of its standard deviation (`pareto`).",
    )
    center: bool = Field(True, description="Subtract each column's mean.")
    ddof: Ddof = 1

    @property
    def applied_scaling(self) -> Scaling:
        return self.scaling or ("standard" if self.center else "none")


@dataclass(frozen=True)
class Scaler:
    """z = (x − mean − mean_error) / scale, or x / scale without `center`.

    `mean_error` is what rounding took from `mean`. `ulp` is the spacing of the floats that each
    column was sent in, at its largest value.
    """

    center: bool
    mean: Floats
    mean_error: Floats
    std: Floats
    scale: Floats
    ulp: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, moments: Moments, options: ScalingOptions) -> Scaler:
        variance = moments.squares / moments.freedom(options.ddof)
        std = np.sqrt(variance) * moments.unit
        scale = DIVISORS[options.applied_scaling](moments, std).copy()
        mean = finite(moments.origin + moments.offset, "mean of a column")
        if count := moments.indicators:  # so that each level but one adds 1 to the variance
            scale[-count:] = np.sqrt(mean[-count:] * moments.count / moments.freedom(options.ddof))
        mean_error = (moments.origin - mean) + moments.offset
        if any_of(flat := is_constant(moments)):
            std[flat], scale[flat], mean_error[flat] = 0, 1, 0
        if not (smallest(scale) >= TINY and largest(scale) < np.inf and largest(std) < np.inf):
            raise out_of_range("spread of a column")
        return cls(options.center, mean, mean_error, std, scale, moments.ulp)

    @cached_property
    def constant(self) -> Positions:
        """The columns that centring reduces to nothing. Uncentred, they are ordinary data."""
        return (~self.varying).nonzero()[0]

    @property
    def varying(self) -> Flags:
        return self.std > 0.0 if self.center else np.ones(len(self.std), dtype=bool)

    def divided_by(self, factor: float) -> Scaler:
        return self if factor == 1 else replace(self, scale=self.scale * factor)

    def apply_block(self, rows: Floats) -> Floats:
        """z, on the calling thread and unchecked."""
        if not self.center:
            return rows / self.scale
        z = rows - self.mean
        if self.constant.size:
            moved = z[:, self.constant]
            moved[np.abs(moved) <= CONSTANT_ULPS * self.ulp[self.constant]] = 0
            z[:, self.constant] = moved
        z -= self.mean_error
        z /= self.scale
        return z

    def invert_block(self, z: Floats) -> Floats:
        rows = z * self.scale
        if self.center:
            rows += self.mean_error
            rows += self.mean
        return rows

    @np.errstate(all="ignore")
    def apply(self, rows: Floats) -> Floats:
        return finite(map_rows(self.apply_block, rows, rows.shape[1]), "scaled data")

    def conversion(self, moments: Moments) -> Floats:
        """What turns deviations in the moments' units into z. A constant column's are rounding."""
        return moments.unit * np.sign(self.std) / self.scale

    def scatter(self, moments: Moments) -> Floats:
        """zᵀz, or its diagonal if the moments have no more."""
        scatter = moments.scatter
        factor = self.conversion(moments)
        result = scatter * factor
        result *= factor if scatter.ndim == 1 else factor[:, None]
        if not self.center:
            mean = self.mean / self.scale
            result += products(mean, mean * moments.count, scatter.ndim)
        return result


def is_constant(moments: Moments) -> Flags:
    return moments.high - moments.low <= CONSTANT_ULPS * moments.ulp


def standardize(sample: Sample, options: ScalingOptions) -> tuple[Floats, Scaler]:
    scaler = Scaler.of(summarize(sample), options)
    return scaler.apply(sample.values), scaler
