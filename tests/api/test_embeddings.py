"""Vectors in every form, through fits, streams, jobs and replies."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pcaserve
from tests.jobs.running import fit_command, model_of
from tests.support import server
from tests.support.api import Api
from tests.support.matrices import close
from tests.support.vectors import FIRST_ID, FORMS, embeddings, records, reply, written

VECTORS = embeddings(60, 12)
IDS = list(range(FIRST_ID, FIRST_ID + len(VECTORS)))
WANTED = pcaserve.fit(VECTORS, n_components=3)
BODIES = [
    (VECTORS, {}),
    (VECTORS.tolist(), {}),
    (reply(VECTORS, order=range(60)[::-1]), {}),
    (reply(VECTORS, "base64"), {}),
    *(
        (written(records(VECTORS, spelling, format), format), {"vector": format})
        for format, spelling in FORMS
    ),
]


@pytest.mark.parametrize(("body", "options"), BODIES, ids=range(len(BODIES)))
def test_a_model_from_any_form_takes_every_other(api, body, options):
    model = api.fit(body, n_components=3, **options)
    assert model.get("index") == (IDS if options else None)
    close(api.apply(model, "transform", body)["scores"], WANTED.scores, 1e-5)
    for other, naming in BODIES:
        result = api.apply(model, "transform", other, **naming)
        close(result["scores"], WANTED.scores, 1e-5)
        assert result.get("index") == (IDS if naming else None)


@pytest.mark.parametrize(
    "body", [embeddings(3, 15), reply(embeddings(3, 15))], ids=["npy", "reply"]
)
def test_rows_as_wide_as_the_vector_and_its_labels_are_refused(api, body):
    model = api.fit(records(VECTORS), vector="e")
    assert api.refused(f"/v1/models/{model['id']}/transform", body)["code"] == "wrong_width"


def test_every_other_column_travels(api):
    rows = records([*VECTORS, None])
    answer = api.request(
        "POST", "/v1/models", {"data": rows, "vector": "e"}, missing="drop", format="parquet"
    )
    frame = pd.read_parquet(io.BytesIO(answer.content))
    for name in ("id", "title", "year"):
        assert list(frame[name]) == [row[name] for row in rows[:-1]]


@pytest.mark.parametrize("format", ["json", "jsonl", "csv", "arrow"])
def test_streams_and_updates(api, format):
    first = written(records(VECTORS[:30], "text"), format)
    model = api.fit(first, vector="e", stream=True, updatable=True, n_components=3)
    for later in (reply(VECTORS[30:]), written(records(VECTORS[30:], "base64"), format)):
        for stream in (False, True):
            close(api.apply(model, "update", later, stream=stream)["mean"], WANTED.mean)


def test_shards_in_different_forms_merge(api):
    first = api.fit(records(VECTORS[:30]), vector="e", updatable=True)
    second = api.fit(reply(VECTORS[30:]), updatable=True)
    merged = api.post("/v1/models/merge", {"models": [first["id"], second["id"]]})
    close(merged["mean"], WANTED.mean)


def test_the_other_calls_take_vectors_too(api):
    rows = records(VECTORS)
    for call in ("inspect", "standardize", "impute", "covariance", "svd"):
        assert api.post(f"/v1/{call}", rows, vector="e")["input"]["columns_analysed"] == 12
    model = api.fit(rows, vector="e", label="year", n_components=2, alpha=0.1)
    for call in ("diagnose?include=causes", "reconstruct", "report", "plots/scores.svg"):
        assert api.request("POST", f"/v1/models/{model['id']}/{call}", rows).is_success


def test_jobs_and_the_command_line(tmp_path):
    (tmp_path / "data").mkdir()
    formats = ["parquet", "jsonl", "csv"]
    for part, format in zip(np.split(VECTORS, 3), formats, strict=True):
        (tmp_path / "data" / f"part.{format}").write_bytes(written(records(part, "text"), format))
    assert fit_command("data", "--vector", "e", "-o", "model.npy", cwd=tmp_path).returncode == 0
    close(
        pcaserve.load(tmp_path / "model.npy").transform(records(VECTORS))[:, :3],
        WANTED.scores,
        1e-5,
    )
    with server.pcaserve(tmp_path / "store", "--data-root", tmp_path / "data") as running:
        api = Api(running.client)
        job = api.post("/v1/jobs", {"source": "*", "vector": "e"})
        close(model_of(api, job)["mean"], WANTED.mean)


def test_replies_in_float16(api):
    path = f"/v1/models/{api.fit(VECTORS, n_components=3)['id']}/transform"
    wanted = np.array(api.post(path, VECTORS)["scores"]).astype(np.float16)
    readers = {
        "npy": np.load,
        "arrow": lambda file: pa.ipc.open_stream(file).read_pandas().to_numpy(),
        "parquet": lambda file: pd.read_parquet(file).to_numpy(),
        "csv": lambda file: pd.read_csv(file).to_numpy().astype(np.float16),
        "json": lambda file: np.array(pd.read_json(file, typ="series")["scores"], np.float16),
    }
    for format, read in readers.items():
        answer = api.request("POST", path, VECTORS, format=format, dtype="float16")
        np.testing.assert_array_equal(read(io.BytesIO(answer.content)), wanted, strict=True)
    assert api.refused(path, VECTORS * 1e6, dtype="float16")["code"] == "out_of_range"


def test_evaluate(api):
    model = api.fit(records(VECTORS), vector="e", n_components=3)
    result = api.apply(model, "evaluate", reply(VECTORS), dimensions="3,1", neighbors=5)
    wanted = WANTED.evaluate(VECTORS, dimensions=[3, 1], neighbors=5)
    assert (result["dimensions"], result["recall"]) == ([3, 1], wanted["recall"].tolist())
    path = f"/v1/models/{model['id']}/evaluate"
    assert api.refused(path, VECTORS, dimensions=4)["code"] == "too_many_components"
    assert api.refused(path, VECTORS[:10])["code"] == "too_few_rows"


def test_evaluate_states_its_work(tmp_path):
    rows = embeddings(2000, 12)
    with server.pcaserve(tmp_path, "--max-work", "1e8") as running:
        api = Api(running.client)
        path = f"/v1/models/{api.fit(rows)['id']}/evaluate"
        assert api.refused(path, rows, status=413)["code"] == "too_much_work"


def test_export_as_onnx(api):
    path = f"/v1/models/{api.fit(VECTORS, n_components=3)['id']}/export"
    file = api.request("GET", path, format="onnx", n_components=2)
    assert file.content == WANTED.to_onnx(2)
    assert file.headers["content-disposition"].endswith('.onnx"')
    assert api.refused(path, verb="GET", n_components=2)["code"] == "conflicting_options"
    series = f"/v1/models/{api.fit(VECTORS, prepare='diff')['id']}/export"
    assert api.refused(series, verb="GET", format="onnx")["code"] == "not_exportable"
