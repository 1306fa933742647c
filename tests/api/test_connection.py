"""Large bodies bypass the HTTP parser, so their edges are tested on raw sockets."""

import http.client
import json
import socket
import time

import numpy as np
import pytest

from tests.support.api import npy
from tests.support.matrices import close, correlated
from tests.support.server import pcaserve

ROWS = correlated(60_000, 20)
BODY = npy(ROWS)
PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
QUERIES = ["scores=false", "stream=true"]


def post(query, body):
    head = f"POST /v1/models?store=false&{query} HTTP/1.1\r\nHost: localhost\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), 20)


def next_reply(file):
    status = int(file.readline().split()[1])
    return status, json.loads(file.read(int(http.client.parse_headers(file)["content-length"])))


@pytest.mark.parametrize("query", QUERIES)
def test_requests_that_follow_at_once_are_answered(server, query):
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(post(query, BODY) * 2 + PROBE)
        for _ in range(2):
            close(next_reply(replies)[1]["mean"], ROWS.mean(axis=0))
        assert next_reply(replies) == (200, {"status": "ok"})


def test_a_request_within_a_refused_stream_is_only_data(server):
    body = b"a,b\n1,2\n3,4,5\n" + b"6,7\n" * 6_000_000 + b"GET /metrics HTTP/1.1\r\n\r\n"
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(post("stream=true", body) + PROBE)
        assert next_reply(replies)[1]["code"] == "ragged_row"
        assert next_reply(replies) == (200, {"status": "ok"})


@pytest.mark.parametrize("query", QUERIES)
def test_an_upload_that_stops_half_way(tmp_path, query):
    request = post(query, BODY)
    with pcaserve(tmp_path, "--stall-seconds", 0.5, "--memory-mb", 250) as server:
        for sent in (200, 300_000, 5_000_000) * 3:
            with connect(server) as connection:
                connection.sendall(request[:sent])
        with connect(server) as connection, connection.makefile("rb") as replies:
            for at in range(0, len(request), 2_000_000):  # slow, but not stalled
                connection.sendall(request[at : at + 2_000_000])
                time.sleep(0.2 * (at + 2_000_000 < len(request)))
            assert next_reply(replies)[0] == 200
            connection.sendall(request[:5_000_000])
            assert next_reply(replies)[0] == 408
        assert "Traceback" not in server.log()


def test_an_idle_connection_is_closed(tmp_path):
    with pcaserve(tmp_path, "--stall-seconds", 0.2) as server, connect(server) as connection:
        connection.sendall(PROBE)
        with connection.makefile("rb") as replies:
            assert next_reply(replies)[0] == 200
            assert replies.read() == b""


def test_raw_utf8_in_a_query_is_explained(server):
    with connect(server) as connection:
        connection.sendall(post("label=Größe", b"[[1]]"))
        assert b"percent-encode" in connection.recv(1000)


def test_a_connection_outlives_many_refused_streams(server):
    with connect(server) as connection, connection.makefile("rb") as replies:
        for _ in range(30):
            connection.sendall(post("stream=true", b"PK\3\4" + b"1,2\n" * 2_250_000))
            assert next_reply(replies)[0] == 415


@pytest.mark.parametrize(
    ("cell", "wanted"),
    [("2.5", 200), ("null", 200), ("[1]", "not_a_number"), ("1,1", "ragged_row")],
)
def test_json_that_arrives_in_pieces(server, cell, wanted):
    rows = ROWS[:20_000].copy()
    rows[15_000, 3] = 2.5
    body = json.dumps({"data": rows.tolist(), "missing": "drop"}).replace(" 2.5,", f"{cell},")
    request = post("scores=false", body.encode())
    with connect(server) as connection, connection.makefile("rb") as replies:
        for at in range(0, len(request), 777_777):
            connection.sendall(request[at : at + 777_777])
            time.sleep(0.01)
        status, reply = next_reply(replies)
    if wanted == 200:
        kept = np.delete(rows, [15_000] * (cell == "null"), axis=0)
        assert (status, reply["n_samples"]) == (200, len(kept))
        close(reply["mean"], kept.mean(axis=0))
    else:
        assert (reply["code"], reply["row"]) == (wanted, 15_000)


def test_an_abandoned_json_upload_gives_its_memory_back(tmp_path):
    request = post("scores=false", json.dumps(ROWS.tolist()).encode())
    with pcaserve(tmp_path, "--memory-mb", 250) as server:
        for _ in range(8):
            with connect(server) as connection:
                connection.sendall(request[:-1000])
        with connect(server) as connection, connection.makefile("rb") as replies:
            connection.sendall(request)
            assert next_reply(replies)[0] == 200
        assert "Traceback" not in server.log()
