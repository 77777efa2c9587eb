"""The routes of training jobs and comparisons, and waiting for their ends."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Query, Request
from sqlalchemy import select
from starlette.requests import ClientDisconnect

from safelabel.schemas.common import Page
from safelabel.schemas.jobs import (
    JobAnswer,
    JobFilter,
    MethodAnswer,
    MethodComparison,
    NewComparison,
    NewJob,
    TrainingFilter,
)
from safelabel.service.db.engine import UNAVAILABLE, Database
from safelabel.service.db.tables import ACTIVE, AnyJob, ComparisonJob, Job, TrainingJob
from safelabel.service.http.dependencies import (
    CallerDep,
    DatabaseDep,
    IdempotencyKey,
    IdPath,
    ResourcesDep,
)
from safelabel.service.jobs import submission as jobs
from safelabel.service.jobs.admission import limit_known_to_api
from safelabel.service.jobs.submission import Submission

jobs_router = APIRouter(prefix="/v1", tags=["Jobs"])
comparing_router = APIRouter(prefix="/v1", tags=["Comparing methods"])
_EVERY_SECONDS = 0.1

Wait = Annotated[
    float, Query(ge=0, le=3_600, description="Hold the answer up to so many seconds for the end.")
]


class WaitingRoom:
    """For one event loop."""

    def __init__(self, db: Database, stopping: Event) -> None:
        self._db, self._stopping = db, stopping
        self._waiting: dict[asyncio.Future[None], tuple[str, str]] = {}
        # Hundreds may wake at once, and so many threads would crowd out the event loop.
        self._threads = CapacityLimiter(2)
        self._watch: asyncio.Task[None] | None = None

    async def get(self, kind: type[AnyJob], job_id: str) -> AnyJob:
        return await to_thread.run_sync(jobs.get, self._db, kind, job_id, limiter=self._threads)

    @contextmanager
    def end_of(self, kind: type[Job], job_id: str) -> Iterator[asyncio.Future[None]]:
        """A future that is done once there is no reason to wait longer."""
        ended = asyncio.get_running_loop().create_future()
        self._waiting[ended] = (str(kind.__mapper__.polymorphic_identity), job_id)
        if not self._watch or self._watch.done():
            self._watch = asyncio.create_task(self._keep_watch())
        try:
            yield ended
        finally:
            del self._waiting[ended]

    async def _keep_watch(self) -> None:
        while asked := dict(self._waiting):
            active = await asyncio.to_thread(self._worth_waiting_for)
            for ended, job in asked.items():
                if job not in active and not ended.done():
                    ended.set_result(None)
            await asyncio.sleep(_EVERY_SECONDS)

    def _worth_waiting_for(self) -> set[tuple[str, str]]:
        if self._stopping.is_set():
            return set()
        try:
            with self._db.read() as session:
                active = select(Job.kind, Job.id).where(Job.status.in_(ACTIVE))
                return {(kind, job_id) for kind, job_id in session.execute(active)}
        except UNAVAILABLE:
            # Each request then meets the outage itself, and reports it.
            return set()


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


@jobs_router.post("/jobs", status_code=202)
def submit_job(
    resources: ResourcesDep, submission: SubmissionDep, caller: CallerDep, new: NewJob
) -> JobAnswer:
    """Train a new version of a model on the dataset as it is now."""
    job = jobs.submit_training(submission, new, resources.settings, caller.name)
    return JobAnswer.model_validate(job)


@jobs_router.get("/jobs")
def list_jobs(db: DatabaseDep, wanted: Annotated[TrainingFilter, Query()]) -> Page[JobAnswer]:
    """Training jobs, newest first."""
    return jobs.list_all(db, TrainingJob, wanted, JobAnswer.model_validate)


@jobs_router.get("/jobs/{job_id}")
async def get_job(request: Request, job_id: IdPath, wait: Wait = 0) -> JobAnswer:
    """Its status, stage and progress."""
    return JobAnswer.model_validate(await await_end(request, TrainingJob, job_id, wait))


@jobs_router.post("/jobs/{job_id}/cancel")
def cancel_job(db: DatabaseDep, job_id: IdPath) -> JobAnswer:
    """Stop it. A job that has already ended stays as it is."""
    return JobAnswer.model_validate(jobs.cancel(db, TrainingJob, job_id))


@jobs_router.delete("/jobs/{job_id}", status_code=204)
def delete_job(db: DatabaseDep, job_id: IdPath) -> None:
    """Forget a job that has ended. The version that it made stays."""
    jobs.delete(db, TrainingJob, job_id)


@jobs_router.get("/methods")
def list_methods() -> Page[MethodAnswer]:
    """Each method, with its baseline, the schema of its parameters and its limits."""
    return jobs.list_methods()


@comparing_router.post("/comparisons", status_code=202)
def compare_methods(submission: SubmissionDep, new: NewComparison) -> MethodComparison:
    """Try methods on the same held-out folds of the dataset's labels. It makes no model."""
    return MethodComparison.model_validate(jobs.submit_comparison(submission, new))


@comparing_router.get("/comparisons")
def list_comparisons(
    db: DatabaseDep, wanted: Annotated[JobFilter, Query()]
) -> Page[MethodComparison]:
    """Newest first."""
    return jobs.list_all(db, ComparisonJob, wanted, MethodComparison.model_validate)


@comparing_router.get("/comparisons/{job_id}")
async def get_comparison(request: Request, job_id: IdPath, wait: Wait = 0) -> MethodComparison:
    """Its progress, and the results of the methods that have ended."""
    return MethodComparison.model_validate(await await_end(request, ComparisonJob, job_id, wait))


@comparing_router.post("/comparisons/{job_id}/cancel")
def cancel_comparison(db: DatabaseDep, job_id: IdPath) -> MethodComparison:
    """Stop it, and keep the results so far. One that has already ended stays as it is."""
    return MethodComparison.model_validate(jobs.cancel(db, ComparisonJob, job_id))


@comparing_router.delete("/comparisons/{job_id}", status_code=204)
def delete_comparison(db: DatabaseDep, job_id: IdPath) -> None:
    """Forget a comparison that has ended, with its results."""
    jobs.delete(db, ComparisonJob, job_id)
