"""Which workers are alive, by the database's clock."""

import os
import socket
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, select, type_coerce
from sqlalchemy.orm import Session

from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Heartbeat, UtcDateTime, new_id


def host_prefix() -> str:
    return f"{socket.gethostname()}:"


def new_worker_id() -> str:
    return f"{host_prefix()}{os.getpid()}:{new_id()[:8]}"


def beat(db: Database, worker_id: str) -> None:
    with db.write() as session:
        session.merge(Heartbeat(worker_id=worker_id, seen_at=_clock(db)))


def retire(db: Database, worker_id: str) -> None:
    with db.write() as session:
        session.execute(delete(Heartbeat).filter_by(worker_id=worker_id))


def forget_silent(db: Database, timeout: float) -> set[str]:
    """Drop the heartbeats older than `timeout` seconds, and give the workers that remain."""
    with db.write() as session:
        session.execute(delete(Heartbeat).where(Heartbeat.seen_at < _ago(session, db, timeout)))
        return set(session.scalars(select(Heartbeat.worker_id)))


def count_alive(db: Database, timeout: float, prefix: str = "") -> int:
    alive = select(func.count()).where(Heartbeat.worker_id.startswith(prefix, autoescape=True))
    with db.read() as session:
        fresh = Heartbeat.seen_at >= _ago(session, db, timeout)
        return session.execute(alive.where(fresh)).scalar_one()


def _ago(session: Session, db: Database, seconds: float) -> datetime:
    return session.execute(select(_clock(db))).scalar_one() - timedelta(seconds=seconds)


def _clock(db: Database) -> ColumnElement[datetime]:
    # SQLite's CURRENT_TIMESTAMP has whole seconds only.
    clock = func.strftime("%Y-%m-%d %H:%M:%f000", "now") if db.embedded else func.now()
    return type_coerce(clock, UtcDateTime)
