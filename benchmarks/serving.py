"""One-row transforms under other settings, delays that have a bound, and starting up."""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import orjson

from benchmarks.core import transform_request
from benchmarks.data import as_json, names, table
from benchmarks.measure import Row, alternate
from benchmarks.servers import Request, training
from pcaserve.engine.machine import usable_cpus
from pcaserve.models.ids import new_id
from tests.support import faults
from tests.support.server import RedisServer, pcaserve

ROW = table(1, 52, seed=1)


def transform_on(server, headers=None):
    fit = Request(
        server, "/v1/models?n_components=9&ddof=0", as_json(training(52)), headers=headers or {}
    )
    path = f"/v1/models/{orjson.loads(fit.send())['id']}/transform"
    return Request(server, path, as_json(ROW), headers=fit.headers)


def settings(arena):
    store, tuned = arena.folder / "other-store", transform_request(arena, "tuned", ROW)
    for name, server, headers in [
        ("keys on", pcaserve(store, "--api-keys", "team:key"), {"Authorization": "Bearer key"}),
        (f"{usable_cpus()} workers against 1", pcaserve(store, workers=usable_cpus()), None),
        ("read from the disk each time", pcaserve(store, "--cache-mb", 0), None),
    ]:
        with server:
            requests = {"pcaserve": transform_on(server, headers), "tuned": tuned}
            yield arena.race(f"transform 1 × 52, {name}", requests, 2, small=True)
    with RedisServer(arena.folder) as redis, pcaserve(redis.url) as server:
        requests = {"pcaserve": transform_on(server), "directory": transform_on(arena["pcaserve"])}
        yield arena.race(
            "transform 1 × 52, Redis against our directory", requests, 1 / 1.5, small=True
        )


def delays(arena):
    server = arena["pcaserve"]
    small, rows = transform_on(server), table(106_000, 100)
    labelled = as_json([[*row, "label"] for row in rows.tolist()])
    for name, body in (("numbers", as_json(rows)), ("numbers and labels", labelled)):
        waits = []

        def probe(_, waits=waits):
            for call in (small.send, lambda: server.client.get("/healthz")):
                start = time.perf_counter()
                call()
                waits.append(time.perf_counter() - start)

        with faults.repeating(probe, 1):
            for _ in range(3):
                faults.post_large(server, body)
        name = (
            f"slowest probe or one-row transform during a fit of {len(body) / 1e6:.0f} MB of {name}"
        )
        yield Row(name, {"pcaserve": max(waits), "allowed": 0.25}, 1)

    body = as_json(table(10_000, 50))
    model = orjson.loads(Request(server, "/v1/models?n_components=5&alpha=0.01", body).send())["id"]
    report = Request(server, f"/v1/models/{model}/report", body)
    yield Row("report, 10,000 × 50", alternate({"pcaserve": report.send}) | {"allowed": 2}, 1)

    with pcaserve(arena.folder / "many") as server:
        Request(server, "/v1/models", as_json(table(5, 3))).send()
        (file,) = arena.folder.glob("many/*/models/*")
        data = file.read_bytes()
        for _ in range(100_000):
            file.with_stem(new_id()).write_bytes(data)
        page = alternate({"pcaserve": lambda: server.client.get("/v1/models").raise_for_status()})
    yield Row("a page of 100 among 100,000 models", page | {"allowed": 0.25}, 1)


def starts(arena):
    def python(*arguments):
        command = [sys.executable, *arguments]
        return partial(subprocess.run, command, check=True, capture_output=True)

    def first_answer(who):
        started = time.perf_counter()
        with arena.new(who) as server:
            Request(server, "/v1/models", as_json(table(150, 4))).send()
            return time.perf_counter() - started

    scikit = "from sklearn.decomposition import PCA"
    calls = {"pcaserve": python("-c", "import pcaserve"), "scikit-learn": python("-c", scikit)}
    yield Row("start Python and import", alternate(calls, 5), 2)

    rows = "[[1, 2], [2, 1], [4, 4]]"
    calls = {
        "pcaserve": python("-c", f"import pcaserve; pcaserve.fit({rows})"),
        "scikit-learn": python("-c", f"{scikit}; PCA().fit({rows})"),
    }
    yield Row("start Python and fit", alternate(calls, 5), 2)

    large = arena.folder / "large.csv"
    np.savetxt(large, table(200_000, 30), "%.4f", ",", header=",".join(names(30)), comments="")
    small = arena.folder / "small.csv"
    small.write_text("".join(large.read_text().splitlines(keepends=True)[:151]))
    script = f"import pandas, sys; {scikit}; PCA().fit(pandas.read_csv(sys.argv[1]))"
    for size, file in (("150 × 30", small), ("200,000 × 30", large)):
        calls = {
            "pcaserve": python("-m", "pcaserve", "fit", file, "-o", arena.folder / "model.npy"),
            "pandas and scikit-learn": python("-c", script, file),
        }
        yield Row(f"`pcaserve fit`, {size}, CSV", alternate(calls, 5), 2)

    times = {"pcaserve": [], "tuned": []}
    for who in [*times] * 5:
        times[who].append(first_answer(who))
    yield Row(
        "start a server and get a fit", {who: np.median(each) for who, each in times.items()}, 2
    )
