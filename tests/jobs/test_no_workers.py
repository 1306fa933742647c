import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.jobs.running import ended, model_of
from tests.support.api import Api
from tests.support.server import HttpServer, Process, dask_cluster, free_port, wait_until


def command(seconds):
    """`pcaserve`, with a shorter wait for workers."""
    script = f"""
from pcaserve.cli import main
from pcaserve.jobs import clusters
clusters.WORKER_WAIT_SECONDS = {seconds}
main()
"""
    return [sys.executable, "-c", script]


def server(store, root, address, seconds):
    port = free_port()
    flags = ["--port", port, "--store", store, "--workers", 1]
    flags += ["--data-root", root, "--dask", address]
    return HttpServer([*command(seconds), "serve", *flags], port)


def state_with(field, api, job):
    def state():
        found = api.get(f"/v1/jobs/{job['id']}")
        return found[field] and found

    return wait_until(state, field)


@pytest.fixture(scope="module")
def empty_cluster():
    with dask_cluster(workers=0) as (address, _):
        yield address


def test_the_command_says_so_and_fails(empty_cluster, root, tmp_path):
    fit = [*command(1), "fit", root / "rows", "--dask", empty_cluster]
    result = subprocess.run(fit, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "waits up to 1 s" in result.stderr
    assert "no workers for 1 s" in result.stderr


def test_a_job_says_so_until_a_worker_comes(empty_cluster, root, tmp_path):
    with server(tmp_path, root, empty_cluster, 60) as running:
        api = Api(running.client)
        job = api.post("/v1/jobs", {"source": "slow"})
        assert state_with("warnings", api, job)["warnings"][0]["code"] == "waiting_for_workers"
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", empty_cluster, "--no-nanny"]
        worker += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with Process([*worker, "--nthreads", 1]):
            wait_until(lambda: not api.get(f"/v1/jobs/{job['id']}")["warnings"], "a worker")
            assert api.get(f"/v1/jobs/{job['id']}")["status"] == "running"
            assert model_of(api, job)["n_samples"] == 64 * 8 * 3000


def test_a_job_fails_when_the_last_worker_dies(root, tmp_path):
    with (
        dask_cluster(workers=1) as (address, workers),
        server(tmp_path, root, address, 3) as running,
    ):
        api = Api(running.client)
        job = api.post("/v1/jobs", {"source": "slow"})
        state_with("progress", api, job)
        workers[0].kill()
        assert state_with("warnings", api, job)["status"] == "running"
        state = ended(api, job)
        assert (state["error"]["code"], state["warnings"]) == ("no_workers", [])


def test_a_waiting_job_fails_when_the_scheduler_dies(root, tmp_path):
    with ExitStack() as cluster:
        address, _ = cluster.enter_context(dask_cluster(workers=0))
        with server(tmp_path, root, address, 300) as running:
            api = Api(running.client)
            job = api.post("/v1/jobs", {"source": "rows"})
            state_with("warnings", api, job)
            cluster.close()
            assert ended(api, job)["error"]["code"] == "cluster_unavailable"
