"""The page, in a real browser."""

import os
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.matrices import correlated
from tests.support.server import pcaserve

HOSTILE = ["<script>alert(1)</script>", "a&b", "$x_1$", "温度", "<img src=x onerror=alert(1)>"]
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.getElementById("drop").dispatchEvent(event);
}"""

expect.set_options(timeout=30_000)


@contextmanager
def visit(browser, server):
    """The page, which must break no policy, open no dialog and ask no other host."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(server.url)
        yield page
        assert not faults
        assert all(url.startswith((server.url, "data:", "blob:")) for url in urls)
        assert not any("secret" in url for url in urls)


def shown_report(page):
    report = page.frame_locator("#report")
    expect(report.locator("h1")).to_be_visible()
    return report


def check_that_curl_does_the_same(page, folder, **env):
    with page.expect_download() as download:
        page.click("#scores")
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    line = page.evaluate("navigator.clipboard.readText()")
    subprocess.run(["sh", "-c", line], cwd=folder, env=os.environ | env, check=True)
    assert (folder / "scores.csv").read_text() == download.value.path().read_text()
    assert "The most unusual rows" in (folder / "report.html").read_text()
    return line


def test_the_example(browser, server, api, tmp_path):
    with visit(browser, server) as page:
        page.click("#example")
        report = shown_report(page)
        expect(report.locator("strong")).to_have_text("8 components, with 92.0% of the variance")
        expect(report.locator("img")).to_have_count(7)
        for image in report.locator("img").all():
            expect(image).not_to_have_js_property("naturalWidth", 0)
        model = report.locator("footer").inner_text().partition("model ")[2].partition(",")[0]
        assert api.get(f"/v1/models/{model}")["expires_at"]
        check_that_curl_does_the_same(page, tmp_path)


def test_hostile_names_stay_text_on_the_page_and_in_the_shell(browser, server, tmp_path):
    lines = [[*HOSTILE, "it's"], *([*row, HOSTILE[0]] for row in correlated(30, 5).tolist())]
    file = tmp_path / "it's $(touch ran) <img src=x>.csv"
    file.write_text("\n".join(",".join(map(str, line)) for line in lines))
    with visit(browser, server) as page:
        page.fill("#label", "it's")
        page.set_input_files("#file", file)
        report = shown_report(page)
        expect(report.locator("body")).to_contain_text(", ".join(HOSTILE))
        expect(page.locator("#chosen")).to_have_text(file.name)
        check_that_curl_does_the_same(page, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_an_error_is_told_and_can_be_mended(browser, server):
    with visit(browser, server) as page:
        page.click("#run")
        expect(page.locator("#error")).to_contain_text("Choose a file first")
        page.evaluate(DROP, ["notes.html", "<html><p>No table</p></html>"])
        expect(page.locator("#error")).to_contain_text("isn't a table")
        page.select_option("#missing", "error")
        page.evaluate(DROP, ["gap.csv", "a,<i>b\n1,2\n3,\n4,9\n7,1\n"])
        expect(page.locator("#error")).to_contain_text("Line 3, column '<i>b' is missing")
        expect(page.locator("#working")).to_be_hidden()
        page.select_option("#missing", "mean")
        page.click("#run")
        shown_report(page)
        expect(page.locator("#error")).to_be_hidden()


def test_an_upload_shows_its_progress(browser, server):
    with visit(browser, server) as page:
        slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1e5}
        tools = page.context.new_cdp_session(page)
        tools.send("Network.enable")
        tools.send("Network.emulateNetworkConditions", slow)
        page.evaluate(DROP, ["long.csv", "a,b\n" + "1,2\n3,5\n" * 200_000])
        expect(page.locator("#stage")).to_contain_text("uploading")
        assert 0 < page.locator("#progress").evaluate("bar => bar.value") < 1


def test_a_server_with_keys(browser, tmp_path):
    keyed = pcaserve(tmp_path / "store", "--api-keys", "team:secret")
    with keyed as server, visit(browser, server) as page:
        page.click("#example")
        expect(page.locator("#error")).to_contain_text("needs a valid API key")
        page.fill("#key", "secret")
        page.click("#run")
        shown_report(page)
        assert "secret" not in check_that_curl_does_the_same(page, tmp_path, PCASERVE_KEY="secret")


def test_only_the_pages_own_files_are_served(server):
    headers = server.client.get("/").headers
    assert "script-src 'self';" in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"
    for name in ("app.py", "..%2Fapp.py"):
        assert server.client.get(f"/static/{name}").status_code == 404
