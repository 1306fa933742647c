import io

import numpy as np
import pytest

from tests.support.matrices import R_SCORES, R, close, correlated

NAMED = {"data": R, "columns": ["a", "b"], "scaling": "none"}


def test_life_cycle(api):
    reply = api.request("POST", "/v1/models", NAMED)
    model, path = reply.json(), reply.headers["location"]
    assert (reply.status_code, path) == (201, f"/v1/models/{model['id']}")
    close(model["scores"], R_SCORES)
    assert api.get(path) == {
        k: v for k, v in model.items() if k not in ("scores", "warnings", "input")
    }
    assert api.get("/v1/models")["models"][0]["id"] == model["id"]

    applied = api.request("POST", f"{path}/transform", [6, 8])
    assert applied.headers["model-id"] == model["id"]
    assert list(applied.json()) == ["scores"]
    close(api.apply(model, "inverse-transform", applied.json()["scores"])["data"], [[6, 8]])

    assert api.request("DELETE", path).status_code == 204
    for verb in ("GET", "DELETE"):
        assert api.refused(path, status=404, verb=verb)["code"] == "model_not_found"


def test_store_false_stores_nothing(api):
    before = api.get("/v1/models")
    reply = api.request("POST", "/v1/models", NAMED, store=False, scores=False)
    assert (reply.status_code, reply.json()["id"]) == (200, None)
    assert "scores" not in reply.json()
    assert api.get("/v1/models") == before


def test_pages_hold_each_model_once(api):
    made = {api.fit(R)["id"] for _ in range(5)}
    listed, path = [], "/v1/models?limit=3"
    while path:
        page = api.get(path)
        listed, path = listed + [model["id"] for model in page["models"]], page["next"]
    assert made <= set(listed)
    assert listed == sorted(set(listed), reverse=True)


@pytest.mark.parametrize(
    "body",
    [
        [[6, 8]],
        [6, 8],
        {"data": [6, 8]},
        [{"b": 8, "a": 6}],
        {"data": [{"b": 8, "note": "ok", "a": 6, "other": None}]},
        {"data": [[8, 6]], "columns": ["b", "a"]},
        np.array([6, 8]),
    ],
)
def test_every_form_of_a_row(api, body):
    close(api.apply(api.fit(NAMED), "transform", body)["scores"], [[10, 0]])


def test_rows_that_do_not_fit_the_model(api):
    path = f"/v1/models/{api.fit(NAMED)['id']}"
    assert api.refused(f"{path}/transform", [{"a": 1, "B": 2}])["column_name"] == "b"
    assert api.refused(f"{path}/transform", [[1, 2, 3]])["code"] == "wrong_width"
    assert api.refused(f"{path}/transform", [[1, "x"]])["column"] == 1
    assert api.refused(f"{path}/transform", [[1.7e308, 1.7e308]])["code"] == "out_of_range"
    assert api.refused(f"{path}/transform", R, n_components=3)["code"] == "too_many_components"
    assert api.refused(f"{path}/inverse-transform", [[1, 2, 3]])["code"] == "too_many_components"


def test_positions_take_the_posted_or_the_analysed_width(api):
    model = api.fit([["w", *R[0]], ["x", *R[1]], ["y", *R[2]], ["z", *R[3]]], scaling="none")
    assert model["index"] == list("wxyz")
    assert model["input"]["columns_set_aside"] == [
        {"column": 0, "column_name": None, "reason": "text"}
    ]
    for body in ([["v", 6, 8]], [[6, 8]]):
        close(api.apply(model, "transform", body)["scores"], [[10, 0]])


def test_fewer_components_without_a_refit(api):
    model = api.fit(NAMED)
    close(api.apply(model, "transform", [[10, 5]], n_components=1)["scores"], [[10]])
    close(api.apply(model, "inverse-transform", [[10]])["data"], [[6, 8]])
    close(api.apply(model, "inverse-transform", [{"PC2": 0, "PC1": 10}])["data"], [[6, 8]])


def test_steps(api):
    values = correlated(20, 3)
    model = api.fit(values, n_components=2, include="steps")
    steps = model["steps"]
    close(steps["z"], api.post("/v1/standardize", values)["z"], 1e-15)
    close(steps["covariance"], np.corrcoef(values.T))
    close(steps["eigenvalues"], np.linalg.eigvalsh(np.corrcoef(values.T))[::-1])
    close(np.array(steps["z"]) @ steps["projection_matrix"], model["scores"])


@pytest.mark.parametrize(
    "asked",
    [{"format": "npy"}, {"headers": {"accept": "application/json;q=0.5, application/x-npy"}}],
)
def test_npy_both_ways(api, asked):
    reply = api.request("POST", "/v1/models", R, scaling="none", dtype="float32", **asked)
    scores = np.load(io.BytesIO(reply.content))
    assert scores.dtype == np.float32
    close(scores, R_SCORES, 1e-6)
    assert api.get(reply.headers["location"])["n_components"] == 2


def test_a_large_body_and_a_streamed_reply(api):
    values = correlated(20_000, 30)
    from_json, from_npy = api.fit({"data": values}), api.fit(values)
    assert from_json["scores"] == from_npy["scores"]
    close(api.apply(from_json, "inverse-transform", from_json["scores"])["data"], values)


def test_a_chunked_upload(server):
    reply = server.client.post("/v1/standardize", content=iter([b"[[1],[", b"2],[3]]"]))
    assert reply.json()["z"] == [[-1], [0], [1]]
