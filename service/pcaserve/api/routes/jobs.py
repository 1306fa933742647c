"""Fits over files on the server's side."""

from pydantic import Field

from pcaserve.api import schemas
from pcaserve.api.call import Call
from pcaserve.api.creation import Lifetime, identity
from pcaserve.api.operation import Routes
from pcaserve.api.options import from_json
from pcaserve.api.replies import Reply, json_reply
from pcaserve.jobs.plan import FileFitOptions
from pcaserve.jobs.runner import JOB_PREFIX
from pcaserve.models.model import new_id

routes = Routes()


class JobOptions(FileFitOptions, Lifetime):
    pass


class JobRequest(JobOptions):
    source: str = Field(
        min_length=1, max_length=1000, description="A file, folder or glob under the data root."
    )


@routes.add(
    "POST",
    "/v1/jobs",
    options=JobOptions,
    body=JobRequest,
    replies={202: schemas.Job},
    example={"source": "*.json", "n_components": 2},
)
def start_job(call: Call) -> Reply:
    """Start a fit over files. Ask the path in `Location` for its progress and its model."""
    call.leave_loop()
    jobs, request = call.services.jobs, from_json(JobRequest, call.query, call.body)
    request.check()
    request.check_summary_suffices("a job")
    found = jobs.find(call.tenant, request.source)
    job_id, _ = identity(call, new_id(JOB_PREFIX))
    reply = json_reply(jobs.start(call.tenant, job_id, found, request.for_files(), request.ttl))
    reply.status, reply.headers["location"] = 202, f"/v1/jobs/{job_id}"
    return reply


@routes.add("GET", "/v1/jobs/{job_id}", replies={200: schemas.Job})
def get_job(call: Call) -> Reply:
    """Get a job's state."""
    call.leave_loop()
    return json_reply(call.services.jobs.state(call.tenant, call.path["job_id"]))


@routes.add("DELETE", "/v1/jobs/{job_id}", replies={200: schemas.Job})
def cancel_job(call: Call) -> Reply:
    """Cancel a job. One that has ended stays as it is."""
    call.leave_loop()
    return json_reply(call.services.jobs.cancel(call.tenant, call.path["job_id"]))
