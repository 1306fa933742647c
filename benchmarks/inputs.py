"""Fits and transforms in other formats, spellings and shapes."""

import io
import json

import numpy as np
import pandas as pd

from benchmarks.data import as_json, as_npy, names, table, with_gaps
from benchmarks.servers import race

FIT = "/v1/models?store=false&n_components=3"


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


WRITERS = {
    "CSV": ("text/csv", lambda frame: frame.to_csv(index=False).encode()),
    "JSON Lines": (
        "application/x-ndjson",
        lambda frame: frame.to_json(orient="records", lines=True).encode(),
    ),
    "Parquet": ("application/vnd.apache.parquet", lambda frame: saved(frame.to_parquet)),
    "Arrow": ("application/vnd.apache.arrow.file", lambda frame: saved(frame.to_feather)),
    "npy": ("application/x-npy", lambda frame: as_npy(np.ascontiguousarray(frame))),
}


def fit(arena, name, body, content_type="application/json", path=FIT, **checks):
    small = len(body) < 50_000
    name += "" if small else f", {len(body) / 1e6:.0f} MB"
    return race(
        f"fit {name}", arena.pair(path, body, content_type, "ddof=0"), 2, small=small, **checks
    )


def formats(arena):
    for rows in (table(150, 4).round(1), table(54_000, 100)):
        frame = pd.DataFrame(rows, columns=names(rows.shape[1]))
        for name, (content_type, write) in WRITERS.items():
            yield fit(arena, "{:,} × {}, ".format(*rows.shape) + name, write(frame), content_type)


def json_forms(arena):
    rows, size = table(20_000, 100, seed=2), "20,000 × 100, "
    yield fit(arena, size + "integers", as_json((rows * 10).astype(int)))
    yield fit(arena, size + "four decimals", as_json(rows.round(4)))
    yield fit(
        arena, size + "pretty-printed", json.dumps({"data": rows.tolist()}, indent=2).encode()
    )
    yield fit(
        arena,
        size + "names and options after data",
        as_json(rows, columns=names(100), whiten=False),
    )
    yield fit(
        arena,
        size + "records",
        as_json([dict(zip(names(100), row, strict=True)) for row in rows.tolist()]),
    )

    gaps = as_json(with_gaps(rows, 0.001))
    requests = arena.pair(f"{FIT}&missing=mean", gaps, ours="ddof=0")
    yield race(f"fit {size}0.1% null", requests, 2, small=False)
    requests = {
        "pcaserve": requests["pcaserve"],
        "dense": arena.pair(FIT, as_json(rows))["pcaserve"],
    }
    yield race("the same, against our fit without nulls", requests, 0.5, small=False, field=None)

    row = table(1, 52, seed=2)
    for name, body in {
        "named and reordered": as_json(row[:, ::-1], columns=names(52)[::-1]),
        "a record": as_json([dict(zip(names(52), row[0].tolist(), strict=True))]),
    }.items():
        yield race(
            f"transform 1 × 52, {name}", arena.applying("transform", 52, body), 2, small=True
        )


def shapes(arena):
    random, npy = np.random.default_rng(3), "application/x-npy"
    yield fit(arena, "200,000 × 100, JSON", as_json(table(200_000, 100)))
    yield fit(arena, "1,000,000 × 4, JSON", as_json(table(1_000_000, 4).round(3)))
    # Here scikit-learn's default is a rough randomized solver, so the answers aren't compared.
    yield fit(arena, "200 × 20,000, JSON", as_json(table(200, 20_000)), field=None)
    yield fit(
        arena,
        "3,000 × 2,000, flat spectrum, npy",
        as_npy(random.standard_normal((3000, 2000))),
        npy,
        field=None,
    )
    graded = (
        random.standard_normal((100_000, 50))
        * np.logspace(0, -6, 50)
        @ random.standard_normal((50, 50))
    )
    name = "100,000 × 50, ill-conditioned, all components, npy"
    yield fit(arena, name, as_npy(graded), npy, "/v1/models?store=false", field=None)
