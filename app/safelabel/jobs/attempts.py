"""A worker's hold on a job.

The queue delivers at least once, and a worker given up for dead may wake. So every start raises
the job's attempt number, and only the holder of the current number can write.
"""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from safelabel.db.base import new_id, now
from safelabel.db.engine import Database
from safelabel.jobs.queue import Producer
from safelabel.jobs.tables import ACTIVE, AnyJob, Job


class SupersededError(Exception):
    """The job was cancelled, or another attempt has it."""


@dataclass(frozen=True)
class Attempt:
    db: Database
    job_id: str
    number: int

    def hold(self, session: Session) -> Job:
        """Lock the job for the rest of the transaction."""
        return self.hold_as(session, Job)

    def hold_as(self, session: Session, kind: type[AnyJob]) -> AnyJob:
        job = session.scalar(select(kind).where(self._is_mine).with_for_update())
        if job is None:
            raise SupersededError
        return job

    def kind(self) -> str:
        with self.db.write() as session:
            return self.hold(session).kind

    def is_current(self) -> bool:
        with self.db.read() as session:
            return session.scalar(select(Job.id).where(self._is_mine)) is not None

    def report(self, stage: str, progress: float) -> None:
        with self.db.write() as session:
            session.execute(update(Job).where(self._is_mine).values(stage=stage, progress=progress))

    def fail(self, reason: str) -> None:
        with self.db.write() as session:
            self.hold(session).finish("failed", reason)

    def hand_back(self, queue: Producer) -> None:
        """Queue the job afresh, so that an orderly stop does not count as a crash."""
        with self.db.write() as session:
            queue_afresh(session, self.hold(session), queue)

    @property
    def _is_mine(self) -> ColumnElement[bool]:
        return (Job.id == self.job_id) & (Job.attempt == self.number) & (Job.status == "running")


def begin(db: Database, job_id: str, workflow_id: str) -> Attempt:
    startable = (Job.id == job_id) & (Job.workflow_id == workflow_id) & Job.status.in_(ACTIVE)
    with db.write() as session:
        job = session.scalar(select(Job).where(startable).with_for_update())
        if job is None:
            raise SupersededError
        job.attempt += 1
        job.status, job.stage, job.progress, job.started_at = "running", "starting", 0, now()
    return Attempt(db, job_id, job.attempt)


def active_workflows(db: Database) -> list[str]:
    active = select(Job.workflow_id).where(Job.status.in_(ACTIVE)).order_by(Job.sequence)
    with db.read() as session:
        return list(session.scalars(active))


def fail_workflow(db: Database, workflow_id: str, reason: str) -> None:
    with db.write() as session:
        if job := _lock_active(session, workflow_id):
            job.finish("failed", reason)


def replace_workflow(db: Database, workflow_id: str, queue: Producer) -> None:
    with db.write() as session:
        if job := _lock_active(session, workflow_id):
            queue_afresh(session, job, queue)


def _lock_active(session: Session, workflow_id: str) -> Job | None:
    active = select(Job).where(Job.workflow_id == workflow_id, Job.status.in_(ACTIVE))
    return session.scalar(active.with_for_update())


def queue_afresh(session: Session, job: Job, queue: Producer) -> None:
    job.status, job.stage, job.progress = "queued", "queued", 0
    job.workflow_id = f"{job.id}-{new_id()[:8]}"
    queue.enqueue(session, job.workflow_id, job.id)
