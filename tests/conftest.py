import json
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from tests.support.api import Api
from tests.support.server import pcaserve, program

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public reference data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def expected(public_data):
    return json.loads((public_data / "expected.json").read_text())


@pytest.fixture(scope="session")
def wine():
    return json.loads((files("pcaserve") / "examples" / "wine.json").read_text())


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with pcaserve(tmp_path_factory.mktemp("store"), workers=2) as running:
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture(scope="session")
def api(server):
    return Api(server.client)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))
