"""Every other endpoint, small and large, beside its numpy or scikit-learn equivalent."""

import numpy as np
import orjson

from benchmarks.core import transform_request
from benchmarks.data import as_json, table, with_gaps
from benchmarks.servers import MODELS, Request, infer_body

SIZES = {(150, 4): True, (20_000, 100): False}  # is it small?


def steps(arena):
    for (count, columns), small in SIZES.items():
        rows, size = table(count, columns).round(1 if small else 17), f"{count:,} × {columns}"
        for step, field, ours in [
            ("standardize", "z", "ddof=0"),
            ("normalize", "normalized", ""),
            ("covariance", "covariance", ""),
            ("correlation", "correlation", ""),
            ("svd", "u", ""),
        ]:
            requests = arena.pair(f"/v1/{step}", as_json(rows), ours=ours)
            yield arena.race(f"{step} {size}", requests, 2, small=small, field=field)

        side = 4 if small else 1000
        requests = arena.pair("/v1/eigen", as_json(np.cov(table(2 * side, side).T)))
        yield arena.race(
            f"eigen {side:,} × {side:,}", requests, 2, small=small, field="eigenvalues"
        )

        gaps = with_gaps(table(count, columns) if small else table(5000, 50), 0.05)
        requests = arena.pair("/v1/impute", as_json(gaps), ours="scaling=none")
        yield arena.race(
            "impute {:,} × {}".format(*gaps.shape), requests, 2, small=small, field="data"
        )

        classes = np.arange(count) % 3
        rows = rows + np.random.default_rng(0).normal(size=(3, columns)).round(1)[classes]
        requests = arena.pair("/v1/lda", as_json(np.c_[classes, rows]))
        requests["pcaserve"].path = "/v1/models?method=lda&label=0&store=false"
        yield arena.race(
            f"LDA fit {size}", requests, 2, small=small, tolerance=0.02
        )  # n, or n − classes

        requests["pcaserve"].path = "/v1/models?method=lda&label=0"
        for request in requests.values():
            request.path = f"/v1/models/{orjson.loads(request.send())['id']}/predict"
            request.body = as_json(rows[:1] if small else rows)
        name = f"predict {1 if small else count:,} × {columns}"
        yield arena.race(name, requests, 2, small=small, field="probabilities", tolerance=0.02)


def applying(arena):
    for count in (1, 20_000):
        rows, small = table(count, 52, seed=1), count == 1
        for action, field in (("reconstruct", "data"), ("diagnose", "spe")):
            requests = arena.applying(action, 52, as_json(rows))
            yield arena.race(f"{action} {count:,} × 52", requests, 2, small=small, field=field)
        requests = arena.applying("inverse-transform", 52, as_json(table(count, MODELS[52])))
        yield arena.race(
            f"inverse-transform {count:,} × 9 → 52", requests, 2, small=small, field="data"
        )

    row = as_json(table(1, 52))
    both = {
        who: arena.applying(action, 52, row)["pcaserve"]
        for who, action in (("pcaserve", "diagnose"), ("transform", "transform"))
    }
    yield arena.race(
        "diagnose 1 × 52, against our transform", both, 1 / 1.3, small=True, field=None
    )


def analyses(arena):
    def pair(path, ours, body):
        requests = arena.pair(path, body)
        requests["pcaserve"].path = f"/v1/models?{ours}"
        return requests

    def apply_to(requests, action, rows, query=""):
        for who, request in requests.items():
            model = orjson.loads(request.send())["id"]
            own = f"/v1/models/{model}/{action}?{query}"
            request.path = own if who == "pcaserve" else f"/v1/own/{model}/{action}"
            request.body = as_json(rows)

    for count, columns in [(150, 20), (20_000, 100)]:
        counts, small = np.rint(np.exp(table(count, columns) / 12 + 3)), count < 1000
        ours = "prepare=total:1e4,log2:1,top:10&n_components=3&ddof=0"
        requests = pair("/v1/prepared", f"{ours}&store=false", as_json(counts))
        yield arena.race(f"fit {count:,} × {columns} with three steps", requests, 2, small=small)
        requests = pair("/v1/prepared", ours, as_json(counts))
        apply_to(requests, "transform", rows := counts[:1] if small else counts)
        name = f"transform {len(rows):,} × {columns} with three steps"
        yield arena.race(name, requests, 2, small=small)

    for count in (1, 20_000):
        requests = pair("/v1/monitor", "n_components=9&alpha=0.01&ddof=0", as_json(table(520, 52)))
        rows = table(count, 52, seed=1)
        rows[::10, 3] += 100
        apply_to(requests, "diagnose", rows, "include=causes")
        name = f"diagnose {count:,} × 52 with causes"
        yield arena.race(name, requests, 2, small=count == 1, field="spe")


def updates(arena):
    for (count, columns), small in SIZES.items():
        requests = arena.pair("/v1/incremental", as_json(table(count, columns)))
        requests["pcaserve"].path = "/v1/models?updatable=true&scaling=none"
        for request in requests.values():
            request.path = f"/v1/models/{orjson.loads(request.send())['id']}/update"
            request.body = as_json(table(count, columns, seed=1))
        name = f"update by {count:,} × {columns}, stored (peer: in memory)"
        yield arena.race(name, requests, 2, small=small, field="explained_variance")


def inference(arena):
    if "mlserver" not in arena.peers:
        return
    for count, columns, target in [(1, 52, 4), (1, 768, 4), (256, 768, 2)]:
        rows = table(count, columns, seed=1)
        path = f"/v2/models/{arena.model('pcaserve', columns)}/infer"
        requests = {
            "pcaserve": Request(arena["pcaserve"], path, infer_body(rows)),
            "mlserver": transform_request(arena, "mlserver", rows),
        }
        yield arena.race(f"infer {count} × {columns}, JSON", requests, target, small=True)
