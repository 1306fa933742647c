import json
import shutil
import subprocess
import sys

import pytest

from tests.api.test_streams import same_model
from tests.support.api import Api
from tests.support.server import TcpServer, dask_cluster, free_port, pcaserve, program, wait_until


@pytest.fixture(scope="module")
def jobs(root):
    with pcaserve(root.parent / "store", "--data-root", root) as server:
        yield Api(server.client)
        assert "Traceback" not in server.log()


def ended(api, job):
    def state():
        found = api.get(f"/v1/jobs/{job['id']}")
        return found["status"] != "running" and found

    return wait_until(state, "the job to end")


def model_of(api, job):
    state = ended(api, job)
    assert (state["status"], state["progress"]) == ("succeeded", 1), state
    return api.get(f"/v1/models/{state['model']}")


@pytest.mark.parametrize("source", ["rows", "rows/**/*.*", "r*/"])
def test_a_job_equals_the_fit_in_memory(jobs, frame, source):
    reply = jobs.request("POST", "/v1/jobs", {"source": source, "n_components": 3})
    assert (reply.status_code, reply.headers["location"]) == (202, f"/v1/jobs/{reply.json()['id']}")
    same_model(model_of(jobs, reply.json()), jobs.fit(frame.to_numpy(), n_components=3))


def test_a_glob_stays_on_its_level(jobs):
    assert model_of(jobs, jobs.post("/v1/jobs", {"source": "rows/*.*"}))["n_samples"] == 1001


def test_a_bad_file_is_named_with_the_cause(jobs, root):
    shutil.copytree(root / "rows", root / "bad")
    (root / "bad/9.csv").write_text("a,b,c,d,e\n1,2,3,4,5\n1,2,3x,4,5\n1,2,3,4,5\n")
    state = ended(jobs, jobs.post("/v1/jobs", {"source": "bad"}))
    assert (state["status"], state["error"]["line"], state["error"]["column_name"]) == (
        "failed",
        3,
        "c",
    )
    assert state["error"]["detail"].startswith("bad/9.csv: ")


def test_nothing_outside_the_root_can_be_named(jobs, root):
    outside = root.parent / "outside"
    outside.mkdir()
    (outside / "x.csv").write_text("1,2\n3,5\n4,4\n")
    (root / "links").mkdir()
    (root / "links/file.csv").symlink_to(outside / "x.csv")
    (root / "links/folder").symlink_to(outside)
    sources = ["../outside/x.csv", "*/../../outside", str(outside), f"file://{outside}", "links"]
    for source in [
        *sources,
        "links/file.csv",
        "links/folder/x.csv",
        "links/folder/absent",
        "links/fo*/*",
    ]:
        assert jobs.refused("/v1/jobs", {"source": source})["code"] in (
            "invalid_source",
            "no_files",
        )


def test_jobs_are_off_without_a_root(api):
    assert api.refused("/v1/jobs", {"source": "x"}, 403)["code"] == "jobs_disabled"


def test_another_replica_answers_and_cancels(jobs, root):
    with pcaserve(root.parent / "store") as server:
        before, job = jobs.get("/v1/models"), jobs.post("/v1/jobs", {"source": "slow"})
        assert (
            Api(server.client).request("DELETE", f"/v1/jobs/{job['id']}").json()["status"]
            == "cancelled"
        )
    later = model_of(jobs, jobs.post("/v1/jobs", {"source": "slow"}))
    assert ended(jobs, job)["status"] == "cancelled"
    assert [
        each for each in jobs.get("/v1/models")["models"] if each["id"] != later["id"]
    ] == before["models"]


def test_a_job_whose_server_died_fails(jobs, root):
    with pcaserve(root.parent / "store", "--data-root", root) as server:
        job = Api(server.client).post("/v1/jobs", {"source": "slow"})
    (file,) = (root.parent / "store").glob(f"*/jobs/{job['id']}")
    state = json.loads(file.read_text())
    file.write_text(json.dumps(state | {"heartbeat": state["heartbeat"] - 19}))  # spares the wait
    assert ended(jobs, job)["error"]["code"] == "job_abandoned"


def test_dask_gives_the_same_model_though_a_worker_dies(jobs, root, tmp_path):
    wanted = model_of(jobs, jobs.post("/v1/jobs", {"source": "slow"}))
    with (
        dask_cluster() as (address, workers),
        pcaserve(tmp_path, "--data-root", root, "--dask", address) as server,
    ):
        api = Api(server.client)
        job = api.post("/v1/jobs", {"source": "slow"})
        state = wait_until(
            lambda: (found := api.get(f"/v1/jobs/{job['id']}"))["progress"] and found, "progress"
        )
        workers[0].kill()
        assert state["status"] == "running"
        assert model_of(api, job)["components"] == wanted["components"]
        (root / "torn").mkdir()
        shutil.copy(root / "rows/1.parquet", root / "torn")
        (root / "torn/2.parquet").write_bytes((root / "rows/1.parquet").read_bytes()[:-9])
        assert (
            ended(api, api.post("/v1/jobs", {"source": "torn"}))["error"]["code"]
            == "invalid_parquet"
        )


def test_s3(jobs, root, frame, tmp_path):
    port = free_port()
    serve = [
        program("rclone"),
        "serve",
        "s3",
        root.parent,
        "--addr",
        f"127.0.0.1:{port}",
        "--auth-key",
        "test-access-key,test-secret-key",
    ]
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test-access-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (
        TcpServer(serve, port),
        pcaserve(tmp_path, "--data-root", "s3://root/rows", env=env) as server,
    ):
        api = Api(server.client)
        same_model(model_of(api, api.post("/v1/jobs", {"source": "*"})), api.fit(frame.to_numpy()))
        assert model_of(api, api.post("/v1/jobs", {"source": "1.parquet"}))["n_samples"] == 1000
        assert api.refused("/v1/jobs", {"source": "../slow"})["code"] == "invalid_source"


def test_the_command_line_writes_a_model_that_imports(api, root, frame, tmp_path):
    def fit(*arguments):
        command = [sys.executable, "-m", "pcaserve", "fit", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    result = fit(root / "rows", "--n-components", "2", "--whiten", "-o", "model.npy")
    assert "3,000 rows read" in result.stdout
    assert "PC2" in result.stdout
    model = api.post("/v1/models/import", (tmp_path / "model.npy").read_bytes())
    same_model(model, api.fit(frame.to_numpy(), n_components=2))
    assert model["options"]["whiten"]
    assert "one of the files" in fit("model.npy", "-o", "model.npy").stderr
    assert fit("absent.csv").stderr.startswith("pcaserve: ")


def test_empty_and_one_line_shards(jobs, root, frame):
    (root / "sparse").mkdir()
    frame[:0].to_parquet(root / "sparse/0.parquet")
    frame[:0].to_csv(root / "sparse/1.csv", index=False)
    frame[:50].to_feather(root / "sparse/2.feather")
    frame[50:51].to_json(root / "sparse/3.jsonl", orient="records", lines=True)
    assert model_of(jobs, jobs.post("/v1/jobs", {"source": "sparse"}))["n_samples"] == 51
    state = ended(jobs, jobs.post("/v1/jobs", {"source": "sparse/[01].*"}))
    assert state["error"]["code"] == "empty_table"
