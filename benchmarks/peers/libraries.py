"""The fastest libraries for a PCA, each without a scaler. Each fit gives the eigenvalues."""

import json
import subprocess
from contextlib import contextmanager

import faiss
import numpy as np
from scipy.sparse.linalg import LinearOperator, svds
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from benchmarks.servers import ROOT


def scikit_learn(values, count):
    return PCA(count, random_state=0).fit(values).explained_variance_


@contextmanager
def intelex(values, folder):
    """It needs an older Python and scikit-learn, so another process holds the rows and fits."""
    np.save(file := folder / "rows.npy", values)
    command = [ROOT / ".venv-intelex/bin/python", ROOT / "benchmarks/peers/intelex_fit.py", file]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def fit(_, count):
            print(count, file=peer.stdin, flush=True)
            return np.array(json.loads(peer.stdout.readline()))

        yield fit


def with_faiss(values, count):
    """It takes only float32, and at most a thousand rows a column unless it is told otherwise."""
    pca = faiss.PCAMatrix(values.shape[1], count)
    pca.max_points_per_d = len(values)
    pca.train(values)
    return faiss.vector_to_array(pca.eigenvalues)[:count] / (len(values) - 1)


def bare(values, count):
    return np.linalg.eigh(values.T @ values)[0][::-1][:count]


def arpack(matrix, count):
    with threadpool_limits(1):  # which is quicker than its default
        return PCA(count, svd_solver="arpack").fit(matrix).explained_variance_


def propack(matrix, count):
    mean, transposed = np.asarray(matrix.mean(axis=0)).ravel(), matrix.T
    centred = LinearOperator(
        matrix.shape,
        matvec=lambda vector: matrix @ vector - mean @ vector,
        rmatvec=lambda vector: transposed @ vector - mean * vector.sum(),
        dtype=float,
    )
    with threadpool_limits(1):
        values = svds(centred, count, solver="propack", maxiter=1000, rng=0)[1]
    return np.sort(values)[::-1] ** 2 / (matrix.shape[0] - 1)


def recall(vectors, components, queries, sizes):
    """Of the ten nearest rows by cosine, with faiss's exact search in float32."""

    def nearest(rows):
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return faiss.knn(rows[queries], rows, 11, faiss.METRIC_INNER_PRODUCT)[1][:, 1:]

    wanted, scores = nearest(vectors), vectors @ components.T.astype(np.float32)
    found = (nearest(scores[:, :size]) for size in sizes)
    return [(wanted[:, :, None] == each[:, None]).sum() / wanted.size for each in found]
