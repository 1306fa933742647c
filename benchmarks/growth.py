"""Work that has no peer, beside the same work on a tenth of the rows."""

import base64
from functools import partial

import numpy as np
import orjson
import scipy.io
import scipy.sparse

from benchmarks.data import as_json, as_npy, table, topics, with_gaps
from benchmarks.inputs import as_frame, saved
from benchmarks.measure import Row, added_memory, alternate
from benchmarks.servers import Request

ROWS = 20_000
FIT = "/v1/models?store=false&n_components=5"
LINEAR = 0.7  # the least that the cost of a row at the smaller size may be of that at the larger


def numbers(rows):
    return as_npy(table(rows, 40, seed=7))


def counts(rows):
    return as_npy(np.rint(np.exp(table(rows, 40, seed=7) / 20 + 3)))


def gaps(rows):
    return as_npy(with_gaps(table(rows, 40, seed=7), 0.02))


def faults(rows):
    values = table(rows, 40, seed=7)
    values[np.arange(rows) % 100 < 10, 3] += 100
    return as_npy(values)


def survey(rows):
    """As a spreadsheet exports it: names, two categories and numbers with decimal commas."""
    frame = as_frame(table(rows, 20, seed=7).round(3))
    frame.insert(0, "name", [f"row {at}" for at in range(rows)])
    frame["site"] = [f"site {at % 12}" for at in range(rows)]
    frame["grade"] = ["ABCDE"[at * at % 5] for at in range(rows)]
    return frame.to_csv(index=False, sep=";", decimal=",").encode()


def genes(rows):
    return as_frame(table(rows, 24, seed=7).round(2)).rename(index="g{}".format).to_csv().encode()


def vectors(rows):
    return table(rows // 10, 384, seed=7).astype(np.float32)


def embeddings_reply(rows):
    data = [
        {"object": "embedding", "index": at, "embedding": base64.b64encode(vector).decode()}
        for at, vector in enumerate(vectors(rows))
    ]
    return as_json(data, object="list")


def vector_column(rows):
    texts = (orjson.dumps(each, option=orjson.OPT_SERIALIZE_NUMPY) for each in vectors(rows))
    return b"id,embedding\n" + b"".join(b'%d,"%b"\n' % each for each in enumerate(texts))


def sparse(write, rows):
    return saved(lambda file: write(file, topics(rows, 5000, 40, 20)))


FITS = {
    "four steps": ("prepare=total:1e4,log2:1,top:20,snv", counts),
    "derivative and lags": ("prepare=derivative:7,lags:2", numbers),
    "categories": ("categorical=site&supplementary=grade", survey),
    "transposed": ("transpose=true", genes),
    "promax, adequacy and cos2": ("rotation=promax&include=adequacy,cos2", numbers),
    "limits, without gross rows": ("alpha=0.01", faults),
    "robust": ("method=robust", faults),
    "iterative imputation": ("missing=iterative", gaps),
    "an embeddings reply": ("", embeddings_reply),
    "vectors in CSV": ("vector=embedding", vector_column),
    "npz": ("", partial(sparse, scipy.sparse.save_npz)),
    "Matrix Market": ("", partial(sparse, scipy.io.mmwrite)),
}
APPLIED = {
    "diagnose?run=3&include=causes": faults,
    "transform?missing=model": gaps,
    "evaluate": numbers,
    "plots/biplot.png": numbers,
    "plots/control.svg": faults,
    "report": faults,
}


def growth(arena):
    for name, (query, make) in FITS.items():
        yield _at_both_sizes(arena, f"fit, {name}", f"{FIT}&{query}", make)
    yield _at_both_sizes(arena, "fit, select=cv", "/v1/models?store=false&select=cv", numbers)
    yield _at_both_sizes(arena, "inspect", "/v1/inspect", survey)
    fit = Request(arena["pcaserve"], "/v1/models?n_components=8&alpha=0.01", numbers(2000), "")
    model = orjson.loads(fit.send())["id"]
    for action, make in APPLIED.items():
        yield _at_both_sizes(arena, action, f"/v1/models/{model}/{action}", make)


def _at_both_sizes(arena, name, path, make):
    """Each size has a new server, so that its memory isn't what an earlier call left."""
    seconds, notes = {}, {}
    for who, rows in (("pcaserve", 10 * ROWS), ("ten times a tenth", ROWS)):
        body = make(rows)
        with arena.new("pcaserve") as server:
            Request(server, path, make(ROWS // 20), "").send()  # which imports what is needed
            request = Request(server, path, body, "")
            notes[who] = (
                f"+{added_memory(server, request.send) / 1e6:.0f} MB for {len(body) / 1e6:.0f}"
            )
            seconds[who] = alternate({who: request.send}, 3)[who] * 10 * ROWS / rows
    return Row(name, seconds, LINEAR, notes=notes)
