from tests.api import senders
from tests.support.server import hosted


def test_a_body_that_stock_uvicorn_drops_is_explained(tmp_path):
    file = tmp_path / "rows.json"
    file.write_text("[[1, 2], [3, 5], [4, 4]]")
    with hosted("pcaserve.api:create_app", tmp_path / "store") as server:
        (problem,) = senders.with_curl_http2(file, "", [(f"{server.url}/v1/models", "none")])
    assert "Upgrade header" in problem["detail"]
