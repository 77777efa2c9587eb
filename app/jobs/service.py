"""Submitting, following and cancelling jobs."""

import hashlib
import json
from typing import Any, get_args

from pydantic import ValidationError
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.datasets import service as datasets
from app.datasets.schemas import Counts
from app.datasets.snapshot import Snapshot
from app.datasets.training import require_trainable
from app.db.base import new_id
from app.db.engine import Database
from app.db.paging import paginate
from app.errors import BusyError, ConflictError, InvalidInputError, NotFoundError
from app.idempotency import Idempotency
from app.jobs.queue import Producer
from app.jobs.schemas import JobAnswer, JobFilter, MethodAnswer, NewJob, Status
from app.jobs.tables import ACTIVE, Job
from app.learning.contract import Method
from app.learning.methods import METHODS
from app.schemas import Page, describe_faults


def submit(
    db: Database, queue: Producer, new: NewJob, idempotency_key: str | None, max_queued: int
) -> JobAnswer:
    """Refuse what can be seen to fail, and queue the rest."""
    method = _checked_method(new)
    request = json.dumps(new.model_dump(), sort_keys=True).encode()
    idempotency = Idempotency(idempotency_key, hashlib.sha256(request).hexdigest())
    with db.read() as session:
        if earlier := _replay(session, idempotency):
            return earlier
        snapshot = Snapshot.take(session, datasets.find(session, new.dataset))
    _require_fits(method, require_trainable(db, snapshot))
    job_id = new_id()
    job = Job(
        **new.model_dump(),
        id=job_id,
        workflow_id=job_id,
        dataset_id=snapshot.dataset_id,
        last_position=snapshot.last_position,
        snapshot=snapshot.model_dump(),
        idempotency_key=idempotency.key,
        fingerprint=idempotency.fingerprint,
    )
    try:
        with db.write() as session:
            _require_still_there(session, snapshot)
            session.add(job)
            _require_room(session, max_queued)
            queue.enqueue(session, job.workflow_id, job.id)
    except IntegrityError:
        # The same request arrived twice at once, and the other won.
        with db.read() as session:
            if earlier := _replay(session, idempotency):
                return earlier
        raise
    return JobAnswer.model_validate(job)


def get(db: Database, job_id: str) -> JobAnswer:
    with db.read() as session:
        return JobAnswer.model_validate(_find(session, job_id))


def list_all(db: Database, wanted: JobFilter) -> Page[JobAnswer]:
    conditions = wanted.model_dump(include={"status", "dataset", "model"}, exclude_none=True)
    jobs = select(Job).filter_by(**conditions)
    with db.read() as session:
        return paginate(
            session, jobs, Job.sequence, wanted, JobAnswer.model_validate, descending=True
        )


def cancel(db: Database, job_id: str) -> JobAnswer:
    """Mark the job. Its worker watches the row, and can no longer write to it."""
    with db.write() as session:
        job = _find(session, job_id, lock=True)
        if job.status in ACTIVE:
            job.finish("cancelled")
    return JobAnswer.model_validate(job)


def delete(db: Database, job_id: str) -> None:
    with db.write() as session:
        job = _find(session, job_id, lock=True)
        if job.status in ACTIVE:
            raise ConflictError(f"Job {job_id} is {job.status}. Cancel it first.")
        session.delete(job)


def count_by_status(db: Database) -> dict[str, int]:
    with db.read() as session:
        counts = session.execute(select(Job.status, func.count()).group_by(Job.status)).all()
    return dict.fromkeys(get_args(Status), 0) | dict(counts)


def list_methods() -> Page[MethodAnswer]:
    methods = [
        MethodAnswer(
            name=method.name,
            summary=method.summary,
            params=method.params.model_json_schema(),
            max_rows=method.max_rows,
            max_labels=method.max_labels,
        )
        for method in METHODS.values()
    ]
    return Page(items=methods, next=None)


def _find(session: Session, job_id: str, *, lock: bool = False) -> Job:
    query = select(Job).where(Job.id == job_id)
    job = session.scalar(query.with_for_update() if lock else query)
    if job is None:
        raise NotFoundError(f"There is no job {job_id!r}.")
    return job


def _checked_method(new: NewJob) -> Method[Any]:
    if new.method not in METHODS:
        raise InvalidInputError(f"method: {new.method!r} is not one of {', '.join(METHODS)}")
    method = METHODS[new.method]
    try:
        method.params.model_validate(new.params, strict=True)
    except ValidationError as error:
        known = ", ".join(method.params.model_json_schema()["properties"])
        faults = describe_faults(error.errors(), "params")
        raise InvalidInputError(f"{faults}. The parameters of {method.name} are {known}.") from None
    return method


def _require_fits(method: Method[Any], counts: Counts) -> None:
    sizes = (("rows", counts.rows, method.max_rows), ("labels", counts.labeled, method.max_labels))
    for what, size, limit in sizes:
        if limit is not None and size > limit:
            raise InvalidInputError(
                f"Method {method.name!r} holds at most {limit:,} {what}, and the dataset has "
                f"{size:,}. `GET /v1/methods` lists each method's limits."
            )


def _require_still_there(session: Session, snapshot: Snapshot) -> None:
    current = Snapshot.take(session, datasets.find(session, snapshot.name, lock=True))
    if current.batches[: len(snapshot.batches)] != snapshot.batches:
        raise ConflictError(f"A batch of {snapshot.name!r} was deleted meanwhile. Submit again.")


def _require_room(session: Session, max_queued: int) -> None:
    queued = select(func.count()).where(Job.status == "queued")
    if session.execute(queued).scalar_one() > max_queued:
        raise BusyError(f"The queue is full, at {max_queued:,} waiting jobs. Try again later.")


def _replay(session: Session, idempotency: Idempotency) -> JobAnswer | None:
    if idempotency.key is None:
        return None
    earlier = session.scalar(select(Job).where(Job.idempotency_key == idempotency.key))
    if earlier is None:
        return None
    idempotency.require_same(earlier.fingerprint)
    return JobAnswer.model_validate(earlier)
