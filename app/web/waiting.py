"""Holding an answer until a job has ended."""

import asyncio
import time
from typing import Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool

from app.jobs import service as jobs
from app.jobs.tables import ACTIVE, AnyJob
from app.web.dependencies import Resources

Wait = Annotated[
    float, Query(ge=0, le=3_600, description="Hold the answer up to so many seconds for the end.")
]


async def await_end(resources: Resources, kind: type[AnyJob], job_id: str, wait: float) -> AnyJob:
    start = time.monotonic()
    while True:
        job = await run_in_threadpool(jobs.get, resources.db, kind, job_id)
        waited = time.monotonic() - start
        if job.status not in ACTIVE or waited >= wait or resources.stopping.is_set():
            return job
        # Ask often while a short job may be about to end, and seldom once it has proved long.
        await asyncio.sleep(min(0.05 + waited / 50, 1, wait - waited))
