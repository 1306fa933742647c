"""Fits and transforms over HTTP."""

import numpy as np

from benchmarks.data import as_json, as_npy, table
from benchmarks.measure import Row, added_memory
from benchmarks.servers import MODELS, Request, infer_body


def transform_request(arena, who, rows):
    model = arena.model(who, rows.shape[1])
    if who == "mlserver":
        return Request(arena[who], f"/v2/models/{model}/infer", infer_body(rows))
    return Request(arena[who], f"/v1/models/{model}/transform", as_json(rows))


def transforms(arena):
    for count, columns, target in [
        (1, 52, 6),
        (1, 768, 5),
        (8, 384, 2),
        (17, 384, 2),
        (64, 384, 2),
        (256, 768, 2.5),
    ]:
        rows = table(count, columns, seed=1)
        contenders = arena.among("tuned", "usual", "mlserver")
        requests = {who: transform_request(arena, who, rows) for who in contenders}
        name = f"transform {count} × {columns} → {MODELS[columns]}"
        yield arena.race(f"{name}, JSON", requests, target, small=True)

    ours = requests["pcaserve"]
    path, body = f"{ours.path}?format=npy&dtype=float32", as_npy(rows.astype(np.float32))
    binary = {"pcaserve": Request(ours.server, path, body, "application/x-npy")}
    binary["tuned"] = requests["tuned"]
    yield arena.race(f"{name}, float32 npy against JSON", binary, 15, small=True, tolerance=1e-5)


def fits(arena):
    def requests(body, query, server=arena.__getitem__):
        contenders = arena.among("tuned", "usual")
        return {who: Request(server(who), arena.fit_path(who, query), body) for who in contenders}

    small, large = as_json(table(150, 4).round(1)), as_json(table(20_000, 100))
    yield arena.race("fit 150 × 4, not stored", requests(small, "store=false"), 4, small=True)
    yield arena.race(
        "fit 150 × 4, stored (peers: in memory)", requests(small, "store=true"), 2, small=True
    )
    name = f"fit 20,000 × 100, k = 10, {len(large) / 1e6:.0f} MB of JSON"
    yield arena.race(name, requests(large, "n_components=10"), 4, small=False)

    memory = {}
    for who in arena.among("tuned", "usual"):
        with arena.new(who) as fresh:
            Request(fresh, "/v1/models", small).send()
            memory[who] = added_memory(
                fresh, Request(fresh, "/v1/models?n_components=10", large).send
            )
    yield Row("memory that this fit adds", memory, 3, "MB")
