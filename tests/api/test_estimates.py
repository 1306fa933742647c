"""What each operation reserves, held against the peak of a real server."""

import io
import sys
import tracemalloc
from functools import cache

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import scipy.sparse

from pcaserve.engine import impute
from pcaserve.engine.sample import Sample
from pcaserve.errors import InvalidError
from pcaserve.models import work
from tests.support.api import npy
from tests.support.matrices import correlated
from tests.support.server import hosted

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")

MB = 1 << 20
SLACK = 12 * MB  # the interpreter's own, and the pieces of a reply on their way
SHAPES = {"tall": (200_000, 20), "wide": (60, 60_000), "square": (1500, 900)}


@pytest.fixture(scope="module")
def scales(tmp_path_factory):
    server = hosted("tests.support.weighed:weighed", tmp_path_factory.mktemp("store"), cache_mb=0)
    server.env |= {"MALLOC_MMAP_THRESHOLD_": str(MB), "ARROW_DEFAULT_MEMORY_POOL": "system"}
    with server:
        # Libraries and threads are there for good once they have been used.
        small = correlated(20_000, 60)
        for body in (npy(small), labelled("csv", 20_000), labelled("parquet", 20_000)):
            made = server.client.post("/v1/models?alpha=0.1&n_components=2", content=body)
        server.client.post(f"{made.headers['location']}/report", content=body)
        yield server.client


@cache
def table(kind):
    shape, _, flaw = kind.partition("-")
    if shape in ("csv", "parquet", "jsonl"):
        return labelled(shape, 400_000)
    if shape == "sparse":
        file, size = io.BytesIO(), {"tall": (200_000, 2000), "wide": (5000, 80_000)}[flaw]
        strengths = scipy.sparse.diags_array(1 / np.arange(1, size[1] + 1) ** 0.5)
        scipy.sparse.save_npz(
            file, scipy.sparse.random_array(size, density=0.005, rng=0) @ strengths
        )
        return file.getvalue()
    values = correlated(*SHAPES[shape])
    if flaw == "gaps":
        values[:200:3, 2] = np.nan
    if flaw == "singular":  # so that the SVD has to take over
        values[:, 1], values[1] = values[:, 0], values[0]
        values[1, 1] = values[1, 0]
    if flaw == "json":
        return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    return npy(values.astype(np.float32) if flaw == "float32" else values)


def labelled(format, rows):
    columns = {
        "name": [f"sample number {at}" for at in range(rows)],
        "kind": [f"kind {at % 7}" for at in range(rows)],
        **dict(zip("abc", correlated(rows, 3).T.round(3), strict=True)),
    }
    if format == "jsonl":
        return b"\n".join(map(orjson.dumps, pa.table(columns).to_pylist()))
    file = io.BytesIO()
    (pa.csv.write_csv if format == "csv" else pa.parquet.write_table)(pa.table(columns), file)
    return file.getvalue()


def check(scales, path, body, method="POST"):
    scales.get("/tare")
    reply = scales.request(method, path, content=body)
    assert reply.is_success, reply.text
    reserved, peak = scales.get("/weights").json().values()
    assert peak <= reserved + SLACK, f"{peak // MB} MiB were used, of {reserved // MB}"
    assert reserved <= 5 * peak + 100 * MB, f"{reserved // MB} MiB were reserved, for {peak // MB}"
    return reply


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        *(("models", kind) for kind in ("tall", "wide", "square", "csv", "parquet", "jsonl")),
        *(("models?format=npy", f"{shape}-singular") for shape in SHAPES),
        ("models?n_components=3", "tall-json"),
        ("models?n_components=3", "wide-json"),
        ("models?n_components=3&solver=svd", "wide-float32"),
        ("models?n_components=3&solver=truncated", "tall-float32"),
        ("models?n_components=3&alpha=0.01", "tall"),
        ("models?n_components=3&alpha=0.01", "wide"),
        ("models?n_components=3&method=robust", "tall"),
        ("models?n_components=3&method=robust", "wide"),
        ("models?n_components=3&prepare=snv,lags:2", "tall"),
        ("models?prepare=snv,top:500", "wide"),
        ("models?categorical=kind&supplementary=a", "csv"),
        ("models?select=cv", "tall"),
        ("models?n_components=20&scaling=none", "sparse-tall"),
        ("models?n_components=20&scaling=none&prepare=total,log:1", "sparse-wide"),
        ("models?n_components=3&rotation=varimax", "wide"),
        ("models?select=parallel", "square"),
        ("models?updatable=true&include=loadings,contributions,cos2", "wide"),
        ("models?updatable=true&include=loadings,contributions,cos2", "tall"),
        ("models?n_components=3&include=steps", "square"),
        ("models?n_components=3&missing=knn", "tall-gaps"),
        ("models?n_components=3&missing=drop", "tall-gaps"),
        ("models?method=lda&label=kind", "csv"),
        ("models?format=csv", "csv"),
        ("models?format=parquet", "parquet"),
        *(("models?stream=true", kind) for kind in ("tall", "wide", "square", "csv")),
        ("impute?format=npy", "wide-gaps"),
        ("impute?format=npy&donors=row", "wide-gaps"),
        ("impute?format=npy&method=mean", "tall-gaps"),
        ("impute?format=npy&method=iterative&n_components=2", "tall-gaps"),
        ("standardize?format=arrow", "tall"),
        ("normalize", "wide"),
        ("covariance", "square"),
        ("correlation", "square"),
        ("svd?n_components=3&format=npy", "wide"),
        ("svd", "tall"),
        ("inspect", "csv"),
    ],
)
def test_a_call_on_a_table(scales, path, kind):
    check(scales, f"/v1/{path}", table(kind))


@pytest.mark.parametrize("neighbors", [10, 1000])
def test_a_search_for_neighbours(scales, neighbors):
    body = table("tall")
    model = scales.post("/v1/models?n_components=2&scores=false", content=body).headers["location"]
    check(scales, f"{model}/evaluate?neighbors={neighbors}", body)


@pytest.mark.parametrize("kind", ["tall", "wide", "csv"])
def test_calls_on_a_model(scales, kind):
    body = table(kind)
    made = scales.post("/v1/models?n_components=2&updatable=true&scores=false", content=body)
    model = made.headers["location"]
    actions = ["transform", "reconstruct", "diagnose?include=contributions", "update", "report"]
    for action in [*actions, "calibrate?alpha=0.1", "plots/scores.png"]:
        check(scales, f"{model}/{action}", body)
    other = scales.post(f"{model}/update", content=body).json()["id"]
    check(scales, "/v1/models/merge", orjson.dumps({"models": [made.json()["id"], other]}))
    file = check(scales, f"{model}/export", None, "GET").content
    check(scales, "/v1/models/import", file)


def test_iterative_filling_of_a_table_that_is_nearly_all_gaps(monkeypatch):
    """Not through the server, since such a table doesn't settle in any short time."""
    monkeypatch.setattr(impute, "MAX_ITERATIONS", 3)
    values = correlated(*SHAPES["tall"])
    values[np.random.default_rng(0).random(values.shape) < 0.9] = np.nan
    tracemalloc.start()
    try:
        with pytest.raises(InvalidError, match="don't settle"):
            impute.impute(Sample(values), impute.ImputeOptions(method="iterative", n_components=2))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= work.filling(*values.shape, "iterative").bytes
