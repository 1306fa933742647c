"""Keeping a new model's axes like an earlier one's, so that its callers' scores mean the same."""

from dataclasses import replace

import numpy as np

from pcaserve.engine.arrays import Floats
from pcaserve.engine.projection import unit_rows
from pcaserve.errors import InvalidError, quoted
from pcaserve.models.methods.pca import PcaMethod
from pcaserve.models.model import Model
from pcaserve.tables.columns import places_of


def aligned(model: Model, reference: Model, how: str | None) -> Model:
    wanted, method = _axes_in_order_of(model, reference), model.method
    if wanted is None:
        raise InvalidError(
            "mismatched_models", "The model in align_to has other features than this table gives."
        )
    count, extra = len(wanted), model.projection.n_components - len(wanted)
    if how == "rotate":  # orthogonal Procrustes
        assert isinstance(method, PcaMethod)
        left, _, right = np.linalg.svd(wanted @ model.projection.components.T)
        method = method.turned(
            np.vstack([left @ right[:count], _largest_first(right[count:], model)])
        )
    else:
        signs = np.where(_cosines(method.axes, wanted) < 0, -1.0, 1.0)
        method = method.with_signs(np.concatenate([signs, np.ones(extra)]))
    model = replace(model, method=method)
    model.training["alignment"] = {"model": reference.id, "cosines": _cosines(method.axes, wanted)}
    return model


def like_its_parent(model: Model, parent: Model) -> Model:
    """After an update or a merge."""
    if parent.method.rotated_loadings is not None and not parent.method.is_rotated:
        plain = replace(model.projection, score_map=None)
        model = replace(model, method=replace(model.method, projection=plain))
    if _axes_in_order_of(model, parent) is None:  # `top` has chosen wholly anew
        return model
    was_turned = parent.method.shown is not parent.projection
    return aligned(model, parent, "rotate" if was_turned else "signs")


def obstacle(new: Model, old: Model) -> str | None:
    """Why the old model's callers would be misled by the new one."""
    now, before = new.columns, old.columns
    if len(now.positions) != len(before.positions):
        return f"takes {len(now.positions)} columns, not {len(before.positions)}"
    if now.names != before.names:
        if now.names is None or before.names is None:
            return (
                f"takes columns {'without' if before.names else 'with'} names, unlike the old one"
            )
        places = places_of(before.names, now.names)
        if places != list(range(len(places))):
            at = next(at for at, place in enumerate(places) if place != at)
            return (
                f"takes {quoted(now.names[at])} where the old one takes {quoted(before.names[at])}"
            )
    if now.width == before.width and now.positions != before.positions:
        return "takes its columns from other places in a row"
    wanted = _axes_in_order_of(new, old)
    if wanted is None:
        return "has other features"
    if len(opposite := np.flatnonzero(_cosines(new.method.axes, wanted) < 0)):
        return f"has {new.score_names()[opposite[0]]} pointing the opposite way"
    return None


def _axes_in_order_of(model: Model, reference: Model) -> Floats | None:
    """The reference's leading axes, over the model's features. None if they share too few."""
    axes = reference.method.axes[: model.projection.n_components]
    own, theirs = model.preparation, reference.preparation
    if (own.columns.names is None or theirs.columns.names is None) and (
        own.is_idle or (own.columns.names is None) != (theirs.columns.names is None)
    ):
        return axes if own.width == theirs.width else None
    places = np.array([-1 if at is None else at for at in places_of(own.labels, theirs.labels)])
    if 2 * np.count_nonzero(places >= 0) < min(own.width, theirs.width):
        return None
    return np.where(places >= 0, axes[:, places], 0)


def _cosines(axes: Floats, wanted: Floats) -> Floats:
    cosines: Floats = np.vecdot(unit_rows(axes[: len(wanted)]), unit_rows(wanted)).clip(-1, 1)
    return cosines


def _largest_first(directions: Floats, model: Model) -> Floats:
    """The principal axes of what the reference leaves over, as mixtures of the components."""
    scatter = directions * model.projection.explained_variance @ directions.T
    mixtures: Floats = np.linalg.eigh(scatter)[1].T[::-1] @ directions
    return mixtures
