"""A server under work that would take minutes. Bounds are loose: only a freeze passes them."""

import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import psutil

from tests.support.api import Api, npy
from tests.support.matrices import R, close, correlated
from tests.support.server import pcaserve, wait_until

MB = 1 << 20


def gappy(rows, columns):
    values = correlated(rows, columns)
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    values[0] = 1
    return values


def is_idle(server):
    return psutil.Process(server.process.pid).cpu_percent(0.5) < 5


@contextmanager
def imputing(server):
    """A connection whose request keeps every CPU busy for minutes."""
    body, process = npy(gappy(120_000, 20)), psutil.Process(server.process.pid)
    before = process.cpu_times().user
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        head = f"POST /v1/impute HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        wait_until(lambda: process.cpu_times().user > before + 1, "the work to start")
        yield connection


def test_other_work_goes_on_beside_long_work_which_stops_with_its_client(tmp_path):
    with pcaserve(tmp_path) as server:
        api = Api(server.client)
        server.client.timeout = 15
        with imputing(server), imputing(server), imputing(server):
            for values in (R, correlated(2000, 100), correlated(100_000, 20)):
                model = api.fit(values, n_components=2, scores=False)
                api.apply(model, "transform", values[:1])
            api.post("/v1/impute", gappy(300, 2))  # on the loop, yet in several blocks
            assert server.client.get("/healthz").is_success
            assert not is_idle(server)
        wait_until(lambda: is_idle(server), "the work to stop", 10)
        assert "Traceback" not in server.log()


def test_a_stopping_server_refuses_work_that_could_not_finish(tmp_path):
    with pcaserve(tmp_path) as server, imputing(server) as connection:
        server.process.send_signal(signal.SIGTERM)
        assert connection.recv(1000).startswith(b"HTTP/1.1 503")
        server.process.wait(15)


def test_a_cancelled_job_stops(tmp_path):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "a.npy", np.column_stack([correlated(5, 2000), np.full(5, 1e4)]))
    with pcaserve(tmp_path / "store", "--data-root", tmp_path / "data") as server:
        api = Api(server.client)
        job = api.post("/v1/jobs", {"source": "a.npy", "weights": 2000, "select": "parallel"})
        wait_until(lambda: psutil.Process(server.process.pid).cpu_percent(1) > 20, "it to start")
        assert api.request("DELETE", f"/v1/jobs/{job['id']}").json()["status"] == "cancelled"
        wait_until(lambda: is_idle(server), "the job to stop", 10)


def test_a_job_keeps_to_the_memory(tmp_path):
    (tmp_path / "data").mkdir()
    for name in "ab":
        np.save(tmp_path / "data" / f"{name}.npy", correlated(3000, 3000).astype(np.float32))
    with pcaserve(
        tmp_path / "store", "--data-root", tmp_path / "data", "--memory-mb", 500
    ) as server:
        api = Api(server.client)
        path = f"/v1/jobs/{api.post('/v1/jobs', {'source': '*.npy'})['id']}"
        wait_until(lambda: api.get(path)["status"] != "running", "the job to end")
        assert api.get(path)["error"]["code"] == "too_much_memory"


def test_weights_count_in_the_cost_of_parallel_analysis(api):
    values = np.column_stack([correlated(3, 6000), np.full(3, 10_000)])
    problem = api.refused("/v1/models", values, 413, weights=6000, select="parallel")
    assert problem["code"] == "too_much_work"


def test_a_wide_model_with_few_rows_updates_and_merges(api):
    values = correlated(70, 13_000)
    wanted = api.fit(values, n_components=2)["explained_variance"]
    first, second = (
        api.fit(part, n_components=2, updatable=True) for part in np.split(values, [60])
    )
    close(api.apply(first, "update", values[60:])["explained_variance"], wanted)
    merged = api.post("/v1/models/merge", {"models": [first["id"], second["id"]]})
    close(merged["explained_variance"], wanted)
    close(api.fit(values, n_components=2, stream=True)["explained_variance"], wanted)


def test_a_limit_on_address_space_gives_refusals_and_no_failures(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2048 * MB, 2048 * MB))

    bodies = [npy(np.random.default_rng(0).random((rows, 100))) for rows in (100_000, 600_000)]

    def fit(body):
        with httpx.Client(trust_env=False, timeout=120) as client:
            query = "n_components=2&scores=false&store=false"
            return client.post(f"{server.url}/v1/models?{query}", content=body).status_code

    with pcaserve(tmp_path, preexec_fn=limit) as server, ThreadPoolExecutor(8) as pool:
        statuses = set(pool.map(fit, ([bodies[0]] * 3 + [bodies[1]]) * 4))
        assert server.client.get("/healthz").is_success
    assert {200, 413} <= statuses <= {200, 413, 429}
