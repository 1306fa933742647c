"""A model as the fields of a reply."""

from typing import Any

from pcaserve.engine import reading
from pcaserve.engine.lda import Lda
from pcaserve.engine.pca import Pca
from pcaserve.engine.scaling import Scaler
from pcaserve.models.model import Model


def describe(model: Model) -> dict[str, Any]:
    fitted, include = model.fitted, model.options.include
    fields = {
        **model.heading(),
        "options": model.options.applied(),
        "solver": fitted.solver,
        "features": model.columns.names,
        **describe_scaler(fitted.scaler),
        "components": fitted.components,
        "explained_variance": fitted.explained_variance,
        "explained_variance_ratio": fitted.explained_variance_ratio,
        "cumulative_variance_ratio": fitted.cumulative_variance_ratio,
        "singular_values": fitted.singular_values,
    }
    if isinstance(fitted, Lda):
        fields |= {"classes": fitted.classes, "priors": fitted.priors}
    elif isinstance(fitted, Pca) and include:
        if "loadings" in include:
            fields["loadings"] = fitted.loadings
        if "contributions" in include:
            fields["contributions"] = fitted.components**2
        if "cos2" in include:
            fields["cos2"] = reading.column_correlations(fitted, model.options.ddof) ** 2
    for name in ("limits", "rotated_loadings", "suggestions"):
        if (value := getattr(model, name)) is not None:
            fields[name] = value
    return fields


def describe_scaler(scaler: Scaler) -> dict[str, Any]:
    return {
        "mean": scaler.mean,
        "std": scaler.std,
        "scale": scaler.scale,
        "constant_features": scaler.constant,
    }
