"""The contenders, one worker each, and requests timed against them side by side."""

import http.client
import io
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from benchmarks.data import as_json, names, table
from benchmarks.measure import ROUNDS, Row, added_memory, alternate, assert_agree, wrk
from tests.support.server import HttpServer, free_port, pcaserve

ROOT = Path(__file__).parent.parent
MLSERVER = ROOT / ".venv-mlserver" / "bin"
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
MODELS = {52: 9, 384: 64, 768: 128}  # columns: components


@dataclass
class Request:
    server: HttpServer
    path: str
    body: bytes
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)

    def all_headers(self):
        return {"Content-Type": self.content_type, **self.headers}

    def send(self):
        # http.client, since httpx's own cost would show in the time of a large body.
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port)
        connection.request("POST", self.path, self.body, self.all_headers())
        response = connection.getresponse()
        content = response.read()
        connection.close()
        assert response.status < 300, content[:500]
        return content

    def matrix(self, name):
        content = self.send()
        if content.startswith(b"\x93NUMPY"):
            return np.load(io.BytesIO(content))
        if not content.startswith(b"{"):
            read = {b"PAR1": pd.read_parquet, b"\xff" * 4: read_arrow}.get(content[:4], pd.read_csv)
            return read(io.BytesIO(content)).select_dtypes("number")
        reply = orjson.loads(content)
        return reply["outputs"][0]["data"] if "outputs" in reply else reply[name]


def read_arrow(file):
    return pa.ipc.open_stream(file).read_pandas()


def _rates(requests):
    runs = {who: [] for who in requests}
    for _ in range(ROUNDS):
        for who, request in requests.items():
            url = request.server.url + request.path
            runs[who].append(wrk(url, request.body, request.all_headers()))
            request.send()  # waits out what wrk left in the queue
    medians = {who: np.median(each, axis=0) for who, each in runs.items()}
    notes = {who: f"p99 {p99 * 1e3:.1f} ms" for who, (_, p99) in medians.items()}
    return {who: cost for who, (cost, _) in medians.items()}, "/s", notes


def _times(requests):
    notes = {
        who: f"+{added_memory(request.server, request.send) / 1e6:.0f} MB"
        for who, request in requests.items()
    }
    return alternate({who: request.send for who, request in requests.items()}), "ms", notes


class Arena(ExitStack):
    """Starts each contender when it is first needed."""

    def __init__(self, peers):
        super().__init__()
        self.peers, self._running, self._models = peers, {}, {}
        self.folder = Path(
            self.enter_context(tempfile.TemporaryDirectory(dir=ROOT, prefix=".bench"))
        )

    def __getitem__(self, who):
        if who not in self._running:
            self._running[who] = self.enter_context(self.new(who))
        return self._running[who]

    def among(self, *names):
        return ["pcaserve", *(name for name in names if name in self.peers)]

    def new(self, who):
        if who == "pcaserve":
            return pcaserve(self.folder / "store")
        if who == "mlserver":
            return self._mlserver()
        port = free_port()
        command = [sys.executable, "-m", "uvicorn", f"benchmarks.peers.{who}:app", "--port", port]
        env = KEEP_MEMORY if who == "bare" else None
        return HttpServer([*command, "--no-access-log"], port, cwd=ROOT, env=env)

    def race(self, name, requests, target, *, small, field="scores", tolerance=1e-6):
        """Check that all give the same `field`, then time them: by wrk if `small`, else singly."""
        ours = requests["pcaserve"]
        wanted = field and ours.matrix(field)
        for request in requests.values() if field else ():
            assert_agree(wanted, request.matrix(field), tolerance)
        measure = _rates if small else _times
        costs, unit, notes = measure(requests)
        row = Row(name, costs, target, unit, notes)
        if row.ratio < target:
            path = f"{ours.path.partition('?')[0]}?{len(ours.send())}"
            bare = Request(self["bare"], path, ours.body, ours.content_type)
            costs["bare"] = measure({"bare": bare})[0]["bare"]
        return row

    def pair(self, path, body, content_type="application/json", ours=""):
        """The same request to pcaserve, with `ours` added to its query, and to the tuned peer."""
        mine = path + ("&" if "?" in path else "?") + ours if ours else path
        return {
            "pcaserve": Request(self["pcaserve"], mine, body, content_type),
            "tuned": Request(self["tuned"], path, body, content_type),
        }

    def applying(self, action, columns, *body):
        return {
            who: Request(self[who], f"/v1/models/{self.model(who, columns)}/{action}", *body)
            for who in ("pcaserve", "tuned")
        }

    def fit_path(self, who, query):
        return f"/v1/models?{query}" + ("&ddof=0" if who == "pcaserve" else "")  # as StandardScaler

    def model(self, who, columns):
        """The id of `who`'s model of the usual table with this many columns."""
        if who == "mlserver":
            return f"m{columns}-{MODELS[columns]}"
        if (who, columns) not in self._models:
            path = self.fit_path(who, f"n_components={MODELS[columns]}")
            reply = Request(
                self[who], path, as_json(training(columns), columns=names(columns))
            ).send()
            self._models[who, columns] = orjson.loads(reply)["id"]
        return self._models[who, columns]

    def _mlserver(self):
        folder, port = self.folder / "mlserver", free_port()
        folder.mkdir()
        for columns in MODELS:
            np.save(folder / self.model("mlserver", columns), training(columns))
        subprocess.check_call(
            [MLSERVER / "python", ROOT / "benchmarks/peers/mlserver_models.py", folder]
        )
        settings = {
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            "metrics_endpoint": None,
            "parallel_workers": 0,
            "debug": False,
        }
        (folder / "settings.json").write_text(json.dumps(settings))
        ready = f"/v2/models/{self.model('mlserver', max(MODELS))}/ready"
        return HttpServer([MLSERVER / "mlserver", "start", folder], port, ready, cwd=folder)


def training(columns):
    return table(10 * columns, columns)  # tall enough for scikit-learn to pick an exact solver


def infer_body(rows):
    tensor = {"name": "data", "shape": rows.shape, "datatype": "FP64", "data": rows.ravel()}
    request = {"inputs": [tensor], "outputs": [{"name": "transform"}]}
    return orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)
