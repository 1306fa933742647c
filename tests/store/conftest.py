import pytest

from tests.support.server import RedisServer


@pytest.fixture(scope="module", params=["directory", "redis"])
def location(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    if request.param == "directory":
        yield str(folder)
    else:
        with RedisServer(folder) as redis:
            yield redis.url
