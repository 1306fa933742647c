import json
import re
import subprocess
import sys
from pathlib import Path

from pcaserve.api import openapi
from tests.support.api import APP, ROUTES, Api, example_of, method_of
from tests.support.server import pcaserve

ROOT = Path(__file__).parents[2]


def test_the_checked_in_document_is_current():
    assert (ROOT / "openapi/openapi.json").read_text() == openapi.as_text(APP), "make openapi"


def test_the_docs_load_nothing_from_elsewhere(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.client.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert link.startswith("/")
        assert server.client.get(link).is_success
    assert server.client.get("/openapi.json").json() == APP.openapi()


def test_each_example_works(tmp_path, wine):
    (tmp_path / "wine.json").write_text(json.dumps(wine))
    with pcaserve(tmp_path / "store", "--data-root", tmp_path) as server:
        api = Api(server.client)
        model, other = (api.fit(openapi.TABLE, n_components=2, updatable=True) for _ in range(2))
        classes = [[*row, "ab"[at % 2]] for at, row in enumerate(openapi.TABLE["data"])]
        lda = api.fit(
            {"data": classes, "columns": [*openapi.TABLE["columns"], "k"]}, method="lda", label="k"
        )
        examples = [(route, *example_of(route)) for route in ROUTES if example_of(route)[0]]
        assert len(examples) > 20
        for route, body, query in examples:
            name = (lda if route.path.endswith("predict") else model)["id"]
            path = route.path.format(version=1, id=name, name="new", kind="scores", format="svg")
            body = json.dumps(body).replace("YOUR_MODEL_ID", name)
            body = body.replace("YOUR_OTHER_MODEL_ID", other["id"])
            reply = api.request(method_of(route), path, body, **query)
            assert reply.is_success, reply.text


def test_schemathesis(tmp_path):
    (tmp_path / "data").mkdir()
    with pcaserve(tmp_path / "store", "--data-root", tmp_path / "data") as server:
        Api(server.client).fit(openapi.TABLE)
        command = [Path(sys.executable).with_name("schemathesis"), "--config-file"]
        command += [ROOT / "tests/api/schemathesis.toml", "run", f"{server.url}/openapi.json"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-12_000:] + result.stderr
        assert "Traceback" not in server.log()
