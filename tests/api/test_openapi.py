import re
import subprocess
import sys
from pathlib import Path

import pytest

from pcaserve.api import openapi
from pcaserve.api.routes import OPERATIONS
from tests.support.api import Api
from tests.support.server import pcaserve

ROOT = Path(__file__).parents[2]


def test_the_checked_in_document_is_current():
    assert (ROOT / "openapi/openapi.json").read_text() == openapi.as_text(OPERATIONS), (
        "make openapi"
    )


def test_the_docs_load_nothing_from_elsewhere(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.client.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert link.startswith("/")
        assert server.client.get(link).is_success
    assert server.client.get("/openapi.json").json() == openapi.document(OPERATIONS)


@pytest.mark.parametrize(
    "operation", [each for each in OPERATIONS if each.example], ids=lambda each: each.path
)
def test_each_example_works(api, operation):
    model = api.fit(next(each.example for each in OPERATIONS if each.example))
    assert api.request("POST", operation.path.format(id=model["id"]), operation.example).is_success


def test_schemathesis(tmp_path):
    with pcaserve(tmp_path / "store") as server:
        Api(server.client).fit(next(each.example for each in OPERATIONS if each.example))
        command = [Path(sys.executable).with_name("schemathesis"), "--config-file"]
        command += [ROOT / "tests/api/schemathesis.toml", "run", f"{server.url}/openapi.json"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-12_000:] + result.stderr
        assert "Traceback" not in server.log()
