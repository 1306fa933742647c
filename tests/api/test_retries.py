import uuid

import pytest

from tests.support.api import Api, npy
from tests.support.matrices import R, correlated
from tests.support.server import hosted


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    with hosted("tests.support.hosts:observed", tmp_path_factory.mktemp("store")) as server:
        yield Api(server.client)


@pytest.fixture
def key():
    return {"idempotency-key": str(uuid.uuid4())}


@pytest.mark.parametrize("query", [{}, {"stream": True}, {"format": "csv"}, {"missing": "knn"}])
@pytest.mark.parametrize("rows", [10, 50_000])
def test_a_retry_gets_the_first_reply_without_a_fit(counting, key, query, rows):
    def fits():
        return counting.client.get("/seen").json()["fits"]

    body = npy(correlated(rows, 4))
    first = counting.request("POST", "/v1/models", body, headers=key, **query)
    before = fits()
    again = counting.request("POST", "/v1/models", body, headers=key, **query)
    assert (again.status_code, again.content, fits()) == (201, first.content, before)
    for name in ("content-type", "location", "model-id"):
        assert again.headers[name] == first.headers[name]
    problem = counting.refused("/v1/models", body[:-1] + b"\1", headers=key, **query)
    assert problem["code"] == "idempotency_key_reused"


def test_a_retry_may_ask_for_another_format(api, key):
    first = api.fit(R, headers=key)
    again = api.request("POST", "/v1/models", R, headers=key | {"accept": "text/csv"})
    assert (again.headers["model-id"], again.text[:7]) == (first["id"], "PC1,PC2")


def test_a_deleted_model_stays_deleted(api, key):
    path = f"/v1/models/{api.fit(R, headers=key)['id']}"
    api.request("DELETE", path)
    assert "deleted" in api.refused("/v1/models", R, 404, headers=key)["detail"]
    api.refused(path, status=404, verb="GET")


def test_a_deleted_model_leaves_no_numbers_behind(tmp_path, key):
    with hosted("pcaserve.api:create_app", tmp_path) as server:
        api = Api(server.client)
        made = api.fit({"data": R, "columns": ["secret", "b"]}, headers=key)
        api.request("DELETE", f"/v1/models/{made['id']}")
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_key_belongs_to_one_route(api, key):
    values = correlated(200, 4)
    model = api.fit(values, n_components=2, updatable=True)
    api.apply(model, "update", values, headers=key)
    problem = api.refused(f"/v1/models/{model['id']}/calibrate", values, headers=key)
    assert problem["code"] == "idempotency_key_reused"


def test_a_refused_request_does_not_use_its_key_up(api, key):
    api.refused("/v1/models", R, headers=key, n_components=3)
    api.fit(R, headers=key)
