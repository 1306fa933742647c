"""Seeded inputs."""

import io

import numpy as np
import orjson
import scipy.sparse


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


def topics(rows, columns, words, count):
    """Sparse counts: each row draws its words from two of `count` topics, by Zipf's law."""
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(2, count + 2)
    chosen = random.choice(count, 2 * rows, p=popularity / popularity.sum())
    places = []
    for topic in range(count):
        rates = np.exp(1.5 * random.normal(size=columns)) / np.arange(1, columns + 1) ** 0.9
        owners = np.repeat(np.flatnonzero(chosen == topic) // 2, words // 2)
        places.append([owners, random.choice(columns, len(owners), p=rates / rates.sum())])
    places = np.hstack(places)
    return scipy.sparse.coo_array((np.ones(places.shape[1]), places), (rows, columns)).tocsr()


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
