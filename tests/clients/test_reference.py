"""The reference at /docs, in a real browser."""

import json

import pytest

from pcaserve.api.openapi import TABLE
from tests.support.api import ROUTES, example_of

WITHOUT_IDS = [
    route.operation_id
    for route in ROUTES
    if "{" not in route.path and "YOUR_" not in str(example_of(route)) and example_of(route)[0]
    if route.operation_id != "start_job"  # needs a data root
]


@pytest.fixture(scope="module")
def page(browser, server):
    with browser.new_page() as page:
        page.goto(f"{server.url}/docs")
        yield page


@pytest.fixture
def form(page):
    def opened(operation):
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        block.get_by_role("button", name="Try it out").click()
        return block

    yield opened
    page.goto(page.url.partition("#")[0])


def field(block, name):
    return block.locator(f"tr[data-param-name='{name}']").locator("input, select")


def execute(block):
    with block.page.expect_response("**/v1/**") as caught:
        block.get_by_role("button", name="Execute").click()
    return caught.value


@pytest.mark.parametrize("operation", WITHOUT_IDS)
def test_an_example_runs_unchanged(form, operation):
    reply = execute(form(operation))
    assert reply.ok, reply.text()


def test_an_option_is_changed_in_its_field(form):
    block = form("fit_model")
    listed = field(block, "missing").locator("option").all_inner_texts()
    assert listed == ["--", "error", "drop", "knn", "mean", "iterative"]
    field(block, "n_components").fill("1")
    assert execute(block).json()["n_components"] == 1


def test_an_id_is_a_placeholder(form):
    block = form("transform")
    assert field(block, "id").input_value() == "YOUR_MODEL_ID"
    assert "YOUR_MODEL_ID" in execute(block).json()["detail"]


@pytest.mark.parametrize(
    ("operation", "format"),
    [
        ("transform", "npy"),
        ("transform", "parquet"),
        ("transform", "arrow"),
        ("plot_model", None),
        ("export_model", None),
    ],
)
def test_a_download_has_the_bytes_that_were_sent(api, form, operation, format):
    block = form(operation)
    field(block, "id").fill(api.fit(json.dumps(TABLE))["id"])
    if format:
        field(block, "format").select_option(format)
    sent = execute(block).request
    wanted = api.client.request(sent.method, sent.url, content=sent.post_data_buffer).content
    link = block.locator(".live-responses-table").get_by_role("link", name="Download file")
    with block.page.expect_download() as download:
        link.click(timeout=5000)
    assert download.value.path().read_bytes() == wanted
