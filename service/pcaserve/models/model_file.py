"""A model to the record of its file, and back."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from pcaserve.engine.arrays import Floats
from pcaserve.engine.moments import Moments
from pcaserve.engine.scaling import Scaler
from pcaserve.engine.solvers import Solver
from pcaserve.engine.summary import Summary
from pcaserve.errors import DamagedError, PcaserveError
from pcaserve.models import record, steps
from pcaserve.models.methods import METHODS
from pcaserve.models.model import Model
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.record import Record, built, parts_of
from pcaserve.models.steps.top import Top
from pcaserve.tables.columns import Columns
from pcaserve.tables.sources import Body
from pcaserve.tables.table import FROM_A_PROGRAM

# Every file has these in its `meta`, null where the method has none.
METHOD_PARTS = dict.fromkeys(("classes", "limits", "suggestions"))


class _Meta(BaseModel):
    model_config = ConfigDict(defer_build=True)

    options: ModelOptions
    columns: Columns
    chosen: list[list[Annotated[int, Field(ge=0, lt=2**31)]]] = []  # by each `top`
    unknown: tuple[
        Literal["mean", "std", "explained_variance_ratio", "cumulative_variance_ratio"], ...
    ] = ()
    solver: Solver
    n_samples: float = Field(gt=0)
    summary_rows: int | None = Field(ge=1)


def encode(model: Model) -> bytes:
    steps_of = model.preparation.steps
    meta = {
        "options": model.options.applied(),
        "chosen": [step.origins(0).tolist() for step in steps_of if isinstance(step, Top)],
        "columns": _saved_columns(model.columns),
        "unknown": model.unknown,
        "solver": model.projection.solver,
        "n_samples": model.projection.n_samples,
        "summary_rows": model.summary and model.summary.rows,
        **METHOD_PARTS,
        **model.method.save(),
    }
    return record.write(Record(record.VERSIONS[-1], model.heading(), meta, arrays_of(model)))


def _saved_columns(columns: Columns) -> dict[str, Any]:
    saved: dict[str, Any] = {
        "width": columns.width,
        "positions": columns.positions,
        "names": columns.names,
    }
    if columns.levels:
        saved["levels"] = columns.levels
    if columns.vector is not None:
        saved["vector"] = columns.vector
    if columns.carried:
        saved["carried"] = list(map(list, columns.carried))
    if columns.conventions is not FROM_A_PROGRAM:
        units = {str(at): unit for at, unit in columns.conventions.units.items()}
        saved["conventions"] = parts_of(columns.conventions) | {"units": units}
    return saved


def arrays_of(model: Model) -> dict[str, Floats]:
    parts = parts_of(model.projection.scaler) | parts_of(model.projection) | parts_of(model.method)
    if model.summary:
        summary = parts_of(model.summary.moments) | parts_of(model.summary)
        parts |= {f"summary_{name}": part for name, part in summary.items()}
    return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}


def decode(data: Body) -> Model:
    try:
        return _assemble(record.read(data))
    except DamagedError:
        raise
    except (LookupError, TypeError, ValueError, PcaserveError) as error:
        raise record.damaged("a part of it is missing or malformed") from error


def _assemble(saved: Record) -> Model:
    meta = _Meta.model_validate(_migrated(saved.meta) if saved.version == 1 else saved.meta)
    parts = dict(meta.options) | saved.meta | dict(meta) | saved.arrays
    parts["scaler"] = built(Scaler, parts)
    preparation = _preparation(meta)
    summary = None
    if meta.summary_rows is not None:
        counts = {"summary_count": meta.n_samples, "summary_indicators": preparation.indicators}
        moments = built(Moments, parts | counts, "summary_")
        summary = Summary(moments, saved.arrays["summary_factor"], meta.summary_rows)
    return Model(
        preparation,
        METHODS[meta.options.method].load(parts),
        meta.options,
        summary,
        id=saved.heading["id"],
        created_at=saved.heading["created_at"],
        expires_at=saved.heading["expires_at"],
        unknown=meta.unknown,
    )


def _migrated(meta: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept every row. It has no steps, levels or `score_map`, which have defaults."""
    if meta["options"]["alpha"] is None:
        return meta
    return meta | {"options": meta["options"] | {"outliers": "keep"}}


def _preparation(meta: _Meta) -> Preparation:
    choices = [np.array(chosen, np.intp) for chosen in meta.chosen]
    written = steps.parse(meta.options.prepare)
    learned = [step.having(choices.pop(0)) if isinstance(step, Top) else step for step in written]
    return Preparation(replace(meta.columns, na_values=meta.options.na_values), tuple(learned))
