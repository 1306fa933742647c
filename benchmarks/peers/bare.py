"""No peer, but a bound: what the socket, uvicorn and the libraries cost with no work between.

It reads the body, has the quickest library decode it, makes a step's one call into BLAS or LAPACK,
and replies with about `?N` bytes of numbers. It checks nothing, and fits and projects nothing.
"""

import io
from functools import cache, partial

import numpy as np
import orjson
import pyarrow as pa
from pyarrow import csv, feather, parquet
from python_calamine import CalamineWorkbook
from simdjson import Parser


def read_sheet(body):
    return CalamineWorkbook.from_filelike(io.BytesIO(body)).get_sheet_by_index(0).to_python()


DECODERS = {
    b"/json": Parser().parse,
    b"/csv": lambda body: csv.read_csv(pa.BufferReader(body)),
    b"/gzip": lambda body: csv.read_csv(pa.input_stream(pa.py_buffer(body), "gzip")),
    b".parquet": lambda body: parquet.read_table(pa.BufferReader(body)),
    b".arrow.file": lambda body: feather.read_table(pa.BufferReader(body)),
    b".sheet": read_sheet,
}
STEPS = {
    "/v1/covariance": lambda rows: rows.T @ rows,
    "/v1/correlation": lambda rows: rows.T @ rows,
    "/v1/eigen": np.linalg.eigh,
    "/v1/svd": partial(np.linalg.svd, full_matrices=False),
}


@cache
def decoder(content_type):
    return next((each for end, each in DECODERS.items() if content_type.endswith(end)), len)


def work(path, content_type, body):
    decoded = decoder(content_type)(body)
    if step := STEPS.get(path):
        rows = decoded["data"]
        step(np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), -1))


@cache
def numbers(size):
    return np.random.default_rng(0).standard_normal(size // 20)


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    body, more = bytearray(), True
    while more:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body")
    if body:
        work(scope["path"], dict(scope["headers"])[b"content-type"], body)
    size = int(scope["query_string"] or 0)
    reply = orjson.dumps(numbers(size), option=orjson.OPT_SERIALIZE_NUMPY)
    headers = [(b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})
