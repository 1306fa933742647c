"""The engine alone, beside scikit-learn's pipeline with all its BLAS threads."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.data import as_npy, table, with_gaps
from benchmarks.measure import Row, added_memory, alternate, assert_agree
from benchmarks.servers import Request
from pcaserve.engine import pca
from pcaserve.engine.impute import ImputeOptions, impute
from pcaserve.engine.sample import Sample

SHAPES = [
    (1_000_000, 20, 5, 4),
    (100_000, 100, 10, 2.5),
    (50_000, 768, 128, 2),
    (200, 20_000, 10, 4),
    (5_000, 4_000, 10, 2.5),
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


def engine(_):
    for rows, columns, count, target in SHAPES:
        values = table(rows, columns)
        ours = partial(pca.fit, Sample(values), pca.PcaOptions(n_components=count))
        pipeline = make_pipeline(StandardScaler(), PCA(count, random_state=0))
        theirs = partial(pipeline.fit, values)
        exact = theirs()[1]._fit_svd_solver != "randomized"
        np.testing.assert_allclose(
            ours().explained_variance_ratio,
            pipeline[1].explained_variance_ratio_,
            rtol=1e-9 if exact else 0.05,
        )
        name = f"engine: fit {rows:,} × {columns:,}, k = {count}"
        calls = {"pcaserve": ours, "scikit-learn": theirs}
        if exact and columns > 500:
            calls["bare"] = partial(gram_and_eigh, values)
        yield Row(name, alternate(calls), target)


def gram_and_eigh(values):
    return np.linalg.eigh(values.T @ values)
