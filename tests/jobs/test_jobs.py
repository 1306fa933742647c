import gzip
import json
import shutil
from functools import partial

import pytest

from tests.api.test_streams import same_model
from tests.jobs.running import ended, fit_command, model_of
from tests.support.api import Api
from tests.support.server import dask_cluster, pcaserve, wait_until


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


def test_the_command_line_writes_a_model_that_imports(api, root, frame, tmp_path):
    fit = partial(fit_command, cwd=tmp_path)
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


@pytest.mark.parametrize("options", [{}, {"max_rows": 40}])
def test_files_of_no_bytes_are_passed_over(jobs, root, frame, options):
    folder = root / "blank"
    folder.mkdir(exist_ok=True)
    for name in ("0.parquet", "2.csv", "4.npy"):
        (folder / name).touch()
    (folder / "1.csv.gz").write_bytes(gzip.compress(b""))
    frame[:50].to_parquet(folder / "3.parquet")
    model = model_of(jobs, jobs.post("/v1/jobs", {"source": "blank", **options}))
    assert model["n_samples"] == options.get("max_rows", 50)
    state = ended(jobs, jobs.post("/v1/jobs", {"source": "blank/[012].*", **options}))
    assert state["error"]["code"] == "empty_table"
