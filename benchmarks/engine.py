"""The engine alone, beside scikit-learn's pipeline with all its BLAS threads."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.data import table
from benchmarks.measure import Row, alternate
from pcaserve.engine import pca
from pcaserve.engine.blocks import usable_cpus
from pcaserve.engine.sample import Sample

SHAPES = [
    (1_000_000, 20, 5, 4),
    (100_000, 100, 10, 2.5),
    (50_000, 768, 128, 2),
    (200, 20_000, 10, 4),
    (5_000, 4_000, 10, 2.5),
]


def with_all_threads(call):
    """Importing the engine holds BLAS to one thread, which would handicap a peer."""
    with threadpool_limits(usable_cpus(), user_api="blas"):
        return call()


def engine(_):
    for rows, columns, count, target in SHAPES:
        values = table(rows, columns)
        ours = partial(pca.fit, Sample(values), pca.PcaOptions(n_components=count))
        pipeline = make_pipeline(StandardScaler(), PCA(count, random_state=0))
        theirs = partial(with_all_threads, partial(pipeline.fit, values))
        exact = theirs()[1]._fit_svd_solver != "randomized"
        np.testing.assert_allclose(
            ours().explained_variance_ratio,
            pipeline[1].explained_variance_ratio_,
            rtol=1e-9 if exact else 0.05,
        )
        name = f"engine: fit {rows:,} × {columns:,}, k = {count}"
        yield Row(name, alternate({"pcaserve": ours, "scikit-learn": theirs}), target)
