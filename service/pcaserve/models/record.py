"""The bytes of a model file: one .npy record, as docs/models.md describes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from typing import Any

import numpy as np
import orjson
from pydantic import TypeAdapter

from pcaserve.engine.arrays import Floats
from pcaserve.errors import DamagedError, PcaserveError
from pcaserve.tables import npy
from pcaserve.tables.sources import Body

VERSIONS = (1, 2)
# The heading lies within the first HEAD_BYTES, so that a listing needn't read whole models.
HEAD_BYTES = 4096
HEADING_BYTES = 504
DIGEST_BYTES = 32


@dataclass(frozen=True)
class Record:
    version: int
    heading: Mapping[str, Any]
    meta: dict[str, Any]
    arrays: dict[str, Floats]


def write(record: Record) -> bytes:
    meta = orjson.dumps(record.meta)
    meta += b" " * (-len(meta) % 64)  # keeps the arrays aligned
    shapes = tuple([(name, array.shape) for name, array in record.arrays.items()])
    content = b"".join(
        [
            _header(len(meta), shapes),
            record.version.to_bytes(8, "little"),
            orjson.dumps(record.heading).ljust(HEADING_BYTES),
            meta,
            *(array.astype("<f8", copy=False).tobytes() for array in record.arrays.values()),
        ]
    )
    return content + hashlib.sha256(content).digest()


def read(data: Body) -> Record:
    """Raises ValueError or the like where a part is malformed."""
    heading = read_heading(data)
    if hashlib.sha256(memoryview(data)[:-DIGEST_BYTES]).digest() != data[-DIGEST_BYTES:]:
        raise damaged("its checksum doesn't match")
    (_, _, layout), start = npy.read_header(data)
    record = np.frombuffer(data, layout, offset=start).reshape(())
    arrays = {name: record[name] for name in layout.names or () if layout[name].base == "<f8"}
    meta = dict(orjson.loads(record["meta"].item()))
    return Record(int(record["format_version"]), heading, meta, arrays)


def read_heading(head: Body) -> dict[str, Any]:
    try:
        start = npy.read_header(head)[1]
        version = int.from_bytes(head[start : start + 8], "little")
        heading = orjson.loads(head[start + 8 : start + 8 + HEADING_BYTES])
    except PcaserveError, ValueError:
        heading = None
    if not isinstance(heading, dict):
        raise damaged("it doesn't start as a model file does")
    if version not in VERSIONS:
        raise damaged(f"it has format version {version}; this release reads up to {VERSIONS[-1]}")
    return heading


def parts_of(instance: Any) -> dict[str, Any]:
    """A dataclass's fields, without the copies that `asdict` makes."""
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def built[T](kind: type[T], parts: Mapping[str, Any], prefix: str = "") -> T:
    """A dataclass from the parts that have its fields' names."""
    names = [prefix + field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name.removeprefix(prefix): parts[name] for name in names if name in parts})


def checked[T](kind: type[T], value: Any) -> T:
    """A part of `meta` as its type."""
    hashable: Any = kind
    result: T = _adapter(hashable).validate_python(value)
    return result


def damaged(reason: str) -> DamagedError:
    return DamagedError("damaged_model", f"The model's file can't be opened: {reason}.")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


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
