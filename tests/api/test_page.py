"""What of the page and the report needs Chromium's emulation. The rest is in tests/page."""

import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.matrices import correlated
from tests.support.server import program

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
LONG_NAMES = [
    f"temperature_of_the_reactor_{at}_measured_at_the_outlet_in_kelvin" for at in range(6)
]
# What sticks out at the right, or is cut within a box of its own.
CUT_OFF = """(width) => [...document.querySelectorAll("body *")]
    .filter((each) => !each.closest(".scrolls, .js-plotly-plot *, select, input"))
    .filter((each) => each.getBoundingClientRect().right > width + 1)
    .map((each) => each.tagName)"""

expect.set_options(timeout=30_000)


def named_table():
    frame = pd.DataFrame(correlated(40, 6), columns=LONG_NAMES)
    frame.insert(0, "sample", [f"a_sample_with_a_long_name_{at}" for at in range(40)])
    return frame.to_csv(index=False)


def give(page, text, name="table.csv", field="#file"):
    page.set_input_files(field, {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def finished(page):
    expect(page.locator("#working")).to_be_hidden()
    expect(page.locator("#error")).to_be_hidden()
    expect(page.locator("#result")).to_be_visible()


@pytest.fixture
def page(browser, server):
    with browser.new_context(**PHONE, permissions=["clipboard-read", "clipboard-write"]) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(server.url)
        yield page
        assert not faults


def test_everything_fits_a_phone_and_a_finger_picks_a_point(page):
    give(page, named_table(), "a_file_with_a_very_long_name" * 3 + ".csv")
    finished(page)
    for summary in page.locator("#form summary").all():
        summary.tap()
    assert page.evaluate(CUT_OFF, 390) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    point = page.locator("#plot-scores .point").nth(7)
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#plot-scores .readout")).to_contain_text("a_sample_with_a_long_name_7 ")
    assert page.evaluate(CUT_OFF, 390) == []


def test_a_long_upload_shows_progress_and_can_be_cancelled(page):
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1e5}
    tools = page.context.new_cdp_session(page)
    tools.send("Network.enable")
    tools.send("Network.emulateNetworkConditions", slow)
    give(page, "a,b\n" + "1,2\n3,5\n" * 200_000)
    expect(page.locator("#stage")).to_contain_text("uploading")
    assert 0 < page.locator("#progress").evaluate("bar => bar.value") < 1
    with page.expect_event("requestfailed"):
        page.tap("#cancel")
    expect(page.locator("#working")).to_be_hidden()
    expect(page.locator("#error")).to_be_hidden()


def test_a_sample_sheet_colours_the_rows_and_is_in_the_curl_line(page, tmp_path):
    sheet = "sample,group\n" + "".join(
        f"a_sample_with_a_long_name_{at},g{at % 2}\n" for at in range(40)
    )
    (tmp_path / 'a;"b",c.csv').write_text(sheet)
    (tmp_path / "table.csv").write_text(named_table())
    give(page, named_table())
    finished(page)
    give(page, sheet, 'a;"b",c.csv', "#samples")
    page.select_option("[name=label]", "group")
    expect(page.locator("#plot-scores .legend")).to_contain_text("g1")
    with page.expect_download() as download:
        page.tap("#scores")
    assert download.value.suggested_filename == "table-scores.csv"
    page.tap("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    line = page.evaluate("navigator.clipboard.readText()")
    subprocess.run(["sh", "-c", line], cwd=tmp_path, check=True)
    assert next(tmp_path.glob("pca-*/scores.csv")).read_text() == download.value.path().read_text()


def test_a_matrix_of_correlations(page):
    give(page, "a,b,c\n1,0.8,0.3\n0.8,1,0.2\n0.3,0.2,1\n")
    page.get_by_role("button", name="It is a correlation matrix").tap()
    page.fill("[name=n_samples]", "100")
    page.tap("#run")
    finished(page)
    expect(page.locator("#plots figure")).to_have_count(3)
    expect(page.locator("#scores")).to_be_hidden()


def test_the_report_is_whole_on_a_phone_and_on_paper(page, api, tmp_path):
    model = api.fit(named_table(), n_components=2, alpha=0.05)
    report = tmp_path / "report.html"
    report.write_text(api.request("POST", f"/v1/models/{model['id']}/report", named_table()).text)
    page.goto(report.as_uri())
    assert page.evaluate(CUT_OFF, 390) == []
    page.set_viewport_size({"width": 680, "height": 960})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate(CUT_OFF, 680) == []
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = subprocess.check_output([program("pdftotext"), "-raw", tmp_path / "report.pdf", "-"])
    assert b"Mostlybecauseof" in b"".join(printed.split())


def test_only_the_pages_own_files_are_served(server):
    headers = server.client.get("/").headers
    assert "script-src 'self';" in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"
    for name in ("app.py", "..%2Fapp.py", "index.html"):
        assert server.client.get(f"/static/{name}").status_code == 404
