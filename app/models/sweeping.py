"""Erasing hidden versions, a little at a time so that other writers get their turn."""

from sqlalchemy import delete, exists, select

from app.db import blobs
from app.db.engine import Database
from app.jobs.tables import Job
from app.models.tables import Sample, Version

_ROWS_PER_TRANSACTION = 20_000


def sweep_hidden(db: Database) -> None:
    """Erase deleted versions, and the drafts of attempts that will never finish them."""
    in_progress = exists().where(
        Job.id == Version.job_id, Job.attempt == Version.attempt, Job.status == "running"
    )
    hidden = select(Version.id, Version.blob_id).where(Version.number.is_(None), ~in_progress)
    with db.read() as session:
        versions = session.execute(hidden).all()
    for version_id, blob_id in versions:
        while _delete_some_samples(db, version_id):
            pass
        with db.write() as session:
            session.execute(delete(Version).where(Version.id == version_id))
        blobs.discard(db, [blob_id] if blob_id else [])


def _delete_some_samples(db: Database, version_id: int) -> bool:
    its = Sample.version_id == version_id
    with db.write() as session:
        first = session.scalar(select(Sample.rank).where(its).order_by(Sample.rank).limit(1))
        if first is not None:
            session.execute(delete(Sample).where(its, Sample.rank < first + _ROWS_PER_TRANSACTION))
    return first is not None
