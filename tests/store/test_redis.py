import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import redis

from pcaserve.errors import UnavailableError
from pcaserve.store import open_store
from pcaserve.store.redis import TIMEOUT_SECONDS
from tests.support.api import Api, npy
from tests.support.matrices import R, close, correlated
from tests.support.server import RedisServer, pcaserve, wait_until


def test_an_outage_gives_503_and_heals(tmp_path):
    with RedisServer(tmp_path) as store, pcaserve(store.url) as server:
        api = Api(server.client)
        model = api.fit(R)
        api.apply(model, "transform", R)
        store.kill()
        time.sleep(0.05)
        for path in ("/v1/models", f"/v1/models/{model['id']}/transform"):
            assert api.request("POST", path, R).headers["retry-after"]
            api.refused(path, R, 503)
        api.refused("/readyz", status=503, verb="GET")
        api.get("/healthz")
        api.fit(R, store=False)
        store.start()
        api.get("/readyz")
        close(api.apply(model, "transform", R)["scores"], model["scores"])


def test_a_full_redis_refuses_fits_and_allows_deletes(tmp_path):
    with RedisServer(tmp_path) as store, pcaserve(store.url) as server:
        api = Api(server.client)
        model = api.fit(R)
        with redis.Redis.from_url(store.url) as client:
            client.config_set("maxmemory", 1)
        assert api.refused("/v1/models", R, 507)["code"] == "store_full"
        assert api.request("DELETE", f"/v1/models/{model['id']}").status_code == 204


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--maxmemory-policy", "allkeys-lru"], "evict"),
        (["--appendonly", "no", "--save", ""], "on disk"),
    ],
)
def test_a_redis_that_would_lose_models_is_refused(tmp_path, flags, words):
    with RedisServer(tmp_path, *flags) as store, pytest.raises(UnavailableError, match=words):
        open_store(store.url)


def test_a_failover_gives_503_and_heals(tmp_path):
    # The link stands for a DNS name: once it moves, only new connections reach the new primary.
    address = tmp_path / "primary"
    with ExitStack() as stack:

        def node(name, *flags):
            (tmp_path / name).mkdir()
            flags += ("--unixsocket", "socket", "--repl-diskless-sync-delay", 0)
            running = stack.enter_context(RedisServer(tmp_path / name, *flags))
            return running.port, stack.enter_context(redis.Redis.from_url(running.url))

        old_port, old = node("old")
        new_port, new = node("new", "--replicaof", "127.0.0.1", old_port)
        address.symlink_to("old/socket")
        api = Api(stack.enter_context(pcaserve(f"unix://{address}")).client)
        with ThreadPoolExecutor(8) as clients:  # so that there are several connections
            models = list(clients.map(api.fit, [R] * 32))
        wait_until(lambda: new.dbsize() == old.dbsize(), "the replica to catch up")

        new.replicaof("NO", "ONE")
        old.replicaof("127.0.0.1", new_port)
        api.refused("/v1/models", R, 503)
        api.refused("/readyz", status=503, verb="GET")

        address.unlink()
        address.symlink_to("new/socket")
        api.request("GET", "/readyz")  # may still find a connection to the old one
        with ThreadPoolExecutor(8) as clients:
            list(clients.map(api.fit, [R] * 32))
        for model in models:
            close(api.apply(model, "transform", R)["scores"], model["scores"])


@pytest.fixture
def stalled(tmp_path):
    """A Redis that answers nothing, and its server."""
    with RedisServer(tmp_path) as store, pcaserve(store.url) as server:
        Api(server.client).fit(R)
        store.process.send_signal(signal.SIGSTOP)
        yield store, server


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/metrics", None),
        ("GET", "/openapi.json", None),
        ("POST", "/v1/standardize", npy(correlated(2000, 10))),
    ],
    ids=["metrics", "reference", "standardize"],
)
def test_calls_that_need_no_store_pass_those_that_wait_for_it(stalled, method, path, body):
    _, server = stalled
    with ExitStack() as stack:
        waiting = []
        for _ in range(100):  # more than any pool has threads
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            connection.sendall(b"GET /v1/models HTTP/1.1\r\nHost: localhost\r\n\r\n")
            waiting.append(connection)
        time.sleep(0.5)  # for the server to read them
        assert server.client.request(method, path, content=body).status_code == 200
        answered, _, _ = select.select(waiting, [], [], 0)
        assert not answered


def test_a_known_stall_gives_503_without_a_wait_and_heals(stalled):
    store, server = stalled
    api = Api(server.client)
    api.refused("/readyz", status=503, verb="GET")
    server.client.timeout = TIMEOUT_SECONDS / 2
    for _ in range(20):
        assert api.refused("/v1/models", R, 503)["code"] == "store_unavailable"
    store.process.send_signal(signal.SIGCONT)
    wait_until(lambda: server.client.get("/readyz").is_success, "recovery")
    api.fit(R)


@pytest.mark.parametrize("policy", ["volatile-lru", "volatile-ttl"])
def test_a_redis_that_evicts_only_keys_with_a_ttl_loses_nothing(tmp_path, policy):
    with (
        RedisServer(tmp_path, "--maxmemory-policy", policy) as running,
        redis.Redis.from_url(running.url) as client,
        pcaserve(running.url) as server,
    ):
        api = Api(server.client)
        models = [api.fit(R), api.fit(R, ttl=600), api.fit(R, headers={"idempotency-key": "1"})]
        api.request("PUT", "/v1/aliases/live", {"model": models[0]["id"]})
        with open_store(running.url).lock("default"):
            keys = set(client.keys())
            client.config_set("maxmemory", 1)
            assert api.refused("/v1/models", R, 507)["code"] == "store_full"
            assert set(client.keys()) == keys
        assert client.info("stats")["evicted_keys"] == 0
        assert api.request("DELETE", f"/v1/models/{models[1]['id']}").status_code == 204


def test_a_lock_whose_holder_died_is_taken_over_in_time(tmp_path, monkeypatch):
    monkeypatch.setattr("pcaserve.store.redis.LOCK_SECONDS", 0.3)
    with RedisServer(tmp_path) as running, redis.Redis.from_url(running.url) as client:
        store = open_store(running.url)
        late = store.lock("t")
        late.__enter__()
        with store.lock("t"):
            with pytest.raises(UnavailableError):
                late.__exit__(None, None, None)
            assert client.exists("pcaserve:t:lock")


def test_the_lock_of_an_older_replica_is_respected(tmp_path):
    with RedisServer(tmp_path) as running, redis.Redis.from_url(running.url) as client:
        older = client.lock("pcaserve:t:lock", timeout=0.5)
        started = time.monotonic()
        older.acquire()
        with open_store(running.url).lock("t"):
            assert time.monotonic() - started > 0.49
            assert not older.acquire(blocking=False)
