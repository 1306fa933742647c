"""Fits and transforms in other formats, spellings and shapes."""

import gzip
import io
import json
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.data import as_json, as_npy, names, table, with_gaps
from benchmarks.peers.tuned import XLSX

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


def fit(arena, name, body, content_type="application/json", path=FIT, solver="auto", **checks):
    """`solver` is scikit-learn's quickest that gives the right answer."""
    small = len(body) < 50_000
    name += "" if small else f", {len(body) / 1e6:.0f} MB"
    requests = arena.pair(path, body, content_type, "ddof=0")
    requests["tuned"].headers["x-solver"] = solver
    return arena.race(f"fit {name}", requests, 2, small=small, **checks)


def as_frame(rows):
    return pd.DataFrame(rows, columns=names(rows.shape[1]))


def formats(arena):
    for rows in (table(150, 4).round(1), table(54_000, 100)):
        frame, size = as_frame(rows), "{:,} × {}, ".format(*rows.shape)
        for name, (content_type, write) in WRITERS.items():
            yield fit(arena, size + name, write(frame), content_type)


def spreadsheets(arena):
    csv, frame = WRITERS["CSV"][1], as_frame(table(200_000, 30, seed=4).round(4))
    yield fit(arena, "200,000 × 30, CSV", csv(frame), "text/csv")
    yield fit(arena, "the same, gzipped", gzip.compress(csv(frame)), "application/gzip")
    labelled = frame.assign(name=[f"site {at % 50}" for at in range(len(frame))])
    yield fit(arena, "the same with a column of labels", csv(labelled), "text/csv")
    wide = as_frame(table(200, 10_000).round(4))
    yield fit(arena, "200 × 10,000, CSV", csv(wide), "text/csv", solver="arpack")
    for count, columns in ((150, 4), (20_000, 30)):
        book = saved(partial(frame.iloc[:count, :columns].to_excel, index=False))
        yield fit(arena, f"{count:,} × {columns}, xlsx", book, XLSX)


def replies(arena):
    for count in (1, 100_000):
        frame = as_frame(table(count, 52, seed=5))
        for name in ("CSV", "npy", "Arrow", "Parquet"):
            content_type, write = WRITERS[name]
            requests = arena.applying("transform", 52, write(frame), content_type)
            requests["pcaserve"].path += f"?format={name.lower()}"
            requests["tuned"].path += f"-to/{name.lower()}"
            work = f"transform {count:,} × 52, {name} both ways"
            yield arena.race(work, requests, 2, small=count == 1)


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
    yield arena.race(f"fit {size}0.1% null", requests, 2, small=False)
    requests = {
        "pcaserve": requests["pcaserve"],
        "dense": arena.pair(FIT, as_json(rows))["pcaserve"],
    }
    yield arena.race(
        "the same, against our fit without nulls", requests, 0.5, small=False, field=None
    )

    row = table(1, 52, seed=2)
    for name, body in {
        "named and reordered": as_json(row[:, ::-1], columns=names(52)[::-1]),
        "a record": as_json([dict(zip(names(52), row[0].tolist(), strict=True))]),
    }.items():
        yield arena.race(
            f"transform 1 × 52, {name}", arena.applying("transform", 52, body), 2, small=True
        )


def shapes(arena):
    random, npy = np.random.default_rng(3), "application/x-npy"
    yield fit(arena, "200,000 × 100, JSON", as_json(table(200_000, 100)))
    yield fit(arena, "1,000,000 × 4, JSON", as_json(table(1_000_000, 4).round(3)))
    # For these, scikit-learn's default solver gives other numbers.
    yield fit(arena, "200 × 20,000, JSON", as_json(table(200, 20_000)), solver="arpack")
    flat = as_npy(random.standard_normal((3000, 2000)))
    yield fit(arena, "3,000 × 2,000, flat spectrum, npy", flat, npy, solver="arpack")
    graded = random.standard_normal((100_000, 50)) * np.logspace(0, -6, 50)
    graded = as_npy(graded @ random.standard_normal((50, 50)))
    name = "100,000 × 50, ill-conditioned, all components, npy"
    checks = {"field": "singular_values", "tolerance": 1e-13}
    yield fit(arena, name, graded, npy, "/v1/models?store=false", "full", **checks)
