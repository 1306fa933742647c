"""The engine alone, through `pcaserve.fit`, beside other libraries with all their threads."""

from contextlib import ExitStack
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import KNNImputer

import pcaserve
from benchmarks.data import as_npy, table, topics, with_gaps
from benchmarks.measure import Row, added_memory, alternate, assert_agree
from benchmarks.peers import libraries
from benchmarks.servers import Request
from pcaserve.engine.impute import ImputeOptions, impute
from pcaserve.engine.neighbors import choose_queries
from pcaserve.engine.sample import Sample

SHAPES = [
    (1_000_000, 20, 5, 2),
    (100_000, 100, 10, 1.5),
    (50_000, 768, 128, 1),
    (20_000, 1_536, 256, 2),
    (200, 20_000, 10, 2),
    (5_000, 4_000, 10, 2),
]


def knn(arena):
    values = with_gaps(table(5000, 50), 0.05)
    ours = partial(impute, Sample(values), ImputeOptions(scaling="none"))
    theirs = partial(KNNImputer(n_neighbors=10).fit_transform, values)
    assert_agree(ours(), theirs(), 1e-9)
    yield Row(
        "engine: kNN, 5,000 × 50, 5% missing",
        alternate({"pcaserve": ours, "scikit-learn": theirs}),
        3,
    )

    values = table(50_000, 20)
    values[np.arange(50_000), np.arange(50_000) % 20] = np.nan
    with arena.new("pcaserve") as server:
        request = Request(server, "/v1/impute", as_npy(values), "application/x-npy")
        memory = {"pcaserve": added_memory(server, request.send), "allowed": 500e6}
    yield Row("memory that kNN adds, 50,000 × 20 with a gap in each row", memory, 1, "MB")


def engine(arena):
    for rows, columns, count, target in SHAPES:
        for dtype in (np.float64, np.float32):
            values = table(rows, columns).astype(dtype)
            fits = {"scikit-learn": libraries.scikit_learn}
            if dtype == np.float32 and min(rows, columns) < 1000:  # beyond, it takes far longer
                fits["faiss"] = libraries.with_faiss
            if 500 < columns < 2000:
                fits["bare"] = libraries.bare
            name = f"fit {rows:,} × {columns:,}, k = {count}, {dtype.__name__}"
            with ExitStack() as stack:
                if columns <= 4000:  # its covariance matrix would take minutes
                    fits["intelex"] = stack.enter_context(libraries.intelex(values, arena.folder))
                yield race(name, values, count, fits, target, exact_eigenvalues(values, count))


def sparse(_):
    texts = TfidfTransformer().fit_transform(topics(8853, 25_905, 100, 60))
    for matrix, count in [(texts, 100), (topics(50_000, 2000, 224, 25).log1p(), 50)]:
        rows, columns = matrix.shape
        name = f"sparse {rows:,} × {columns:,}, {matrix.nnz / 1e6:.1f} million cells, k = {count}"
        exact = libraries.arpack(matrix, count)
        yield race(name, matrix, count, {"scikit-learn": libraries.arpack}, 2, exact)
        yield race("the same", matrix, count, {"PROPACK": libraries.propack}, 1, exact)


def robust(_):
    """R isn't run here. Its times are those of rrcov's PcaHubert on a machine of the same kind."""
    for rows, columns, seconds in [(2000, 50, 0.35), (20_000, 50, 3.7), (200, 5000, 0.43)]:
        ours = partial(pcaserve.fit, table(rows, columns), method="robust", n_components=5)
        times = alternate({"pcaserve": ours}) | {"rrcov, not side by side": seconds}
        yield Row(f"robust {rows:,} × {columns:,}, k = 5", times, 3)


def recall(_):
    sizes = [32, 64, 128]
    for count in (2000, 20_000):
        vectors = table(count, 384).astype(np.float32)
        model = pcaserve.fit(vectors, n_components=128, center=False, unit_length=True)
        ours = partial(model.evaluate, vectors, dimensions=sizes)
        theirs = partial(libraries.recall, vectors, model.components, choose_queries(count), sizes)
        np.testing.assert_allclose(ours()["recall"], theirs(), atol=0.002)
        yield Row(f"evaluate {count:,} × 384", alternate({"pcaserve": ours, "faiss": theirs}, 5), 2)


def race(name, values, count, fits, target, exact):
    """Each side's largest relative error in an eigenvalue stands beside its time."""
    calls = {"pcaserve": partial(ours, values, count)}
    calls |= {who: partial(fit, values, count) for who, fit in fits.items()}
    errors = {who: np.abs(call() / exact - 1).max() for who, call in calls.items() if who != "bare"}
    notes = {who: f"{error:.0e}" for who, error in errors.items()}
    return Row(name, alternate(calls, 3 if count > 200 else 5), target, notes=notes)


def ours(values, count):
    return pcaserve.fit(values, n_components=count, scaling="none", scores=False).explained_variance


def exact_eigenvalues(values, count):
    centred = values - values.mean(axis=0, dtype=np.float64)
    tall = centred if len(centred) > centred.shape[1] else centred.T
    return np.linalg.eigvalsh(tall.T @ tall)[::-1][:count] / (len(values) - 1)
