"""The application under middleware, under a prefix, and on other people's servers."""

import io
import re
import socket

import numpy as np
import pytest

from tests.support.api import Api, npy
from tests.support.matrices import R_SCORES, R, close, correlated
from tests.support.server import hosted, pcaserve, wait_until

ROWS = R.tolist()


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    with hosted("tests.support.hosts:observed", tmp_path_factory.mktemp("store")) as server:
        yield server


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/v1/models", npy(R), 201),
        ("POST", "/v1/standardize", npy(correlated(5000, 60)), 200),
        ("POST", "/v1/models", b"[[1, 2], [3]]", 422),
        ("GET", "/healthz", None, 200),
        ("GET", "/docs", None, 200),
        ("GET", "/nowhere", None, 404),
        ("PUT", "/v1/models", None, 405),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_middleware_sees_every_request_and_reply(observed, method, path, body, status):
    reply = observed.client.request(method, path, content=body)
    assert (reply.status_code, reply.headers["x-seen"]) == (status, f"{path} {status}")


def test_a_span_is_named_by_the_route(observed):
    api = Api(observed.client)
    api.apply(api.fit(ROWS), "transform", ROWS)
    name = "POST /v1/models/{id}/transform"
    assert wait_until(lambda: name in observed.client.get("/seen").json()["spans"], name, 5)


def test_the_owner_s_routes_keep_their_errors(observed):
    assert observed.client.get("/absent").json() == {"detail": "the owner's words"}


def test_a_fit_with_a_key_is_computed_once(observed):
    before = observed.client.get("/seen").json()["fits"]
    Api(observed.client).fit(ROWS, headers={"idempotency-key": "once"})
    assert observed.client.get("/seen").json()["fits"] == before + 1


@pytest.fixture(scope="module", params=["mounted", "root path"])
def prefixed(request, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    if request.param == "mounted":
        server = hosted(
            "tests.support.hosts:mounted", store, health="/pca/healthz", stall_seconds=1
        )
    else:
        server = pcaserve(store, "--root-path", "/pca", "--stall-seconds", 1)
    with server:
        yield server


def test_links_have_the_prefix(prefixed):
    client = prefixed.client
    made = [client.post("/pca/v1/models", json=ROWS) for _ in range(2)]
    assert made[0].headers["location"] == f"/pca/v1/models/{made[0].json()['id']}"
    following = client.get("/pca/v1/models?limit=1").json()["next"]
    assert following.startswith("/pca/")
    assert client.get(following).json()["models"][0]["id"] == made[0].json()["id"]
    assert client.get("/pca/openapi.json").json()["servers"] == [{"url": "/pca"}]
    links = re.findall(r'(?:src="|href="|url: \')([^"\']+)', client.get("/pca/docs").text)
    assert len(links) == 4
    assert all(link.startswith("/pca/") and client.get(link).is_success for link in links)


def test_a_stalled_upload_ends_without_a_lifespan(prefixed):
    with socket.create_connection(("127.0.0.1", prefixed.port), 20) as peer:
        peer.sendall(
            b"POST /pca/v1/models HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n["
        )
        assert peer.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("path", ["/pca", "/pca/"])
def test_the_page_works_under_a_prefix(prefixed, browser, path):
    with browser.new_page() as page:
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(prefixed.url + path)
        page.click("#example")
        page.locator("#plot-scores .point").first.wait_for()
    assert all(url.startswith((f"{prefixed.url}/pca", "data:", "blob:")) for url in urls)


@pytest.mark.parametrize("name", ["uvicorn", "h11", "hypercorn"])
def test_other_servers(tmp_path, name):
    large = correlated(20_000, 40)
    with hosted("pcaserve.api:create_app", tmp_path, name) as server:
        api = Api(server.client)
        close(api.fit(ROWS, scaling="none")["scores"], R_SCORES)
        whole = api.fit(large, n_components=5)
        streamed = server.client.post("/v1/models?stream=true&n_components=5", content=[npy(large)])
        close(streamed.json()["components"], whole["components"])
        reply = api.request("POST", f"/v1/models/{whole['id']}/transform", large, format="npy")
        close(np.load(io.BytesIO(reply.content)), whole["scores"])
        assert api.refused("/v1/models", "[[1, null], [2, 3]]")["code"] == "missing_value"
        assert server.client.head(f"/v1/models/{whole['id']}").status_code == 200
        assert api.request("DELETE", f"/v1/models/{whole['id']}").status_code == 204
        assert "Traceback" not in server.log()


def test_only_the_listed_origins_get_in(tmp_path, browser, server):
    call = """async (url) => {
        const headers = { "content-type": "application/json" };
        const reply = await fetch(url, { method: "POST", headers, body: "[[1,2],[3,5],[4,4]]" });
        return [reply.status, reply.headers.get("location")];
    }"""
    with pcaserve(tmp_path, "--cors-origins", server.url) as open_to_one:
        with browser.new_page() as page:
            page.goto(f"{server.url}/healthz")
            status, location = page.evaluate(call, f"{open_to_one.url}/v1/models")
        assert (status, location[:15]) == (201, "/v1/models/mdl_")
        other = {"origin": "https://other.example"}
        refused = open_to_one.client.post("/v1/models", json=ROWS, headers=other)
        assert refused.json()["code"] == "foreign_origin"
        assert "access-control-allow-origin" not in refused.headers
