"""A worker's hold on a job, or on one step of it, and handing the work on to the next steps.

The queue delivers at least once, and a worker given up for dead may wake. So every start raises
the job's attempt number or the step's turn, and only the holder of the current one can write.

Shards run side by side, and no worker waits for another. Whoever finishes the last shard queues
the step that follows them, in the same transaction.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import ColumnElement, and_, delete, exists, func, select, union_all, update
from sqlalchemy.orm import Session

from safelabel.service.db.engine import Database
from safelabel.service.db.tables import ACTIVE, SPREAD, AnyJob, Job, Step, new_id, now
from safelabel.service.jobs.queue import FRONT, Producer

STEP_IS_WANTED = and_(Job.id == Step.job_id, Job.attempt == Step.attempt, Job.status == "running")

Instructions = dict[str, Any]
_SWEPT_AT_ONCE = 8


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


def queue_afresh(
    session: Session, work: Job | Step, queue: Producer, at_front: bool = False
) -> None:
    """Otherwise a shard gives way to jobs, and to the earlier shards of any job."""
    work.workflow_id = workflow_id = f"{_job_id(work)}-{new_id()[:12]}"
    if isinstance(work, Job):
        work.status, work.stage, work.progress = "queued", "queued", 0
    behind = work.number if isinstance(work, Step) else 0
    queue.enqueue(session, workflow_id, _job_id(work), FRONT if at_front else behind)


def bring_forward(db: Database, queue: Producer, after_job: str) -> None:
    """Put the next waiting step of any other job at the front of the queue."""
    waiting = select(Step.workflow_id).where(
        Step.workflow_id.is_not(None), Step.turn == 0, Step.job_id != after_job, STEP_IS_WANTED
    )
    if found := db.first(waiting.order_by(Step.number, Step.id), {}):
        with db.write() as session:
            if isinstance(step := _lock_work(session, found.workflow_id), Step) and not step.turn:
                queue_afresh(session, step, queue, at_front=True)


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


@dataclass(frozen=True)
class Stage:
    shards: str
    then: str
    """The kinds of its shards, and of the step that follows them."""
    name: str
    ends_at: float
    """What the job says of itself meanwhile, and its progress afterwards."""


def add_shards(attempt: Attempt, stage: Stage, shards: Iterable[pa.Table]) -> None:
    """They wait for `hand_on`."""
    with attempt.db.write() as session:
        attempt.hold(session)
        # An earlier turn may have got this far.
        session.execute(delete(Step).where(_of_kind(attempt, stage.shards)))
    for number, rows in enumerate(shards, 1):
        step = _new_step(attempt, stage.shards, number, rows)
        with attempt.db.write() as session:
            attempt.hold(session)
            session.add(step)


def hand_on(
    attempt: Attempt,
    queue: Producer,
    stage: Stage,
    task: Callable[[Session], Instructions],
    carried: pa.Table | None = None,
) -> None:
    """End the work in hand, and queue the shards. Every new step gets the `task`."""
    its = _of_kind(attempt, stage.shards)
    last = _new_step(attempt, stage.then, 0, carried)
    with attempt.db.write() as session:
        last.task = task(session)
        _end(session, attempt).stage = stage.name
        session.add(last)
        for step in session.scalars(select(Step).where(its).order_by(Step.number)).all() or [last]:
            step.task = last.task
            queue_afresh(session, step, queue)


def instructions_of(attempt: Attempt) -> Instructions:
    with attempt.db.write() as session:
        return attempt.step(session).task


def read(attempt: Attempt) -> tuple[Instructions, pa.Table]:
    """What the step in hand was given."""
    with attempt.db.write() as session:
        step = attempt.step(session)
        task, rows = step.task, step.rows
    return task, _unpacked(rows)


def finish_shard(
    attempt: Attempt, queue: Producer, stage: Stage, result: pa.Table | None = None
) -> None:
    rows = _packed(result) if result else None
    with attempt.db.write() as session:
        attempt.step(session).rows = rows
        job = _end(session, attempt)
        undone = select(func.count()).where(_of_kind(attempt, stage.shards), ~Step.done)
        left = session.execute(undone).scalar_one()
        job.progress = round(job.progress + (stage.ends_at - job.progress) / (1 + left), 4)
        if not left:
            following = select(Step).where(_of_kind(attempt, stage.then))
            queue_afresh(session, session.scalars(following).one(), queue)


def results(attempt: Attempt, stage: Stage) -> Iterator[pa.Table]:
    """In the shards' order, whichever ended first."""
    shards = select(Step.id).where(_of_kind(attempt, stage.shards)).order_by(Step.number)
    with attempt.db.read() as session:
        step_ids = session.scalars(shards).all()
    for step_id in step_ids:
        with attempt.db.write() as session:
            attempt.hold(session)
            rows = session.scalar(select(Step.rows).filter_by(id=step_id))
        yield _unpacked(rows)


def sweep(db: Database) -> None:
    """Delete the steps of attempts that are over."""
    with db.read() as session:
        over = session.scalars(select(Step.id).where(~exists().where(STEP_IS_WANTED))).all()
    for start in range(0, len(over), _SWEPT_AT_ONCE):
        with db.write() as session:
            session.execute(delete(Step).where(Step.id.in_(over[start : start + _SWEPT_AT_ONCE])))


def _new_step(attempt: Attempt, kind: str, number: int, rows: pa.Table | None) -> Step:
    of_job = {"job_id": attempt.job_id, "attempt": attempt.number}
    return Step(**of_job, kind=kind, number=number, task={}, rows=_packed(rows) if rows else None)


def _end(session: Session, attempt: Attempt) -> Job:
    job = attempt.hold(session)
    job.workflow_id = SPREAD
    job.worked_seconds += time.monotonic() - attempt.began
    if step := session.get(Step, attempt.step_id):
        step.done, step.workflow_id = True, None
    return job


def _of_kind(attempt: Attempt, kind: str) -> ColumnElement[bool]:
    return (Step.job_id == attempt.job_id) & (Step.attempt == attempt.number) & (Step.kind == kind)


def _packed(rows: pa.Table) -> bytes:
    file = pa.BufferOutputStream()
    pq.write_table(rows, file, use_dictionary=False, write_statistics=False)
    return bytes(file.getvalue())


def _unpacked(rows: bytes | None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(rows)).read(use_threads=False)
