import subprocess
import sys

import pytest

from tests.support.api import ROUTES, Api, example_of, method_of
from tests.support.matrices import R
from tests.support.server import pcaserve, wait_until

KEYS = "red:red-old-secret,red:red-new-secret,blue:blue-secret"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    root = tmp_path_factory.mktemp("keyed")
    (root / "data/red").mkdir(parents=True)
    (root / "data/red/x.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    with pcaserve(
        root / "store", "--data-root", root / "data", env={"PCASERVE_API_KEYS": KEYS}
    ) as server:
        yield server


def as_holder(server, key):
    return Api(server.client, {"authorization": f"Bearer {key}"})


def path_of(operation, **names):
    return operation.path.format(
        version=1,
        **{"id": "x", "name": "x", "job_id": "x", "kind": "scree", "format": "svg"} | names,
    )


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer wrong", "Basic blue-secret", "Bearer blue:blue-secret"]
)
def test_everything_under_the_api_needs_a_key(keyed, header):
    guarded = [each for each in ROUTES if each.path.startswith(("/v1", "/v2", "/metrics"))]
    for operation in guarded:
        reply = keyed.client.request(
            method_of(operation), path_of(operation), headers={"authorization": header}
        )
        assert reply.status_code == (200 if "/health/" in operation.path else 401), operation.path
    assert all(keyed.client.get(path).is_success for path in ("/healthz", "/readyz", "/docs", "/"))


def test_a_tenant_sees_only_its_own(keyed):
    red, rotated, blue = (
        as_holder(keyed, f"{key}-secret") for key in ("red-old", "red-new", "blue")
    )
    model = red.fit(R, updatable=True)["id"]
    red.request("PUT", "/v1/aliases/ours", {"model": model})
    job = red.post("/v1/jobs", {"source": "x.csv"})["id"]
    for name in (model, "ours"):
        assert rotated.get(f"/v1/models/{name}")["id"] == model  # and now it is in the cache
        for operation in ROUTES:
            if "{" in operation.path and operation.path.startswith(("/v1", "/v2")):
                path = path_of(operation, id=name, name="ours", job_id=job)
                body = {"model": name} if "PUT" in operation.methods else example_of(operation)[0]
                assert blue.request(method_of(operation), path, body).status_code == 404, path
        blue.refused("/v1/models/merge", {"models": [name]}, 404)
    assert (blue.get("/v1/models")["models"], blue.get("/v1/aliases")["aliases"]) == ([], [])
    for source in ("x.csv", "../red/x.csv", "**"):
        blue.refused("/v1/jobs", {"source": source})
    same_key = {"idempotency-key": "1"}
    assert red.fit(R, headers=same_key)["id"] != blue.fit(R, headers=same_key)["id"]


def test_logs_hold_no_key_and_no_data(keyed):
    red = as_holder(keyed, "red-old-secret")
    red.refused(
        "/v1/models", "private,b\n1,2", features="confidential", headers={"x-request-id": "mine-1"}
    )
    wait_until(lambda: '"request_id":"mine-1","tenant":"red"' in keyed.log(), "the log line")
    assert not any(word in keyed.log() for word in ("secret", "private", "confidential"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "[::1]:8000"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, 403),
        ({"origin": "https://pages.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "localhost.example"}, 403),
    ],
)
def test_foreign_pages(server, headers, status):
    for path in ("/v1/models", "/openapi.json"):
        assert server.client.get(path, headers=headers).status_code == status
    assert server.client.get("/healthz", headers=headers).is_success


def test_allowed_hosts(tmp_path):
    with pcaserve(tmp_path, "--allowed-hosts", "pca, Proxy") as server:
        statuses = [
            server.client.get("/v1/models", headers={"host": host}).status_code
            for host in ("proxy:80", "other")
        ]
    assert statuses == [200, 403]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "0.0.0.0"], "--no-auth"),
        (["--api-keys", "only-a-secret"], "isn't tenant:key"),
        (["--api-keys", "a:secret,b:secret"], "another tenant"),
        (["--port", "x"], "--port"),
        (["--store", "/dev/null/x"], "/dev/null"),
    ],
)
def test_refusals_at_start(tmp_path, flags, words):
    command = [sys.executable, "-m", "pcaserve", "serve", "--store", tmp_path, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert words in result.stderr
    assert "secret" not in result.stderr
    assert "Traceback" not in result.stderr
