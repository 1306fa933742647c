from contextlib import ExitStack

import pytest

from tests.page import browsers
from tests.page.visitor import Visitor


@pytest.fixture(scope="module", params=list(browsers.STARTERS))
def driver(request):
    with ExitStack() as stack:
        yield browsers.STARTERS[request.param](stack)


@pytest.fixture
def visitor(driver, server, tmp_path):
    """On a fresh page, which must then break no policy, throw nothing and ask no other host."""
    visitor = Visitor(driver, tmp_path)
    visitor.open(server.url)
    yield visitor
    assert visitor.run("return window.faults") == []
    urls = visitor.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(url.startswith((visitor.url, "data:", "blob:")) for url in urls)
    assert not any("secret" in url for url in urls)
