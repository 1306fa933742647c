import httpx
import pytest

from tests.support.api import Api
from tests.support.matrices import R_SCORES, R, close
from tests.support.server import pcaserve


def test_a_model_survives_kill_9(tmp_path):
    with pcaserve(tmp_path) as server:
        model = Api(server.client).fit(R, scaling="none")
        server.kill()
        server.start()
        close(Api(server.client).apply(model, "transform", R)["scores"], R_SCORES)


def test_every_worker_sees_a_fit_and_a_delete_at_once(server, api):
    def statuses(path):
        # New connections, which land on either worker.
        with httpx.Client(trust_env=False, headers={"connection": "close"}) as client:
            return {client.get(server.url + path).status_code for _ in range(30)}

    path = f"/v1/models/{api.fit(R)['id']}"
    assert statuses(path) == {200}
    api.request("DELETE", path)
    assert statuses(path) == {404}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-40] + b"?" + data[-39:]],
)
def test_a_damaged_file_harms_only_its_model(tmp_path, damage):
    with pcaserve(tmp_path) as server:
        api = Api(server.client)
        harmed, whole = api.fit(R), api.fit(R)
        (file,) = tmp_path.rglob(f"{harmed['id']}*")
        file.write_bytes(damage(file.read_bytes()))
        path = f"/v1/models/{harmed['id']}"
        assert api.refused(f"{path}/transform", R, 500)["code"] == "damaged_model"
        close(api.apply(whole, "transform", R)["scores"], whole["scores"])
        assert len(api.get("/v1/models")["models"]) == 2
        assert api.request("DELETE", path).status_code == 204
