"""What the maker of a model should be told about it."""

from collections.abc import Iterable, Iterator

from pcaserve.engine import reading
from pcaserve.errors import quoted
from pcaserve.models.model import Model


def notices(model: Model) -> Iterator[tuple[str, str]]:
    """A code and a message for each."""
    options, constant = model.options, model.fitted.scaler.constant
    if constant.size:
        names = ", ".join(quoted(model.columns.labels[at]) for at in constant[:5])
        more = f" and {constant.size - 5} more" if constant.size > 5 else ""
        yield "constant_features", f"Constant columns have no part in the model: {names}{more}."
    unscaled = options.method == "pca" and options.applied_scaling == "none"
    if unscaled and (found := reading.dominant_column(model.pca("A warning"), options.ddof)):
        yield (
            "dominant_column",
            f"The column {quoted(model.columns.labels[found[0]])} has {found[1]:.1%} of the"
            " variance, so PC1 is little else. If the columns have different units, use"
            " scaling=standard.",
        )


def as_warnings(notices: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    """As a reply lists them."""
    return [{"code": code, "message": message} for code, message in notices]
