"""Principal component analysis."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from pcaserve.engine import single
from pcaserve.engine.arrays import TINY, Floats, finite, out_of_range
from pcaserve.engine.blocks import map_rows
from pcaserve.engine.choice import ROUNDING, RULES, Rule
from pcaserve.engine.projection import PRODUCT_ROWS, Projection
from pcaserve.engine.scaled import Scaled, Source, scale
from pcaserve.engine.scaling import Scaler, ScalingOptions
from pcaserve.engine.solvers import Solver, Spectrum, first_solver, spectra
from pcaserve.errors import InvalidError

FEW_CELLS = 5000
MOST_DROPPED = 20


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
    select: Rule | None = Field(None, description="Let a rule choose how many components to keep.")
    solver: Literal["auto", Solver] = Field(
        "auto",
        description="The route to try first. One that can't deliver full accuracy hands over to"
        " `svd`; the reply names the one used.",
    )
    whiten: bool = Field(False, description="Give the scores unit variance.")
    unit_length: bool = Field(False, description="Give each row of scores unit length.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        given = [name for name in ("n_components", "variance", "select") if getattr(self, name)]
        if len(given) > 1:
            raise InvalidError(
                "conflicting_options",
                f"{' and '.join(given)} each choose the number of components. Give one.",
            )
        return self


@dataclass(frozen=True)
class Pca(Projection):
    """A projection whose components are orthonormal, so that it can be undone."""

    # No training row has a larger |z|². It is only worked out for large tables, and isn't saved.
    reach: float = field(default=math.inf, kw_only=True)

    @property
    def loadings(self) -> Floats:
        return self.components * np.sqrt(self.explained_variance)[:, None]

    @property
    def residual_share(self) -> float:
        """The share of the variance that lies in dropped components."""
        share = 1 - float(self.explained_variance_ratio.sum())
        return share if share > ROUNDING else 0.0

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
        if self.score_map is None:
            back = self.components[:count] * self.score_scale[:count, None]
        else:
            back = np.linalg.solve(self.score_map.T, self.components)[:count]

        def restore(block: Floats) -> Floats:
            return self.scaler.invert_block(block @ back)

        return finite(map_rows(restore, scores, self.n_features, PRODUCT_ROWS), "restored data")

    @np.errstate(all="ignore")
    def reconstruct(self, rows: Floats, n_components: int | None = None) -> Floats:
        """The rows with only their leading components, in the original units."""
        kept = self.components[: self.leading(n_components)]

        def rebuild(block: Floats) -> Floats:
            return self.scaler.invert_block(self.scaler.apply_block(block) @ kept.T @ kept)

        return finite(map_rows(rebuild, rows, self.n_features, PRODUCT_ROWS), "restored data")


@np.errstate(all="ignore")
def fit(source: Source, options: PcaOptions, *, or_fewer: bool = False) -> Pca:
    """Standardize, decompose, and keep the leading components.

    With `or_fewer`, data that has fewer than `n_components` gives those that it has.
    """
    z, scaler, spectrum, count = _in_single(source, options) or _decompose(source, options)
    if not count:
        raise InvalidError(
            "no_variance",
            "The rows differ by no more than rounding, so there are no components."
            " Send the data with more precision.",
        )
    if count < (options.n_components or 0) and not or_fewer:
        raise too_many_components(options.n_components, count)

    squares = spectrum.squares[:count]
    variances = squares * (z.gain / z.moments.freedom(options.ddof)) * z.gain
    if not (variances[0] < np.inf and variances[-1] >= TINY):
        raise out_of_range("variance of a component")
    return Pca(
        scaler=scaler,
        components=spectrum.vectors[:count].copy(),
        explained_variance=variances,
        explained_variance_ratio=np.minimum(squares / z.total, 1.0),
        singular_values=np.sqrt(squares) * z.gain,
        n_samples=z.moments.count,
        solver=spectrum.solver,
        whiten=options.whiten,
        unit_length=options.unit_length,
        dropped_ratio=_dropped(spectrum, count, z.total),
        reach=z.reach() if z.rows * z.width > FEW_CELLS else math.inf,
    )


class _Found(NamedTuple):
    z: Scaled
    scaler: Scaler
    spectrum: Spectrum
    kept: int | None


def _decompose(source: Source, options: PcaOptions, *, is_single: bool = False) -> _Found:
    """By each solver in turn, until one has all the components that are to be kept."""
    solver = options.solver
    if solver == "auto":
        solver = first_solver(min(source.rows, source.width), options.n_components)
    cross = solver == "eigh" and source.rows >= source.width
    z, scaler = scale(source, options, cross=cross, is_single=is_single)
    for spectrum in spectra(z, solver, options.n_components, options.solver == "truncated"):
        # A slower solver is no use on float32 products.
        if (count := _count(spectrum, z, options)) or is_single:
            break
    return _Found(z, scaler, spectrum, count)


def _in_single(source: Source, options: PcaOptions) -> _Found | None:
    """None where float32 products don't pay, or turn out not to be accurate enough."""
    keeps_some = options.n_components or options.variance
    if not (keeps_some and options.solver != "svd" and single.is_worth_trying(source)):
        return None
    with suppress(InvalidError, np.linalg.LinAlgError):  # float64 will say if it is real
        found = _decompose(source, options, is_single=True)
        if found.kept and single.is_accurate(found.z, found.spectrum, found.kept):
            return found
    return None


def _dropped(spectrum: Spectrum, count: int, total: float) -> Floats | None:
    squares = spectrum.squares[count:] if count < len(spectrum.squares) else spectrum.later_squares
    if squares is None:
        return None
    shares = squares[:MOST_DROPPED] / total
    shares = shares[shares > ROUNDING]
    return shares if len(shares) else None


def _count(spectrum: Spectrum, z: Scaled, options: PcaOptions) -> int | None:
    """How many components to keep; None if that takes more of the spectrum than is known."""
    known = len(spectrum.squares)
    if options.n_components is not None and options.n_components <= known:
        return options.n_components
    if options.variance is not None and options.variance < 1:
        shares = spectrum.squares.cumsum() / z.total
        count = int(np.searchsorted(shares, options.variance - ROUNDING)) + 1
        if count <= known:
            return count
    if not (spectrum.complete and known):
        return None
    return RULES[options.select](spectrum.squares / z.total, z) if options.select else known


def fit_all(source: Source, options: ScalingOptions) -> Pca:
    """Every component that exists, with plain scores."""
    scaling = {name: getattr(options, name) for name in ScalingOptions.model_fields}
    return fit(source, PcaOptions(**scaling))


@np.errstate(all="ignore")
def suggestions(source: Source, options: ScalingOptions) -> dict[Rule, int]:
    """How many components each rule would keep that needs only the spectrum."""
    shares, (z, _) = fit_all(source, options).explained_variance_ratio, scale(source, options)
    return {name: rule(shares, z) for name, rule in RULES.items() if name != "cv"}


def too_many_components(asked: int | None, existing: int) -> InvalidError:
    return InvalidError(
        "too_many_components",
        f"Asked for {asked} components, but this data has only {existing}."
        f" Ask for at most {existing}, or leave n_components out.",
    )
