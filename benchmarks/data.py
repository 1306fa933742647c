"""Seeded inputs."""

import io

import numpy as np
import orjson


def table(rows, columns, seed=0, rank=None):
    """Correlated columns, each with its own offset and unit."""
    random = np.random.default_rng(seed)
    rank = rank or min(columns, 30)
    signal = random.standard_normal((rows, rank)) * np.linspace(3, 1, rank)
    mixing = np.random.default_rng(columns)
    values = signal @ mixing.standard_normal((rank, columns))
    values += random.standard_normal((rows, columns))
    values *= mixing.uniform(0.5, 2, columns)
    values += mixing.uniform(-10, 10, columns)
    return values


def with_gaps(values, share):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


def names(columns):
    return [f"c{at}" for at in range(columns)]


def as_json(values, **fields):
    values = np.ascontiguousarray(values) if isinstance(values, np.ndarray) else values
    return orjson.dumps({"data": values, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)


def as_npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()
