"""A worker's hold on a job, or on one step of it.

The queue delivers at least once, and a worker given up for dead may wake. So every start raises
the job's attempt number or the step's turn, and only the holder of the current one can write.
"""

import time
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, and_, exists, select, union_all, update
from sqlalchemy.orm import Session

from safelabel.db.base import new_id, now
from safelabel.db.engine import Database
from safelabel.jobs.queue import Producer
from safelabel.jobs.tables import ACTIVE, SPREAD, AnyJob, Job, Step

STEP_IS_WANTED = and_(Job.id == Step.job_id, Job.attempt == Step.attempt, Job.status == "running")


class SupersededError(Exception):
    """The job was cancelled, or someone else has this work."""


@dataclass(frozen=True)
class Attempt:
    db: Database
    job_id: str
    number: int
    step_id: int = 0
    """0 for the job itself."""
    turn: int = 0
    began: float = field(default_factory=time.monotonic)

    def hold(self, session: Session) -> Job:
        """Lock the job for the rest of the transaction."""
        return self.hold_as(session, Job)

    def hold_as(self, session: Session, kind: type[AnyJob]) -> AnyJob:
        job = session.scalar(select(kind).where(self._is_running).with_for_update())
        if job is None:
            raise SupersededError
        if self.step_id:
            # Apart, since PostgreSQL would answer a subquery as it was before the wait for a lock.
            is_mine = session.scalar(select(exists().where(self._has_turn, ~Step.done)))
        else:
            is_mine = job.workflow_id != SPREAD
        if not is_mine:
            raise SupersededError
        return job

    def step(self, session: Session) -> Step:
        self.hold(session)
        return session.get_one(Step, self.step_id)

    def kind(self) -> str:
        with self.db.write() as session:
            return (self.step if self.step_id else self.hold)(session).kind

    def seconds_before(self) -> float:
        with self.db.read() as session:
            return session.scalar(select(Job.worked_seconds).where(self._is_running)) or 0

    def is_current(self) -> bool:
        with self.db.read() as session:
            return session.scalar(select(Job.id).where(self._is_current)) is not None

    def report(self, stage: str, progress: float) -> None:
        with self.db.write() as session:
            its = update(Job).where(self._is_current, Job.progress <= progress)
            session.execute(its.values(stage=stage, progress=progress))

    def fail(self, reason: str) -> None:
        with self.db.write() as session:
            self.hold(session).finish("failed", reason)

    def hand_back(self, queue: Producer) -> None:
        """Queue the work afresh, so that an orderly stop does not count as a crash."""
        with self.db.write() as session:
            queue_afresh(session, (self.step if self.step_id else self.hold)(session), queue)

    @property
    def _is_running(self) -> ColumnElement[bool]:
        return (Job.id == self.job_id) & (Job.attempt == self.number) & (Job.status == "running")

    @property
    def _has_turn(self) -> ColumnElement[bool]:
        return (Step.id == self.step_id) & (Step.turn == self.turn)

    @property
    def _is_current(self) -> ColumnElement[bool]:
        return (
            self._is_running & exists().where(self._has_turn) if self.step_id else self._is_running
        )


def begin(db: Database, job_id: str, workflow_id: str) -> Attempt:
    with db.write() as session:
        match _lock_work(session, workflow_id):
            case Job() as job:
                job.attempt += 1
                job.status, job.stage, job.progress = "running", "starting", 0
                job.started_at, job.worked_seconds = now(), 0
                return Attempt(db, job_id, job.attempt)
            case Step() as step:
                step.turn += 1
                return Attempt(db, job_id, step.attempt, step.id, step.turn)
    raise SupersededError


def active_workflows(db: Database) -> list[str]:
    """The entries that the queue should have, those of jobs in the order of their submission."""
    of_jobs = select(Job.workflow_id, Job.sequence).where(
        Job.status.in_(ACTIVE), Job.workflow_id != SPREAD
    )
    of_steps = select(Step.workflow_id, Step.id).where(
        Step.workflow_id.is_not(None), STEP_IS_WANTED
    )
    with db.read() as session:
        return list(session.scalars(union_all(of_jobs, of_steps).order_by("sequence")))


def fail_workflow(db: Database, workflow_id: str, reason: str) -> None:
    with db.write() as session:
        if work := _lock_work(session, workflow_id):
            job = session.scalars(select(Job).filter_by(id=_job_id(work))).one()
            job.finish("failed", reason)


def replace_workflow(db: Database, workflow_id: str, queue: Producer) -> None:
    with db.write() as session:
        if work := _lock_work(session, workflow_id):
            queue_afresh(session, work, queue)


def queue_afresh(session: Session, work: Job | Step, queue: Producer) -> None:
    """A shard gives way to jobs, and to the earlier shards of any job."""
    work.workflow_id = workflow_id = f"{_job_id(work)}-{new_id()[:12]}"
    if isinstance(work, Job):
        work.status, work.stage, work.progress = "queued", "queued", 0
    queue.enqueue(session, workflow_id, _job_id(work), work.number if isinstance(work, Step) else 0)


def _lock_work(session: Session, workflow_id: str) -> Job | Step | None:
    """What an entry stands for, if that is still wanted. A job's lock covers its steps."""
    active = select(Job).where(Job.status.in_(ACTIVE)).with_for_update()
    if job := session.scalar(active.where(Job.workflow_id == workflow_id)):
        return job
    its = Step.workflow_id == workflow_id
    session.execute(active.where(Job.id.in_(select(Step.job_id).where(its))))
    return session.scalar(select(Step).where(its, STEP_IS_WANTED))


def _job_id(work: Job | Step) -> str:
    return work.id if isinstance(work, Job) else work.job_id
