"""What the routes of every kind of job share: submitting one, and waiting for its end."""

import asyncio
from typing import Annotated

from fastapi import Depends, Query, Request
from starlette.requests import ClientDisconnect

from safelabel.http.dependencies import IdempotencyKey, ResourcesDep
from safelabel.jobs.memory import limit_known_to_api
from safelabel.jobs.submission import Submission
from safelabel.jobs.tables import AnyJob
from safelabel.jobs.waiting import WaitingRoom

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
    room: WaitingRoom = request.app.state.waiting_room
    if wait:
        hang_up = asyncio.ensure_future(_hang_up(request))
        try:
            with room.end_of(kind, job_id) as end:
                await asyncio.wait([end, hang_up], timeout=wait, return_when="FIRST_COMPLETED")
            if hang_up.done():
                raise ClientDisconnect
        finally:
            hang_up.cancel()
    return await room.get(kind, job_id)


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
