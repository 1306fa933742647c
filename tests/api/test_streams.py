import gzip
import io
import itertools
import socket

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support.api import npy
from tests.support.matrices import R, close, correlated, like, with_spectrum

FIELDS = (
    "n_samples",
    "mean",
    "std",
    "components",
    "explained_variance",
    "explained_variance_ratio",
)
FRAME = pd.DataFrame(correlated(150_000, 8) + 1e6, columns=list("abcdefgh")).round(6)


def same_model(found, wanted):
    for name in FIELDS:
        ours = like(found[name], wanted[name]) if name == "components" else found[name]
        close(ours, wanted[name], 1e-9)


def arrow_stream(frame):
    table, file = pa.table(frame), io.BytesIO()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, max_chunksize=7000)
    return file.getvalue()


BODIES = {
    "npy": lambda: npy(np.ascontiguousarray(FRAME)),
    "csv": lambda: FRAME.to_csv(index=False).encode(),
    "gzip": lambda: gzip.compress(npy(np.ascontiguousarray(FRAME)), 1),
    "json": lambda: FRAME.to_json(orient="split").encode(),
    "records": lambda: FRAME.assign(note="a],},").to_json(orient="records").encode(),
    "json lines": lambda: FRAME.to_json(orient="records", lines=True).encode(),
    "arrow": lambda: arrow_stream(FRAME),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_stream_equals_the_fit_in_memory(server, api, name):
    body = BODIES[name]()
    pieces = (body[at : at + 99_991] for at in range(0, len(body), 99_991))
    streamed = server.client.post("/v1/models?stream=true", content=pieces).json()
    same_model(streamed, api.fit(FRAME.to_numpy(), scores=False))
    assert streamed["input"]["rows_read"] == len(FRAME)
    assert streamed["features"] == api.fit(body, scores=False)["features"]
    assert "scores" not in streamed


def test_a_stream_keeps_small_singular_values(api):
    wanted = np.logspace(0, -6, 12)
    model = api.fit(with_spectrum(300_000, 12, wanted), stream=True, scaling="none")
    np.testing.assert_allclose(model["singular_values"], wanted, rtol=1e-8)


def test_a_late_fault_is_placed_in_the_whole_table(api):
    values = np.ascontiguousarray(FRAME).copy()
    values[140_000, 3] = np.nan
    problem = api.refused("/v1/models", values, stream=True)
    assert (problem["row"], problem["column"]) == (140_000, 3)
    assert api.fit(values, stream=True, missing="drop")["input"]["rows_dropped"] == 1


@pytest.mark.parametrize(
    ("body", "options", "code"),
    [
        (R, {"missing": "knn"}, "needs_all_rows"),
        (R, {"alpha": 0.01}, "needs_all_rows"),
        (R, {"method": "lda", "label": 0}, "needs_all_rows"),
        (R, {"format": "csv"}, "conflicting_options"),
        (np.asfortranarray(R), {}, "not_streamable"),
        ({"data": R, "whiten": True}, {}, "invalid_option"),
    ],
)
def test_what_a_stream_cannot_do(api, body, options, code):
    assert api.refused("/v1/models", body, stream=True, **options)["code"] == code


def test_a_broken_upload_leaves_no_model(server, api):
    before, body = api.get("/v1/models"), BODIES["csv"]()
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = "POST /v1/models?stream=true HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
        connection.sendall(
            f"{head}{len(body)}\r\n\r\n".encode() + body[: body.index(b"\n", len(body) // 2) + 1]
        )
    assert (
        api.refused("/v1/models", BODIES["npy"]()[:-64], 400, stream=True)["code"] == "invalid_npy"
    )
    api.fit(body, stream=True, store=False)  # takes longer than the broken one could have
    assert api.get("/v1/models") == before


@pytest.mark.parametrize(
    "options", [{}, {"center": False}, {"scaling": "minmax", "n_components": 2}]
)
@pytest.mark.parametrize("stream", [False, True])
def test_update_gives_the_model_of_all_the_rows(api, options, stream):
    frame = FRAME[:60] - 1e6
    model = api.fit(frame[:4].to_csv(index=False), updatable=True, **options)
    for part in (frame[4:5], frame[5:].iloc[:, ::-1]):
        model = api.apply(model, "update", part.to_csv(index=False), stream=stream)
    same_model(model, api.fit(frame.to_numpy(), **options))


def test_shards_merge_in_any_order(api):
    frame = FRAME[:90].copy()
    frame.loc[:29, "c"] = 5.0  # constant within one shard
    shards = [frame[:30], frame[30:33].iloc[:, ::-1], frame[33:]]
    ids = [api.fit(shard.to_csv(index=False), updatable=True)["id"] for shard in shards]
    for order in itertools.permutations(ids):
        merged = api.post("/v1/models/merge", {"models": order})
        same_model(merged, api.fit(frame[merged["features"]].to_numpy()))


def test_merging_keeps_small_singular_values(api):
    wanted = np.logspace(0, -6, 10)
    parts = np.split(with_spectrum(400, 10, wanted), 4)
    ids = [api.fit(part, updatable=True, scaling="none")["id"] for part in parts]
    np.testing.assert_allclose(
        api.post("/v1/models/merge", {"models": ids})["singular_values"], wanted, rtol=1e-8
    )


def test_what_cannot_merge(api):
    def fit(columns="ab", **options):
        return api.fit({"data": R, "columns": list(columns)}, updatable=True, **options)["id"]

    first = fit()
    for other, words in [
        (fit("ac"), "'b'"),
        (fit(ddof=0), "ddof"),
        (first, "twice"),
        (api.fit(R)["id"], "updatable"),
    ]:
        assert words in api.refused("/v1/models/merge", {"models": [first, other]})["detail"]
    assert api.refused("/v1/models", R, updatable=True, missing="mean")["code"] == "needs_all_rows"


def test_a_stream_warns_as_a_fit_in_memory_does(api):
    text = "n,a,a\n" + "".join(f"{at},{at % 7},{at % 3}\n" for at in range(30))
    warnings = api.fit(text, stream=True)["warnings"]
    assert [each["code"] for each in warnings] == ["duplicate_names", "column_set_aside"]
    assert warnings == api.fit(text)["warnings"]


def test_a_late_key_is_refused(api):
    body = '{"a":1,"b":2}\n{"a":2,"b":1}\n' * 50_000 + '{"a":1,"b":2,"z":3}\n'
    assert api.refused("/v1/models", body, stream=True)["line"] == 100_001


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("form", ['{{"a":{},"c":{}}}\n', "{},{}\n"])
def test_a_long_run_of_one_word_does_not_make_labels(api, stream, form):
    rows = (form.format(at % 7, '"ND"' if at < 90_000 else at % 13) for at in range(200_000))
    body = "a,c\n" * ("a" not in form) + "".join(rows)
    problem = api.refused("/v1/models", body, stream=stream)
    assert (problem["code"], problem["column_name"], problem["row"]) == ("not_a_number", "c", 0)
    assert api.fit(body, stream=stream, exclude="c", scores=False)["features"] == ["a"]
