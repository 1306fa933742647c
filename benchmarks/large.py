"""Streams and jobs, beside IncrementalPCA and dask-ml."""

import json
import subprocess
import time

import numpy as np
import orjson
from sklearn.decomposition import IncrementalPCA

from benchmarks.data import as_npy, table
from benchmarks.measure import Row, added_memory, alternate
from benchmarks.servers import ROOT, Request
from pcaserve.tables import npy
from tests.support.server import dask_cluster, pcaserve, wait_until

BLOCK_ROWS = 50_000  # of 100 columns: 40 MB


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def incremental(blocks):
    """In batches of 5,000 rows, which is quicker than its default."""
    model = IncrementalPCA(10)
    for block in blocks:
        for batch in np.split(block, 10):
            model.partial_fit(batch)
    return model


def streams(arena):
    block, copies = table(BLOCK_ROWS, 100), 100
    path = "/v1/models?scaling=none&n_components=10&ddof=0&scores=false"
    head = npy.header(block.dtype, (copies * BLOCK_ROWS, 100))
    body = [head, *[block.tobytes()] * copies]
    with arena.new("pcaserve") as server:
        upload, outcome = Request(server, f"{path}&stream=true", body, "application/x-npy"), []
        upload.headers["Content-Length"] = len(head) + copies * block.nbytes  # as `curl -T` does
        memory = added_memory(server, lambda: outcome.extend(timed(upload.send)))
        once = Request(server, path, as_npy(block), "application/x-npy").matrix(
            "explained_variance"
        )
    np.testing.assert_allclose(orjson.loads(outcome[0])["explained_variance"], once, rtol=1e-9)
    _, theirs = timed(lambda: incremental([block] * 10))
    rates = {
        "pcaserve": outcome[1] / (copies * BLOCK_ROWS),
        "IncrementalPCA": theirs / (10 * BLOCK_ROWS),
    }
    yield Row("rows streamed, 4 GB of npy (peer: from memory)", rates, 3, "/s")
    yield Row("memory that this stream adds", {"pcaserve": memory, "allowed": 200e6}, 1, "MB")


def run_job(server, source):
    request = {"source": source, "scaling": "none", "n_components": 10}
    path = server.client.post("/v1/jobs", json=request).headers["location"]
    state = wait_until(
        lambda: (found := server.client.get(path).json())["status"] != "running" and found,
        path,
        600,
    )
    return server.client.get(f"/v1/models/{state['model']}").json()["explained_variance"]


def files(arena):
    for count in (4, 40):
        yield from _files(arena, count)
    times = {}
    for workers in (2, 1):
        with (
            dask_cluster(workers) as (address, _),
            pcaserve(
                arena.folder / "store", "--data-root", arena.folder, "--dask", address
            ) as server,
        ):
            run_job(server, "files-4")
            times[workers] = alternate({0: lambda server=server: run_job(server, "files-40")}, 3)[0]
    yield Row(
        "the larger job on two Dask workers", {"pcaserve": times[2], "one worker": times[1]}, 1
    )


def _files(arena, count):
    folder = arena.folder / f"files-{count}"
    folder.mkdir()
    for number in range(count):
        np.save(folder / f"{number}.npy", table(BLOCK_ROWS, 100, seed=number))
    with pcaserve(arena.folder / "store", "--data-root", arena.folder) as server:
        memory = added_memory(server, lambda: run_job(server, folder.name))
        ours, seconds = timed(lambda: run_job(server, folder.name))
    command = [ROOT / ".venv-dask-ml/bin/python", ROOT / "benchmarks/peers/dask_ml_fit.py", folder]
    dask_seconds, theirs = json.loads(subprocess.check_output(command))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    _, sklearn_seconds = timed(lambda: incremental(map(np.load, folder.iterdir())))
    name = f"job, {count * BLOCK_ROWS:,} × 100 in {count} files (adds {memory / 1e6:.0f} MB)"
    yield Row(
        name, {"pcaserve": seconds, "dask-ml": dask_seconds, "IncrementalPCA": sklearn_seconds}, 2
    )
