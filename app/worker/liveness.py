"""Heartbeats, and rescuing the jobs of workers that have none. The queue does neither itself."""

import logging
import time
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, select, type_coerce

from app.db.base import UtcDateTime
from app.db.engine import Database
from app.jobs import attempts
from app.jobs.queue import Consumer
from app.worker.tables import Heartbeat

logger = logging.getLogger(__name__)


class Liveness:
    def __init__(self, db: Database, worker_id: str, timeout: float) -> None:
        self.interval = timeout / 5
        self._db, self._worker_id, self._timeout = db, worker_id, timeout
        self._last_beat = self._unbroken_since = time.monotonic()

    def beat(self) -> None:
        with self._db.write() as session:
            session.merge(Heartbeat(worker_id=self._worker_id, seen_at=_clock(self._db)))
        if time.monotonic() - self._last_beat > 2 * self.interval:
            self._unbroken_since = time.monotonic()
        self._last_beat = time.monotonic()

    def retire(self) -> None:
        with self._db.write() as session:
            session.execute(delete(Heartbeat).filter_by(worker_id=self._worker_id))

    def rescue(self, consumer: Consumer) -> None:
        # After an outage every heartbeat is old, so give the others time to write theirs.
        if time.monotonic() - self._unbroken_since < self._timeout / 2:
            return
        busy = consumer.busy_workers()
        with self._db.write() as session:
            silent = Heartbeat.seen_at < _cutoff(self._db, self._timeout)
            session.execute(delete(Heartbeat).where(silent))
            dead = busy - set(session.scalars(select(Heartbeat.worker_id)))
        if dead:
            logger.warning("Taking over the jobs of silent workers: %s", ", ".join(sorted(dead)))
            consumer.take_back_from(dead)
        for workflow_id, reason in consumer.given_up(attempts.active_workflows(self._db)).items():
            attempts.fail_workflow(self._db, workflow_id, reason)


def count_alive(db: Database, timeout: float) -> int:
    alive = select(func.count()).where(Heartbeat.seen_at >= _cutoff(db, timeout))
    with db.read() as session:
        return session.execute(alive).scalar_one()


def _cutoff(db: Database, timeout: float) -> datetime:
    with db.read() as session:
        return session.execute(select(_clock(db))).scalar_one() - timedelta(seconds=timeout)


def _clock(db: Database) -> ColumnElement[datetime]:
    # SQLite's CURRENT_TIMESTAMP has whole seconds only.
    clock = func.strftime("%Y-%m-%d %H:%M:%f000", "now") if db.embedded else func.now()
    return type_coerce(clock, UtcDateTime)
