import time

import pytest
import redis

from pcaserve.errors import UnavailableError
from pcaserve.store import open_store
from tests.support.api import Api
from tests.support.matrices import R, close
from tests.support.server import RedisServer, pcaserve


def test_an_outage_gives_503_and_heals(tmp_path):
    with RedisServer(tmp_path) as store, pcaserve(store.url) as server:
        api = Api(server.client)
        model = api.fit(R)
        api.apply(model, "transform", R)
        store.kill()
        time.sleep(0.05)
        for path in ("/v1/models", f"/v1/models/{model['id']}/transform"):
            assert api.request("POST", path, R).headers["retry-after"]
            api.refused(path, R, 503)
        api.refused("/readyz", status=503, verb="GET")
        api.get("/healthz")
        api.fit(R, store=False)
        store.start()
        api.get("/readyz")
        close(api.apply(model, "transform", R)["scores"], model["scores"])


def test_a_full_redis_refuses_fits_and_allows_deletes(tmp_path):
    with RedisServer(tmp_path) as store, pcaserve(store.url) as server:
        api = Api(server.client)
        model = api.fit(R)
        with redis.Redis.from_url(store.url) as client:
            client.config_set("maxmemory", 1)
        assert api.refused("/v1/models", R, 507)["code"] == "store_full"
        assert api.request("DELETE", f"/v1/models/{model['id']}").status_code == 204


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--maxmemory-policy", "allkeys-lru"], "evict"),
        (["--appendonly", "no", "--save", ""], "on disk"),
    ],
)
def test_a_redis_that_would_lose_models_is_refused(tmp_path, flags, words):
    with RedisServer(tmp_path, *flags) as store, pytest.raises(UnavailableError, match=words):
        open_store(store.url)
