"""Removing deleted versions and old log entries, a little at a time so that others can write."""

import math
import time
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.orm import InstrumentedAttribute

from safelabel.service.db import blobs, scrubbing
from safelabel.service.db.engine import Database
from safelabel.service.db.tables import Job, LoggedPrediction, ModelLine, Sample, Version, now

_ROWS_PER_TRANSACTION = 20_000
_PAUSE_SECONDS = 0.1
"""SQLite has no queue of writers: one that waits tries again at this interval."""


def sweep_hidden(db: Database, seconds: float = math.inf) -> None:
    """Erase deleted versions, and the drafts of attempts that will never finish them.

    What is left after `seconds` waits for the next sweep, which every worker makes regularly.
    """
    deadline = time.monotonic() + seconds
    in_progress = exists().where(
        Job.id == Version.job_id, Job.attempt == Version.attempt, Job.status == "running"
    )
    hidden = select(Version.id, Version.blob_id, Version.erased_rows)
    with db.read() as session:
        versions = session.execute(hidden.where(Version.number.is_(None), ~in_progress)).all()
    for version_id, blob_id, erased_rows in versions:
        while delete_some(db, Sample.rank, Sample.version_id == version_id):
            if time.monotonic() > deadline:
                return
        if blob_id:
            with db.write() as session:
                blobs.release(session, [blob_id])
            blobs.discard(db, [blob_id])
        with db.write() as session:
            session.execute(delete(Version).where(Version.id == version_id))
            scrubbing.owe(db, session, whole=bool(erased_rows))
    if _sweep_logs(db, deadline) or versions:
        scrubbing.scrub(db, whole=any(version.erased_rows for version in versions))


def _sweep_logs(db: Database, deadline: float) -> bool:
    """Those of deleted models. Give whether there were any."""
    entry, line = LoggedPrediction, ModelLine
    oldest = select(entry.version).filter_by(model=line.name).order_by(entry.number).limit(1)
    is_left = oldest.scalar_subquery() <= line.deleted_through
    with db.read() as session:
        deleted = session.execute(select(line.name, line.deleted_through).where(is_left)).all()
    for name, last in deleted:
        while delete_some(db, entry.number, (entry.model == name) & (entry.version <= last)):
            if time.monotonic() > deadline:
                return False
        with db.write() as session:
            scrubbing.owe(db, session, whole=False)
    return bool(deleted)


def delete_some(db: Database, key: InstrumentedAttribute[int], wanted: ColumnElement[bool]) -> bool:
    """One transaction's worth of the wanted rows. Give whether more may be left."""
    some = select(key).where(wanted).limit(_ROWS_PER_TRANSACTION).correlate(None)
    with db.write() as session:
        deletion = delete(key.class_).where(wanted, key.in_(some))
        is_full = session.connection().execute(deletion).rowcount == _ROWS_PER_TRANSACTION
    if is_full and db.embedded:
        time.sleep(_PAUSE_SECONDS)
    return is_full


def sweep_expired(db: Database) -> None:
    entry = LoggedPrediction
    oldest = select(func.min(entry.predicted_at)).filter_by(model=ModelLine.name).scalar_subquery()
    with db.read() as session:
        ages = select(ModelLine.name, ModelLine.log_days, oldest).where(oldest.is_not(None))
        models = session.execute(ages).all()
    for name, days, first in models:
        expired = (entry.model == name) & (entry.predicted_at < oldest_kept(days))
        while first < oldest_kept(days) and delete_some(db, entry.number, expired):
            pass


def oldest_kept(days: int) -> datetime:
    return now() - timedelta(days=days)
