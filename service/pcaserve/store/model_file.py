"""A model as bytes: one .npy file that holds one record, as docs/models.md describes."""

import hashlib
from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field

from pcaserve.engine.arrays import Floats
from pcaserve.engine.choice import Rule
from pcaserve.engine.lda import Lda
from pcaserve.engine.moments import Moments
from pcaserve.engine.monitor import ControlLimits
from pcaserve.engine.pca import Pca
from pcaserve.engine.scaling import Scaler
from pcaserve.engine.solvers import Solver
from pcaserve.engine.summary import Summary
from pcaserve.errors import DamagedError, PcaserveError
from pcaserve.models.model import Model
from pcaserve.models.options import ModelOptions
from pcaserve.tables import npy
from pcaserve.tables.columns import Columns
from pcaserve.tables.sources import Body

FORMAT_VERSION = 1

# The heading lies within the first HEAD_BYTES, so that a listing needn't read whole models.
HEAD_BYTES = 4096
HEADING_BYTES = 504
DIGEST_BYTES = 32


class _Meta(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    options: ModelOptions
    columns: Columns
    solver: Solver
    n_samples: float = Field(gt=0)
    summary_rows: int | None = Field(ge=1)
    classes: list[str | bool | int | float] | None
    limits: ControlLimits | None
    suggestions: dict[Rule, int] | None


def encode(model: Model) -> bytes:
    arrays = arrays_of(model)
    meta = orjson.dumps(
        {
            "options": model.options.applied(),
            "columns": _parts(model.columns),
            "solver": model.fitted.solver,
            "n_samples": model.fitted.n_samples,
            "summary_rows": model.summary and model.summary.rows,
            "classes": model.fitted.classes if isinstance(model.fitted, Lda) else None,
            "limits": model.limits,
            "suggestions": model.suggestions,
        }
    )
    meta += b" " * (-len(meta) % 64)  # keeps the arrays aligned
    shapes = tuple([(name, array.shape) for name, array in arrays.items()])
    content = b"".join(
        [
            _header(len(meta), shapes),
            FORMAT_VERSION.to_bytes(8, "little"),
            orjson.dumps(model.heading()).ljust(HEADING_BYTES),
            meta,
            *(array.astype("<f8", copy=False).tobytes() for array in arrays.values()),
        ]
    )
    return content + hashlib.sha256(content).digest()


@lru_cache(maxsize=256)
def _header(meta_bytes: int, shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> bytes:
    record = [
        ("format_version", "<i8"),
        ("heading", f"S{HEADING_BYTES}"),
        ("meta", f"S{meta_bytes}"),
        *((name, "<f8", shape) for name, shape in shapes),
        ("sha256", "u1", (DIGEST_BYTES,)),
    ]
    return npy.header(np.dtype(record), ())


def arrays_of(model: Model) -> dict[str, Floats]:
    parts = _parts(model.fitted.scaler) | _parts(model.fitted)
    parts["rotated_loadings"] = model.rotated_loadings
    if model.summary:
        summary = _parts(model.summary.moments) | _parts(model.summary)
        parts |= {f"summary_{name}": part for name, part in summary.items()}
    return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}


def decode(data: Body) -> Model:
    heading = read_heading(data)
    if hashlib.sha256(memoryview(data)[:-DIGEST_BYTES]).digest() != data[-DIGEST_BYTES:]:
        raise damaged("its checksum doesn't match")
    (_, _, layout), start = npy.read_header(data)
    try:
        record = np.frombuffer(data, layout, offset=start).reshape(())
        arrays = {name: record[name] for name in layout.names or () if layout[name].base == "<f8"}
        return _assemble(heading, _Meta.model_validate_json(record["meta"].item()), arrays)
    except (KeyError, TypeError, ValueError, PcaserveError) as error:
        raise damaged("a part of it is missing or malformed") from error


def _assemble(heading: dict[str, Any], meta: _Meta, arrays: dict[str, Floats]) -> Model:
    parts = dict(meta.options) | dict(meta) | arrays
    parts["scaler"] = _build(Scaler, parts)
    summary = None
    if meta.summary_rows is not None:
        moments = _build(Moments, parts | {"summary_count": meta.n_samples}, "summary_")
        summary = Summary(moments, arrays["summary_factor"], meta.summary_rows)
    return Model(
        _build(Pca if meta.options.method == "pca" else Lda, parts),
        meta.columns,
        meta.options,
        meta.limits,
        arrays.get("rotated_loadings"),
        meta.suggestions,
        summary,
        heading["id"],
        heading["created_at"],
        heading["expires_at"],
    )


def read_heading(head: Body) -> dict[str, Any]:
    try:
        start = npy.read_header(head)[1]
        version = int.from_bytes(head[start : start + 8], "little")
        heading = orjson.loads(head[start + 8 : start + 8 + HEADING_BYTES])
    except (PcaserveError, ValueError):
        heading = None
    if not isinstance(heading, dict):
        raise damaged("it doesn't start as a model file does")
    if version != FORMAT_VERSION:
        raise damaged(f"it has format version {version}, and this release reads {FORMAT_VERSION}")
    return heading


def _parts(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _build(kind: Any, parts: dict[str, Any], prefix: str = "") -> Any:
    return kind(**{field.name: parts[prefix + field.name] for field in fields(kind)})


def damaged(reason: str) -> DamagedError:
    return DamagedError("damaged_model", f"The model's file can't be opened: {reason}.")
