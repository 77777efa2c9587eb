"""Spreading a job over the workers: shards that run side by side, and a step that follows them.

No worker waits for another. Whoever finishes the last shard queues the next step, in the same
transaction.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.orm import Session

from safelabel.db.engine import Database
from safelabel.jobs.attempts import STEP_IS_WANTED, Attempt, queue_afresh
from safelabel.jobs.queue import Producer
from safelabel.jobs.tables import SPREAD, Job, Step

Task = dict[str, Any]

_SWEPT_AT_ONCE = 8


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
    task: Callable[[Session], Task],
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


def task_of(attempt: Attempt) -> Task:
    with attempt.db.write() as session:
        return attempt.step(session).task


def read(attempt: Attempt) -> tuple[Task, pa.Table]:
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
