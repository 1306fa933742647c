"""Options that can't be right together. None is ever ignored in silence."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pcaserve.errors import InvalidError
from pcaserve.models import steps
from pcaserve.models.methods import METHODS
from pcaserve.models.steps.top import Top
from pcaserve.tables.table import needs_dense

if TYPE_CHECKING:
    from pcaserve.models.model_options import ModelOptions

FOR_ROWS = (
    "prepare",
    "categorical",
    "supplementary",
    "label",
    "weights",
    "alpha",
    "updatable",
    "whiten",
    "unit_length",
)
FOR_DENSE = ("method", "variance", "select", "categorical", "matrix", "alpha", "updatable")
WHOLE_SPECTRUM = ("steps", "suggestions", "adequacy")


def check(options: ModelOptions) -> None:
    if METHODS[options.method].needs_classes and options.label is None:
        raise InvalidError(
            "invalid_classes", f"method={options.method} needs label, the column of classes."
        )
    if conflict := next(_conflicts(options), None):
        raise InvalidError("conflicting_options", conflict)
    if options.updatable:
        _refuse(_needing_all_rows(options), "updatable=true")


def check_for_parts(options: ModelOptions, mode: str) -> None:
    _refuse(_needing_all_rows(options), mode)
    _refuse((name for name in ("supplementary", "matrix") if getattr(options, name)), mode)
    if options.outliers == "drop":
        _refuse(iter(["outliers=drop"]), mode)
    if "steps" in options.include:
        _refuse(iter(["include=steps"]), mode)


def check_for_sparse(options: ModelOptions) -> None:
    for step in steps.parse(options.prepare):
        if not step.keeps_zeros:
            raise needs_dense(f"The step {step.text}", "total, log:1, sqrt and top keep it sparse.")
    defaults = type(options).model_fields
    given = [name for name in FOR_DENSE if getattr(options, name) != defaults[name].default]
    given += [f"include={name}" for name in options.include if name in WHOLE_SPECTRUM]
    given += [f"solver={options.solver}"] * (options.solver in ("eigh", "svd"))
    if given:
        raise needs_dense(given[0], "For limits, use calibrate." if given[0] == "alpha" else "")
    if options.n_components is None:
        raise needs_dense("Finding every component", "Give n_components.")


def _conflicts(options: ModelOptions) -> Iterator[str]:
    if options.limit_method and options.alpha is None:
        yield "limit_method needs alpha, a false-alarm rate."
    if options.outliers and options.alpha is None:
        yield "outliers needs alpha. To fit the bulk of the rows without limits, use method=robust."
    if options.method == "robust" and options.weights is not None:
        yield "method=robust can't use weights."
    if align := options.if_present("align"):
        yield from _with_align(options, align)
    if options.rotation and not (options.n_components or options.variance or options.select):
        yield "rotation turns the kept components. Choose them: n_components, variance or select."
    if options.weights is not None and any(step.lead for step in steps.parse(options.prepare)):
        yield "Weights are copies of a row, which have no place in the series of diff or lags."
    if options.categorical and set(options.categorical).difference(options.supplementary):
        yield from _with_categories(options)
    if options.matrix:
        yield from _with_matrix(options)
    elif options.n_samples:
        yield "n_samples goes with matrix. A table's rows are counted."


def _with_align(options: ModelOptions, align: str) -> Iterator[str]:
    if options.if_present("align_to") is None:
        yield "align needs align_to, the model to follow."
    if align == "rotate" and (options.rotation or METHODS[options.method].needs_classes):
        yield "align=rotate would undo a rotation or LDA's axes. Use align=signs."


def _with_categories(options: ModelOptions) -> Iterator[str]:
    if options.applied_scaling != "standard" or not options.center:
        yield "Categories can be weighed only against centred, standardized numbers."
    if options.select in ("parallel", "mle", "cv"):
        yield f"select={options.select} would take a category's levels for columns. Use kaiser."
    if METHODS[options.method].needs_classes and str(options.label) in map(
        str, options.categorical
    ):
        yield "The classes in label can't be among the columns that predict them."


def _with_matrix(options: ModelOptions) -> Iterator[str]:
    if options.n_samples is None:
        yield "matrix needs n_samples, the number of rows that it came from."
    defaults = type(options).model_fields
    given = [name for name in FOR_ROWS if getattr(options, name) != defaults[name].default]
    given += _needing_all_rows(options)
    given += ["missing=drop"] * (options.missing == "drop")
    given += ["center=false"] * (not options.center)
    given += ["scaling=minmax"] * (options.scaling == "minmax")
    given += ["include=steps"] * ("steps" in options.include)
    if given:
        yield f"{given[0].partition(' ')[0]} needs the rows, and with matrix there are none."


def _needing_all_rows(options: ModelOptions) -> Iterator[str]:
    if METHODS[options.method].needs_all_rows:
        yield f"method={options.method}"
    if options.missing not in ("error", "drop"):
        yield f"missing={options.missing} (drop doesn't)"
    if options.applied_limit_method == "cross_validated":
        yield "limit_method=cross_validated (theoretical doesn't)"
    if options.select == "cv":
        yield "select=cv"
    for step in steps.parse(options.prepare)[:-1]:
        if isinstance(step, Top):
            yield f"{step.text} before another step"


def _refuse(options: Iterator[str], mode: str) -> None:
    if option := next(options, None):
        raise InvalidError(
            "needs_all_rows", f"{option} needs all the rows at once, which {mode} rules out."
        )
