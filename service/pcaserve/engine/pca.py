"""Principal component analysis."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pcaserve.engine.arrays import TINY, Floats, finite, out_of_range
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.moments import summarize
from pcaserve.engine.projection import PRODUCT_ROWS, Projection
from pcaserve.engine.sample import Sample
from pcaserve.engine.scaled import Scaled
from pcaserve.engine.scaling import Scaler, ScalingOptions
from pcaserve.engine.solvers import Solver, Spectrum, first_solver, spectra
from pcaserve.errors import InvalidError

SHARE_ROUNDING = 1e-12


class PcaOptions(ScalingOptions):
    n_components: int | None = Field(
        None, ge=1, description="How many components to keep. By default, all that exist."
    )
    variance: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Keep the fewest components that explain at least this share of the variance.",
    )
    solver: Literal["auto"] | Solver = Field(
        "auto",
        description="The route to try first. One that can't deliver full accuracy hands over to"
        " `svd`; the reply names the one used.",
    )
    whiten: bool = Field(False, description="Give the scores unit variance.")
    unit_length: bool = Field(False, description="Give each row of scores unit length.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        self.check_rules()
        return self

    def check_rules(self) -> None:
        if self.n_components is not None and self.variance is not None:
            raise InvalidError(
                "conflicting_options",
                "n_components and variance each choose the number of components. Give one.",
            )


@dataclass(frozen=True)
class Pca(Projection):
    """A projection whose components are orthonormal, so that it can be undone."""

    @np.errstate(all="ignore")
    def inverse_transform(self, scores: Floats) -> Floats:
        """Rows in the original units, from the scores of the leading components."""
        if self.unit_length:
            raise InvalidError(
                "not_invertible",
                "This model's scores have unit length, which loses each row's size."
                " Fit with unit_length=false to invert.",
            )
        count = self.leading(scores.shape[1])
        back = self.components[:count] * self.score_scale[:count, None]

        def restore(block: Floats) -> Floats:
            return self.scaler.invert_block(block @ back)

        return finite(map_rows(restore, scores, self.n_features, PRODUCT_ROWS), "restored data")


@np.errstate(all="ignore")
def fit(sample: Sample, options: PcaOptions) -> Pca:
    """Standardize, decompose, and keep the leading components."""
    rows, width = sample.weighed().values.shape
    solver = options.solver
    if solver == "auto":
        solver = first_solver((rows, width), options.n_components)

    moments = summarize(sample, cross=solver == "eigh" and rows >= width)
    scaler = Scaler.of(moments, options)
    z = Scaled(sample, moments, scaler)

    for spectrum in spectra(z, solver, options.n_components, options.solver == "truncated"):
        if count := _count(spectrum, z, options):
            break

    squares = spectrum.squares[:count]
    variances = squares / moments.freedom(options.ddof) * z.gain * z.gain
    if not (variances[0] < np.inf and variances[-1] >= TINY):
        raise out_of_range("variance of a component")
    return Pca(
        scaler=scaler,
        components=spectrum.vectors[:count].copy(),
        explained_variance=variances,
        explained_variance_ratio=np.minimum(squares / z.total, 1.0),
        singular_values=np.sqrt(squares) * z.gain,
        n_samples=moments.count,
        solver=spectrum.solver,
        whiten=options.whiten,
        unit_length=options.unit_length,
    )


def _count(spectrum: Spectrum, z: Scaled, options: PcaOptions) -> int | None:
    """How many components to keep; None if that takes more of the spectrum than is known."""
    known = len(spectrum.squares)
    if options.n_components is not None and options.n_components <= known:
        return options.n_components
    if options.variance is not None and options.variance < 1:
        shares = spectrum.squares.cumsum() / z.total
        count = int(np.searchsorted(shares, options.variance - SHARE_ROUNDING)) + 1
        if count <= known:
            return count
    if not spectrum.complete:
        return None
    if not known:
        raise InvalidError(
            "no_variance",
            "The rows differ by no more than rounding, so there are no components."
            " Send the data with more precision.",
        )
    if options.n_components is not None:
        raise InvalidError(
            "too_many_components",
            f"Asked for {options.n_components} components, but this data has only {known}."
            f" Ask for at most {known}, or leave n_components out.",
        )
    return known
