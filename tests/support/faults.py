"""Faults and load against real processes. The tests run each briefly, and `make faults` at length.

Each asserts what must hold, and returns figures.
"""

import http.client
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import orjson
import psutil

from pcaserve.store import writer_process
from tests.support.api import Api, npy
from tests.support.matrices import close, correlated
from tests.support.server import RedisServer, pcaserve


@contextmanager
def repeating(work, threads):
    """Call `work(random)` over and over on each thread, and raise what any call raises."""
    over = threading.Event()

    def repeat(seed):
        random = np.random.default_rng(seed)
        while not over.is_set():
            work(random)

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat, seed) for seed in range(threads)]
        try:
            yield
        finally:
            over.set()
    for each in running:
        each.result()


def resident_bytes(server):
    parent = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))


def kill_during_fits(server, victim, kills):
    acknowledged = []

    def fit(random):
        rows = random.standard_normal((30, 8))
        try:
            reply = server.client.post("/v1/models", content=npy(rows))
        except httpx.TransportError:
            return time.sleep(0.02)
        assert reply.status_code in (201, 503), reply.text
        if reply.is_success:
            return acknowledged.append((reply.json()["id"], rows[0], reply.json()["scores"][:1]))
        return time.sleep(0.02)

    with repeating(fit, 4):
        for pause in np.random.default_rng(0).uniform(0.1, 0.4, kills):
            time.sleep(pause)
            victim.kill()
            victim.start()
    api, path = Api(server.client), "/v1/models?limit=1000"
    assert len(acknowledged) > kills
    for model_id, row, scores in acknowledged:
        close(api.post(f"/v1/models/{model_id}/transform", row)["scores"], scores)
    while path:
        page = api.get(path)
        assert not any("error" in model for model in page["models"])
        path = page["next"]
    return {"kills": kills, "acknowledged models, all intact": len(acknowledged)}


def server_kills(folder, kills):
    with pcaserve(folder, "--access-log=false", workers=2) as server:
        return kill_during_fits(server, server, kills)


def redis_kills(folder, kills):
    with RedisServer(folder) as redis, pcaserve(redis.url, "--access-log=false") as server:
        return kill_during_fits(server, redis, kills)


@contextmanager
def small_disk(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def full_disk(folder):
    """`folder` is on a small file system."""
    rows, made = correlated(200, 100), []
    with pcaserve(folder) as server:
        api = Api(server.client)
        while (reply := api.request("POST", "/v1/models", rows)).is_success and len(made) < 500:
            made.append(reply.json())
        assert (reply.status_code, reply.json().get("code")) == (507, "store_full")
        for model in made:
            close(api.apply(model, "transform", rows)["scores"], model["scores"])
        assert api.request("DELETE", f"/v1/models/{made[0]['id']}").status_code == 204
        api.fit(rows)
    return {"models before the 507, all intact": len(made)}


def json_of_size(megabytes):
    rows = correlated(int(megabytes * 1e6 / 1880), 100)
    return orjson.dumps({"data": rows}, option=orjson.OPT_SERIALIZE_NUMPY)


def post_large(server, body):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", "/v1/models?n_components=10", body)
    with connection.getresponse() as reply:
        reply.read()
    connection.close()
    return reply.status


def overload(server, megabytes, rounds):
    body, peak = json_of_size(megabytes), [0]

    def sample(_):
        peak.append(resident_bytes(server))
        time.sleep(0.01)

    def workers():
        children = psutil.Process(server.process.pid).children()
        return {each.pid for each in children if writer_process.__name__ not in each.cmdline()}

    before = workers()
    with repeating(sample, 1), ThreadPoolExecutor(8) as clients:
        statuses = Counter(clients.map(lambda _: post_large(server, body), range(8 * rounds)))
    assert statuses[201]
    assert set(statuses) <= {201, 429}
    assert workers() == before
    return {"statuses": dict(statuses), "peak MB": max(peak) // 10**6}


def soak(folder, seconds):
    """Models are made, used and deleted in several formats, and each answer checked by numpy."""
    rounds, sizes = Counter(), []

    def life_cycle(random):
        count, width = int(random.choice([20, 200, 5000])), int(random.integers(3, 15))
        rows = correlated(count, width, int(random.integers(2**32)))
        form = random.choice(["npy", "json", "csv"])
        text = "\n".join(",".join(map(repr, row)) for row in rows.tolist()) if form == "csv" else ""
        model = api.fit({"npy": rows, "json": {"data": rows}, "csv": text}[form], n_components=2)
        z = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
        close(model["singular_values"], np.linalg.svd(z, compute_uv=False)[:2])
        components = np.array(model["components"])
        residuals = z[:9] - z[:9] @ components.T @ components
        close(api.apply(model, "transform", rows[:9].tolist())["scores"], z[:9] @ components.T)
        close(api.apply(model, "diagnose", rows[:9])["spe"], (residuals**2).sum(axis=1), 1e-8)
        close(api.post("/v1/correlation", rows)["correlation"], np.corrcoef(rows.T))
        api.refused("/v1/models", "[[1,2],[3]]")
        assert api.request("DELETE", f"/v1/models/{model['id']}").status_code == 204
        rounds[form] += 1

    with pcaserve(folder, "--cache-mb", 4, workers=2) as server:
        api = Api(server.client)
        with repeating(life_cycle, 4):
            for _ in range(10):
                time.sleep(seconds / 10)
                sizes.append(resident_bytes(server) // 10**6)
        assert not api.get("/v1/models")["models"]
    assert rounds.total()
    return {"requests, all right": 6 * rounds.total(), "MB after each tenth": sizes}
