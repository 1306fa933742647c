import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.support.api import Api
from tests.support.matrices import R_SCORES, R, close
from tests.support.server import pcaserve, wait_until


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


def fit_together(api, count):
    with ThreadPoolExecutor(8) as clients:
        return list(clients.map(lambda _: api.request("POST", "/v1/models", R), range(count)))


def writer_of(server):
    def started():
        fit_together(Api(server.client), 16)
        return psutil.Process(server.process.pid).children()

    return wait_until(started, "a writer")[0]


def test_no_model_is_lost_with_the_writer(tmp_path):
    with pcaserve(tmp_path) as server, ThreadPoolExecutor() as background:
        writer = writer_of(server)
        writer.suspend()
        held = background.submit(fit_together, Api(server.client), 40)
        assert not wait([held], 0.5).done
        writer.kill()
        for reply in held.result():
            assert reply.status_code == 201
            assert server.client.get(reply.headers["location"]).status_code == 200


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_writer_ends_with_its_worker(tmp_path, stop):
    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return writer.status() == psutil.STATUS_ZOMBIE
        return True

    with pcaserve(tmp_path) as server:
        writer = writer_of(server)
        server.process.send_signal(stop)
        server.process.wait(10)
        wait_until(has_ended, "the writer to end", 10)
        assert "Traceback" not in server.log()


def test_the_writer_keeps_to_the_quota(tmp_path):
    with pcaserve(tmp_path, "--quota-mb", 0.5) as server:
        writer_of(server)
        replies = fit_together(Api(server.client), 400)
        assert {reply.status_code for reply in replies} == {201, 507}
    assert 2**19 - 4096 < sum(file.stat().st_size for file in tmp_path.rglob("*.npy")) <= 2**19
