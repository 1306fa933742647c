import socket

import numpy as np
import pytest

from tests.support.api import Api
from tests.support.matrices import R
from tests.support.server import pcaserve


@pytest.mark.parametrize("path", ["/v1/models", "/v1/standardize"])
@pytest.mark.parametrize(
    ("body", "status", "code", "row", "column"),
    [
        ("[[1,2]]", 422, "too_few_rows", None, None),
        ('[[true,"2"]]', 422, "not_a_number", 0, 1),
        ('[[1,2],[3,"x"],[5,6]]', 422, "not_a_number", 1, 1),
        ('[[1,"2"],[3,"4"]]', 422, "not_a_number", 0, 1),
        ("[[1,2,3],[4],[5,6]]", 422, "ragged_row", 1, None),
        ("[[1,2],3]", 422, "ragged_row", 1, None),
        ("[[1,[2]],[3,4]]", 422, "not_a_number", 0, 1),
        ("[[1,2],[3,NaN]]", 422, "not_finite", 1, 1),
        ("[[1,2],[1e999,4]]", 422, "not_finite", 1, 0),
        (f"[[1,2],[{'9' * 400},4]]", 422, "not_finite", 1, 0),
        ("[[1,2],[null,3],[4,5]]", 422, "missing_value", 1, 0),
        (np.array([[1, 2], [3, np.nan]]), 422, "missing_value", 1, 1),
        (np.array([[1, 2], [np.inf, 4]]), 422, "not_finite", 1, 0),
        ('[["a"],["b"]]', 422, "no_numeric_columns", None, None),
        ("[]", 422, "empty_table", None, None),
        ("[[],[]]", 422, "empty_table", None, None),
        ('{"rows":[[1],[2]]}', 422, "not_a_table", None, None),
        ('{"data":[[1],[2]],"data":[[3],[5]]}', 422, "duplicate_key", None, None),
        ('[{"a":1,"a":2},{"a":3}]', 422, "duplicate_key", None, None),
        ('{"data":[[1],[2]],"columns":["a","b"]}', 422, "invalid_columns", None, None),
        ('{"data":[[1],[2]],"index":[1]}', 422, "invalid_index", None, None),
        ('{"data":[[1],[2]],"columns":["\\ud800"]}', 400, "invalid_json", None, None),
        ("[[1,2],[3,4]", 400, "invalid_json", None, None),
        ("[" * 100_000, 400, "invalid_json", None, None),
        ("", 400, "empty_body", None, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_tables(api, path, body, status, code, row, column):
    problem = api.refused(path, body, status)
    assert (problem["code"], problem.get("row"), problem.get("column")) == (code, row, column)


def test_a_stray_deep_in_a_large_body_is_named_and_nothing_is_echoed(api):
    rows = np.arange(300_000.0).reshape(-1, 3).tolist()
    rows[77_777][2] = "x" * 5000
    problem = api.refused("/v1/models", {"data": rows, "columns": ["a", "b", "c"]})
    assert (problem["row"], problem["column"], problem["column_name"]) == (77_777, 2, "c")
    assert len(problem["detail"]) < 300


@pytest.mark.parametrize(
    ("query", "beside", "code", "words"),
    [
        ("n_component=1", {}, "unknown_option", "Did you mean 'n_components'?"),
        ("", {"whitten": True}, "unknown_option", "Did you mean 'whiten'?"),
        ("n_components=0", {}, "invalid_option", "greater than or equal to 1"),
        ("variance=nan", {}, "invalid_option", "finite"),
        ("", {"n_components": True}, "invalid_option", "integer"),
        ("scaling=unit", {}, "invalid_option", "'pareto'"),
        ("ddof=0&ddof=1", {}, "conflicting_options", "twice"),
        ("ddof=0", {"ddof": 1}, "conflicting_options", "twice"),
        ("variance=0.5", {"n_components": 1}, "conflicting_options", "Give one"),
        ("format=npy&scores=false", {}, "conflicting_options", "no matrix"),
        ("n_components=3", {}, "too_many_components", "has only 2"),
    ],
)
def test_bad_options(api, query, beside, code, words):
    problem = api.refused(f"/v1/models?{query}", {"data": R, **beside})
    assert problem["code"] == code
    assert words in problem["detail"]


def test_an_option_may_be_given_twice_alike(api):
    model = api.post(
        "/v1/models?whiten=1&features=0,1", {"data": R, "whiten": True, "features": [0, 1]}
    )
    assert model["options"]["whiten"] is True


def test_a_fit_whose_reply_fails_stores_nothing(api):
    before = api.get("/v1/models")
    problem = api.refused("/v1/models", R * 1e100, scaling="none", dtype="float32")
    assert problem["code"] == "out_of_range"
    assert api.get("/v1/models") == before


def test_unknown_paths_methods_and_formats(api):
    assert api.refused("/v1/nothing", status=404)["code"] == "no_such_path"
    assert api.refused("/v1/standardize", status=405, verb="GET")["code"] == "method_not_allowed"
    assert api.refused("/v1/models/..%2F..", status=404, verb="GET")["code"] == "no_such_path"
    api.refused("/v1/models", "<a/>", 415, headers={"content-type": "application/xml"})


def test_the_body_limit(tmp_path):
    with pcaserve(tmp_path, "--max-body-mb", "0.1") as server:
        assert (
            Api(server.client).refused("/v1/models", np.ones((200, 200)), 413)["code"]
            == "body_too_large"
        )
        assert (
            server.client.post("/v1/models", content=iter([b" " * 60_000] * 2)).status_code == 413
        )
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(
                b"POST /v1/models HTTP/1.1\r\nHost: localhost\r\n"
                b"Expect: 100-continue\r\nContent-Length: 999999999\r\n\r\n"
            )
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
