import gzip
import re
import signal
import socket
from contextlib import contextmanager

import httpx
import numpy as np
import pytest

from tests.support.api import Api, npy
from tests.support.matrices import R, correlated
from tests.support.server import pcaserve, wait_until


@contextmanager
def uploading(server, length, query=""):
    """A connection on which the server has agreed to a body, and waits for it."""
    with socket.create_connection(("127.0.0.1", server.port), 20) as connection:
        head = f"POST /v1/models?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}"
        connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        yield connection


def test_memory_is_a_budget(tmp_path):
    large = correlated(100_000, 20)  # 16 MB, for which the server sets aside 64
    with pcaserve(tmp_path, "--memory-mb", 150) as server:
        api = Api(server.client)
        with uploading(server, 20_000_000):
            reply = api.request("POST", "/v1/models", large, scores=False)
            assert (reply.status_code, reply.headers["retry-after"]) == (429, "2")
            api.fit(R)
        api.fit(large, scores=False)
        too_large = np.zeros((400_000, 20))
        for body in (too_large, gzip.compress(npy(too_large), 1)):
            assert api.refused("/v1/models", body, 413)["code"] == "too_much_memory"


def test_too_much_work_is_refused_before_it_starts(api):
    values = np.ones((2_000_000, 2), np.float32)
    values[:, 0], values[::2, 1] = np.arange(len(values)), np.nan
    assert api.refused("/v1/impute", values, 413)["code"] == "too_much_work"


@pytest.mark.parametrize("query", ["", "stream=true"])
def test_stalled_peers_are_cut_off(tmp_path, query):
    with pcaserve(tmp_path, "--stall-seconds", 0.3) as server:
        with uploading(server, 1000, query) as connection:
            connection.sendall(b"[[1,2],")
            assert connection.recv(100).startswith(b"HTTP/1.1 408")
        with socket.create_connection(("127.0.0.1", server.port), 20) as connection:
            connection.sendall(b"POST /v1/mod")
            assert connection.recv(100) == b""


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_lets_requests_finish(tmp_path, workers):
    body = npy(R)
    with pcaserve(tmp_path, workers=workers) as server, uploading(server, len(body)) as connection:
        server.process.send_signal(signal.SIGTERM)
        server.client.timeout = 0.5
        wait_until(lambda: not server.is_ready(), "the server to stop listening")
        connection.sendall(body)
        assert connection.recv(100).startswith(b"HTTP/1.1 201")
        server.process.wait(20)


def test_metrics_sum_over_workers_with_bounded_labels(server):
    def count():
        series = r'_count{method="GET",route="/v1/models/{id}",status="404"} (\d+)'
        found = re.search(series, server.client.get("/metrics").text)
        return int(found[1]) if found else 0

    before = count()
    with httpx.Client(trust_env=False, headers={"connection": "close"}) as client:
        for number in range(40):
            client.get(f"{server.url}/v1/models/unheard-of-{number}")
    wait_until(lambda: count() == before + 40, "all 40 to be counted", 5)
    assert "unheard" not in server.client.get("/metrics").text


def test_every_reply_has_an_id_and_its_time(server):
    reply = server.client.get("/v1/models/absent", headers={"x-request-id": "not valid"})
    assert re.fullmatch(r"\w+-\d+", reply.headers["x-request-id"])
    assert re.fullmatch(r"total;dur=[\d.]+", reply.headers["server-timing"])
