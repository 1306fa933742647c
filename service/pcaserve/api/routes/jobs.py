"""Fits over files on the server's side."""

import asyncio
from typing import Annotated

from fastapi import Path, Query
from pydantic import Field

from pcaserve.api import retries
from pcaserve.api.openapi import takes_json
from pcaserve.api.parameters import JsonBody, Lifetime
from pcaserve.api.requests import ApiRequest
from pcaserve.api.responses import Reply, json_reply
from pcaserve.api.routing import api_router
from pcaserve.jobs.runner import JOB_PREFIX, Job
from pcaserve.models.ids import new_id
from pcaserve.models.model_options import FileFitOptions

router = api_router("jobs")

JobId = Annotated[str, Path(examples=["YOUR_JOB_ID"])]


class JobQuery(FileFitOptions, Lifetime):
    pass


class JobRequest(JobQuery, JsonBody):
    source: str = Field(
        min_length=1, max_length=1000, description="A file, folder or glob under the data root."
    )


@router.post("/v1/jobs", status_code=202, openapi_extra=takes_json({"source": "*.json"}))
async def start_job(
    request: ApiRequest, options: Annotated[JobQuery, Query()], body: JobRequest
) -> Reply[Job]:
    """Start a fit over files under `--data-root`. `Location` has its progress and its model."""
    body.check_for_parts("a job")
    # Without this class's additions, so that a worker on a cluster needn't import the API.
    for_files = FileFitOptions.of({name: vars(body)[name] for name in FileFitOptions.model_fields})
    jobs = request.services.jobs
    found = await asyncio.to_thread(jobs.find, request.tenant, body.source)

    def start() -> Job:
        job_id = new_id(JOB_PREFIX)
        if (key := request.idempotency_key) is not None:
            job_id = retries.claim(request, key, job_id).id
        return jobs.start(request.tenant, job_id, found, for_files, body.ttl)

    job = await request.wait_for(start)
    reply = json_reply(job)
    reply.status = 202
    return reply.with_headers({"location": request.path_to(f"/v1/jobs/{job['id']}")})


@router.get("/v1/jobs/{job_id}")
async def get_job(request: ApiRequest, job_id: JobId) -> Reply[Job]:
    """Get a job's state."""
    return json_reply(await request.wait_for(request.services.jobs.state, request.tenant, job_id))


@router.delete("/v1/jobs/{job_id}")
async def cancel_job(request: ApiRequest, job_id: JobId) -> Reply[Job]:
    """Cancel a job. One that has ended stays as it is."""
    return json_reply(await request.wait_for(request.services.jobs.cancel, request.tenant, job_id))
