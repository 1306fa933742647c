"""Large bodies bypass the HTTP parser, so their edges are tested on raw sockets."""

import http.client
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.api import npy
from tests.support.matrices import close, correlated
from tests.support.server import TcpServer, free_port, pcaserve, program, wait_until

ROWS = correlated(60_000, 20)
BODY = npy(ROWS)
PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
QUERIES = ["scores=false", "stream=true"]
UPGRADE = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
CHUNKED = "Transfer-Encoding: chunked\r\n"
EXPECT = "Expect: 100-continue\r\n"
CLOSE = "Connection: close\r\n"


def post(query, body, headers=""):
    head = f"POST /v1/models?store=false&{query} HTTP/1.1\r\nHost: localhost\r\n{headers}"
    if CHUNKED in headers:
        return f"{head}\r\n{len(body):x}\r\n".encode() + body + b"\r\n0\r\n\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def head_and_body(request):
    head, blank, body = request.partition(b"\r\n\r\n")
    return head + blank, body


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


@pytest.mark.parametrize("framing", ["", CHUNKED])
@pytest.mark.parametrize("count", [30, len(ROWS)])
def test_requests_that_follow_an_offer_to_upgrade(server, framing, count):
    request = post("scores=false", npy(ROWS[:count]), UPGRADE + framing)
    probe = PROBE.replace(b"Host", UPGRADE.encode() + b"Host")
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(request * 2 + probe + PROBE)
        for _ in range(2):
            close(next_reply(replies)[1]["mean"], ROWS[:count].mean(axis=0))
        for _ in range(2):
            assert next_reply(replies) == (200, {"status": "ok"})


def test_a_tunnel_is_refused(server):
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"CONNECT /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" + PROBE)
        assert replies.read().startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("framing", ["", CHUNKED])
@pytest.mark.parametrize("sends_body", [False, True])
def test_a_body_that_was_not_asked_for_ends_the_connection(server, framing, sends_body):
    """The client may send that body or its next request, and nothing tells which."""
    head, body = head_and_body(post("scaling=odd", PROBE * 100_000, EXPECT + framing))
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(head)
        assert replies.readline().startswith(b"HTTP/1.1 422")
        headers = http.client.parse_headers(replies)
        assert headers["connection"] == "close"
        connection.sendall(body * sends_body + PROBE)
        assert len(replies.read()) == int(headers["content-length"])


def test_a_body_that_was_asked_for_keeps_the_connection(server):
    head, body = head_and_body(post("scores=false", BODY, EXPECT))
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(head)
        assert replies.readline() + replies.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body + PROBE)
        assert [next_reply(replies)[0] for _ in range(2)] == [200, 200]


@pytest.mark.parametrize(("query", "status"), [("stream=true", b"415"), ("label=Größe", b"400")])
def test_a_last_reply_outlasts_the_upload(server, query, status):
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(post(query, b"PK\3\4" + bytes(60_000_000), CLOSE))
        assert replies.read().split()[1] == status


@pytest.mark.parametrize("headers", ["", CLOSE])
def test_a_refused_body_is_not_read_for_ever(tmp_path, headers):
    head = (
        f"POST /v1/models HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**15}\r\n{headers}\r\n"
    )
    with pcaserve(tmp_path, "--stall-seconds", 0.3) as server, connect(server) as connection:
        connection.sendall(head.encode())
        with pytest.raises(ConnectionError):
            wait_until(lambda: connection.sendall(bytes(100_000)), "the server to hang up", 20)


def test_a_refused_body_does_not_delay_a_shutdown(tmp_path):
    with pcaserve(tmp_path) as server, connect(server) as connection:
        connection.sendall(post("scaling=odd", BODY, CLOSE)[:1000])
        assert connection.recv(1000).startswith(b"HTTP/1.1 422")
        server.process.terminate()
        server.process.wait(15)


@pytest.mark.parametrize("count", [30, 20_000])
def test_http_1_0_gets_no_chunks(server, count):
    command = [program("curl"), "-sS", "--noproxy", "*", "--http1.0", "--raw", "--include"]
    command += ["-H", EXPECT.strip(), "--expect100-timeout", "0.1", "--data-binary", "@-"]
    command += [f"{server.url}/v1/models?store=false&n_components=5&scores=true"]
    output = subprocess.check_output(command, input=npy(ROWS[:count]), timeout=60)
    head, body = head_and_body(output)
    assert head.split()[1] == b"200"
    assert b"transfer-encoding" not in head
    assert np.shape(json.loads(body)["scores"]) == (count, 5)


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with pcaserve(tmp_path_factory.mktemp("store"), "--stall-seconds", 1) as running:
        yield running
        assert "Traceback" not in running.log()


def large_reply(connection, version=b"HTTP/1.1"):
    connection.sendall(post("n_components=20&scores=true", BODY).replace(b"HTTP/1.1", version, 1))
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply


def test_a_slow_reader_gets_the_whole_reply(impatient):
    """It takes 480 KB in each stall time, as a reader at 16 KB/s does by default."""
    with connect(impatient) as connection, large_reply(connection) as reply:
        start = b""
        for _ in range(60):
            start += reply.read(48_000)
            time.sleep(0.1)
        assert len(json.loads(start + reply.read())["scores"]) == len(ROWS)


@pytest.mark.parametrize("version", [b"HTTP/1.1", b"HTTP/1.0"])
def test_a_reader_that_stops_is_cut_off_and_can_tell(impatient, version):
    with connect(impatient) as connection, large_reply(connection, version) as reply:
        time.sleep(5)
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            reply.read()


@pytest.fixture(scope="module")
def waiting_app():
    port = free_port()
    command = [sys.executable, "-m", "tests.support.waiting_app", port]
    with TcpServer(command, port, cwd=Path(__file__).parents[2]) as running:
        yield running


@pytest.mark.parametrize("headers", ["", CHUNKED, UPGRADE, EXPECT, CLOSE])
@pytest.mark.parametrize(
    ("size", "following"),
    [(10, b""), (5_000_000, b""), (10, PROBE)],
    ids=["small", "large", "pipelined"],
)
def test_an_application_hears_that_its_client_has_gone(waiting_app, headers, size, following):
    start = len(waiting_app.log())
    with connect(waiting_app) as connection:
        connection.sendall(post("", bytes(size), headers) + following)
        wait_until(lambda: "read" in waiting_app.log()[start:], "the body", 10)
        time.sleep(0.05)
        assert "gone" not in waiting_app.log()[start:]
    wait_until(lambda: "gone" in waiting_app.log()[start:], "the disconnect", 5)
    assert "gone after 0 other messages" in waiting_app.log()[start:]
