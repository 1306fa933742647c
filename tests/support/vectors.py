"""The same vectors in each form that they are posted in."""

import base64
import csv
import io

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

SPELLINGS = {
    "list": lambda vector: vector.tolist(),
    "text": lambda vector: orjson.dumps(vector.tolist()).decode(),
    "base64": lambda vector: base64.b64encode(vector.astype("<f4").tobytes()).decode(),
}
FORMS = [
    (format, spelling)
    for format in ("json", "jsonl", "parquet", "arrow", "csv")
    for spelling in SPELLINGS
    if (format, spelling) != ("csv", "list")
]
FIRST_ID = 2**53 + 1  # which a float would round


def embeddings(rows, width, seed=0):
    spreads = np.geomspace(1, 0.05, width)
    return (np.random.default_rng(seed).normal(0.1, spreads, (rows, width))).astype(np.float32)


def reply(vectors, spelling="list", order=None, sort_keys=False):
    items = [
        {"object": "embedding", "index": int(at), "embedding": SPELLINGS[spelling](vectors[at])}
        for at in (range(len(vectors)) if order is None else order)
    ]
    document = {"object": "list", "data": items, "model": "m", "usage": {"total_tokens": 9}}
    return orjson.dumps(document, option=orjson.OPT_SORT_KEYS * sort_keys)


def records(vectors, spelling="list", name="e"):
    return [
        {
            "id": FIRST_ID + at,
            "title": f'A "title", [{at}];\nand more',
            name: None if vector is None else SPELLINGS[spelling](vector),
            "year": 2000 + at % 3,
        }
        for at, vector in enumerate(vectors)
    ]


def written(rows, format):
    if format == "json":
        return orjson.dumps(rows)
    if format == "jsonl":
        return b"\n".join(map(orjson.dumps, rows))
    if format == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([rows[0], *map(dict.values, rows)])
        return text.getvalue().encode()
    table, file = pa.Table.from_pylist(rows), io.BytesIO()
    if format == "parquet":
        pq.write_table(table, file)
    else:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table, 500)
    return file.getvalue()
