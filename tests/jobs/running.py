"""Three ways to fit files: as a job, by the command, and in this process."""

import subprocess
import sys

from pcaserve.jobs import clusters
from pcaserve.jobs.plan import fit_files
from pcaserve.models.model_options import FileFitOptions
from pcaserve.tables.limits import Limits
from tests.support.server import wait_until


def ended(api, job):
    def state():
        found = api.get(f"/v1/jobs/{job['id']}")
        return found["status"] != "running" and found

    return wait_until(state, "the job to end")


def model_of(api, job):
    state = ended(api, job)
    assert (state["status"], state["progress"]) == ("succeeded", 1), state
    return api.get(f"/v1/models/{state['model']}")


def fit_command(*arguments, cwd):
    command = [sys.executable, "-m", "pcaserve", "fit", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def fit_here(found, **options):
    with clusters.connect(None) as cluster:
        return fit_files(found, FileFitOptions(**options), Limits(), cluster, lambda _: None)
