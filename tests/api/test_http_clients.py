"""The HTTP clients that people have, each with its own habits."""

import numpy as np
import pytest

from tests.api import senders
from tests.support.api import npy
from tests.support.matrices import close, correlated
from tests.support.server import pcaserve

SECRET = "a-key-that-is-long-enough"
KEY = f"Bearer {SECRET}"
FIT = "/v1/models?store=false"
HABITS = [
    f"{framing} {connection} {start}"
    for framing in ("sized", "chunked")
    for connection in ("keep", "close")
    for start in ("eager", "expect")
]
# urllib always closes, and fetch refuses to send Expect.
REFUSED = [
    *[(senders.with_http_client, habits) for habits in HABITS],
    *[(senders.with_urllib, habits) for habits in HABITS if "close" in habits],
    *[(senders.with_requests, habits) for habits in HABITS],
    *[(senders.with_httpx, habits) for habits in HABITS],
    *[(senders.with_curl, habits) for habits in HABITS],
    *[(senders.with_java, habits) for habits in HABITS],
    *[(senders.with_fetch, habits) for habits in HABITS if "eager" in habits],
]


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    flags = ("--api-keys", f"team:{SECRET}", "--max-body-mb", 4)
    with pcaserve(tmp_path_factory.mktemp("store"), *flags) as running:
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    """Of 24 MB, which is more than the sockets' buffers hold."""
    file = tmp_path_factory.mktemp("bodies") / "large.npy"
    file.write_bytes(npy(np.random.default_rng(0).normal(size=(300_000, 10))))
    return file


@pytest.mark.parametrize("post", [senders.with_curl_http2, senders.with_java])
@pytest.mark.parametrize(
    ("count", "habits"),
    [(30, "sized"), (30, "chunked"), (20_000, "sized"), (20_000, "chunked expect")],
)
def test_an_offer_of_http2_is_declined(strict, tmp_path, post, count, habits):
    rows, file = correlated(count, 20), tmp_path / "rows.npy"
    file.write_bytes(npy(rows))
    first, second = post(file, habits, [(f"{strict.url}{FIT}&scores=false", KEY)] * 2)
    close(first["mean"], rows.mean(axis=0))
    close(second["mean"], rows.mean(axis=0))


@pytest.mark.parametrize(("post", "habits"), REFUSED)
def test_an_early_refusal_is_seen(strict, large_file, post, habits):
    url = strict.url + FIT
    targets = [(url, "Bearer wrong"), (url, KEY), (f"{url}&scaling=odd", KEY)]
    *refusals, fitted = post(large_file, habits, [*targets, (f"{url}&stream=true", KEY)])
    assert [problem["status"] for problem in refusals] == [401, 413, 422]
    assert fitted["n_samples"] == 300_000
