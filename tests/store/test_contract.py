"""What every store does, alone and behind two replicas."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pcaserve.errors import StoreFullError
from pcaserve.store import expiry, open_store
from tests.support.api import Api
from tests.support.matrices import R, close
from tests.support.server import pcaserve, wait_until


@pytest.fixture
def store(location):
    return open_store(location)


@pytest.fixture(scope="module")
def replicas(location):
    with pcaserve(location) as first, pcaserve(location) as second:
        yield Api(first.client), Api(second.client)


def test_values(store):
    assert (store.get("t/a/x"), store.has("t/a/x"), store.delete("t/a/x")) == (None, False, False)
    assert (store.add("t/a/x", b"one"), store.add("t/a/x", b"two")) == (True, False)
    assert (store.get("t/a/x"), store.get("t/a/x", 2), store.has("t/a/x")) == (b"one", b"on", True)
    store.put("t/a/x", b"three")
    assert store.get("t/a/x") == b"three"
    assert (store.delete("t/a/x"), store.names("t/a", None, 9)) == (True, [])


def test_one_of_several_adds_wins_and_is_seen_whole(store):
    def add(key, value):
        return store.add(key, value), store.get(key)

    values = [bytes([number]) * 50_000 for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for attempt in range(20):
            won, seen = zip(*pool.map(add, [f"t/race/{attempt}"] * 8, values), strict=True)
            assert sum(won) == 1
            assert set(seen) == {values[won.index(True)]}


def test_names_descend(store):
    for name in "bdac":
        store.put(f"t/names/{name}", b"1")
    assert (store.names("t/names", None, 3), store.names("t/names", "c", 3)) == (
        list("dcb"),
        list("ba"),
    )


def test_a_quota_holds_under_concurrent_writes(store):
    def add(name):
        try:
            return store.add(f"t/quota/{name}", b"x" * 10, quota=55)
        except StoreFullError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(add, range(24))) == 5
    store.delete(f"t/quota/{store.names('t/quota', None, 1)[0]}")
    assert [add("again"), add("more")] == [True, False]


def test_the_lock_excludes(store):
    def count(_):
        with store.lock("t"):
            store.put("t/count/n", b"%d" % (int(store.get("t/count/n") or 0) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(20)))
    assert store.get("t/count/n") == b"20"


def test_only_what_is_due_is_swept(store):
    for name, seconds in (("due", -1), ("later", 60)):
        expiry.schedule(store, f"t/timed/{name}", time.time() + seconds)
        store.put(f"t/timed/{name}", b"1")
    expiry.sweep(store)
    assert store.names("t/timed", None, 9) == ["later"]


def test_no_replica_answers_from_before_a_move_or_a_delete(replicas):
    writer, reader = replicas

    def used(name):
        return reader.request("POST", f"/v1/models/{name}/transform", R).headers.get("model-id")

    old = None
    for _ in range(10):
        new = writer.fit(R)["id"]
        assert used(new) == new
        used("live")
        assert writer.request("PUT", "/v1/aliases/live", {"model": new}).is_success
        assert used("live") == new
        if old:
            assert used(old) == old
            assert writer.request("DELETE", f"/v1/models/{old}").status_code == 204
            assert used(old) is None
        old = new
    assert reader.get("/v1/aliases") == {"aliases": [{"name": "live", "model": new}]}
    assert reader.refused(f"/v1/models/{new}", status=409, verb="DELETE")["code"] == "model_in_use"
    reader.refused("/v1/models/live", status=404, verb="DELETE")
    assert writer.request("DELETE", "/v1/aliases/live").status_code == 204
    assert used("live") is None


@pytest.mark.parametrize("name", ["merge", "import", "mdl_1", "Live", ".hidden", "a" * 101, "a%00"])
def test_names_that_no_alias_may_have(replicas, name):
    body = {"model": replicas[0].fit(R)["id"]}
    assert replicas[0].refused(f"/v1/aliases/{name}", body, verb="PUT")["code"] == "invalid_alias"


def test_ttl(replicas):
    first, second = replicas
    path = f"/v1/models/{(model := first.fit(R, ttl=0.7))['id']}"
    assert second.get(path)["expires_at"] > model["created_at"]
    wait_until(lambda: second.request("GET", path).status_code == 404, "the model to expire", 3)
    assert model["id"] not in {each["id"] for each in first.get("/v1/models")["models"]}


def test_a_retried_fit_makes_one_model(replicas):
    key, before = {"idempotency-key": "k-1"}, len(replicas[0].get("/v1/models")["models"])
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda api: api.fit(R, headers=key), replicas * 3))
    assert all(reply == replies[0] for reply in replies)
    assert len(replicas[0].get("/v1/models")["models"]) == before + 1
    assert replicas[0].refused("/v1/models", R * 2, headers=key)["code"] == "idempotency_key_reused"


def test_the_quota_refuses_and_never_evicts(location):
    with pcaserve(location, "--quota-mb", 0.01, "--api-keys", "small:key") as server:
        api, made = Api(server.client, {"authorization": "Bearer key"}), []
        while (reply := api.request("POST", "/v1/models", R)).is_success and len(made) < 20:
            made.append(reply.json())
        assert (reply.status_code, reply.json()["code"]) == (507, "quota_exceeded")
        for model in made:
            close(api.apply(model, "transform", R)["scores"], model["scores"])
        api.request("DELETE", f"/v1/models/{made[0]['id']}")
        api.fit(R, ttl=0.05)
        time.sleep(0.1)
        api.fit(R)  # in the room that the expired one leaves


def test_an_alias_moves_only_to_a_model_that_its_callers_can_use(replicas):
    api, other = replicas
    table = {"data": R, "columns": ["a", "b"]}
    old = api.fit(table, scaling="none")
    api.request("PUT", "/v1/aliases/guarded", {"model": old["id"]})
    for body, words in [
        ({"data": R[:, ::-1], "columns": ["b", "a"]}, "'b' where"),
        (R, "without names"),
        ({"data": R[:, :1], "columns": ["a"]}, "1 columns"),
        ({"data": R * [1.5, -1], "columns": ["a", "b"]}, "opposite"),
    ]:
        new = {"model": api.fit(body, scaling="none")["id"]}
        problem = other.refused("/v1/aliases/guarded", new, 409, "PUT")
        assert problem["code"] == "incompatible_model"
        assert words in problem["detail"]
    aligned = {"model": api.fit(body, scaling="none", align_to="guarded")["id"]}
    assert other.request("PUT", "/v1/aliases/guarded", aligned).is_success
    assert other.request("PUT", "/v1/aliases/guarded", new | problem["remedies"][0]).is_success


def test_only_one_of_many_moves_from_the_same_tag_succeeds(replicas):
    ids = [replicas[0].fit(R)["id"] for _ in range(9)]
    path = "/v1/aliases/contested"
    replicas[0].refused(path, {"model": ids[0]}, 412, "PUT", headers={"if-match": "*"})
    replicas[0].request("PUT", path, {"model": ids.pop()})
    condition = {"if-match": replicas[1].request("GET", path).headers["etag"]}

    def move(api, id):
        return api.request("PUT", path, {"model": id}, headers=condition).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(move, replicas * 4, ids))
    assert sorted(statuses) == [200] + [412] * 7
    assert replicas[1].get(path)["model"] == ids[statuses.index(200)]
    replicas[0].refused(path, None, 412, "DELETE", headers=condition)
