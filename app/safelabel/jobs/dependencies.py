"""What the routes of every kind of job share: submitting one, and waiting for its end."""

import asyncio
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool

from safelabel.http.dependencies import IdempotencyKey, ResourcesDep
from safelabel.jobs import service as jobs
from safelabel.jobs.memory import limit_known_to_api
from safelabel.jobs.submission import Submission
from safelabel.jobs.tables import ACTIVE, AnyJob

Wait = Annotated[
    float, Query(ge=0, le=3_600, description="Hold the answer up to so many seconds for the end.")
]


async def _submission(
    request: Request, resources: ResourcesDep, idempotency_key: IdempotencyKey = None
) -> Submission:
    max_queued, memory = resources.settings.max_queued_jobs, limit_known_to_api(resources.settings)
    return Submission(resources.db, request.app.state.queue, max_queued, memory, idempotency_key)


SubmissionDep = Annotated[Submission, Depends(_submission)]


async def await_end(request: Request, kind: type[AnyJob], job_id: str, wait: float) -> AnyJob:
    db, room = request.app.state.resources.db, request.app.state.waiting_room
    job = await run_in_threadpool(jobs.get, db, kind, job_id)
    if job.status not in ACTIVE or not wait:
        return job
    hang_up = asyncio.ensure_future(_hang_up(request))
    try:
        with room.end_of(job_id) as end:
            await asyncio.wait([end, hang_up], timeout=wait, return_when=asyncio.FIRST_COMPLETED)
    finally:
        has_left = not hang_up.cancel()
    return job if has_left else await run_in_threadpool(jobs.get, db, kind, job_id)


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
