"""A model as the fields of a reply."""

from typing import Any

from pcaserve.engine.scaling import Scaler
from pcaserve.store.model import Model


def describe(model: Model) -> dict[str, Any]:
    fitted = model.fitted
    return {
        **model.summary(),
        "options": model.options,
        "solver": fitted.solver,
        "features": model.columns.names,
        **describe_scaler(fitted.scaler),
        "components": fitted.components,
        "explained_variance": fitted.explained_variance,
        "explained_variance_ratio": fitted.explained_variance_ratio,
        "cumulative_variance_ratio": fitted.cumulative_variance_ratio,
        "singular_values": fitted.singular_values,
    }


def describe_scaler(scaler: Scaler) -> dict[str, Any]:
    return {
        "mean": scaler.mean,
        "std": scaler.std,
        "scale": scaler.scale,
        "constant_features": scaler.constant,
    }


def score_names(model: Model, count: int | None = None) -> list[str]:
    return [f"PC{number}" for number in range(1, (count or model.fitted.n_components) + 1)]


def feature_names(model: Model) -> list[str]:
    return model.columns.names or [f"x{at}" for at in model.columns.positions]
