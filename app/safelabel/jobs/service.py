"""Submitting training jobs, and following and cancelling jobs of any kind."""

from collections.abc import Callable
from typing import get_args

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from safelabel.datasets import service as datasets
from safelabel.db.engine import Database
from safelabel.db.paging import paginate
from safelabel.errors import ConflictError, NotFoundError
from safelabel.jobs import callbacks, methods
from safelabel.jobs.extent import Extent
from safelabel.jobs.schemas import JobFilter, NewJob, Status
from safelabel.jobs.submission import Submission
from safelabel.jobs.tables import ACTIVE, AnyJob, Job, TrainingJob
from safelabel.schemas import Item, Page, Paging
from safelabel.settings import Settings


def submit(submission: Submission, new: NewJob, settings: Settings, caller: str) -> Job:
    """Refuse what can be seen to fail, and queue the rest."""
    method = methods.find(new.method, "method")
    params = methods.read_params(method, new.params, "params")

    def plan(extent: Extent) -> Job:
        if new.callback_url is not None:
            callbacks.require_allowed(new.callback_url, settings)
        if new.promote and new.promote.if_better_on:
            datasets.snapshot_of(submission.db, new.promote.if_better_on)
        methods.require_fits(method, extent, submission.memory_limit)
        params.require_suited_to(extent.counts.rows)
        return TrainingJob(**new.model_dump(), submitted_by=caller)

    return submission.enqueue(new, plan, method.streaming)


def get(db: Database, kind: type[AnyJob], job_id: str) -> AnyJob:
    with db.read() as session:
        return _find(session, kind, job_id)


def list_all(
    db: Database, kind: type[AnyJob], wanted: JobFilter, present: Callable[[AnyJob], Item]
) -> Page[Item]:
    conditions = wanted.model_dump(exclude=set(Paging.model_fields), exclude_none=True)
    jobs = select(kind).filter_by(**conditions)
    with db.read() as session:
        return paginate(session, jobs, Job.sequence, wanted, present, descending=True)


def cancel(db: Database, kind: type[AnyJob], job_id: str) -> AnyJob:
    """Mark the job. Its worker watches the row, and can no longer write to it."""
    with db.write() as session:
        job = _find(session, kind, job_id, lock=True)
        if job.status in ACTIVE:
            job.finish("cancelled")
    return job


def delete(db: Database, kind: type[Job], job_id: str) -> None:
    with db.write() as session:
        job = _find(session, kind, job_id, lock=True)
        if job.status in ACTIVE:
            raise ConflictError(f"Job {job_id} is {job.status}. Cancel it first.")
        session.delete(job)


def count_by_status(db: Database) -> dict[str, int]:
    with db.read() as session:
        counts = session.execute(select(Job.status, func.count()).group_by(Job.status)).all()
    return dict.fromkeys(get_args(Status), 0) | dict(counts)


def _find(session: Session, kind: type[AnyJob], job_id: str, *, lock: bool = False) -> AnyJob:
    query = select(Job).where(Job.id == job_id)
    job = session.scalar(query.with_for_update() if lock else query)
    if job is None:
        raise NotFoundError(f"There is no job {job_id!r}.")
    if not isinstance(job, kind):
        raise NotFoundError(f"Job {job_id} is a {job.kind} job, which has routes of its own.")
    return job
