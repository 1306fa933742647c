"""Workers that die, and replicas that are restarted behind the proxy."""

import errno
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from pcaserve.api.server import SHUTDOWN_SECONDS
from tests.support.api import Api, npy
from tests.support.matrices import R, correlated
from tests.support.server import HttpServer, free_port, pcaserve, program, wait_until

NGINX_CONF = Path(__file__).parents[2] / "deploy/nginx.conf"


def workers_of(server):
    workers = set()
    for child in psutil.Process(server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "--multiprocessing-fork" in child.cmdline():
                workers.add(child)
    return workers


def test_sigterm_after_a_worker_has_died(tmp_path):
    with pcaserve(tmp_path, workers=2) as server:
        worker = workers_of(server).pop()
        worker.suspend()  # as when it runs out of memory: first it stands still, then it is killed
        with suppress(psutil.TimeoutExpired):
            worker.wait(2)
        worker.kill()
        server.process.terminate()
        assert server.process.wait(SHUTDOWN_SECONDS) == 0


def test_a_dead_worker_is_replaced(tmp_path):
    with pcaserve(tmp_path, workers=2) as server:
        first = workers_of(server)
        for worker in first:
            worker.kill()
        wait_until(lambda: len(workers_of(server) - first) == 2, "new workers")
        wait_until(server.is_ready, "an answer")
        Api(server.client).fit(R)


def test_a_worker_that_holds_the_gil_for_too_long_ends():
    script = """
import ctypes, multiprocessing, threading
from pcaserve.api import server

def freeze():
    threading.Thread(target=server._end_if_orphaned_or_frozen, daemon=True).start()
    threading.Event().wait(0.5)
    ctypes.PyDLL(None).sleep(30)

server.FROZEN_SECONDS = 1
worker = multiprocessing.get_context("fork").Process(target=freeze)
worker.start()
worker.join()
print(worker.exitcode)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout == b"1\n"


def test_workers_end_with_their_supervisor(tmp_path):
    with pcaserve(tmp_path, workers=2) as server:
        server.process.send_signal(signal.SIGKILL)
        wait_until(lambda: not server.is_ready(), "the workers to stop", 20)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_port_closes_first_and_an_open_connection_gets_a_last_reply(tmp_path, workers):
    def is_refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) == errno.ECONNREFUSED

    with pcaserve(tmp_path, workers=workers) as server:  # its client has a connection open
        server.process.terminate()
        wait_until(is_refused, "the port to close")
        assert server.client.get("/healthz").status_code == 200
        server.process.wait(SHUTDOWN_SECONDS)
        assert "Traceback" not in server.log()


def nginx(folder, replicas):
    """With the shipped configuration, but for its addresses."""
    port = free_port()
    site = NGINX_CONF.read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    for number, replica in enumerate(replicas, 1):
        site = site.replace(f"replica-{number}:8000", f"127.0.0.1:{replica.port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}"
        f" http {{ access_log off; {folders}\n{site} }}"
    )
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return HttpServer(command, port)


@pytest.mark.parametrize("workers", [1, 2])
def test_replicas_restart_in_turn_and_no_request_fails(tmp_path, workers):
    statuses, is_over = [], threading.Event()

    def keep_calling(method, path, body=None):
        with httpx.Client(base_url=proxy.url, timeout=60, trust_env=False) as client:
            while not is_over.is_set():
                statuses.append(client.request(method, path, content=body).status_code)

    with ExitStack() as stack:
        replicas = [
            stack.enter_context(pcaserve(tmp_path / "store", workers=workers)) for _ in range(2)
        ]
        proxy = stack.enter_context(nginx(tmp_path, replicas))
        model = f"/v1/models/{Api(proxy.client).fit(R)['id']}"
        calls = [
            ("GET", model),
            ("POST", "/v1/models", npy(R)),
            ("POST", "/v1/models?stream=true", npy(R)),
            ("POST", "/v1/models?scores=false", npy(correlated(20_000, 10))),
            *[("POST", f"{model}/transform", npy(R))] * 4,
        ]
        threads = stack.enter_context(ThreadPoolExecutor(len(calls)))
        stack.callback(is_over.set)
        clients = [threads.submit(keep_calling, *call) for call in calls]
        for replica in replicas:
            enough = len(statuses) + 100
            wait_until(lambda enough=enough: len(statuses) > enough, "some load")
            replica.process.terminate()
            replica.process.wait(SHUTDOWN_SECONDS)
            replica.start()
        is_over.set()
        for client in clients:
            client.result()
    assert set(statuses) == {200, 201}, Counter(statuses)
