import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool

from app.jobs import service
from app.jobs.schemas import JobAnswer, JobFilter, MethodAnswer, NewJob
from app.jobs.tables import ACTIVE
from app.schemas import Page
from app.web.dependencies import DatabaseDep, IdempotencyKey, IdPath, ResourcesDep

router = APIRouter(prefix="/v1", tags=["Jobs"])

Wait = Annotated[
    float, Query(ge=0, le=3_600, description="Hold the answer up to so many seconds for the end.")
]


@router.post("/jobs", status_code=202)
def submit_job(
    resources: ResourcesDep, new: NewJob, idempotency_key: IdempotencyKey = None
) -> JobAnswer:
    """Train a new version of a model on the dataset as it is now."""
    limit = resources.settings.max_queued_jobs
    return service.submit(resources.db, resources.queue, new, idempotency_key, limit)


@router.get("/jobs")
def list_jobs(db: DatabaseDep, wanted: Annotated[JobFilter, Query()]) -> Page[JobAnswer]:
    """Newest first."""
    return service.list_all(db, wanted)


@router.get("/jobs/{job_id}")
async def get_job(resources: ResourcesDep, job_id: IdPath, wait: Wait = 0) -> JobAnswer:
    """Its status, stage and progress."""
    start = time.monotonic()
    while True:
        job = await run_in_threadpool(service.get, resources.db, job_id)
        waited = time.monotonic() - start
        if job.status not in ACTIVE or waited >= wait or resources.stopping.is_set():
            return job
        # Ask often while a short job may be about to end, and seldom once it has proved long.
        await asyncio.sleep(min(0.05 + waited / 50, 1, wait - waited))


@router.post("/jobs/{job_id}/cancel")
def cancel_job(db: DatabaseDep, job_id: IdPath) -> JobAnswer:
    """Stop it. A job that has already ended stays as it is."""
    return service.cancel(db, job_id)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(db: DatabaseDep, job_id: IdPath) -> None:
    """Forget a job that has ended. The version that it made stays."""
    service.delete(db, job_id)


@router.get("/methods")
def list_methods() -> Page[MethodAnswer]:
    """Each method, with the schema of its parameters and its limits."""
    return service.list_methods()
