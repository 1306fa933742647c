"""Time this checkout beside other commits or checkouts, in one run."""

import argparse
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from benchmarks.data import as_json, as_npy, names, table
from benchmarks.inputs import WRITERS, as_frame, saved
from benchmarks.measure import alternate, wrk
from benchmarks.servers import MODELS, ROOT, Request, training
from tests.support.server import pcaserve

FIT = "/v1/models?store=false&n_components=3"
SMALL_BODY_BYTES = 1_000_000  # less than this is timed under load, and more one call at a time


def small():
    return table(150, 4).round(1)


def written(format, rows, **labels):
    frame = as_frame(rows).assign(**labels)
    if format == "xlsx":
        return saved(lambda file: frame.to_excel(file, index=False))
    return WRITERS[format][1](frame)


# Each gives a path, in which {52} stands for the model of 52 columns, and a body.
WORK = {
    "transform 1 × 52": lambda: ("/v1/models/{52}/transform", as_json(table(1, 52))),
    "transform 1 × 768": lambda: ("/v1/models/{768}/transform", as_json(table(1, 768))),
    "transform 256 × 768": lambda: ("/v1/models/{768}/transform", as_json(table(256, 768))),
    "fit 150 × 4, not stored": lambda: ("/v1/models?store=false", as_json(small())),
    "fit 150 × 4, stored": lambda: ("/v1/models", as_json(small())),
    "fit 20,000 × 100, JSON": lambda: ("/v1/models?n_components=10", as_json(table(20_000, 100))),
    "fit 54,000 × 100, npy": lambda: (FIT, as_npy(table(54_000, 100))),
    "transform 100,000 × 52, npy": lambda: (
        "/v1/models/{52}/transform?format=npy",
        as_npy(table(100_000, 52).astype(np.float32)),
    ),
    **{
        f"fit {size}, {format}": lambda rows=rows, format=format: (FIT, written(format, rows()))
        for size, rows in (("150 × 4", small), ("54,000 × 100", lambda: table(54_000, 100)))
        for format in ("CSV", "JSON Lines", "Parquet", "Arrow")
    },
    "fit 200,000 × 30, CSV": lambda: (FIT, written("CSV", table(200_000, 30).round(4))),
    "fit 200,000 × 30, CSV with labels": lambda: (
        FIT,
        written("CSV", table(200_000, 30).round(4), site=np.resize(["a", "b", "c"], 200_000)),
    ),
    "fit 200 × 10,000, CSV": lambda: (FIT, written("CSV", table(200, 10_000).round(4))),
    "fit 150 × 4, xlsx": lambda: (FIT, written("xlsx", small())),
    "fit 20,000 × 30, xlsx": lambda: (FIT, written("xlsx", table(20_000, 30).round(4))),
    "transform 1 × 52, CSV": lambda: (
        "/v1/models/{52}/transform?format=csv",
        written("CSV", table(1, 52)),
    ),
}


def source_of(version, folder):
    """The `service` folder of a checkout, or of a commit unpacked into `folder`."""
    if Path(version, "service").is_dir():
        return Path(version, "service").resolve()
    archive = subprocess.check_output(["git", "archive", version, "service"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return Path(folder, "service")


def request_for(server, path, body):
    for columns, components in MODELS.items():
        if f"{{{columns}}}" in path:
            rows = as_json(training(columns), columns=names(columns))
            reply = Request(server, f"/v1/models?n_components={components}", rows).send()
            path = path.replace(f"{{{columns}}}", orjson.loads(reply)["id"])
    return Request(server, path, body, "application/octet-stream")


def seconds_a_call(requests, rounds):
    for request in requests.values():
        request.send()  # a first call imports the format's reader
    if len(request.body) > SMALL_BODY_BYTES:
        return alternate({name: each.send for name, each in requests.items()}, 3 * rounds)
    runs = {name: [] for name in requests}
    for _ in range(rounds):
        for name, each in requests.items():
            runs[name].append(wrk(each.server.url + each.path, each.body, each.all_headers())[0])
            each.send()  # waits out what wrk left in the queue
    return {name: float(np.median(times)) for name, times in runs.items()}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.versions", description=__doc__)
    parser.add_argument("versions", nargs="+", help="commits or folders; . is this checkout")
    parser.add_argument("--only", action="append", help="rows whose name has this text")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        servers = {}
        for version in arguments.versions:
            folder = stack.enter_context(TemporaryDirectory(dir=ROOT, prefix=".bench"))
            environment = {"PYTHONPATH": str(source_of(version, folder))}
            servers[version] = stack.enter_context(pcaserve(f"{folder}/store", env=environment))
        print("| Work |", " | ".join(servers), "|\n|---|" + "---|" * len(servers))
        for name, work in WORK.items():
            if not any(text in name for text in arguments.only or [""]):
                continue
            path, body = work()
            requests = {version: request_for(each, path, body) for version, each in servers.items()}
            times = list(seconds_a_call(requests, arguments.rounds).values())
            cells = [f"{time * 1e3:.3g} ms ({time / times[0] - 1:+.0%})" for time in times]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
