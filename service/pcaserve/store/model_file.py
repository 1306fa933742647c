"""A model as bytes: one .npy file that holds one record, as docs/model-file.md describes."""

import hashlib
from dataclasses import fields
from typing import Any

import numpy as np
import orjson

from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import Projection
from pcaserve.engine.scaling import Scaler
from pcaserve.errors import DamagedError, UnreadableError
from pcaserve.store.model import Model
from pcaserve.tables import npy
from pcaserve.tables.columns import Columns
from pcaserve.tables.formats import Body

FORMAT_VERSION = 1
METHODS: dict[str, type[Projection]] = {"pca": Pca}

# The summary lies within the first HEAD_BYTES, so that a listing needn't read whole models.
HEAD_BYTES = 4096
SUMMARY_BYTES = 504
DIGEST_BYTES = 32


def encode(model: Model) -> bytes:
    parts = _parts(model.fitted.scaler) | _parts(model.fitted)
    del parts["scaler"]
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    scalars = {name: part for name, part in parts.items() if name not in arrays}
    meta = orjson.dumps(
        {"parameters": scalars, "columns": _parts(model.columns), "options": model.options}
    )
    meta += b" " * (-len(meta) % 64)  # keeps the arrays aligned
    record = np.dtype(
        [
            ("format_version", "<i8"),
            ("summary", f"S{SUMMARY_BYTES}"),
            ("meta", f"S{len(meta)}"),
            *((name, "<f8", array.shape) for name, array in arrays.items()),
            ("sha256", "u1", (DIGEST_BYTES,)),
        ]
    )
    content = b"".join(
        [
            npy.header(record, ()),
            FORMAT_VERSION.to_bytes(8, "little"),
            orjson.dumps(model.summary()).ljust(SUMMARY_BYTES),
            meta,
            *(array.astype("<f8", copy=False).tobytes() for array in arrays.values()),
        ]
    )
    return content + hashlib.sha256(content).digest()


def decode(data: Body) -> Model:
    summary = read_summary(data)
    if hashlib.sha256(memoryview(data)[:-DIGEST_BYTES]).digest() != data[-DIGEST_BYTES:]:
        raise _damaged("its checksum doesn't match")
    (_, _, layout), start = npy.read_header(data)
    try:
        record = np.frombuffer(data, layout, offset=start).reshape(())
        meta = orjson.loads(record["meta"].item())
        arrays = {name: record[name] for name in layout.names or () if layout[name].base == "<f8"}
        parts = meta["parameters"] | arrays
        parts["scaler"] = _build(Scaler, parts)
        return Model(
            method=summary["method"],
            fitted=_build(METHODS[summary["method"]], parts),
            columns=Columns(**meta["columns"]),
            options=meta["options"],
            id=summary["id"],
            created_at=summary["created_at"],
        )
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged("a part of it is missing or malformed") from error


def read_summary(head: Body) -> dict[str, Any]:
    try:
        start = npy.read_header(head)[1]
        version = int.from_bytes(head[start : start + 8], "little")
        summary = orjson.loads(head[start + 8 : start + 8 + SUMMARY_BYTES])
    except (UnreadableError, ValueError):
        summary = None
    if not isinstance(summary, dict):
        raise _damaged("it doesn't start as a model file does")
    if version != FORMAT_VERSION:
        raise _damaged(f"it has format version {version}, and this release reads {FORMAT_VERSION}")
    return summary


def _parts(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _build(kind: Any, parts: dict[str, Any]) -> Any:
    return kind(**{field.name: parts[field.name] for field in fields(kind) if field.name in parts})


def _damaged(reason: str) -> DamagedError:
    return DamagedError("damaged_model", f"The model's file can't be opened: {reason}.")
